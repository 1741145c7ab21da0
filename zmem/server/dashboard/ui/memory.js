// One memory: where it came from, what backs it, its use, and its history.

import { get, memoryPath, send } from "./api.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { editMemory, lastSaved, replaceMemory, restoreMemory, retireMemory, retireNow } from "./editing.js";
import { isRecord, moment, plural, sentence, tagsOf, withNotices } from "./format.js";
import { badge, badges, button, code, facts, memoryLink, problem, provenanceOf, time, toast, withCode } from "./parts.js";
import { purgeMemory } from "./purging.js";
import { go, here, link } from "./route.js";

const section = (title, ...body) => h("section.stack.part", h("h3", title), body);
const used = (count, last) => [plural(count, "time"), last && [", last ", time(last)]];

/** The facts of how and until when a memory, or one that is proposed, reaches an agent. */
export const delivery = ({ headline, commands, files, guard, valid_until: until, ended }) => ({
  Headline: headline,
  Commands: commands?.map(code),
  Files: files?.map(code),
  Guard: guard && "Stops them once in a session",
  Until: until && [until.slice(0, 10), ended && ", which has passed"],
});

/** What the command line would warn of after the save that led here. */
function advice(memory, changed) {
  if (lastSaved.id !== memory.id || memory.superseded_at) return null;
  const warnings = lastSaved.warnings.filter((warning) => !warning.startsWith("it has no cues")); // "Use" says so
  async function retire(other) {
    await retireNow(other, `outdated by ${memory.id.slice(0, 8)}`, changed);
    lastSaved.similar = lastSaved.similar.filter((each) => each !== other);
    await changed(memory.id);
  }
  const near = lastSaved.similar.map((other) =>
    h(".near", h("p", "Both are kept. ", other.conflict ? "It conflicts with " : "It is similar to ", memoryLink(other.id, h("q", other.content))),
      !isRecord(other) && button("Retire that one", () => retire(other))));
  return warnings.length + near.length > 0 && h(".advice", { role: "note" }, near, warnings.map((warning) => h("p", withCode(sentence(warning)))));
}

const followed = ({ followed: places }) =>
  places?.length > 0 && h("p.muted", "This is a note in ", places.map((place) => [code(place), " "]), "and follows that file. Change it there.");

function actions(memory, changed) {
  if (isRecord(memory)) {
    return h("p.muted", "This is a record. To change it, edit ", code(memory.source_ref.replace(/^record:/, "")), ".");
  }
  async function pin() {
    const saved = await send("PATCH", memoryPath(memory.id), { pinned: !memory.pinned });
    toast(withNotices(saved.pinned ? "Pinned." : "Unpinned.", saved));
    await changed(memory.id);
  }
  const whileLive = () => [
    button("Edit", () => editMemory(memory, changed)),
    button("Replace", () => replaceMemory(memory, changed)),
    button(memory.pinned ? "Unpin" : "Pin", pin),
    button("Retire", () => retireMemory(memory, changed)),
  ];
  const purge = button("Purge", () => purgeMemory(memory, changed), "danger");
  return h(".actions", memory.superseded_at ? button("Restore", () => restoreMemory(memory, changed)) : whileLive(), purge);
}

function origin(memory) {
  const { quote, host, session, directory, episode } = provenanceOf(memory.provenance);
  return section("Provenance", quote && h("blockquote.text", quote), facts({
    Project: memory.namespace,
    Saved: moment(memory.ingestion_ts),
    "True since": memory.valid_from !== memory.ingestion_ts && moment(memory.valid_from),
    Author: memory.author,
    Origin: memory.origin,
    Source: memory.source_ref && [code(memory.source_ref), memory.stale && " has changed since"],
    Host: host,
    Session: episode ? h("a", { href: link("sessions", { id: episode }) }, session || episode) : session,
    Directory: directory,
    Evidence: memory.evidence || (memory.checked === "claimed" && "No passing run was seen"),
    "Held for": memory.held,
    Confidence: memory.confidence.toFixed(2),
  }));
}

function timeline({ id, history, events }) {
  const versions = new Map(history.map((version) => [version.id, version]));
  const versionLink = (each) => h("a", { href: here({ id: each }) }, each.slice(0, 8));
  const entries = events.map((event) => {
    const [version, other] = [versions.get(event.id), versions.get(event.other)];
    const isLast = event === events.findLast((each) => each.id === event.id);
    const isRetirement = event.action === "retired";
    const name = event.action === "saved" && other ? "edited" : event.action;
    const reason = event.action !== "restored" && !["edited", "replaced"].includes(event.reason) && event.reason;
    return h("li",
      h(".meta", h("strong", name[0].toUpperCase() + name.slice(1)), versionLink(event.id), isLast && event.id === id && badge("shown"),
        isLast && !version.superseded_at && badge("live", "good"), time(event.at)),
      isRetirement
        ? event.other && h("p", "In favour of ", versionLink(event.other))
        : h("p.text", other ? diff(other.content, version.content) : version.content),
      reason && h("p.muted", `Reason: ${reason}`),
    );
  });
  return section("History", h("ol.timeline", entries));
}

export async function memoryPane(id, changed) {
  const close = button("Close", () => go({ id: "" }), "quiet");
  let memory;
  try {
    memory = await get(memoryPath(id));
  } catch (error) {
    return [close, problem(error)];
  }
  return [
    h(".meta", badges(memory), code(memory.id.slice(0, 8)), close),
    h("p.text.lead", memory.content),
    followed(memory),
    advice(memory, changed),
    actions(memory, changed),
    section("Use", facts({
      ...delivery(memory),
      Cues: memory.cues.length ? memory.cues.map((cue) => badge(cue)) : "None. Cues help a prompt to find it.",
      Tags: tagsOf(memory).map((tag) => h("a.badge", { href: link("memories", { tag }) }, tag)),
      About: memory.entities.join(", "),
      Injected: used(memory.surfaced_count, memory.last_surfaced),
      Recalled: used(memory.retrieval_count, memory.last_retrieved),
    })),
    origin(memory),
    timeline(memory),
  ];
}
