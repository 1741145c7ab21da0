// The Why view: what zmem did in each session, and what it would do with a prompt, a command or a file.

import { caller, get, memoryPath, post } from "./api.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { plural, project } from "./format.js";
import {
  badge, button, code, empty, heading, loader, memoryLink, options, projectFilter, projectNames, textFilter, time, watching,
} from "./parts.js";
import { go, here, params } from "./route.js";

const EVENTS = {
  opening: ["opening", "plain"], prompt: ["prompt", "accent"], command: ["reminder", "good"], file: ["reminder", "good"],
  failure: ["error", "warn"], subagent: ["subagent", "plain"], guard: ["stop", "bad"], save: ["save", "good"],
};
const TRIALS = { prompt: "A prompt", command: "A command", file: "An edit of a file" };

function verdicts(row, prompt, marked) {
  const give = (label, verdict) => button(label, async () => {
    await post(`${memoryPath(row.id)}/feedback`, { verdict, prompt });
    fill(node, badge(`marked ${verdict}`, verdict === "wrong" ? "bad" : "good"));
    node.focus();
    await marked();
  });
  const node = h(".actions", { tabindex: -1 },
    give("Useful", row.injected ? "useful" : "missed"), give("Wrong", "wrong"));
  return node;
}

/** One memory with what happened to it. Only a match of words has a score. */
function judged(row, outcome, tools) {
  const isScored = row.cosine != null || row.matched?.length > 0;
  return h("li.judged",
    h(".chance", outcome, isScored && h("meter", { value: row.score, "aria-label": "Score", title: `Score ${row.score}` })),
    h("div", memoryLink(row.id, row.content.slice(0, 600)),
      h(".meta", row.reason && h("span", row.reason), isScored && h("span", `score ${row.score.toFixed(2)}`),
        row.cosine != null && h("span", `similarity ${row.cosine.toFixed(2)}`),
        row.matched?.length > 0 && h("span", `matched ${row.matched.join(", ")}`))),
    tools);
}

const given = (row) => (row.injected ? badge("injected", "good") : badge("left out"));

function outcomeOf(kind, row) {
  if (kind === "save") return badge("saved", "good");
  return kind === "guard" ? badge("stopped", "bad") : given(row);
}

function event({ kind, prompt, memories, chars, at }, marked) {
  const takesVerdicts = kind !== "opening" && kind !== "save";
  const rows = memories.map((row) => judged(row, outcomeOf(kind, row), takesVerdicts && verdicts(row, prompt, marked)));
  return h("li", h("article.card", { "aria-label": EVENTS[kind]?.[0] ?? kind },
    h(".bar", badge(...(EVENTS[kind] ?? [kind])), h("h3.text.clamp", prompt || "The agent saved a memory"),
      h(".meta", kind !== "save" && h("span", plural(chars, "character")), time(at))),
    rows.length > 0 && h("ul.rows", rows)));
}

function sessionRow({ session, title, namespace, at, kinds, chars }, chosen) {
  const count = (noun, ...wanted) => {
    const n = kinds.filter((kind) => wanted.includes(kind)).length;
    return n > 0 && h("span", plural(n, noun));
  };
  return h("li", h("a.row", { href: here({ session }), "aria-current": String(session === chosen) },
    h("span.text.clamp", title || "A session with no prompt"),
    h("span.meta", h("span", project(namespace)), count("prompt", "prompt"), count("reminder", "command", "file"),
      count("stop", "guard"), count("save", "save"), h("span", plural(chars, "character")), time(at))));
}

async function sessions(values, marked) {
  const found = await get("/dashboard/timelines", { namespace: values.project, session: values.session });
  if (!found.sessions.length) return empty("No prompts yet", "Try one above, or run ", code("zmem setup"), " and talk to your agent.");
  return [
    h(".card.list", h("ul.rows", found.sessions.map((each) => sessionRow(each, found.chosen)))),
    h("section.stack.events", { "aria-label": "Timeline", tabindex: -1 },
      found.missing && h("p.muted", "That session is not in this log. This is the latest one."),
      h("ol.timeline", found.events.map((each) => event(each, marked)))),
  ];
}

async function tryOut(kind, text, namespace, marked) {
  if (!text?.trim()) return null;
  const found = await post("/dashboard/trial", { kind, text, namespace });
  const rows = [
    ...found.stopped_by.map((row) => judged(row, badge("stopped", "bad"))),
    ...found.memories.map((row) => judged(row, given(row), kind === "prompt" && verdicts(row, text, marked))),
  ];
  const nothing = found.off
    ? ["Memory is off in this project, so the agent would get nothing. ", code("zmem on"), " switches it on."]
    : "The agent would get nothing, and nothing would stop it.";
  return h("article.card",
    h(".bar", h("h3.text.clamp", text), h(".meta", `in a new session, ${project(namespace)}`)),
    rows.length ? h("ul.rows", rows) : h("p.muted.padded", nothing),
    found.text && h("details.padded", h("summary", "What the agent would be given"), h("pre", found.text)));
}

export default function why(root) {
  const [trial, past] = [h(".stack.trial"), h(".past")];
  const names = projectNames();
  const choice = (name, label, ...children) =>
    h("select", { "aria-label": label, onchange: ({ target }) => go({ [name]: target.value }) }, children);
  const kind = choice("kind", "What to try", options(Object.keys(TRIALS), null, (each) => TRIALS[each]));
  const place = choice("in", "Where to try it");
  const box = textFilter("prompt", "Text to try", "Type it as you or your agent would. Nothing is recorded.  ( / )");

  /** A hook always runs in one project: the chosen one, or else the one that the caller works in. */
  async function showPlace(values) {
    const [known, { project: own, owner }] = await Promise.all([names, caller()]);
    const projects = known.filter((name) => name.startsWith("project:"));
    const chosen = values.in || values.project || (owner ? own : (projects[0] ?? own));
    fill(place, options([...new Set([chosen, own, ...projects])], chosen, project));
    return chosen;
  }

  const marked = () => updateTrial(true);
  const updateTrial = watching(["prompt", "kind", "in", "project"], loader(trial, async (values) => {
    kind.value = Object.hasOwn(TRIALS, values.kind) ? values.kind : "prompt";
    return tryOut(kind.value, values.prompt, await showPlace(values), marked);
  }));
  const updatePast = watching(["project", "session"], loader(past, (values) => sessions(values, marked)));
  const step = (by) => () => moveFocus(past.querySelectorAll(".row"), by);
  shortcuts(root, { "/": () => box.focus(), j: step(1), k: step(-1) });
  fill(root,
    heading("Why", "What each session was given, and what it nearly was", projectFilter(names)),
    h("h2", "Try it"),
    h(".filters", box, kind, place),
    trial,
    h("h2", "Recent sessions"),
    past,
  );
  let shown;
  return async () => {
    await Promise.all([updateTrial(), updatePast()]);
    const { session } = params();
    if (session && session !== shown) past.querySelector(".events")?.focus();
    shown = session;
  };
}
