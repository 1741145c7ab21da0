// Calls to the server. The token travels only as a header, which no other site can make the browser send.

const KEY = "zmem-token";
export const token = () => localStorage.getItem(KEY);
export const setToken = (value) => (value ? localStorage.setItem(KEY, value) : localStorage.removeItem(KEY));

/** A query string of the values that are not empty or false. */
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();

export async function request(method, url, body) {
  const headers = { "Content-Type": "application/json", ...(token() && { Authorization: `Bearer ${token()}` }) };
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Is zmem ui still running?");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  throw Object.assign(new Error(reply.error ?? `The server answered ${response.status}`), { status: response.status });
}

export const send = (method, path, body) =>
  request(method, `/api/v1${path}`, body).catch((error) => {
    if (error.status === 401) dispatchEvent(new Event("signedout"));
    throw error;
  });
export const get = (path, values = {}) => send("GET", `${path}?${query(values)}`);
export const post = (path, body = {}) => send("POST", path, body);
export const memoryPath = (id) => `/store/memories/${encodeURIComponent(id)}`;

let known = {};
/** Who is signed in: `project`, `hosts`, `owner`, `admin` and `read_only`. It is asked once for each token. */
export function caller() {
  if (known.token !== token()) {
    known = { token: token(), reply: get("/dashboard/caller") };
    known.reply.catch(() => (known = {}));
  }
  return known.reply;
}
