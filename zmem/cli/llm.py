"""Commands that learn with a language model, the profile that they help to fill, and what they cost."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from zmem.cli.commands import ANY_NAMESPACE, Args, Reply, command, count, flag, option, path, status_reply
from zmem.cli.terminal import progress
from zmem.episodes.dream import backfill, evaluation, journal, proposing, schedule, undoing
from zmem.episodes.dream.running import Dream
from zmem.episodes.episode_store import Episode, EpisodeStore
from zmem.llm import usage as ledger
from zmem.llm.models import Models
from zmem.llm.routing import HOW_TO_PICK, LONG_TURNS
from zmem.llm.types import LLMError, Request
from zmem.model.errors import Busy, NotFound, Refused
from zmem.model.memory import Memory
from zmem.store import profile as section
from zmem.store.store import Store
from zmem.system.config import Config

PROPOSE_ONLY = flag("--dry-run", "ask the model and show what it would propose, but store nothing")
ROUTE = option("--route", "in hybrid mode: use this side for everything", choices=("local", "cloud"), default="")
COLUMNS = ("calls", "input_tokens", "cached_tokens", "output_tokens", "cost", "unpriced_calls")
TRIAL = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def _models(store: Store) -> Models:
    """Return the configured language models, or refuse if there is none."""
    models = Models(store.config)
    if not models.available:
        raise Refused("no LLM is set up, and this needs one; `zmem config --all` lists the llm settings")
    return models


def _counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.items() if number) or "nothing"


def _no_run_reply(why: str) -> Reply:
    """Return the reply of a dream that did not run, with the reason."""
    return status_reply(why, {"run": None, "counts": {}, "candidates": [], "problems": []})


def _run(
    store: Store, args: Args, episodes: Sequence[Episode], memories: Sequence[Memory] = (), afresh: bool = False
) -> Reply:
    """Dream over these episodes, fill in these memories' cues, and report. `afresh` reads episodes from their start."""
    dream = Dream(store, _models(store), dry=args.dry_run, route=args.route)
    if not args.dry_run and (accepted := proposing.accept_verified(store)):
        store.warn(f"accepted {accepted} that an interrupted run had verified")
    if not (episodes or memories):
        return _no_run_reply("nothing to do; `zmem history import` reads new sessions")
    dream.run(args.command, episodes, memories, afresh=afresh, progress=progress(args.command))
    if dream.problems:
        store.warn(*dream.problems, "nothing is lost: the next run goes on from here")
    lines = [f"{'dry run' if args.dry_run else f'run {dream.journal.id}'}: {_counts_text(dream.counts)}"]
    lines += [f"  {item['type']}: {item['message']}" for item in dream.candidates]
    if dream.counts["proposed"] > dream.counts["accepted"] and not args.dry_run:
        lines.append("`zmem review --all` goes through what was proposed")
    data = {"counts": dict(+dream.counts), "candidates": dream.candidates, "problems": dream.problems}
    return status_reply(
        "\n".join(lines), {"run": None if args.dry_run else dream.journal.id, **data}, 1 if dream.problems else 0
    )


@command(
    "zmem dream --dry-run --limit 3",
    ANY_NAMESPACE,
    option("--limit", "at most this many episodes", type=count),
    PROPOSE_ONLY,
    ROUTE,
    flag("--if-due", "only if dream_auto is on, and the interval has passed or enough episodes are pending"),
    flag("--idle", "with --if-due: also if any episode is pending"),
    option("--undo", "reverse this run, keeping what you have changed since", metavar="RUN"),
    option(
        "--evaluate",
        "measure the model on labelled transcripts; with no file, on zmem's own",
        nargs="?",
        const=evaluation.SHIPPED,
        type=path,
        metavar="FILE",
    ),
)
def dream(store: Store, args: Args) -> Reply:
    """Summarise new episodes, and propose their decisions and lessons for review."""
    if (args.undo is not None) + bool(args.evaluate) + (args.if_due or args.dry_run) > 1:
        raise Refused("--undo and --evaluate each go alone, without --if-due or --dry-run")
    if args.idle and not args.if_due:
        raise Refused("--idle goes with --if-due")
    if args.evaluate:
        return _evaluate(store, args)
    if args.if_due and not store.config.flag("dream_auto"):
        return _no_run_reply("not due: dream_auto is off")
    try:
        with journal.alone(store.config):
            return _dream(store, args) if args.undo is None else _undo(store, args.undo)
    except Busy as error:
        if args.if_due:
            return _no_run_reply(str(error))
        raise


