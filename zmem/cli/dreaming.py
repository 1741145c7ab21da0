"""Commands that distil episodes with an LLM, and the profile that they help to fill."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from zmem.cli.commands import ANY_NAMESPACE, Args, Reply, command, count, flag, option, path, status_reply
from zmem.cli.terminal import progress
from zmem.episodes.dream import backfill, evaluation, journal, proposing, schedule, undoing
from zmem.episodes.dream.running import Dream
from zmem.episodes.episode_store import Episode, EpisodeStore
from zmem.llm.models import Models
from zmem.model.errors import Busy, NotFound, Refused
from zmem.model.memory import Memory
from zmem.store import profile as section
from zmem.store.store import Store

DRY_RUN = flag("--dry-run", "ask the model and show what it would propose, but store nothing")
ROUTE = option("--route", "in hybrid mode: use this side for everything", choices=("local", "cloud"), default="")
LIMIT = option("--limit", "at most this many", type=count)


def _models(store: Store) -> Models:
    models = Models(store.config)
    if not models.available:
        raise Refused("no LLM is set up, and this needs one; `zmem config` lists the llm settings")
    return models


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.items() if number) or "nothing"


def _nothing(why: str) -> Reply:
    return status_reply(why, {"run": None, "counts": {}, "candidates": [], "problems": []})


def _run(
    store: Store, args: Args, episodes: Sequence[Episode], memories: Sequence[Memory] = (), afresh: bool = False
) -> Reply:
    dream = Dream(store, _models(store), dry=args.dry_run, route=args.route)
    if not args.dry_run and (accepted := proposing.accept_verified(store)):
        store.warn(f"accepted {accepted} that an interrupted run had verified")
    if not (episodes or memories):
        return _nothing("nothing to do; `zmem history import` reads new sessions")
    dream.run(args.command, episodes, memories, afresh=afresh, progress=progress(args.command))
    store.warn(*(dream.problems + ["nothing is lost: the next run goes on from here"] * bool(dream.problems)))
    lines = [f"{'dry run' if args.dry_run else f'run {dream.journal.id}'}: {_counted(dream.counts)}"]
    lines += [f"  {item['type']}: {item['message']}" for item in dream.candidates]
    if dream.counts["proposed"] > dream.counts["accepted"] and not args.dry_run:
        lines.append("`zmem review --all` goes through what was proposed")
    data = {"counts": dict(+dream.counts), "candidates": dream.candidates, "problems": dream.problems}
    return status_reply(
        "\n".join(lines), {"run": None if args.dry_run else dream.journal.id, **data}, int(bool(dream.problems))
    )


@command(
    "zmem dream --dry-run --limit 3",
    ANY_NAMESPACE,
    option("--limit", "at most this many episodes", type=count),
    DRY_RUN,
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
        return _nothing("not due: dream_auto is off")
    try:
        with journal.alone(store.config):
            return _dream(store, args) if args.undo is None else _undo(store, args.undo)
    except Busy as error:
        if args.if_due:
            return _nothing(str(error))
        raise


def _dream(store: Store, args: Args) -> Reply:
    if args.if_due and not schedule.is_due(store, idle=args.idle):
        return _nothing("not due")
    names = store.aliases_or_all(args.namespace)
    if aside := len(schedule.unread(store, names)) - len(schedule.pending(store, names)):
        store.warn(f"{aside} episode(s) kept failing and are set aside; try `zmem redream --all-pending`")
    episodes = schedule.pending(store, names, unasked=args.if_due)[: args.limit]
    return _run(store, args, episodes, backfill.lacking(store, names, again=False)[: backfill.PER_DREAM])


def _undo(store: Store, prefix: str) -> Reply:
    run = journal.find(store.config, prefix)
    counts = undoing.undo(store, run)
    return status_reply(f"undid run {run.id}: {_counted(counts)}", {"run": run.id, "counts": counts})


def _evaluate(store: Store, args: Args) -> Reply:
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
    DRY_RUN,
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
    LIMIT,
    flag("--dry-run", "count the memories that lack either, and change nothing"),
    ROUTE,
)
def backfill_entities(store: Store, args: Args) -> Reply:
    """Have the LLM fill in the cues and entities that memories lack."""
    with journal.alone(store.config):
        memories = backfill.lacking(store, store.aliases_or_all(args.namespace), again=True)[: args.limit]
        return _run(store, args, (), memories) if memories else _nothing("no memory lacks cues or entities")


@command("zmem dream-log --limit 5", option("--limit", "at most this many runs", type=count, default=20))
def dream_log(store: Store, args: Args) -> Reply:
    """List the runs of dream, redream and backfill-entities, newest first."""
    runs, pending = journal.runs(store.config)[: args.limit], len(schedule.unread(store))
    lines = [f"[{r['id']}] {r['started']} {r['command']} {r['status']}: {_counted(r['counts'])}" for r in runs]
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
