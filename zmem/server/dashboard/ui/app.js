// Signing in, and showing the view that the address names.
// A view fills its root, and returns a function to call whenever the address changes within it.

import { post, request, setToken, token } from "./api.js";
import { fill, h } from "./dom.js";
import learned from "./learned.js";
import map from "./map.js";
import memories from "./memories.js";
import overview from "./overview.js";
import { code, field, showFilters, showWaiting } from "./parts.js";
import review, { countWaiting } from "./review.js";
import { view } from "./route.js";
import sessions from "./sessions.js";
import why from "./why.js";

const VIEWS = { learned, memories, review, why, sessions, map, overview };
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let shown = {};

function askForToken(cause, note) {
  shown = {};
  signOut.hidden = true;
  showWaiting(0);
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  function onsubmit(event) {
    event.preventDefault();
    setToken(input.value.trim());
    show();
  }
  fill(main, h("form.card.stack.sign-in", { onsubmit },
    h("h1", "Sign in"),
    h("p", "Run ", code("zmem ui"), " and open the link that it prints, or paste a token of this server."),
    note && h("p.muted", note),
    cause && h("p.error", { role: "alert" }, cause),
    field("Token", input),
    h("button.primary", "Sign in"),
  ));
  input.focus();
}

async function redeem(oneTimeCode) {
  history.replaceState(null, "", "#/learned");
  try {
    setToken((await request("POST", "/ui/session", { code: oneTimeCode })).token);
  } catch (error) {
    if (!token()) return askForToken(error.message);
  }
  shown = {};
  return show();
}

async function show() {
  const oneTimeCode = location.hash.match(/^#code=(.*)/)?.[1];
  if (oneTimeCode) return redeem(oneTimeCode);
  if (!token()) return askForToken();
  const name = Object.hasOwn(VIEWS, view()) ? view() : "learned";
  const first = !shown.name;
  if (shown.name !== name) {
    const root = h(`.view.${name}`);
    fill(main, root);
    shown = { name, update: VIEWS[name](root) };
    signOut.hidden = false;
    document.title = `${root.querySelector("h1").textContent} · zmem`;
    for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
    if (!first) main.focus({ preventScroll: true });
  }
  showFilters(main);
  await shown.update();
  if (first && token() && name !== "review") countWaiting();
}

addEventListener("hashchange", show);
addEventListener("signedout", () => {
  if (!token()) return;
  setToken(null);
  askForToken("The server does not know this token. A token from zmem ui ends when that command does.");
});
signOut.addEventListener("click", async () => {
  const reply = await post("/dashboard/sign-out").catch(() => null);
  setToken(null);
  if (!reply) return askForToken(null, "This browser has forgotten the token. The server did not confirm that it has ended.");
  if (reply.ended) return askForToken(null, "You are signed out, and the token has ended. To come back, start zmem ui again.");
  return askForToken(null, "This browser has forgotten the token. Your agents can use it until zmem token revoke ends it.");
});
show();
