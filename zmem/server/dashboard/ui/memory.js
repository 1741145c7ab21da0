// One memory: where it came from, what backs it, its use, and its history.

import { get, memoryPath, post, send } from "./api.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { editMemory, purgeMemory, replaceMemory, retireMemory } from "./editing.js";
import { isRecord, moment, plural, tagsOf } from "./format.js";
import { badge, badges, button, code, facts, problem, provenanceOf, time, toast } from "./parts.js";
import { go, here, link } from "./route.js";

const section = (title, ...body) => h("section.stack.part", h("h3", title), body);
const used = (count, last) => [plural(count, "time"), last && [", last ", time(last)]];

function actions(memory, changed) {
  if (isRecord(memory)) {
    return h("p.muted", "This is a record. To change it, edit ", code(memory.source_ref.replace(/^record:/, "")), ".");
  }
  async function restore() {
    const { notices } = await post(`${memoryPath(memory.id)}/undo`);
    toast(["Restored.", ...notices].join(" "));
    await changed(memory.id);
  }
  async function pin() {
    await send("PATCH", memoryPath(memory.id), { pinned: !memory.pinned });
    await changed(memory.id);
  }
  const whileLive = () => [
    button("Edit", () => editMemory(memory, changed)),
    button("Replace", () => replaceMemory(memory, changed)),
    button(memory.pinned ? "Unpin" : "Pin", pin),
    button("Retire", () => retireMemory(memory, changed)),
  ];
  const purge = button("Purge", () => purgeMemory(memory, changed), "danger");
  return h(".actions", memory.superseded_at ? button("Restore", restore) : whileLive(), purge);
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

function timeline({ id, history }) {
  const entries = history.map((version) => {
    const before = history.findLast((each) => each.superseded_by === version.id);
    return h("li",
      h(".meta", h("a", { href: here({ id: version.id }) }, version.id.slice(0, 8)),
        version.id === id && badge("shown"), !version.superseded_at && badge("live", "good"), time(version.ingestion_ts)),
      h("p.text", before ? diff(before.content, version.content) : version.content),
      version.superseded_at &&
        h("p.muted", "Superseded ", time(version.superseded_at), version.supersede_reason && `: ${version.supersede_reason}`),
    );
  });
  return section("History", h("ol.timeline", entries.reverse()));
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
    actions(memory, changed),
    section("Use", facts({
      Cues: memory.cues.length ? memory.cues.map((cue) => badge(cue)) : "None. Cues help a prompt to find it.",
      Tags: tagsOf(memory).map((tag) => h("a.badge", { href: link("memories", { tag }) }, tag)),
      Files: memory.files.map(code),
      About: memory.entities.join(", "),
      Injected: used(memory.surfaced_count, memory.last_surfaced),
      Recalled: used(memory.retrieval_count, memory.last_retrieved),
    })),
    origin(memory),
    timeline(memory),
  ];
}
