// Pieces that several views share.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, isRecord, moment, project, sentence } from "./format.js";
import { go, link, params } from "./route.js";

export const TYPES = ["fact", "lesson", "convention", "preference", "decision"];
export const SIGNALS = ["user", "reviewer", "test", "compile", "lint", "none"];
const TYPING_MS = 80;

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const time = (at) => at && h("time", { datetime: at, title: moment(at) }, ago(at));
export const code = (text) => h("code", text);
export const empty = (title, ...advice) => h(".empty", h("h2", title), h("p", advice));
export const field = (label, control) => h("label.field", h("span", label), control);
export const memoryLink = (id, ...text) => h("a.text", { href: link("memories", { id }) }, text);
export const heading = (title, note, ...tools) => h(".heading", h("h1", title), h("p.muted", note), tools);

/** A definition list of the entries that have a value. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value && value.length !== 0);
  return given.length > 0 && h("dl", given.map(([name, value]) => [h("dt", name), h("dd", value)]));
}

export const badges = (memory) => [
  badge(isRecord(memory) ? "record" : memory.type, "accent"),
  badge(`${memory.signal} ${memory.checked}`.trim(), memory.checked === "verified" ? "good" : "plain"),
  memory.pinned && badge("pinned"),
  memory.held && badge("held", "bad"),
  (memory.stale || memory.match?.stale) && badge("stale", "warn"),
  memory.superseded_at && badge("superseded", "warn"),
];

export function provenanceOf(text) {
  try {
    const found = JSON.parse(text);
    if (typeof found !== "object") return { quote: text };
    return Object.fromEntries(Object.entries(found).map(([name, value]) => [name, String(value ?? "")]));
  } catch {
    return { quote: text };
  }
}

export const problem = (error) =>
  empty(error.status === 403 ? "Your token may not see this" : "This could not be loaded", withCode(sentence(error.message)));

/** Text in which `quoted` parts are code. */
export const withCode = (text) => text.split("`").map((piece, n) => (n % 2 ? code(piece) : piece));

/** The keys that a view takes, as a line of hints. */
export const keyHints = (hints) => h(".meta.keys", Object.entries(hints).map(([key, what]) => h("span", h("kbd", key), ` ${what}`)));

/** Names a button or link in a list by its section, its row's link and its label, which all outlast a reload. */
function placeOf(control) {
  const rowLink = control.closest("li")?.querySelector("a[href]");
  return rowLink && JSON.stringify([control.closest("section")?.ariaLabel, rowLink.hash, control.textContent]);
}

/** Gives the focus to the control at `place` in `node`, or to the node itself if there is none. */
function refocus(node, place) {
  const same = place && [...node.querySelectorAll("li button, li a")].find((control) => placeOf(control) === place);
  if (!same && !node.hasAttribute("tabindex")) node.tabIndex = -1;
  (same || node).focus({ preventScroll: true });
}

/** A function that fills `node` with what `render` resolves to. A slow reply never overwrites a later one, and the
 * focus stays in the node if it was there. */
export function loader(node, render) {
  let latest = 0;
  return async (...values) => {
    const turn = ++latest;
    node.setAttribute("aria-busy", "true");
    const content = await render(...values).catch(problem);
    if (turn !== latest) return;
    const hadFocus = node.contains(document.activeElement);
    const place = hadFocus && placeOf(document.activeElement);
    fill(node, content);
    node.removeAttribute("aria-busy");
    if (hadFocus) refocus(node, place);
  };
}

/** A function that calls `load` with the named parameters of the address, if they have changed. */
export function watching(names, load) {
  let seen;
  return (always = false) => {
    const values = params();
    const now = JSON.stringify(names.map((name) => values[name]));
    if (now === seen && !always) return undefined;
    seen = now;
    return load(values);
  };
}

let toastTimer;
export function toast(text, undo) {
  const node = document.querySelector("#toast");
  fill(node, h("span", text), undo && button("Undo", () => (fill(node), undo())));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), undo ? 15_000 : 6_000);
}

/** A button that reports a failure, and ignores clicks while its action runs. It also ignores the second
 * click of a double click, which may have been meant for a button that stood in its place. */
export function button(label, action, tone = "plain") {
  let running = false;
  async function onclick(event) {
    if (running || event.detail > 1) return;
    running = true;
    try {
      await action();
    } catch (error) {
      toast(sentence(error.message));
    }
    running = false;
  }
  return h(`button.${tone}`, { type: "button", onclick }, label);
}

/** A modal form. If `submit` fails it stays open with the cause, so that nothing typed is lost. It may open in the place
 * of another, so neither the second click of a double click nor a held Enter confirms it. */
