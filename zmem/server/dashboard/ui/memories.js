// The Memories view: filters, the list, and one memory beside it.

import { get, post } from "./api.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { addMemory } from "./editing.js";
import { plural, project, tagsOf } from "./format.js";
import { memoryPane } from "./memory.js";
import {
  SIGNALS, TYPES, badges, button, choiceFilter, code, empty, flagFilter, followingFocus, heading, loader, pageOf,
  pager, projectFilter, textFilter, time, watching,
} from "./parts.js";
import { go, here, params } from "./route.js";

const PAGE = 50;
const FILTERS = ["q", "project", "type", "signal", "tag", "stale", "superseded"];

const ID = /^[0-9a-f]{4}[0-9a-f-]*$/i;
const TAG = /(?:^|\s)#([^\s\d]\S*)/; // #42 is a number, and not a tag

/** The memory whose id starts with the text, as a list of one or none. */
async function withId(text) {
  if (!ID.test(text)) return [];
  return (await get("/dashboard/memories", { id: text })).results;
}

async function find(values) {
  const { type, signal, q = "" } = values;
  const tag = values.tag || q.match(TAG)?.[1];
  const words = (values.tag ? q : q.replace(TAG, " ")).trim();
  const where = { type, signal, tag, stale: Boolean(values.stale), superseded: Boolean(values.superseded) };
  const namespaces = values.project && [values.project];
  const [named, { results }] = await Promise.all([
    withId(words),
    words
      ? post("/search", { ...where, namespaces, query: words, limit: PAGE + 1, counted: false })
      : get("/store/memories", { ...where, namespaces, limit: PAGE + 1, offset: pageOf(values) * PAGE }),
  ]);
  const found = [...named, ...results.filter((memory) => memory.id !== named[0]?.id)];
  const more = found.length > PAGE;
  if (found.length) {
    const cut = more && h("p.muted.pager", `These are the best ${PAGE}. Add a word or a filter to see others.`);
    return [h("ul.rows", found.slice(0, PAGE).map(row)), words ? cut : pager(pageOf(values), more)];
  }
  return FILTERS.some((name) => values[name]) || values.page
    ? empty("No memory matches", "Try other words, or ", h("a", { href: "#/memories" }, "clear the filters"), ".")
    : empty("Nothing is remembered yet", "Add a memory here, or run ", code("zmem setup"), " so that your agents do.");
}

const row = (memory) =>
  h("li", h("a.row", { href: here({ id: memory.id }), "data-id": memory.id },
    memory.headline && h("strong.text", memory.headline),
    h("span.text.clamp", memory.content.slice(0, 600)),
    h("span.meta", badges(memory), h("span", project(memory.namespace)),
      tagsOf(memory).slice(0, 4).map((tag) => h("span", `#${tag}`)), time(memory.ingestion_ts)),
  ));

export default function memories(root) {
  const [list, total] = [h(".card.list"), h("span")];
  const pane = h("section.card.pane", { "aria-label": "Memory", tabindex: 0 });
  const search = textFilter("q", "Search memories", "Search by words, an id or a #tag  ( / )");
  const updateList = watching([...FILTERS, "page"], loader(list, find));
  const updatePane = watching(["id"], loader(pane, async ({ id }) => id && memoryPane(id, changed)));
  const count = (stats) => stats.then(({ live }) => fill(total, plural(live, "live memory", "live memories")), () => {});
  // Counting reads the whole store, so it waits until the first rows are there.
  let listed;
  const firstStats = new Promise((resolve) => (listed = resolve)).then(() => get("/stats"));

  const update = followingFocus(root, list, pane, async (always) => {
    await Promise.all([updateList(always), updatePane(always)]);
    listed();
  });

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
    h(".filters", search, projectFilter(), choiceFilter("type", "Type", TYPES),
      choiceFilter("signal", "Signal", SIGNALS), textFilter("tag", "Tag"),
      flagFilter("stale", "Stale"), flagFilter("superseded", "With superseded")),
    h(".split", list, pane),
  );
  count(firstStats);
  return update;
}
