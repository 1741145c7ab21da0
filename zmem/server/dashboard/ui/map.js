// The Map view: memories in topics. The list beside the picture offers the same by keyboard.

import { get } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { number, plural } from "./format.js";
import { badge, empty, heading, loader, memoryLink, projectFilter, watching } from "./parts.js";
import { go, link, params } from "./route.js";

const COLOURS = 8;
const SIZE = 800;
const colour = (topic) => `c${topic % COLOURS}`;

function disc(topic, nodes) {
  const mean = (axis) => nodes.reduce((sum, node) => sum + node[axis], 0) / nodes.length;
  const [x, y] = [mean("x"), mean("y")];
  return { ...topic, nodes, x, y, r: Math.max(...nodes.map((node) => Math.hypot(node.x - x, node.y - y))) };
}

function picture(discs, links, byId) {
  const dot = Math.max(2.5, Math.min(8, 55 / Math.sqrt(byId.size)));
  const mark = ({ id, x, y, text, live, record }) => {
    const shape = record
      ? svg("rect", { x: x - dot, y: y - dot, width: 2 * dot, height: 2 * dot })
      : svg("circle", { cx: x, cy: y, r: dot });
    const onclick = (event) => {
      event.stopPropagation();
      location.hash = link("memories", { id });
    };
    return svg(live ? "g.node" : "g.node.old", { onclick }, svg("title", text), shape);
  };
  const group = ({ id, x, y, r, nodes }) =>
    svg(`g.${colour(id)}`, { "data-topic": id, onclick: () => go({ topic: String(id) }) },
      svg("circle.halo", { cx: x, cy: y, r: r + 2 * dot }), nodes.map(mark));
  const label = ({ label: text, x, y, r }) => svg("text", { x, y: y + r + 2 * dot + 15 }, text.slice(0, 28));
  const line = ({ source, target, kind }) => {
    const [from, to] = [byId.get(source), byId.get(target)];
    return svg(`line.${kind}`, { x1: from.x, y1: from.y, x2: to.x, y2: to.y });
  };
  const span = (axis, margin, least) => {
    const low = Math.min(...discs.map((each) => each[axis] - each.r)) - margin;
    const size = Math.max(...discs.map((each) => each[axis] + each.r)) + margin - low;
    return [low - Math.max(0, least - size) / 2, Math.max(size, least)];
  };
  const [[left, width], [top, height]] = [span("x", 80, 600), span("y", 50, 500)];
  const about = { viewBox: `${left} ${top} ${width} ${height}`, role: "img", "aria-label": "Memories by topic" };
  return svg("svg", about, discs.map(group), links.map(line), discs.slice(0, 24).map(label));
}

const topic = ({ id, label, size, nodes }) =>
  h(`details.${colour(id)}`, { "data-topic": id },
    h("summary", { onclick: (event) => (event.preventDefault(), go({ topic: params().topic === String(id) ? "" : String(id) })) },
      h("span.swatch"), h("span.text", label), h("span.muted", number(size))),
    h("ul", nodes.map((node) =>
      h("li", memoryLink(node.id, node.text), !node.live && badge("superseded", "warn"), node.record && badge("record")))));

async function draw(values) {
  const found = await get("/dashboard/map", { namespace: values.project });
  if (!found.nodes.length) return empty("Nothing to map yet", h("a", { href: "#/memories" }, "Add some memories"), ", and their topics appear here.");
  const nodes = found.nodes.map((node) => ({ ...node, x: node.x * SIZE, y: node.y * SIZE }));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const discs = found.topics.map((each) => disc(each, nodes.filter((node) => node.topic === each.id)));
  const clashes = found.links.filter(({ kind }) => kind === "contradicts");
  const legend = ["memory", "record", "superseded", "supersedes", "contradicts"].map((name) => h(`span.key.${name}`, name));
  const scope = found.shown < found.total
    ? `The newest ${number(found.shown)} of ${number(found.total)}`
    : plural(found.total, "memory", "memories");
  return h(".atlas",
    h(".card", picture(discs, found.links, byId), h(".meta.padded", legend, h("span", scope))),
    h(".stack",
      h(".card.topics", h("h2.group", "Topics"), discs.map(topic)),
      clashes.length > 0 && h(".card", h("h2.group", "Likely contradictions"), h("ul.rows", clashes.map(({ source, target }) =>
        h("li.stack.padded", [source, target].map((id) => memoryLink(id, byId.get(id).text))))))));
}

export default function map(root) {
  const body = h("div");
  const update = watching(["project"], loader(body, draw));
  fill(root, heading("Map", "Memories and records, by topic", projectFilter()), body);
  return async () => {
    await update();
    const chosen = params().topic;
    for (const node of body.querySelectorAll("[data-topic]")) {
      if (node.matches("details")) node.open = node.dataset.topic === chosen;
      else node.classList.toggle("dim", Boolean(chosen) && node.dataset.topic !== chosen);
    }
  };
}
