// The Review view: deciding on cards, by mouse or keyboard, and undoing each decision.

import { get, post } from "./api.js";
import { entryOf, pathOf } from "./cards.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { number, plural, sentence, withNotices } from "./format.js";
import {
  badge, button, closeDialog, dialog, empty, field, heading, keyHints, loader, projectFilter, showWaiting, toast, watching,
} from "./parts.js";

const KEYS = { "j k": "move", x: "select", a: "accept", o: "older wins", e: "reword", d: "drop", u: "undo" };

let isCounting = false;
let isOutdated = false;

/** Shows on the tab how many cards wait, in all projects. Counting looks for merges, which is slow, so the decisions
 * that are made during one count share the next. */
export async function countWaiting() {
  isOutdated = true;
  if (isCounting) return;
  isCounting = true;
  while (isOutdated) {
    isOutdated = false;
    // A view's own request reports the same failure.
    await get("/review/cards", { limit: "0" }).then(({ count }) => showWaiting(count), () => {});
  }
  isCounting = false;
}

/** What several decisions did, as in "Dropped 2 items. Kept 1 item." */
function summary(replies) {
  if (replies.length === 1) return withNotices(replies[0].message, replies[0]);
  const groups = Object.entries(Object.groupBy(replies, (reply) => reply.decision));
  return groups.map(([action, group]) => sentence(`${action} ${plural(group.length, "item")}`)).join(" ");
}

