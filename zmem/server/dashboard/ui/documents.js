// The editor for core.md and the brief. It never saves over a change that it has not shown.

import { get, send } from "./api.js";
import { diff } from "./diff.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { button, code, toast } from "./parts.js";

const drafts = new Map(); // name -> {text, base}, so that a look at another view loses nothing
const size = (text) => new TextEncoder().encode(text).length;
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

/** My text with their change too: without the lines that they removed, and with those that they added, in place. */
function withBoth(base, mine, theirs) {
  const [before, other] = [base, theirs].map((text) => text.split(/\r?\n/));
  const lines = mine.split("\n").filter((line) => !line.trim() || other.includes(line) || !before.includes(line));
  let at = 0;
  for (const line of other.filter((each) => each.trim())) {
    if (lines.includes(line)) at = lines.indexOf(line) + 1;
    else if (!before.includes(line)) lines.splice(at++, 0, line);
  }
  return lines.join("\n");
}

export async function editor(name, title, placeholder) {
  const path = `/dashboard/documents/${name}`;
  let base = drafts.get(name)?.base ?? (await get(path));
  const value = drafts.get(name)?.text ?? base.text;
  const area = h("textarea", { rows: 10, "aria-label": title, placeholder, value, oninput: measure, onfocus: check });
  const [meter, used] = [h("meter", { "aria-label": `Budget of ${title}` }), h("span")];
  const clash = h(".clash.stack", { role: "alert" });
  const saveButton = button("Save", () => save(base.version), "primary");

  function measure() {
    const dirty = area.value !== base.text.replaceAll("\r\n", "\n");
    const bytes = dirty ? size(area.value) : base.bytes;
    if (dirty) drafts.set(name, { text: area.value, base });
    else drafts.delete(name);
    Object.assign(meter, { max: base.budget, value: bytes });
    used.className = bytes > base.budget ? "error" : "muted";
    fill(used, `${number(bytes)} of ${number(base.budget)} bytes`, bytes > base.budget && ": the rest may be cut");
    saveButton.disabled = !dirty;
  }

  function adopt(file, text = file.text) {
    [base, area.value] = [file, text];
    fill(clash);
    measure();
  }

  async function check() {
    const known = base;
    const theirs = await get(path).catch(() => known);
    if (base !== known || theirs.version === base.version) return;
    if (!drafts.has(name)) return adopt(theirs);
    fill(clash,
      h("p", "The file changed while you were editing. Your text is not saved. The other change:"),
      h("pre", diff(base.text, theirs.text)),
      h(".actions", button("Keep both", () => keepBoth(theirs), "primary"), button("Load theirs", () => adopt(theirs)),
        button("Overwrite with mine", () => save(theirs.version), "danger")));
  }

  function keepBoth(theirs) {
    adopt(theirs, withBoth(base.text, area.value, theirs.text));
    area.focus();
    toast("The editor now has both changes. Read it over, and save.");
  }

  async function save(version) {
    try {
      adopt(await send("PUT", path, { text: area.value, version }), area.value);
      area.focus(); // the button is disabled now
      toast(`Saved ${title}.`);
    } catch (error) {
      if (error.status !== 409) throw error;
      await check();
    }
  }

  measure();
  return h("section.card.stack.padded.editor", { "aria-label": `Editor of ${title}` },
    h("h2", title), h(".meta", code(base.path)), area, clash, h(".actions", meter, used, saveButton));
}
