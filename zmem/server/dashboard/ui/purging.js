// The dialogs of a purge: beforehand what will go, and afterwards where the text remains.

import { get, memoryPath, post, send } from "./api.js";
import { h } from "./dom.js";
import { plural, project, sentence } from "./format.js";
import { closeDialog, dialog, toast, withCode } from "./parts.js";

const FIELD_NAMES = { content: "text", source_ref: "source", supersede_reason: "reason" };
const bullets = (lines) => h("ul.bullets", lines.filter(Boolean).map((line) => h("li", line)));
const REMOVABLE = ["cues", "provenance"];
const canBeTrimmed = (memory) => memory.in.length > 0 && memory.in.every((field) => REMOVABLE.includes(field));
const counted = (items, ...names) => {
  const count = items.length ?? items;
  return count > 0 && plural(count, ...names);
};

/** What a purge erases, as phrases. `unit` is what its memories are called. */
const erased = (result, ...unit) => [
  counted(result.purged, ...unit),
  result.trimmed.length > 0 && `cues or quotes of ${plural(result.trimmed.length, "memory", "memories")}`,
  counted(result.candidates, "candidate"),
  counted(result.facts, "fact of the profile", "facts of the profile"),
  result.episodes.length > 0 && `turns of ${plural(result.episodes.length, "session")}`,
].filter(Boolean);

function whereIn(memory) {
  const names = memory.in.map((name) => FIELD_NAMES[name] ?? name).join(", ");
  const place = names ? `in its ${names}` : "another version, in other words";
  return [project(memory.namespace), memory.superseded_at && "retired", place].filter(Boolean).join(" · ");
}
const copy = (memory) => h("div", h("p.text.clamp", memory.content), h("p.meta", whereIn(memory)));

export async function purgeMemory(memory, changed) {
  const plan = await get(`${memoryPath(memory.id)}/purge`);
  const body = [
    h("blockquote.text.clamp", memory.content),
    h("p", "This cannot be undone. It erases:"),
    bullets([...erased(plan, "version"), plan.backups.length > 0 && `the text in ${plural(plan.backups.length, "backup")}`, withCode(plan.also)]),
    plan.remaining.length > 0 && [h("p", "These stay, and you can erase them next:"), bullets(plan.remaining.map(copy))],
    plan.notices.map((notice) => h("p", withCode(sentence(notice)))),
    h("p.muted", "Your agents' own transcripts, exports and the history of a sync repository are not touched."),
  ];
  dialog("Purge this memory", body, "Purge for good", async () => {
    await report(await send("DELETE", memoryPath(memory.id)), ["version"], changed);
  }, "danger");
}

/** Says what a purge erased. If the text remains anywhere, a dialog lists where, and offers to erase it. */
async function report(result, unit, changed, kept = []) {
  const done = `Purged ${erased(result, ...unit).join(", ") || "nothing more"}.`;
  closeDialog();
  await changed("");
  const remaining = result.remaining.filter((memory) => !kept.includes(memory.id));
  const notes = [
    result.backups.length > 0 && `These backups may still hold the text; delete them to be rid of it: ${result.backups.join(", ")}`,
    ...result.notices.map(sentence),
  ].filter(Boolean);
  toast([done, kept.length > 0 && `Left ${plural(kept.length, "memory", "memories")}, as you chose.`].filter(Boolean).join(" "));
  if (!remaining.length) {
    if (notes.length) dialog("The text may remain", [h("p", done), bullets(notes)], "Close", () => {});
    return;
  }
  const choices = remaining.map((memory) =>
    h("label.copy", h("input", { type: "checkbox", name: memory.id, checked: memory.in.length > 0 }), copy(memory)));
  const advice = "A memory that has the text only in cues or a quote loses those. Any other is erased for good.";
  const body = [h("p", done), choices, h("p.muted", advice), notes.length > 0 && bullets(notes)];
  dialog("The text remains here", body, "Erase these too", async (form) => {
    const ids = (test) => remaining.filter(test).map((memory) => memory.id);
    const asked = {
      ids: ids((memory) => form[memory.id] && !canBeTrimmed(memory)),
      cues_of: ids((memory) => form[memory.id] && canBeTrimmed(memory)),
    };
    if (!Object.keys(form).length) throw new Error("Choose what to erase, or cancel to keep it all.");
    const left = [...kept, ...ids((memory) => !form[memory.id])];
    await report(await post("/store/purge-copies", asked), ["memory", "memories"], changed, left);
  }, "danger");
}
