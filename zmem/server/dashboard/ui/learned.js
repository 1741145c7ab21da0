// The Learned view: each new memory with who saved it and from which words, to keep, edit or undo.

import { caller, get, memoryPath, post, send } from "./api.js";
import { fill, h, moveFocus, shortcuts } from "./dom.js";
import { editMemory } from "./editing.js";
import { project } from "./format.js";
import {
  badge, badges, button, code, empty, heading, keyHints, loader, memoryLink, projectFilter, provenanceOf, time, watching,
} from "./parts.js";
import { link } from "./route.js";

const learnedPath = (id) => `/dashboard/learned/${encodeURIComponent(id)}`;
const setKept = (id, kept) => send("PUT", learnedPath(id), { kept });

const isUsersWord = (memory) => memory.signal === "user" && memory.checked === "verified";

function savedBy(memory, { host, episode }) {
  const file = memory.source_ref.match(/^import:(.*)/)?.[1];
  if (file) return ["Imported from ", code(file)];
  if (episode) return ["Learned from ", h("a", { href: link("sessions", { id: episode }) }, "a past session")];
  if (host) return `Saved by ${host}`;
  if (memory.author) return `Saved by the token ${memory.author}`;
  return memory.origin ? `Came by ${memory.origin}` : "Saved on this machine";
}

const triggers = (memory) => [
  memory.guard && badge("guard", "warn"),
  [...memory.commands, ...memory.files].map(code),
  memory.valid_until && h("span", `until ${memory.valid_until.slice(0, 10)}`),
];

function card(memory, { mayWrite, reload, onDecided }) {
  const facts = provenanceOf(memory.provenance);
  const actions = h(".actions");

  function offer() {
    node.classList.remove("decided");
    fill(actions, mayWrite && [
      action("a", "Keep", keep, "tinted"), action("e", "Edit", () => editMemory(memory, reload)), action("u", "Undo", undo),
    ]);
  }

  /** The card stays where it is, so that a second click cannot land on the next one. */
  function decided(outcome, revert) {
    node.classList.add("decided");
    onDecided(node);
    fill(actions, h("span", { role: "status" }, outcome), action("z", "Revert", async () => {
      await revert();
      offer();
      node.focus();
    }));
    (node.nextElementSibling?.matches("article") ? node.nextElementSibling : node).focus();
  }

  async function keep() {
    await setKept(memory.id, true);
    decided("Kept.", () => setKept(memory.id, false));
  }

  async function undo() {
    const { restored } = await post(`${learnedPath(memory.id)}/undo`);
    decided(restored ? "Undone: the earlier memory is back." : "Undone: it is retired.", () => post(`${memoryPath(memory.id)}/undo`));
  }

  const node = h("article.card.news", { tabindex: -1, "data-id": memory.id, "aria-label": memory.headline || memory.content.slice(0, 80) },
    h(".stack",
      memory.headline && h("strong.text", memory.headline),
      memoryLink(memory.id, memory.content.slice(0, 600)),
      memory.replaced && h("p.muted.text.clamp", "In place of: ", memory.replaced.slice(0, 300)),
      facts.quote && h("blockquote.text", isUsersWord(memory) ? "You said: " : "After the prompt: ", h("q", facts.quote)),
      h(".meta", badges(memory), triggers(memory), h("span", project(memory.namespace)), h("span", savedBy(memory, facts)),
        facts.branch && h("span", `on ${facts.branch}`), time(memory.ingestion_ts),
        facts.session && !facts.episode && h("a", { href: link("why", { session: facts.session }) }, "See the session"))),
    actions);
  offer();
  return node;
}

/** A button that a key presses too. */
function action(key, label, run, tone) {
  const node = button(label, run, tone);
  node.setAttribute("aria-keyshortcuts", key);
  return node;
}

export default function learned(root) {
  const list = h(".stack");
  const cards = () => [...list.querySelectorAll("article")];
  const decided = [];
  const onDecided = (node) => decided.push(node);

  const update = watching(["project"], loader(list, async (values) => {
    const [{ memories, more, days }, who] = await Promise.all([get("/dashboard/learned", { namespace: values.project }), caller()]);
    const all = h("a", { href: link("memories", { project: values.project }) }, "Memories");
    if (!memories.length) {
      return empty("Nothing new", `What your agents save shows here for ${days} days, or until you keep it. `,
        "Run ", code("zmem setup"), " if you have not yet. ", all, " has everything.");
    }
    return [
      memories.map((memory) => card(memory, { mayWrite: !who.read_only, reload, onDecided })),
      more && h("p.muted", `These are the newest ${memories.length}. `, all, " has the rest."),
    ];
  }));

  async function reload(id) {
    await update(true);
    cards().find((each) => each.dataset.id === id)?.focus();
  }

  const focused = () => document.activeElement.closest("article");
  /** The focus moves on after a decision, so "revert" means the last one, unless a decided card has the focus. */
  const toRevert = () => [...decided, focused()].findLast((node) => node?.isConnected && node.matches(".decided"));
  /** A key acts once on a card, however long it is held. */
  const press = (key, target = focused) => (event) =>
    event.repeat || target()?.querySelector(`[aria-keyshortcuts=${key}]`)?.click();
  shortcuts(root, {
    j: () => moveFocus(cards(), 1), k: () => moveFocus(cards(), -1),
    a: press("a"), e: press("e"), u: press("u"), z: press("z", toRevert),
  });
  fill(root,
    heading("Learned lately", "These are in use already. Keep one to take it off this list."),
    h(".filters", projectFilter(), keyHints({ "j k": "move", a: "keep", e: "edit", u: "undo", z: "revert" })),
    list,
  );
  return update;
}