export default function review(root) {
  const [list, chosenCount, cut, log] = [h(".stack"), h("span"), h("p.muted", { hidden: true }), h("ul.rows")];
  const logCard = h("section.card.decided", { "aria-label": "Decided", hidden: true }, h("h2.group", "Decided"), log);
  const entries = new WeakMap();
  const decided = []; // for each press that can still be undone: {items, row}
  let unshown = 0; // the cards that the server left out
  const cards = () => [...list.querySelectorAll("article")];
  const box = (node) => node.querySelector("input");
  const chosen = () => cards().filter((node) => box(node).checked);
  const focused = () => cards().find((node) => node.contains(document.activeElement));

  function showCounts() {
    const count = chosen().length;
    fill(chosenCount, count ? `${count} selected` : "Select all");
    Object.assign(all, { checked: count > 0, indeterminate: count > 0 && count < cards().length });
    for (const each of bulk) each.disabled = !count;
    bar.hidden = !cards().length;
    cut.hidden = !unshown;
    fill(cut, `These are the first ${cards().length} of ${number(cards().length + unshown)}. The next come when these are decided.`);
  }

  /** Takes decided cards away, says what happened, and offers to undo it. */
  async function finish(nodes, replies, failures = []) {
    const left = failures.length && `${failures.length} left: ${[...new Set(failures)].join("; ")}.`;
    const text = [summary(replies), left].filter(Boolean).join(" ");
    toast(text, nodes.length > 0 && logged(nodes, summary(replies)));
    for (const node of nodes) {
      const next = node.nextElementSibling ?? node.previousElementSibling;
      node.remove();
      next?.focus();
    }
    if (cards().length) countWaiting();
    else await update(true);
    showCounts();
  }

  /** Lists a decision below the cards, and returns the function that undoes it. */
  function logged(nodes, text) {
    const decision = { items: nodes.map((node) => entries.get(node).item) };
    const about = nodes.length === 1 && (entries.get(nodes[0]).text || decision.items[0].message);
    decision.row = h("li", h("div", h("p", text), about && h("p.muted.clamp", about)),
      button("Undo this", () => undo(decision)));
    decided.push(decision);
    log.prepend(decision.row);
    logCard.hidden = false;
    return () => undo(decision);
  }

  async function undo(decision) {
    if (!decided.includes(decision)) return;
    decided.splice(decided.indexOf(decision), 1);
    const [said, failures] = [[], []];
    for (const item of decision.items.toReversed()) {
      await post(`${pathOf(item)}/undo`).then(({ message }) => said.push(message), (error) => failures.push([item, error]));
    }
    const done = said.length > 1 ? [`undid ${said.length} decisions`] : said;
    toast([...done, ...new Set(failures.map(([, error]) => error.message))].map(sentence).join(" "));
    const [first] = decision.items;
    decision.items = failures.map(([item]) => item).reverse();
    if (failures.length) decided.unshift(decision);
    else decision.row.remove();
    logCard.hidden = !decided.length;
    await update(true);
    cards().find((node) => entries.get(node).item.id === first.id)?.focus();
  }

  async function decideChosen(key) {
    const [nodes, done, replies, failures] = [chosen(), [], [], []];
    for (const node of nodes) {
      const { alone, needsText, choices } = entries.get(node);
      try {
        if (key === "a" && alone && (needsText || nodes.length > 1)) throw new Error(alone);
        replies.push(await choices[key].request());
        done.push(node);
      } catch (error) {
        failures.push(error.message);
      }
    }
    await finish(done, replies, failures);
  }

  function reword(node) {
    const entry = entries.get(node);
    const body = [
      field("Text", h("textarea", { name: "text", rows: 4, required: true, value: entry.text })),
      entry.into && h("label.flag", h("input", { type: "checkbox", name: "into", value: entry.into }), "Replace the closest memory"),
    ];
    dialog(entry.needsText ? "Write the lesson" : "Reword", body, "Save and accept", async (form) => {
      const reply = await entry.choices.a.request(form);
      closeDialog();
      await finish([node], [reply]);
    });
  }

  function card(entry) {
    async function choose(key) {
      if (key === "a" && entry.needsText) return reword(node);
      try {
        return await finish([node], [await entry.choices[key].request()]);
      } catch (error) {
        if (error.status !== 404) throw error;
        toast("Nothing was changed: this was decided elsewhere, or its memory was retired.");
        return update(true);
      }
    }
    const choice = (key, tone) => entry.choices[key] && button(entry.choices[key].label, () => choose(key), tone);
    const keys = { a: choice("a", "tinted"), o: choice("o"), e: entry.text && button("Reword", () => reword(node)), d: choice("d") };
    const node = h("article.card", { tabindex: -1, "aria-label": entry.kind },
      h(".bar", h(".meta", h("input", { type: "checkbox", "aria-label": `Select this ${entry.kind}`, onchange: showCounts }),
        badge(entry.kind, entry.tone), entry.about), h(".actions", Object.values(keys))),
      h(".sides", entry.sides));
    entries.set(node, { ...entry, keys });
    return node;
  }

  const load = loader(list, async (values) => {
    const { items, count } = await get("/review/cards", { namespace: values.project });
    unshown = count - items.length;
    if (values.project) countWaiting();
    else showWaiting(count);
    return count ? items.map(entryOf).map(card) : empty("Nothing to review", "Correct an agent, and the correction waits here for your say.");
  });
  const update = watching(["project"], (values) => load(values).then(showCounts));

  function dropChosen() {
    const count = chosen().length;
    if (count < 2) return decideChosen("d");
    const note = h("p", "Where a card asks about stored memories, they are kept as they are. You can undo this.");
    return dialog(`Drop ${plural(count, "item")}?`, note, "Drop them", async () => {
      closeDialog();
      await decideChosen("d");
    }, "danger");
  }

  function chooseAll() {
    for (const node of cards()) box(node).checked = all.checked;
    showCounts();
  }
  const all = h("input", { type: "checkbox", onchange: chooseAll });
  const bulk = [button("Accept selected", () => decideChosen("a")), button("Drop selected", dropChosen)];
  const bar = h(".filters", { hidden: true }, h("label.flag", all, chosenCount), bulk, keyHints(KEYS));

  // The next card takes the place of one that is decided, so a held key would decide that one too.
  const once = (action) => (event) => event.repeat || action();
  const press = (key) => entries.get(focused())?.keys[key]?.click?.();
  shortcuts(root, {
    j: () => moveFocus(cards(), 1),
    k: () => moveFocus(cards(), -1),
    x: once(() => focused() && box(focused()).click()),
    a: once(() => (chosen().length ? bulk[0].click() : press("a"))),
    d: once(() => (chosen().length ? bulk[1].click() : press("d"))),
    o: once(() => press("o")),
    e: once(() => press("e")),
    u: once(() => undo(decided.at(-1))),
  });
  fill(root, heading("Review", "What waits for your say", projectFilter()), bar, cut, list, logCard);
  return update;
}
