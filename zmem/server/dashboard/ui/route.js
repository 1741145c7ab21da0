// The address holds the view and its filters, as in #/memories?q=deploy, so that any state can be bookmarked.

import { query } from "./api.js";

export const view = () => location.hash.match(/^#\/(\w+)/)?.[1] ?? "memories";
export const params = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
export const link = (name, values = {}) => `#/${name}?${query(values)}`.replace(/\?$/, "");
export const here = (changes) => link(view(), { ...params(), ...changes });

export function go(changes, { replace = true } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", here(changes));
  dispatchEvent(new Event("hashchange"));
}
