// What a card in Review shows for each kind of candidate, and which decisions it offers.
// An entry is {kind, tone, about, sides, choices, text, into, alone}. `choices` has a label and a request for each key;
// `text` is there if it can be reworded, and `alone` says why it is not accepted together with others.

import { post, send } from "./api.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { project } from "./format.js";
import { delivery } from "./memory.js";
import { badge, badges, facts, memoryLink, provenanceOf, time } from "./parts.js";

const NAMES = { auto: "correction", explicit: "asked to remember", fixed_failure: "fixed failure" };
const NEEDS_TEXT = ["fixed_failure", "failure", "error_pattern"];
const GLOBAL = "user:global";

export const pathOf = (item) => `/review/${encodeURIComponent(item.id)}`;
const accepting = (item, label) => ({ label, request: (how) => post(`${pathOf(item)}/accept`, how) });
const dropping = (item, label) => ({ label, request: () => send("DELETE", pathOf(item)) });

const side = (title, namespace, ...body) => h(".side", h(".meta", h("h2", title), badge(project(namespace))), body);
const stored = (title, memory, text = memory.content) =>
  side(title, memory.namespace, memoryLink(memory.id, text), h(".meta", badges(memory), time(memory.ingestion_ts)),
    facts(delivery(memory)), memory.evidence && h("pre", memory.evidence));
const pair = ([old, kept], oldTitle, keptTitle) => [
  stored(oldTitle, old, diff(old.content, kept.content, "ins")),
  stored(keptTitle, kept, diff(old.content, kept.content, "del")),
];
const quoted = (title, quote) => quote && [h("p.muted", title), h("blockquote.text", quote)];

function conflict(item) {
  return {
    kind: item.relation === "near match" ? item.relation : "conflict",
    tone: "warn",
    sides: pair(item.related, "Older", "Newer"),
    text: item.related[1].content,
    alone: "conflicts are settled one at a time",
    choices: {
      a: accepting(item, "Newer wins"),
      o: { label: "Older wins", request: () => post(`${pathOf(item)}/older-wins`) },
      d: dropping(item, "Keep both"),
    },
  };
}

function merge(item) {
  const [loser, keeper] = item.memories;
  const choice = (label, accept) => ({ label, request: () => post("/review/merges", { loser, keeper, accept }) });
  return {
    tone: "good",
    about: [],
    sides: pair(item.related, "Would be retired", "Would be kept"),
    alone: "merges are made one at a time",
    choices: { a: choice("Merge", true), d: choice("Keep both", false) },
  };
}

function held(item) {
  const { memory, named, related: [other] } = item;
  const { quote, host } = provenanceOf(memory.provenance);
  const replaces = named && !other.superseded_at;
  return {
    tone: "bad",
    about: [h("span", host || memory.author), h("span", memory.origin), time(item.timestamp)],
    sides: [
      side("Not recalled until you release it", memory.namespace,
        h("p.text", replaces ? diff(other.content, memory.content, "del") : memory.content), h(".meta", badges(memory)),
        facts({ ...delivery(memory), "Held as": memory.held }), quoted("The user had typed:", quote)),
      other && stored(replaces ? "Would replace" : "Closest memory", other),
    ],
    text: memory.content,
    alone: "held text is released one at a time",
    choices: { a: accepting(item, "Release"), d: dropping(item, "Drop") },
  };
}

function retirement(item) {
  return {
    kind: "asked to retire",
    tone: "warn",
    sides: [stored("Would be retired", item.related[0]), h(".side", h("h2", "Why"), h("p.text", item.evidence))],
    alone: "memories are retired one at a time",
    choices: { a: accepting(item, "Retire it"), d: dropping(item, "Keep it") },
  };
}

function proposal(item) {
  const needsText = NEEDS_TEXT.includes(item.type);
  const [other] = item.related;
  const { quote } = provenanceOf(item.proposed?.provenance);
  // What was said in one project does not take the place of a rule for all of them.
  const isWider = other?.namespace === GLOBAL && item.namespace !== GLOBAL && !(item.named && item.source === "dream");
  const canReplace = other && !other.superseded_at && !isWider;
  const replaces = item.named && canReplace;
  let alone = replaces && "a memory is replaced one at a time";
  if (needsText) alone = "a failure needs its lesson written";
  return {
    sides: [
      side(needsText ? "What happened" : "Proposed", item.namespace, h("p.text", item.message),
        facts(delivery(item.proposed ?? {})), quote && quote !== item.evidence && h("blockquote.text", quote),
        item.evidence && h("pre", item.evidence)),
      other && stored(replaces ? "Would replace" : `Closest memory${isWider ? ", which stays" : ""}`, other),
    ],
    needsText,
    text: needsText ? "" : item.message,
    into: canReplace && !item.named && other.id,
    alone,
    choices: { a: accepting(item, needsText ? "Write the lesson" : "Accept"), d: dropping(item, "Drop") },
  };
}

function particulars(item) {
  if (item.type === "conflict" && item.related.length === 2) return conflict(item);
  if (item.type === "merge" && item.related.length === 2) return merge(item);
  if (item.type === "retirement" && item.named) return retirement(item);
  return item.memory ? held(item) : proposal(item);
}

export const entryOf = (item) => ({
  item,
  kind: Object.hasOwn(NAMES, item.type) ? NAMES[item.type] : item.type,
  tone: "accent",
  about: [h("span", item.host), h("span", item.source), time(item.timestamp)],
  ...particulars(item),
});