def _dream(store: Store, args: Args) -> Reply:
    """Run a dream over the pending episodes, unless --if-due finds that none is due."""
    if args.if_due and not schedule.is_due(store, idle=args.idle):
        return _no_run_reply("not due")
    names = store.aliases_or_all(args.namespace)
    if aside := len(schedule.unread(store, names)) - len(schedule.pending(store, names)):
        store.warn(f"{aside} episode(s) kept failing and are set aside; try `zmem redream --all-pending`")
    episodes = schedule.pending(store, names, unasked=args.if_due)[: args.limit]
    return _run(store, args, episodes, backfill.lacking(store, names, again=False)[: backfill.PER_DREAM])


def _undo(store: Store, prefix: str) -> Reply:
    run = journal.find(store.config, prefix)
    counts = undoing.undo(store, run)
    return status_reply(f"undid run {run.id}: {_counts_text(counts)}", {"run": run.id, "counts": counts})


def _evaluate(store: Store, args: Args) -> Reply:
    """Measure the model on labelled transcripts, and return a table of its results."""
    cases = evaluation.read_cases(args.evaluate)[: args.limit]
    result = evaluation.evaluate(_models(store), cases, args.route, progress("evaluate"))
    rows = [*result["cases"], {"name": "all", **result["total"]}]
    lines = [" " * 24 + "".join(f"{name:>10}" for name in result["total"])]
    lines += [f"{row['name'][:23]:<24}" + "".join(f"{row[name]:>10}" for name in result["total"]) for row in rows]
    lines += [
        f"{name}: {'none' if result[name] is None else f'{result[name]:.2f}'}" for name in ("precision", "recall")
    ]
    return Reply("\n".join(lines), result)


@command(
    "zmem redream --latest",
    option("--episode", "this episode, from its start", metavar="ID"),
    flag("--latest", "the newest episode, from its start"),
    flag("--all-pending", "every episode that is not read to its end, even those set aside"),
    ANY_NAMESPACE,
    PROPOSE_ONLY,
    ROUTE,
)
def redream(store: Store, args: Args) -> Reply:
    """Dream episodes again, say with a better model. What you accepted or dropped is not proposed again."""
    if (args.episode is not None) + args.latest + args.all_pending != 1:
        raise Refused("give one of --episode, --latest and --all-pending")
    episode_store, names = EpisodeStore(store), store.aliases_or_all(args.namespace)
    with journal.alone(store.config):
        if args.all_pending:
            return _run(store, args, schedule.unread(store, names))
        episodes = episode_store.listed(names, 1) if args.latest else [episode_store.get(args.episode)]
        if not episodes:
            raise NotFound("there is no episode yet; `zmem history import` reads past sessions")
        if not store.is_on(episodes[0].namespace, episodes[0].directory):
            raise Refused(f"zmem is off in {episodes[0].namespace}; `zmem on` switches it on")
        return _run(store, args, episodes, afresh=True)


@command(
    "zmem backfill-entities --limit 100",
    ANY_NAMESPACE,
    option("--limit", "at most this many", type=count),
    flag("--dry-run", "count the memories that lack any, and change nothing"),
    ROUTE,
)
def backfill_entities(store: Store, args: Args) -> Reply:
    """Have the LLM fill in the cues, entities, headlines and triggers that memories lack."""
    with journal.alone(store.config):
        memories = backfill.lacking(store, store.aliases_or_all(args.namespace), again=True)[: args.limit]
        return _run(store, args, (), memories) if memories else _no_run_reply("no memory lacks cues or entities")


@command("zmem dream-log --limit 5", option("--limit", "at most this many runs", type=count, default=20))
def dream_log(store: Store, args: Args) -> Reply:
    """List the runs of dream, redream and backfill-entities, newest first."""
    runs, pending = journal.runs(store.config)[: args.limit], len(schedule.unread(store))
    lines = [f"[{r['id']}] {r['started']} {r['command']} {r['status']}: {_counts_text(r['counts'])}" for r in runs]
    return Reply(
        "\n".join([*lines, f"[zmem] {pending} episode(s) not yet dreamed"]), {"runs": runs, "pending": pending}
    )


