// The Memories view: filters, the list, and one memory beside it.

import { get, post } from "./api.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { addMemory } from "./editing.js";
import { plural, project, tagsOf } from "./format.js";
import { memoryPane } from "./memory.js";
import {
  SIGNALS, TYPES, badges, button, choiceFilter, code, empty, flagFilter, heading, loader, markOpen, pageOf, pager,
  projectFilter, textFilter, time, watching,
} from "./parts.js";
import { go, here, params } from "./route.js";

const PAGE = 50;
const FILTERS = ["q", "project", "type", "signal", "tag", "stale", "superseded"];

async function find(values) {
  const { q, type, signal, tag } = values;
  const where = { type, signal, tag, stale: Boolean(values.stale), superseded: Boolean(values.superseded) };
  const namespaces = values.project && [values.project];
  const { results } = q?.trim()
    ? await post("/search", { ...where, namespaces, query: q, limit: PAGE })
    : await get("/store/memories", { ...where, namespaces, limit: PAGE + 1, offset: pageOf(values) * PAGE });
  if (results.length) {
    return [h("ul.rows", results.slice(0, PAGE).map(row)), !q && pager(pageOf(values), results.length > PAGE)];
  }
  return FILTERS.some((name) => values[name]) || values.page
    ? empty("No memory matches", "Try other words, or ", h("a", { href: "#/memories" }, "clear the filters"), ".")
    : empty("Nothing is remembered yet", "Add a memory here, or run ", code("zmem setup"), " so that your agents do.");
}

const row = (memory) =>
  h("li", h("a.row", { href: here({ id: memory.id }), "data-id": memory.id },
    h("span.text.clamp", memory.content.slice(0, 600)),
    h("span.meta", badges(memory), h("span", project(memory.namespace)),
      tagsOf(memory).slice(0, 4).map((tag) => h("span", `#${tag}`)), time(memory.ingestion_ts)),
  ));

export default function memories(root) {
  const [list, total] = [h(".card.list"), h("span")];
  const pane = h("section.card.pane", { "aria-label": "Memory", tabindex: 0 });
  const search = textFilter("q", "Search memories", "Search memories  ( / )");
  const updateList = watching([...FILTERS, "page"], loader(list, find));
  const updatePane = watching(["id"], loader(pane, async ({ id }) => id && memoryPane(id, changed)));
  const count = (stats) => stats.then(({ live }) => fill(total, plural(live, "live memory", "live memories")), () => {});
  // Counting reads the whole store, so it waits until the first rows are there.
  let listed;
  const firstStats = new Promise((resolve) => (listed = resolve)).then(() => get("/stats"));

  async function update(always) {
    const { id } = params();
    const inPane = pane.contains(document.activeElement);
    const wasOpen = list.querySelector("[aria-current=true]");
    root.classList.toggle("open", Boolean(id));
    await Promise.all([updateList(always), updatePane(always)]);
    listed();
    markOpen(list);
    if (id && (inPane || !list.offsetParent)) pane.focus();
    else if (!id && inPane) wasOpen?.focus();
  }

  /** After a write: show `id`, and reload everything. */
  async function changed(id) {
    if (!root.isConnected) return;
    history.replaceState(null, "", here({ id }));
    count(get("/stats"));
    await update(true);
  }

  const add = button("Add memory", () => addMemory(params().project, changed), "primary");
  const step = (by) => () => moveFocus(list.querySelectorAll(".row"), by);
  shortcuts(root, {
    "/": () => search.focus(), n: () => add.click(), j: step(1), k: step(-1), Escape: () => go({ id: "" }),
  });
  fill(root,
    heading("Memories", total, add),
    h(".filters", search, projectFilter(firstStats), choiceFilter("type", "Type", TYPES),
      choiceFilter("signal", "Signal", SIGNALS), textFilter("tag", "Tag"),
      flagFilter("stale", "Stale"), flagFilter("superseded", "With superseded")),
    h(".split", list, pane),
  );
  count(firstStats);
  return update;
}