export function dialog(title, body, verb, submit, tone = "primary") {
  const alert = h("p.error", { role: "alert" });
  const confirm = h(`button.${tone}`, { onclick: (event) => event.detail > 1 && event.preventDefault() }, verb);
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.disabled) return;
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(form)));
      node.close();
    } catch (error) {
      alert.textContent = error.message;
    }
    confirm.disabled = false;
  }
  const entered = () => JSON.stringify([...new FormData(form)]);
  function onkeydown(event) {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    if (event.key === "Escape" && entered() !== atFirst) {
      event.preventDefault();
      alert.textContent = "What you typed is not saved yet. Cancel throws it away.";
    }
  }
  const openedFrom = document.activeElement.parentElement?.closest("[tabindex]");
  function onclose() {
    node.remove();
    if (document.activeElement === document.body) openedFrom?.focus(); // the button that opened it has been replaced
  }
  const cancel = button("Cancel", () => node.close());
  const form = h("form.stack", { onsubmit }, h("h2", title), body, alert, h(".actions.end", cancel, confirm));
  const node = h("dialog", { "aria-label": title, onclose, onkeydown }, form);
  const atFirst = entered();
  document.body.append(node);
  node.showModal();
}

/** Closes the dialog before its work has ended, so that the page or the next dialog can take the focus. */
export const closeDialog = () => document.querySelector("dialog[open]")?.close();

export const options = (values, chosen, label = String) =>
  values.map((value) => h("option", { value, selected: value === chosen }, label(value)));

// Filters are tied to a parameter of the address: they write it here, and `showFilters` reads it back.

const beingTyped = new Set(); // the boxes whose text has not reached the address yet

export function textFilter(name, label, placeholder = label) {
  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    beingTyped.add(target);
    timer = setTimeout(() => {
      beingTyped.delete(target);
      if (target.isConnected) go({ [name]: target.value, page: "" }, { typing: name });
    }, TYPING_MS);
  }
  return h("input", { type: "search", "data-param": name, "aria-label": label, placeholder, oninput });
}

export function choiceFilter(name, label, values, naming) {
  const onchange = ({ target }) => go({ [name]: target.value, page: "" });
  const all = h("option", { value: "" }, `All ${label.toLowerCase()}s`);
  const offered = [...new Set([...values, params()[name]])].filter(Boolean);
  return h("select", { "data-param": name, "aria-label": label, onchange }, all, options(offered, null, naming));
}

export function dateFilter(name, label) {
  const onchange = ({ target }) => go({ [name]: target.value, page: "" }, { typing: name });
  return h("label.flag", label, h("input", { type: "date", max: "9999-12-31", "data-param": name, onchange }));
}

export function flagFilter(name, label) {
  const onchange = ({ target }) => go({ [name]: target.checked, page: "" });
  return h("label.flag", h("input", { type: "checkbox", "data-param": name, onchange }), label);
}

export const projectNames = (values) => get("/dashboard/projects", values).then(({ projects }) => projects);

/** A `choiceFilter` whose values come later, from a promise. */
export function loadedFilter(name, label, values, naming) {
  const select = choiceFilter(name, label, [], naming);
  values.then((loaded) => {
    fill(select, [...choiceFilter(name, label, loaded, naming).children]);
    select.value = params()[name] ?? "";
  }, () => {}); // the view's own request reports the same failure
  return select;
}

export const projectFilter = (names = projectNames()) => loadedFilter("project", "Project", names, project);

export function showFilters(root) {
  for (const control of root.querySelectorAll("[data-param]")) {
    const value = params()[control.dataset.param] ?? "";
    if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value && !beingTyped.has(control)) control.value = value;
  }
}

export const pageOf = (values) => Math.max(0, Number.parseInt(values.page, 10) || 0);

function turnTo(page) {
  go({ page });
  document.querySelector("main").focus({ preventScroll: true });
  scrollTo(0, 0);
}

export const pager = (page, more) =>
  (page > 0 || more) &&
  h(
    ".actions.pager",
    page > 0 && button("Newer", () => turnTo(page - 1)),
    h("span.muted", `Page ${page + 1}`),
    more && button("Older", () => turnTo(page + 1)),
  );

/** Marks the row whose `data-id` is open, at its `data-turn` if it has one. */
function markOpen(list) {
  const { id, turn } = params();
  for (const row of list.querySelectorAll("[data-id]")) {
    row.ariaCurrent = String(row.dataset.id === id && (!row.dataset.turn || row.dataset.turn === turn));
  }
}

/** A function that calls `reload`, and then moves the focus with the work: into the pane when something is opened,
 * and back to its row when it is closed. */
export function followingFocus(root, list, pane, reload) {
  let shown;
  return async (...values) => {
    const { id, turn } = params();
    const inPane = pane.contains(document.activeElement);
    const wasOpen = list.querySelector("[aria-current=true]");
    const opened = `${id} ${turn}`;
    const isNew = opened !== shown;
    shown = opened;
    root.classList.toggle("open", Boolean(id));
    await reload(...values);
    markOpen(list);
    if (id && isNew) pane.focus({ preventScroll: Boolean(turn || list.offsetParent) });
    else if (!id && inPane) (wasOpen?.isConnected ? wasOpen : (list.querySelector(".row") ?? root.parentElement))?.focus();
  };
}

export function showWaiting(count) {
  Object.assign(document.querySelector("#waiting"), { textContent: count, hidden: !count });
}
