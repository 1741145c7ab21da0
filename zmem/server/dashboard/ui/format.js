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

/** A message of the server as a sentence. An id or a path at its start keeps its case. */
export function sentence(text) {
  const startsWithWord = /^[a-z]+[,:]?( |$)/.test(text) && !/^[a-f]{8}\b/.test(text);
  return (startsWithWord ? text[0].toUpperCase() + text.slice(1) : text) + (/[.!?]$/.test(text) ? "" : ".");
}

/** What was done, followed by the notices in the server's reply. */
export const withNotices = (done, { notices = [] }) => [done, ...notices].map(sentence).join(" ");
