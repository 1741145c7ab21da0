// Charts of one value a day. The marks stretch with the card; the labels are HTML, so they do not.

import { h, svg } from "./dom.js";

const DAY = 86_400_000;
const short = (day) => new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** The last `count` days in UTC, as the server counts them. */
export const lastDays = (count) =>
  Array.from({ length: count }, (_, n) => new Date(Date.now() - (count - 1 - n) * DAY).toISOString().slice(0, 10));

export function chart({ title, headline, note, days, values, format, area = false }) {
  const most = Math.max(...values);
  const y = (value) => 100 - (100 * value) / (most || 1);
  const edge = values.map((value, n) => `${n},${y(value)} ${n + 1},${y(value)}`).join(" ");
  const column = (value, n) =>
    svg("g", svg("title", `${short(days[n])}: ${format(value)}`),
      svg("rect.slot", { x: n, y: 0, width: 1, height: 100 }),
      !area && svg("rect.mark", { x: n + 0.15, y: y(value), width: 0.7, height: 100 - y(value) }));
  const about = { viewBox: `0 0 ${days.length} 100`, preserveAspectRatio: "none", role: "img" };
  return h("section.card.chart",
    h("h2", title),
    h("p", h("strong", headline), " ", h("span.muted", note)),
    h("span.axis", most ? format(most) : "Nothing in this period"),
    svg("svg", { ...about, "aria-label": `${title} by day, at most ${format(most)}` },
      area && most > 0 && [svg("polygon", { points: `0,100 ${edge} ${days.length},100` }), svg("polyline", { points: edge })],
      values.map(column)),
    h(".axis", h("span", short(days[0])), h("span", short(days.at(-1)))));
}