@command(
    'zmem profile --add "Reads diffs more easily than prose"',
    option("--add", "add this fact; with --remove, in the other's place", metavar="FACT"),
    option("--remove", "remove the fact with this number", type=count, metavar="N"),
)
def profile(store: Store, args: Args) -> Reply:
    """Show or edit the facts about you that open every session. They are a section of core.md."""
    core = store.config.core
    if args.add is not None or args.remove is not None:
        section.change(store.config, args.add, "" if args.remove is None else section.numbered(core, args.remove))
    facts = section.facts(core)
    text = "\n".join(f"{number}. {fact}" for number, fact in enumerate(facts, 1))
    return Reply(text or '[zmem] the profile is empty; `zmem profile --add "..."`', {"path": str(core), "facts": facts})


@command(
    "zmem usage --since 2026-03-01",
    option("--since", "only calls from this date on", default=""),
    flag("--check", "ask each configured model one short question"),
    flag("--clear", "forget all usage, and so what counts towards the cap"),
)
def usage(store: Store, args: Args) -> Reply:
    """Show the tokens, cache hits and cost of calls to language models."""
    config = store.config
    if args.check + args.clear + bool(args.since) > 1:
        raise Refused("--check and --clear each stand alone")
    if args.check:
        return _check_models(config)
    if args.clear:
        ledger.clear(config)
        return status_reply("usage is cleared", {"cleared": True})
    rows = ledger.totals(config, args.since)
    total = {name: sum(row[name] for row in rows) for name in COLUMNS}
    spent, cap = ledger.spent_this_month(config), config.number("llm_cap")
    lines = ["No calls."]
    if rows:
        heading = f"{'operation':<20}{'calls':>8}{'input':>14}{'cached':>14}{'hits':>6}{'output':>12}{'cost':>12}"
        lines = [heading, *(_usage_line(row["operation"], row) for row in rows), _usage_line("total", total)]
    if total["unpriced_calls"]:
        lines.append(f"The cost leaves out {total['unpriced_calls']:,} call(s) that had no price in llm_prices.")
    if cap:
        stopped = " Paid calls have stopped." if spent >= cap else ""
        lines.append(f"This month: ${spent:.4f} of ${cap:g}.{stopped}")
    return Reply("\n".join(lines), {"rows": rows, "total": total, "spent_this_month": spent, "cap": cap or None})


def _usage_line(name: str, row: dict[str, Any]) -> str:
    hits = row["cached_tokens"] / max(row["input_tokens"], 1)
    cost = "unknown" if row["unpriced_calls"] == row["calls"] else f"${row['cost']:.4f}"
    counts = f"{row['calls']:>8,}{row['input_tokens']:>14,}{row['cached_tokens']:>14,}"
    return f"{name:<20}{counts}{hits:>6.0%}{row['output_tokens']:>12,}{cost:>12}"


def _check_models(config: Config) -> Reply:
    """Ask each configured model one short question, and report which of them answered."""
    mode, models = config.text("llm_mode"), Models(config)
    if not models.available:
        raise LLMError(HOW_TO_PICK)
    trial = Request("check", "This is a test of the connection.", 'Answer {"ok": true}.', TRIAL, max_tokens=256)
    trials = {side: trial._replace(route=side) for side in ("local", "cloud") if mode in (side, "hybrid")}
    if "cloud" in trials and config.text("llm_strong_model"):
        trials["strong"] = trial._replace(route="cloud", turns=LONG_TURNS)
    rows: list[dict[str, Any]] = []
    for name, request in trials.items():
        start = time.monotonic()
        try:
            ok, detail = True, f"{models.ask(request).model} answered in {time.monotonic() - start:.1f} s"
        except LLMError as error:
            ok, detail = False, str(error)
        rows.append({"route": name, "ok": ok, "detail": detail})
    text = "\n".join(f"{row['route']}: {'ok' if row['ok'] else 'FAILED'}: {row['detail']}" for row in rows)
    return status_reply(text, rows, 0 if all(row["ok"] for row in rows) else 1)
