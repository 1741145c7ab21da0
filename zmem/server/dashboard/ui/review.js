// The Review view: candidates, conflicts and merges, each beside what it would change.

import { get, post, send } from "./api.js";
import { diff } from "./diff.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { plural, project } from "./format.js";
import {
  badge, badges, button, dialog, empty, field, heading, loader, memoryLink, projectFilter, provenanceOf, showWaiting,
  time, toast, watching,
} from "./parts.js";

const NAMES = { auto: "correction", explicit: "asked to remember", fixed_failure: "fixed failure" };
const NEEDS_TEXT = ["fixed_failure", "failure", "error_pattern"];
const KEYS = { "j k": "move", x: "select", a: "accept", e: "reword", d: "drop" };

const side = (title, ...body) => h(".side", h("h2", title), body);
const stored = (title, memory, text = memory.content) =>
  side(title, memoryLink(memory.id, text), h(".meta", badges(memory), time(memory.ingestion_ts)),
    memory.evidence && h("pre", memory.evidence));
const pair = (old, oldTitle, kept, keptTitle) => [
  stored(oldTitle, old, diff(old.content, kept.content, "ins")),
  stored(keptTitle, kept, diff(old.content, kept.content, "del")),
];

// An entry is what a card needs: {kind, tone, about, sides, text, verbs, accept(how), drop()}.

function candidate(item) {
  const path = `/review/${encodeURIComponent(item.id)}`;
  const [first, second] = item.related;
  const { quote } = provenanceOf(item.proposed?.provenance);
  const entry = {
    kind: Object.hasOwn(NAMES, item.type) ? NAMES[item.type] : item.type,
    tone: item.type === "held" ? "bad" : "accent",
    about: [h("span", project(item.namespace)), h("span", item.host), h("span", item.source), time(item.timestamp)],
    accept: (how) => post(`${path}/accept`, how),
    drop: () => send("DELETE", path),
  };
  if (item.type === "conflict" && second) {
    const sides = pair(first, "Older", second, "Newer");
    const kind = item.relation === "near match" ? item.relation : entry.kind;
    return { ...entry, kind, tone: "warn", sides, text: second.content, verbs: ["Newer wins", "Keep both"] };
  }
  const needsText = NEEDS_TEXT.includes(item.type);
  const other = first?.id !== item.id && first;
  const sides = [
    side(needsText ? "What happened" : "Proposed", h("p.text", item.message),
      quote && quote !== item.evidence && h("blockquote.text", quote), item.evidence && h("pre", item.evidence)),
    other && stored(item.replaces ? "Would replace" : "Closest memory", other),
  ];
  const into = other && !other.superseded_at && !item.replaces && other.id;
  const verbs = [needsText ? "Write the lesson" : item.type === "held" ? "Release" : "Accept", "Drop"];
  return { ...entry, sides, needsText, into, verbs, text: needsText ? "" : item.message, held: item.type === "held" };
}

function merge([loser, keeper]) {
  const decide = (accept) => post("/review/merges", { loser: loser.id, keeper: keeper.id, accept });
  return {
    kind: "merge", tone: "good", about: h("span", project(keeper.namespace)), verbs: ["Merge", "Keep both"],
    sides: pair(loser, "Would be retired", keeper, "Would be kept"),
    accept: () => decide(true), drop: () => decide(false),
  };
}

