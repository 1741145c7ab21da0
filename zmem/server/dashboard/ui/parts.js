// Pieces that several views share.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, isRecord, moment, project } from "./format.js";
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
  error.status === 403
    ? empty("This needs an admin token", "Your token can still use Memories, Why and Sessions.")
    : empty("This could not be loaded", error.message);

/** A function that fills `node` with what `render` resolves to. A slow reply never overwrites a later one. */
export function loader(node, render) {
  let latest = 0;
  return async (...values) => {
    const turn = ++latest;
    node.setAttribute("aria-busy", "true");
    const content = await render(...values).catch(problem);
    if (turn !== latest) return;
    fill(node, content);
    node.removeAttribute("aria-busy");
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

/** It ignores clicks while its action runs, and reports a failure. */
export function button(label, action, tone = "plain") {
  let running = false;
  async function onclick() {
    if (running) return;
    running = true;
    try {
      await action();
    } catch (error) {
      toast(error.message);
    }
    running = false;
  }
  return h(`button.${tone}`, { type: "button", onclick }, label);
}

/** A modal form. If `submit` fails it stays open with the cause, so that nothing typed is lost. */
export function dialog(title, body, verb, submit, tone = "primary") {
  const alert = h("p.error", { role: "alert" });
  const confirm = h(`button.${tone}`, verb);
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
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const cancel = button("Cancel", () => node.close());
  const form = h("form.stack", { onsubmit, onkeydown }, h("h2", title), body, alert, h(".actions.end", cancel, confirm));
  const node = h("dialog", { "aria-label": title, onclose: () => node.remove() }, form);
  document.body.append(node);
  node.showModal();
}

export const options = (values, chosen, label = String) =>
  values.map((value) => h("option", { value, selected: value === chosen }, label(value)));

// Filters are tied to a parameter of the address: they write it here, and `showFilters` reads it back.

export function textFilter(name, label, placeholder = label) {
  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && go({ [name]: target.value, page: "" }), TYPING_MS);
  }
  return h("input", { type: "search", "data-param": name, "aria-label": label, placeholder, oninput });
}

export function choiceFilter(name, label, values, naming) {
  const onchange = ({ target }) => go({ [name]: target.value, page: "" });
  const all = h("option", { value: "" }, `All ${label.toLowerCase()}s`);
  const offered = [...new Set([...values, params()[name]])].filter(Boolean);
  return h("select", { "data-param": name, "aria-label": label, onchange }, all, options(offered, null, naming));
}

export function flagFilter(name, label) {
  const onchange = ({ target }) => go({ [name]: target.checked, page: "" });
  return h("label.flag", h("input", { type: "checkbox", "data-param": name, onchange }), label);
}

export function projectFilter(stats = get("/stats")) {
  const select = choiceFilter("project", "Project", [], project);
  stats.then(({ namespaces }) => {
    fill(select, [...choiceFilter("project", "Project", Object.keys(namespaces), project).children]);
    select.value = params().project ?? "";
  }, () => {}); // the view's own request reports the same failure
  return select;
}

export function showFilters(root) {
  for (const control of root.querySelectorAll("[data-param]")) {
    const value = params()[control.dataset.param] ?? "";
    if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
  }
}

export const pageOf = (values) => Math.max(0, Number.parseInt(values.page, 10) || 0);

function turnTo(page) {
  go({ page }, { replace: false });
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

/** Marks the row whose `data-id` is open. */
export function markOpen(list) {
  for (const row of list.querySelectorAll("[data-id]")) row.ariaCurrent = String(row.dataset.id === params().id);
}

export function showWaiting(count) {
  Object.assign(document.querySelector("#waiting"), { textContent: count, hidden: !count });
}
