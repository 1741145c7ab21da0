// The Why view: what prompts were given, and what they nearly were.

import { get, memoryPath, post } from "./api.js";
import { fill, h } from "./dom.js";
import { plural, project } from "./format.js";
import {
  badge, button, code, empty, heading, loader, memoryLink, projectFilter, textFilter, time, watching,
} from "./parts.js";

const RECENT = 50;

function verdicts(row, prompt) {
  const give = (label, verdict) => button(label, async () => {
    await post(`${memoryPath(row.id)}/feedback`, { verdict, prompt });
    fill(node, badge(`marked ${verdict}`, verdict === "wrong" ? "bad" : "good"));
    node.focus();
  });
  const node = h(".actions", { tabindex: -1 },
    give("Useful", row.injected ? "useful" : "missed"), give("Wrong", "wrong"));
  return node;
}

const judged = (row, prompt) =>
  h("li.judged",
    h(".chance", badge(row.injected ? "injected" : "left out", row.injected ? "good" : "plain"),
      h("meter", { value: row.score, "aria-label": "Score", title: `Score ${row.score}` })),
    h("div", memoryLink(row.id, row.content.slice(0, 600)),
      h(".meta", h("span", row.reason), h("span", `score ${row.score.toFixed(2)}`),
        row.cosine != null && h("span", `similarity ${row.cosine.toFixed(2)}`),
        row.matched?.length > 0 && h("span", `matched ${row.matched.join(", ")}`))),
    verdicts(row, prompt));

const decision = (prompt, memories, about, block) =>
  h("article.card",
    h(".bar", h("h3.text.clamp", prompt), h(".meta", about)),
    memories.length
      ? h("ul.rows", memories.map((row) => judged(row, prompt)))
      : h("p.muted.padded", "No memory came close."),
    block && h("details.padded", h("summary", "What the agent would be given"), h("pre", block)));

async function tryPrompt({ prompt, project: chosen }) {
  if (!prompt?.trim()) return null;
  const namespace = chosen ?? (await get("/dashboard/project").catch(() => ({}))).project;
  const { text, memories } = await post("/context", { prompt, namespace, dry_run: true });
  return decision(prompt, memories, [namespace && h("span", project(namespace)), badge("trial", "accent")], text);
}

async function recent(values) {
  const { prompts } = await get("/why", { limit: RECENT });
  const shown = prompts.filter((each) => !values.project || each.namespace === values.project);
  if (!shown.length) return empty("No prompts yet", "Try one above, or run ", code("zmem setup"), " and talk to your agent.");
  return shown.map(({ prompt, memories, namespace, chars, at }) =>
    decision(prompt, memories, [h("span", project(namespace)), h("span", plural(chars, "character")), time(at)]));
}

export default function why(root) {
  const [trial, past] = [h(".stack.trial"), h(".stack.past")];
  const updates = [watching(["prompt", "project"], loader(trial, tryPrompt)), watching(["project"], loader(past, recent))];
  fill(root,
    heading("Why", "What each prompt was given, and what it nearly was", projectFilter()),
    h("h2", "Try a prompt"),
    h(".filters", textFilter("prompt", "Prompt", "Type as you would to your agent. Nothing is recorded.")),
    trial,
    h("h2", "Recent prompts"),
    past,
  );
  return () => Promise.all(updates.map((update) => update()));
}
