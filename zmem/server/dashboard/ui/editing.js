// The dialogs that write memories. Each calls `changed` with the id to show afterwards.

import { get, memoryPath, post, send } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { SIGNALS, TYPES, dialog, field, options, toast } from "./parts.js";

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const reasonField = () => field("Reason", h("input", { name: "reason", placeholder: "Optional; kept in its history" }));
const report = (text, saved, undo) => toast([text, ...(saved.notices ?? [])].join(" "), undo);

const memoryFields = ({ content = "", cues = [], files = [], type = "fact", signal = "user", tags = "" }) => [
  field("Text", h("textarea", { name: "content", rows: 4, required: true, value: content })),
  field("Cues, one a line", h("textarea", {
    name: "cues", rows: 3, value: cues.join("\n"), placeholder: "What you might type at a moment when this matters",
  })),
  h(".columns",
    field("Type", h("select", { name: "type" }, options([...new Set([...TYPES, type])], type))),
    field("Signal", h("select", { name: "signal" }, options([...new Set([...SIGNALS, signal])], signal))),
    field("Tags", h("input", { name: "tags", value: tags, placeholder: "deploy, ci" }))),
  field("File globs, one a line", h("textarea", { name: "files", rows: 1, value: files.join("\n") })),
];

/** Only what differs is sent: the server masks secrets in replies, and a mask must not be saved over its text. */
function entered(form, memory = {}) {
  const all = Object.entries({ ...form, cues: lines(form.cues), files: lines(form.files) });
  return Object.fromEntries(all.filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(memory[name])));
}

const undoing = (old, changed) => async () => {
  await post(`${memoryPath(old.id)}/undo`);
  await changed(old.id);
};

export async function addMemory(chosen, changed) {
  const [stats, own] = await Promise.all([get("/stats"), get("/dashboard/project").catch(() => ({}))]);
  const known = [chosen, own.project, ...Object.keys(stats.namespaces), "user:global"];
  const names = [...new Set(known)].filter((name) => name && !/^(records|keyed):/.test(name));
  const where = field("Project", h("select", { name: "namespace" }, options(names)));
  dialog("Add a memory", [memoryFields({}), where], "Save", async (form) => {
    const saved = await post("/store/memories", entered(form));
    const outcomes = { refreshed: "It was there already.", reworded: "Saved, in place of a near duplicate." };
    report(saved.held ? "Saved, but held for review." : (outcomes[saved.action] ?? "Saved."), saved);
    changed(saved.id);
  });
}

export function editMemory(memory, changed) {
  dialog("Edit this memory", [memoryFields(memory), reasonField()], "Save", async (form) => {
    const saved = await send("PATCH", memoryPath(memory.id), entered(form, memory));
    report("Saved.", saved, saved.id !== memory.id && undoing(memory, changed));
    changed(saved.id);
  });
}

export function replaceMemory(memory, changed) {
  const body = [h("blockquote.text.clamp", memory.content), memoryFields({ ...memory, content: "", signal: "user" })];
  dialog("Replace with what is true now", [body, reasonField()], "Save", async (form) => {
    const saved = await post("/store/memories", { ...entered(form), replaces: memory.id });
    report("Replaced.", saved, saved.action === "replaced" && undoing(memory, changed));
    changed(saved.id);
  });
}

export function retireMemory(memory, changed) {
  const note = h("p", "Agents stop seeing it. It stays in history, and can be restored.");
  dialog("Retire this memory", [note, reasonField()], "Retire", async (form) => {
    await post(`${memoryPath(memory.id)}/supersede`, form);
    toast("Retired.", undoing(memory, changed));
    changed(memory.id);
  });
}

export function purgeMemory(memory, changed) {
  const note = h("p", "This erases it and its earlier versions, from the backups too, with the candidates and turns that quote it and the prompts logged for Why. It cannot be undone.");
  dialog("Purge this memory", [h("blockquote.text.clamp", memory.content), note], "Purge for good", async () => {
    const { purged, backups, others } = await send("DELETE", memoryPath(memory.id));
    const left = backups.length ? ` These backups still hold the text: ${backups.join(", ")}` : "";
    const ids = others.map((id) => id.slice(0, 8)).join(", ");
    const repeated = others.length ? ` These memories repeat it: ${ids}.` : "";
    toast(`Purged ${plural(purged.length, "version")}.${repeated}${left}`);
    changed("");
  }, "danger");
}
