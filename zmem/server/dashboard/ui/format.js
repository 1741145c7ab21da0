// Numbers, dates and names as people read them.

export const number = (value) => value.toLocaleString("en");
export const plural = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const tagsOf = (memory) => memory.tags.split(",").filter(Boolean);
export const isRecord = (memory) => memory.namespace.startsWith("records:");
export const project = (namespace) =>
  namespace === "user:global"
    ? "everywhere"
    : namespace.replace(/^project:([^/]+\.[^/]+\/)?/, "").replace(/^records:(.*)/, "records of $1");

export const day = (at) => new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
export const moment = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function ago(at) {
  const minutes = (Date.now() - new Date(at)) / 60_000;
  if (!(minutes > -5 && minutes < 60 * 24 * 60)) return day(at);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${Math.floor(minutes)} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 24 / 60)} d ago`;
}
