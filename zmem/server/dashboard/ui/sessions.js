// The Sessions view: past sessions by date with their hand-off notes, and a search of their turns.

import { caller, get } from "./api.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { day, moment, plural, project } from "./format.js";
import {
  badge, button, code, dateFilter, empty, followingFocus, heading, loadedFilter, loader, pageOf, pager, projectFilter,
  projectNames, textFilter, time, watching,
} from "./parts.js";
import { go, here, params } from "./route.js";

const TURNS = 100;
const FILTERS = ["q", "project", "host", "since", "until", "page"];

/** The text, with each word that starts like one of `words` marked. */
const highlighted = (text, words) =>
  words.length
    ? text.split(/([\p{L}\p{N}]+)/u).map((piece) => (words.some((word) => piece.toLowerCase().startsWith(word)) ? h("mark", piece) : piece))
    : text;

const row = (id, turn, text, ...about) =>
  h("li", h("a.row", { href: here({ id, turn }), "data-id": id, "data-turn": turn }, h("span.text.clamp", text), h("span.meta", about)));

function hits({ turns, words, more }) {
  if (!turns.length) return empty("No turn matches", "Try other words, or ", h("a", { href: "#/sessions" }, "clear the filters"), ".");
  const rows = turns.map((turn) => row(turn.episode, turn.position || "", highlighted(turn.text, words), badge(turn.host, "accent"),
    badge(turn.role), turn.position > 0 && h("span", `turn ${turn.position}`), time(turn.at)));
  return [h("ul.rows", rows), more && h("p.muted.pager", `These are the best ${turns.length}. Add a word or a filter to see others.`)];
}

async function nothingYet() {
  if (!(await caller()).owner) {
    return empty("No sessions on this server", "Sessions stay on the machine where the agent ran. Run ", code("zmem ui"), " there.");
  }
  return empty("No sessions yet", code("zmem history import"), " brings in your agents’ past sessions, and ",
    code("zmem config history_import on"), " keeps the new ones.");
}

function byDay({ episodes, more }, values) {
  if (!episodes.length) {
    return FILTERS.some((name) => values[name])
      ? empty("No session matches", h("a", { href: "#/sessions" }, "Clear the filters"))
      : nothingYet();
  }
  const days = new Map();
  for (const each of episodes) {
    const date = each.ended ? day(each.ended) : "Undated";
    const about = [
      badge(each.host, "accent"), each.unfinished && badge("unfinished", "warn"), each.has_note && badge("hand-off note"),
      h("span", project(each.namespace)), each.turns > 0 && h("span", plural(each.turns, "turn")), time(each.ended),
    ];
    days.set(date, [...(days.get(date) ?? []), row(each.id, "", each.title || each.id, about)]);
  }
  return [[...days].map(([date, rows]) => [h("h2.group", date), h("ul.rows", rows)]), pager(pageOf(values), more)];
}

const handOff = (note, words) =>
  h("section.stack.part", h("h3", "Hand-off note"),
    h("p.muted", "What an agent is told when it goes on with this session."),
    h("pre", highlighted(note.split("\n").slice(1, -1).join("\n"), words))); // the first and last lines are its tags

async function transcript({ id, turn }, words) {
  if (!id) return null;
  const wanted = Math.max(1, Number.parseInt(turn, 10) || 1);
  const first = wanted - ((wanted - 1) % TURNS);
  const episode = await get(`/dashboard/sessions/${encodeURIComponent(id)}`, { first, limit: TURNS });
  const said = ({ role, text, position }) =>
    h("li", { "aria-current": Boolean(turn) && position === wanted && "true" },
      h(".meta", badge(role, role === "user" ? "accent" : "plain"), h("a", { href: here({ turn: position }) }, `turn ${position}`)),
      h(role === "tool" ? "pre" : "p.text", highlighted(text, words)));
  return [
    h(".meta", badge(episode.host, "accent"), episode.started && h("span", moment(episode.started)),
      episode.directory && code(episode.directory), button("Close", () => go({ id: "", turn: "" }), "quiet")),
    h("h2.text", episode.title || `Session ${episode.id}`),
    episode.summary && h("p.muted.text", episode.summary),
    episode.note && handOff(episode.note, words),
    first > 1 && button("Earlier turns", () => go({ turn: first - 1 })),
    h("ol.turns", episode.verbatim.map(said)),
    first + TURNS <= episode.turns && button("Later turns", () => go({ turn: first + TURNS })),
  ];
}

export default function sessions(root) {
  const [list, pane] = [h(".card.list"), h("section.card.pane", { "aria-label": "Session", tabindex: 0 })];
  const box = textFilter("q", "Search sessions", "Search every turn, or name a time such as last week  ( / )");
  let words = [];
  const updateList = watching(FILTERS, loader(list, async (values) => {
    const { q, project: namespace, host, since, until } = values;
    const found = await get("/dashboard/sessions", { q, namespace, host, since, until, page: pageOf(values) });
    words = found.words ?? [];
    return found.turns ? hits(found) : byDay(found, values);
  }));
  const load = loader(pane, (values) => transcript(values, words));
  const updatePane = watching(["id", "turn", "q"], async (values) => {
    await load(values);
    const turn = pane.querySelector("[aria-current]");
    (turn?.querySelector("mark") ?? turn)?.scrollIntoView({ block: "center" });
  });
  const step = (by) => () => moveFocus(list.querySelectorAll(".row"), by);
  shortcuts(root, { "/": () => box.focus(), j: step(1), k: step(-1), Escape: () => go({ id: "", turn: "" }) });
  fill(root,
    heading("Sessions", "What was said and done, and what is left"),
    h(".filters", box, projectFilter(projectNames({ episodes: true })),
      loadedFilter("host", "Host", caller().then(({ hosts }) => hosts)), dateFilter("since", "From"), dateFilter("until", "To")),
    h(".split", list, pane),
  );
  return followingFocus(root, list, pane, async () => {
    await updateList(); // first, since it finds the words to mark
    await updatePane();
  });
}