export default function review(root) {
  const [list, chosenCount] = [h(".stack"), h("span")];
  const entries = new WeakMap();
  const cards = () => [...list.querySelectorAll("article")];
  const box = (node) => node.querySelector("input");
  const chosen = () => cards().filter((node) => box(node).checked);
  const focused = () => cards().find((node) => node.contains(document.activeElement));

  function showChosen() {
    const count = chosen().length;
    fill(chosenCount, count ? `${count} selected` : "Select all");
    Object.assign(all, { checked: count > 0, indeterminate: count > 0 && count < cards().length });
    for (const each of bulk) each.disabled = !count;
    bar.hidden = !cards().length;
  }

  async function settle(node) {
    const next = node.nextElementSibling ?? node.previousElementSibling;
    node.remove();
    next?.focus();
    if (!cards().length) await update(true);
    showChosen();
  }
  const recount = () => get("/review").then(({ count }) => showWaiting(count), () => {});

  async function decide(nodes, verb) {
    const failures = [];
    for (const node of nodes) {
      const entry = entries.get(node);
      try {
        if (verb === "accept" && entry.needsText) throw new Error("a failure needs its lesson written");
        if (verb === "accept" && entry.held && nodes.length > 1) throw new Error("held text is released one at a time");
        await entry[verb]();
        await settle(node);
      } catch (error) {
        failures.push(error.message);
      }
    }
    const done = `${verb === "accept" ? "Accepted" : "Dropped"} ${plural(nodes.length - failures.length, "item")}.`;
    toast(failures.length ? `${done} ${failures.length} left: ${[...new Set(failures)].join("; ")}.` : done);
    recount();
  }

  function reword(node) {
    const entry = entries.get(node);
    const body = [
      field("Text", h("textarea", { name: "text", rows: 4, required: true, value: entry.text })),
      entry.into && h("label.flag", h("input", { type: "checkbox", name: "into", value: entry.into }), "Replace the closest memory"),
    ];
    dialog(entry.needsText ? "Write the lesson" : "Reword", body, "Save and accept", async (form) => {
      await entry.accept(form);
      document.querySelector("dialog")?.close(); // first, or the next card cannot take the focus
      toast("Accepted 1 item.");
      recount();
      await settle(node);
    });
  }

  function card(entry) {
    const accept = () => (entry.needsText ? reword(node) : decide([node], "accept"));
    const keys = {
      a: button(entry.verbs[0], accept, "tinted"),
      e: entry.text && button("Reword", () => reword(node)),
      d: button(entry.verbs[1], () => decide([node], "drop")),
    };
    const node = h("article.card", { tabindex: -1, "aria-label": entry.kind },
      h(".bar", h(".meta", h("input", { type: "checkbox", "aria-label": `Select this ${entry.kind}`, onchange: showChosen }),
        badge(entry.kind, entry.tone), entry.about), h(".actions", Object.values(keys))),
      h(".sides", entry.sides));
    entries.set(node, { ...entry, keys });
    return node;
  }

  const load = loader(list, async (values) => {
    const { items } = await get("/review/cards", { namespace: values.project });
    const found = items.map((item) => card(item.type === "merge" ? merge(item.related) : candidate(item)));
    recount();
    return found.length ? found : empty("Nothing to review", "Correct an agent, and the correction waits here for your say.");
  });
  const update = watching(["project"], (values) => load(values).then(showChosen));

  function dropChosen() {
    const nodes = chosen();
    if (nodes.length < 2) return decide(nodes, "drop");
    dialog(`Drop ${plural(nodes.length, "item")}?`, h("p", "This cannot be undone."), "Drop them", async () => {
      document.querySelector("dialog")?.close(); // first, or the next card cannot take the focus
      await decide(nodes, "drop");
    }, "danger");
  }

  function chooseAll() {
    for (const node of cards()) box(node).checked = all.checked;
    showChosen();
  }
  const all = h("input", { type: "checkbox", onchange: chooseAll });
  const bulk = [
    button("Accept selected", () => decide(chosen(), "accept")),
    button("Drop selected", dropChosen),
  ];
  const hints = Object.entries(KEYS).map(([keys, does]) => h("span", h("kbd", keys), ` ${does}`));
  const bar = h(".filters", { hidden: true }, h("label.flag", all, chosenCount), bulk, h(".meta.keys", hints));
  const press = (key) => entries.get(focused())?.keys[key]?.click?.();
  shortcuts(root, {
    j: () => moveFocus(cards(), 1),
    k: () => moveFocus(cards(), -1),
    x: () => focused() && box(focused()).click(),
    a: () => (chosen().length ? bulk[0].click() : press("a")),
    d: () => (chosen().length ? bulk[1].click() : press("d")),
    e: () => press("e"),
  });
  fill(root, heading("Review", "What waits for your say", projectFilter()), bar, list);
  return update;
}
