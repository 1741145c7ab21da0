// The difference between two texts, word by word.

import { h } from "./dom.js";

const MOST_CELLS = 1_000_000; // past this, the changed middle is shown as one replacement

/** Runs of [tag, text], by the longest common subsequence. */
function runs(a, b) {
  if (a.length * b.length > MOST_CELLS) return [["del", a.join("")], ["ins", b.join("")]];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  const same = (i, j) => i < a.length && j < b.length && a[i].trim() === b[j].trim();
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const found = [];
  const add = (tag, word) => (found.at(-1)?.[0] === tag ? (found.at(-1)[1] += word) : found.push([tag, word]));
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (same(i, j)) {
      add("span", b[j++]);
      i++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) add("del", a[i++]);
    else add("ins", b[j++]);
  }
  return found;
}

const marked = ([tag, text]) => [h(tag, text.trimEnd()), text.slice(text.trimEnd().length) || " "];

/** `hide` is "ins" for the old text alone, or "del" for the new one. */
export function diff(before, after, hide) {
  const [a, b] = [before, after].map((text) => text.match(/\S+\s*/g) ?? []);
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  const middle = runs(a.slice(start, a.length - end), b.slice(start, b.length - end));
  const shown = middle.filter(([tag]) => tag !== hide).map(marked);
  return [a.slice(0, start).join(""), shown, a.slice(a.length - end).join("")];
}
