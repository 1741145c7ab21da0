// The Overview: the report, growth, use and cost, the two standing documents, and doctor's findings.

import { caller, get } from "./api.js";
import { chart, lastDays } from "./chart.js";
import { editor } from "./documents.js";
import { fill, h } from "./dom.js";
import { number, plural } from "./format.js";
import { badge, heading, loader, options, watching, withCode } from "./parts.js";
import { report } from "./report.js";
import { go, params } from "./route.js";

const PERIODS = ["7", "30", "90"];
const TONES = { fail: "bad", warn: "warn", pass: "good" };
const period = () => (PERIODS.includes(params().days) ? params().days : "30");
const dollars = (value) => `$${value.toFixed(value > 0 && value < 0.1 ? 4 : 2)}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

const failed = (title, cause) => h("section.card.chart", h("h2", title), h("p.error", withCode(cause)));

async function charts() {
  const { growth, prompts, llm, llm_problem: llmProblem } = await get("/dashboard/overview");
  const days = lastDays(Number(period()));
  const daily = (rows, name) => days.map((day) => rows.find((row) => row.day === day)?.[name] ?? 0);
  const totals = days.map((day) => growth.findLast((row) => row.day <= day)?.total ?? 0);
  const bars = (title, values, note, format = number) =>
    chart({ title, days, values, note, format, headline: format(sum(values)) });
  const unpriced = sum(daily(llm, "unpriced_calls"));
  const calls = `for ${plural(sum(daily(llm, "calls")), "call")}${unpriced ? `, ${unpriced} unpriced` : ""}`;
  return [
    chart({
      title: "Memories saved", days, values: totals, format: number, area: true,
      headline: number(totals.at(-1)), note: `in all, ${number(sum(daily(growth, "added")))} new`,
    }),
    bars("Injections", daily(prompts, "answered"), `in ${plural(sum(daily(prompts, "prompts")), "prompt")}`),
    bars("Context spent", daily(prompts, "chars"), "characters"),
    llmProblem ? failed("LLM cost", llmProblem) : bars("LLM cost", daily(llm, "cost"), calls, dollars),
  ];
}

async function findings() {
  const { checks } = await get("/dashboard/doctor");
  const having = (...statuses) => statuses.flatMap((status) => checks.filter((check) => check.status === status));
  const rows = (found) => h("ul.rows", found.map(({ id, status, summary, fix }) =>
    h("li.finding", badge(status, TONES[status]), h("strong", id), h("div", withCode(summary), fix && h("p.muted", withCode(fix))))));
  const [troubles, rest] = [having("fail", "warn"), having("pass", "skip")];
  return h("section.card",
    h("h2.group", "Doctor"),
    troubles.length ? rows(troubles) : h("p.padded", "Nothing needs your attention."),
    h("details", h("summary.padded", `${plural(rest.length, "check")} passed or did not apply`), rows(rest)));
}

const editors = () => Promise.all([
  editor("core", "core.md", "Rules that open every session, in every project."),
  editor("brief", "Project brief", "What an agent should know first about this project. zmem brief can write it."),
]);

export default function overview(root) {
  const [top, sections, health, documents] = [h(".charts"), h(".report"), h("div"), h(".editors")];
  const onchange = ({ target }) => go({ days: target.value });
  const choice = h("select", { "aria-label": "Period", onchange }, options(PERIODS, null, (days) => `Last ${days} days`));
  const forAdmins = (render) => async () => (await caller()).admin && render();
  const updateCharts = watching(["days"], loader(top, forAdmins(charts)));
  const updateEditors = watching([], loader(documents, forAdmins(editors)));
  const updateHealth = watching([], loader(health, forAdmins(findings)));
  const updateReport = watching(["days"], loader(sections, () => report(period(), () => updateReport(true))));
  fill(root, heading("Overview", "Whether memory helps, what it costs, and what needs you", choice), top, sections, documents, health);
  return async () => {
    choice.value = period();
    await Promise.all([updateCharts(), updateEditors()]);
    // These two read the whole store, and would slow the server's answers to the others.
    if (root.isConnected) await Promise.all([updateReport(), updateHealth()]);
  };
}
