// The Sessions view: episodes by date, and a search of their turns.

import { get, post } from "./api.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { day, moment, plural, project } from "./format.js";
import {
  badge, button, choiceFilter, code, empty, heading, loader, markOpen, pageOf, pager, projectFilter, textFilter, time,
  watching,
} from "./parts.js";
import { go, here, params } from "./route.js";

const PAGE = 50;
const TURNS = 100;
const HOSTS = ["claude", "codex", "hermes", "zcode"];

const row = (id, turn, text, ...about) =>
  h("li", h("a.row", { href: here({ id, turn }), "data-id": id }, h("span.text.clamp", text), h("span.meta", about)));

async function search({ q, project: namespace, host }) {
  const { turns } = await post("/recall", { query: q, namespace, depth: "verbatim", limit: PAGE });
  const rows = turns
    .filter((turn) => !host || turn.host === host)
    .map((turn) => row(turn.episode, turn.position, turn.text, badge(turn.host, "accent"), badge(turn.role),
      h("span", `turn ${turn.position}`), time(turn.at)));
  return rows.length ? h("ul.rows", rows) : empty("No turn matches", "Try other words, or a time such as “last week”.");
}

async function browse(values) {
  const { project: namespace, host } = values;
  const { episodes } = await get("/episodes", { namespace, host, limit: PAGE + 1, offset: pageOf(values) * PAGE });
  if (!episodes.length) {
    return namespace || host || values.page
      ? empty("No session matches", h("a", { href: "#/sessions" }, "Clear the filters"))
      : empty("No sessions yet", "Run ", code("zmem setup"), ", and your agents’ sessions are kept here.");
  }
  const days = new Map();
  for (const each of episodes.slice(0, PAGE)) {
    const date = each.ended ? day(each.ended) : "Undated";
    const about = [badge(each.host, "accent"), h("span", project(each.namespace)), h("span", plural(each.turns, "turn"))];
    days.set(date, [...(days.get(date) ?? []), row(each.id, "", each.title || each.id, about, time(each.ended))]);
  }
  const groups = [...days].map(([date, rows]) => [h("h2.group", date), h("ul.rows", rows)]);
  return [groups, pager(pageOf(values), episodes.length > PAGE)];
}

async function transcript({ id, turn }) {
  if (!id) return null;
  const wanted = Math.max(1, Number.parseInt(turn, 10) || 1);
  const first = wanted - ((wanted - 1) % TURNS);
  const episode = await get(`/episodes/${encodeURIComponent(id)}`, { first, limit: TURNS });
  const said = ({ role, text, position }) =>
    h("li", { "aria-current": Boolean(turn) && position === wanted && "true" },
      h(".meta", badge(role, role === "user" ? "accent" : "plain"), h("a", { href: here({ turn: position }) }, `turn ${position}`)),
      h(role === "tool" ? "pre" : "p.text", text));
  return [
    h(".meta", badge(episode.host, "accent"), episode.started && h("span", moment(episode.started)),
      episode.directory && code(episode.directory), button("Close", () => go({ id: "", turn: "" }), "quiet")),
    h("h2.text", episode.title || episode.id),
    h("p.muted.text", episode.summary),
    first > 1 && button("Earlier turns", () => go({ turn: first - 1 })),
    h("ol.turns", episode.verbatim.map(said)),
    first + TURNS <= episode.turns && button("Later turns", () => go({ turn: first + TURNS })),
  ];
}

export default function sessions(root) {
  const [list, pane] = [h(".card.list"), h("section.card.pane", { "aria-label": "Session", tabindex: 0 })];
  const box = textFilter("q", "Search sessions", "Search every turn  ( / )");
  const updateList = watching(["q", "project", "host", "page"], loader(list, (values) => (values.q?.trim() ? search : browse)(values)));
  const load = loader(pane, transcript);
  const updatePane = watching(["id", "turn"], async (values) => {
    await load(values);
    pane.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  });
  const step = (by) => () => moveFocus(list.querySelectorAll(".row"), by);
  shortcuts(root, { "/": () => box.focus(), j: step(1), k: step(-1), Escape: () => go({ id: "", turn: "" }) });
  fill(root,
    heading("Sessions", "What was said and done"),
    h(".filters", box, projectFilter(), choiceFilter("host", "Host", HOSTS)),
    h(".split", list, pane),
  );
  return async () => {
    root.classList.toggle("open", Boolean(params().id));
    await Promise.all([updateList(), updatePane()]);
    markOpen(list);
  };
}
