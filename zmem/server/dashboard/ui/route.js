// The address holds the view and its filters, as in #/memories?q=deploy, so that any state can be bookmarked.

import { query } from "./api.js";

export const view = () => location.hash.match(/^#\/(\w+)/)?.[1] ?? "learned";
export const params = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
export const link = (name, values = {}) => `#/${name}?${query(values)}`.replace(/\?$/, "");
export const here = (changes) => link(view(), { ...params(), ...changes });

/** Changes the address, as a step that Back undoes. What is typed into one box in a row, named by `typing`, is one step. */
export function go(changes, { typing } = {}) {
  const target = here(changes);
  if (target === here({})) return;
  const goesOn = typing && history.state?.typing === typing;
  history[goesOn ? "replaceState" : "pushState"]({ typing }, "", target);
  dispatchEvent(new Event("hashchange"));
}
