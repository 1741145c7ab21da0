// The findings of `zmem report`, each with its fix.

import { caller, get, memoryPath, send } from "./api.js";
import { h } from "./dom.js";
import { editMemory, retireNow } from "./editing.js";
import { isRecord, number, plural, withNotices } from "./format.js";
import { button, code, memoryLink, toast } from "./parts.js";

const SECTIONS = {
  repeated: ["You said it again", "You did not have to repeat anything."],
  stale: ["Stale", "No memory is known to be out of date."],
  unused: ["Never used", "Every memory has been used."],
  learned: ["Learned", "Nothing was learned in this period."],
  given: ["Given to an agent", "No memory was given in this period."],
  stopped: ["Stopped a call", "No guard stopped a call in this period."],
};

/** The buttons that settle a finding. A record has none, since it is changed in its file. */
function fixes(section, row, changed) {
  const path = memoryPath(row.id);
  const switchOn = (label, done, field) => button(label, async () => {
    const saved = await send("PATCH", path, { [field]: true });
    toast(withNotices(done, saved), () => send("PATCH", path, { [field]: false }).then(changed));
    await changed();
  }, "tinted");
  const edit = (label) => button(label, async () => editMemory(await get(path), changed));
  const retire = button("Retire", () => retireNow(row, section, changed).then(changed), "tinted");
  if (isRecord(row)) return null;
  if (section === "stale" || section === "unused") return [edit("Edit"), retire];
  if (row.fix === "guard") return switchOn("Make it a guard", "It now stops a matching call once in a session.", "guard");
  if (row.fix === "pin") return switchOn("Pin", "Pinned: it now opens every session.", "pinned");
  return row.fix === "command" && edit("Add a command");
}

function section(name, { count, times, rows }, changed) {
  const [title, nothing] = SECTIONS[name];
  const finding = (row) =>
    h("li.bar",
      h("div", memoryLink(row.id, row.headline),
        h(".meta", row.times && plural(row.times, "time"), row.reason, row.host && `in ${row.host}`)),
      h(".actions", changed && fixes(name, row, changed)));
  return h("section.card", { "aria-label": title },
    h("h2.group", `${title}: ${plural(count, "memory", "memories")}`, times > 0 && `, ${plural(times, "time")}`),
    count ? h("ul", rows.map(finding)) : h("p.muted.padded", nothing),
    count > rows.length && h("p.muted.padded", `And ${number(count - rows.length)} more: `, code("zmem report --json")));
}

/** The report on the last `days` days. `changed` is called after a fix. */
export async function report(days, changed) {
  const [found, who] = await Promise.all([get("/dashboard/report", { days }), caller()]);
  return Object.keys(SECTIONS).map((name) => section(name, found[name], !who.read_only && changed));
}
