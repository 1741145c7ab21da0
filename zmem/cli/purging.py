"""The command that erases for good."""

from __future__ import annotations

from collections.abc import Iterator

from zmem.cli.commands import DRY_RUN, Args, Reply, command, counted, flag, option, path, status_reply
from zmem.cli.terminal import confirmed, progress, tell
from zmem.maintenance import purge as purging
from zmem.model.errors import Refused
from zmem.model.redaction import mask
from zmem.store import serializers
from zmem.store.store import Store

MOST_LISTED = 20


@command(
    "zmem purge 3fa85f64 --yes",
    option("ids", "memories to erase, each with its earlier versions", nargs="*", metavar="ID"),
    option("--id", "the same", action="append", default=[]),
    option("--episode", "erase this past session, and import no more of it", action="append", default=[], metavar="ID"),
    option("--text", "erase every memory, candidate and turn that holds this text, in any case"),
    flag("--keep-backups", "leave the backups as they are; a restore still leaves out what was purged"),
    flag("--scrub-backups", "alone, erase from the backups all that was purged before"),
    option(
        "--also-in",
        "scrub this backup or folder too, though it is another store's",
        action="append",
        default=[],
        type=path,
        metavar="PATH",
    ),
    flag("--yes", "do not ask"),
    DRY_RUN,
)
def purge(store: Store, args: Args) -> Reply:
    """Erase for good: rows, history, index, vectors, queue, episodes, logs, free pages and this store's backups."""
    if not (args.ids or args.id or args.text or args.episode or args.scrub_backups or args.also_in):
        raise Refused("give an id, or --text; see `zmem purge --help`")
    if args.keep_backups and (args.scrub_backups or args.also_in):
        raise Refused("--keep-backups goes with neither --scrub-backups nor --also-in")
    doomed = purging.select(store.local(), args.ids + args.id, args.text, args.episode)
    ids, episodes = [memory.id for memory in doomed.memories], purging.episodes_of(store.local(), doomed)
    what = _summary(doomed, len(episodes))
    if (ids or doomed.candidates or doomed.facts or doomed.trimmed or episodes) and not (args.yes or args.dry_run):
        tell("\n".join([f"this erases {what}", *_listing(doomed, quoting=True)]))
        if not confirmed("It cannot be undone. Erase them?"):
            raise Refused("nothing was erased; add --yes to go ahead")
    outcome = purging.apply(
        store.local(),
        doomed,
        dry_run=args.dry_run,
        keep_backups=args.keep_backups,
        also_in=args.also_in,
        progress=progress("searching the backups"),
    )
    if any(doomed.record):
        lines = [f"purge: {'would erase' if args.dry_run else 'erased'} {what}"]
        lines += _listing(doomed, quoting=args.dry_run)
    else:
        lines = [] if any(outcome.copies) else ["purge: no backup holds a purged memory"]
    lines += [f"purge: {line}" for line in _what_is_left(args, outcome)]
    if (ids or doomed.trimmed) and store.config.text("sync_remote"):
        lines.append("purge: `zmem sync` erases it on other machines; it stays in that git repository's history")
    if episodes:
        lines.append("purge: the hosts' own transcripts are not touched")
    copies = outcome.copies
    data = {
        "dry_run": args.dry_run,
        "memories": ids,
        "episodes": episodes,
        "candidates": len(doomed.candidates),
        "scrubbed": list(map(str, copies.scrubbed)),
        "backups": list(map(str, copies.left + copies.foreign)),
        "unreached": list(map(str, copies.unreached)),
    }
    return status_reply("\n".join(lines), data)


def _summary(doomed: purging.PurgePlan, episodes: int) -> str:
    what = f"{counted(len(doomed.memories), 'memory', 'memories')} and {counted(len(doomed.candidates), 'candidate')}"
    if doomed.trimmed:
        what += f", cues of {counted(len(doomed.trimmed), 'memory', 'memories')}"
    if doomed.facts:
        what += f", {counted(len(doomed.facts), 'fact')} of the profile"
    if episodes:
        what += f", and turns of {counted(episodes, 'episode')}"
    return what


def _listing(doomed: purging.PurgePlan, *, quoting: bool) -> Iterator[str]:
    """Yield a line for each memory and fact. What has been erased is not printed once more."""
    for memory in doomed.memories[:MOST_LISTED]:
        yield (
            f"  [{memory.short_id}] {serializers.preview(mask(memory.content))}"
            if quoting
            else f"  [{memory.short_id}]"
        )
    yield from (f"  [profile] {serializers.preview(mask(fact))}" for fact in doomed.facts[:MOST_LISTED] if quoting)


def _what_is_left(args: Args, outcome: purging.Outcome) -> Iterator[str]:
    copies = outcome.copies
    left = "would scrub" if args.dry_run and not args.keep_backups else "still in"
    yield from (f"scrubbed {file}" for file in copies.scrubbed)
    yield from (f"{left} {file}" for file in copies.left)
    if copies.left and args.keep_backups:
        yield "`zmem purge --scrub-backups` erases it there too"
    elif copies.left and not (args.dry_run or outcome.others):
        if set(copies.left) <= set(copies.scrubbed):
            yield "no memory there has the text; what matches is a project's name, a setting or zmem's own word"
        else:
            yield "those that were not scrubbed cannot be rewritten; delete them to be rid of the text"
    yield from (f"still in {file}, which is another store's; --also-in scrubs it" for file in copies.foreign)
    yield from (f"cannot reach {file}; when it is back, run `zmem purge --scrub-backups`" for file in copies.unreached)
    if outcome.others:
        names = " ".join(memory.short_id for memory in outcome.others[:MOST_LISTED])
        yield f"{len(outcome.others)} other memories repeat the text; to erase them too: zmem purge {names}"
