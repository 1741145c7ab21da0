// The dialogs that write memories. Each calls `changed` with the id to show afterwards.

import { caller, get, memoryPath, post, send } from "./api.js";
import { h } from "./dom.js";
import { sentence, withNotices } from "./format.js";
import { SIGNALS, TYPES, dialog, field, options, toast } from "./parts.js";

const LISTS = ["cues", "commands", "files"];
const BLANK = {
  content: "", headline: "", cues: [], commands: [], files: [], guard: false, valid_until: "", type: "fact", signal: "user", tags: "",
};
const OUTCOMES = { refreshed: "It was there already.", reworded: "Saved, in place of a near duplicate.", replaced: "Saved as a new version." };

/** The reply to the last save, whose warnings and near matches the memory's pane shows. */
export let lastSaved = {};

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const reasonField = (placeholder = "Optional; kept in its history") => field("Reason", h("input", { name: "reason", placeholder }));
const listField = (label, name, values, rows, placeholder) =>
  field(`${label}, one a line`, h("textarea", { name, rows, placeholder, value: values[name].join("\n") }));

/** Says what a save did, and offers `undo` if it is given. */
function announce(saved, undo, outcome = OUTCOMES[saved.action] ?? "Saved.") {
  lastSaved = saved;
  const conflict = saved.similar.some((other) => other.conflict) && "It may contradict another memory.";
  const said = [saved.held ? "Saved, but held for review." : outcome, conflict, ...saved.notices.map(sentence)];
  toast(said.filter(Boolean).join(" "), undo);
}

/** A memory's fields as the form holds them. */
const shown = (memory) => ({ ...memory, valid_until: memory.valid_until.slice(0, 10) });

const memoryFields = (values) => [
  field("Text", h("textarea", { name: "content", rows: 3, required: true, value: values.content })),
  field("Headline", h("input", {
    name: "headline", maxlength: 100, value: values.headline, placeholder: "The rule in one line; by default its first sentence",
  })),
  listField("Cues", "cues", values, 2, "What you might type at a moment when this matters"),
  h(".halves",
    listField("Commands", "commands", values, 2, "git commit"), listField("File globs", "files", values, 2, "src/**/*.ts")),
  h("label.flag.guarding", h("input", { type: "checkbox", name: "guard", checked: values.guard }),
    "Guard: stop these commands, and edits of these files, once in a session"),
  h(".halves",
    field("Type", h("select", { name: "type" }, options([...new Set([...TYPES, values.type])], values.type))),
    field("Signal", h("select", { name: "signal" }, options([...new Set([...SIGNALS, values.signal])], values.signal))),
    field("Tags", h("input", { name: "tags", value: values.tags, placeholder: "deploy, ci" })),
    field("Last day on which it holds", h("input", { type: "date", name: "valid_until", value: values.valid_until }))),
];

/** The fields of the form that differ from those of `memory`. */
function entered(form, memory = {}) {
  const all = { ...form, guard: Boolean(form.guard), ...Object.fromEntries(LISTS.map((name) => [name, lines(form[name])])) };
  return Object.fromEntries(Object.entries(all).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(memory[name])));
}

export async function restoreMemory(memory, changed) {
  toast(withNotices("Restored.", await post(`${memoryPath(memory.id)}/undo`)));
  await changed(memory.id);
}

/** Retires a memory with no dialog. Undo is offered only if this is what retired it. */
export async function retireNow(memory, reason, changed) {
  const retired = await post(`${memoryPath(memory.id)}/supersede`, { reason });
  if (retired.was_live) toast(withNotices(`Retired ${memory.id.slice(0, 8)}.`, retired), undoing(memory, changed));
  else toast("It was retired already.");
}

const undoing = (old, changed) => () => restoreMemory(old, changed);

export async function addMemory(chosen, changed) {
  const [stats, own] = await Promise.all([get("/stats"), caller()]);
  const known = [chosen, own.project, ...Object.keys(stats.namespaces), "user:global"];
  const names = [...new Set(known)].filter((name) => name && !/^(records|keyed):/.test(name));
  const where = field("Project", h("select", { name: "namespace" }, options(names)));
  dialog("Add a memory", [memoryFields(BLANK), where], "Save", async (form) => {
    const saved = await post("/store/memories", entered(form, { guard: false, valid_until: "" }));
    announce(saved);
    changed(saved.id);
  });
}

export function editMemory(memory, changed) {
  const body = [memoryFields(shown(memory)), reasonField("Optional; kept in its history if the text changes")];
  dialog("Edit this memory", body, "Save", async (form) => {
    const changes = entered(form, shown(memory));
    if (changes.content) changes.headline = form.headline; // a new text has a headline only if it is given one
    const saved = await send("PATCH", memoryPath(memory.id), changes);
    announce(saved, saved.action === "replaced" && undoing(memory, changed));
    changed(saved.id);
  });
}

export function replaceMemory(memory, changed) {
  const values = { ...shown(memory), content: "", headline: "", signal: "user", ...(memory.ended && { valid_until: "" }) };
  const body = [h("blockquote.text.clamp", memory.content), memoryFields(values), reasonField()];
  dialog("Replace with what is true now", body, "Save", async (form) => {
    const saved = await post("/store/memories", { ...entered(form), replaces: memory.id });
    const replaced = saved.action === "replaced";
    announce(saved, replaced && undoing(memory, changed), replaced ? "Replaced." : undefined);
    changed(saved.id);
  });
}

export function retireMemory(memory, changed) {
  const note = h("p", "Agents stop seeing it. It stays in history, and can be restored.");
  dialog("Retire this memory", [note, reasonField()], "Retire", async (form) => {
    const retired = await post(`${memoryPath(memory.id)}/supersede`, form);
    if (retired.was_live) {
      toast(withNotices("Retired.", retired), undoing(memory, changed));
      return changed(memory.id);
    }
    const { history } = await get(memoryPath(memory.id));
    const live = history.find((version) => !version.superseded_at);
    toast(`Nothing was retired: ${live ? "this version had been replaced, and the live one is shown now" : "it was retired already"}.`);
    return changed((live ?? memory).id);
  });
}
