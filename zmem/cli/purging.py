"""The command that erases for good."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from zmem import views
from zmem.cli.commands import DRY_RUN, Args, Reply, command, counted, flag, option, said
from zmem.cli.terminal import confirmed, tell
from zmem.episodes import erasing
from zmem.episodes.library import Library
from zmem.errors import Refused
from zmem.model import Memory
from zmem.redaction import mask
from zmem.store import Store
from zmem.upkeep import purge as purging
from zmem.upkeep import scrubbing

MOST_LISTED = 20


@command(
    "zmem purge 3fa85f64 --scrub-backups --yes",
    option("ids", "memories to erase, each with its earlier versions", nargs="*", metavar="ID"),
    option("--id", "the same", action="append", default=[]),
    option("--episode", "erase this past session, and import no more of it", action="append", default=[], metavar="ID"),
    option("--text", "erase every memory, candidate and turn that holds this text, in any case"),
    flag("--scrub-backups", "erase it from the backups too; alone, do so for the memories purged before"),
    flag("--yes", "do not ask"),
    DRY_RUN,
)
def purge(store: Store, args: Args) -> Reply:
    """Erase for good: rows, history, index, vectors, queue, episodes, logs and free pages."""
    if not (args.ids or args.id or args.text or args.episode or args.scrub_backups):
        raise Refused("give an id, or --text; see `zmem purge --help`")
    library, doomed = Library(store), purging.select(store, args.ids + args.id, args.text)
    doomed = doomed._replace(episodes=tuple(library.get(each, even_if_off=True).id for each in args.episode))
    ids, episodes = [m.id for m in doomed.memories], {*doomed.episodes, *erasing.holding(library, doomed.texts)}
    what, anything = _summary(doomed, len(episodes)), ids or doomed.texts or episodes
    if (ids or doomed.candidates or doomed.facts or doomed.trimmed or episodes) and not (args.yes or args.dry_run):
        tell("\n".join([f"this erases {what}", *_listing(doomed, quoting=True)]))
        if not confirmed("It cannot be undone. Erase them?"):
            raise Refused("nothing was erased; add --yes to go ahead")
    others = purging.survivors(store, doomed) if args.ids or args.id else []
    if anything and not args.dry_run:
        purging.erase_sync_clone(store)
        purging.erase(store, doomed)
    scrubbed, holding = _in_backups(store, args, ids, doomed.texts)
    if anything:
        lines = [f"purge: {'would erase' if args.dry_run else 'erased'} {what}"]
        lines += _listing(doomed, quoting=args.dry_run)
    else:
        lines = [] if scrubbed or holding else ["purge: no backup holds a purged memory"]
    lines += [f"purge: {line}" for line in _what_is_left(args, scrubbed, holding, others)]
    if ids and store.config.text("sync_remote"):
        lines.append("purge: `zmem sync` erases it on other machines; it stays in that git repository's history")
    if episodes:
        lines.append("purge: the hosts' own transcripts are not touched")
    data = {
        "dry_run": args.dry_run, "memories": ids, "episodes": sorted(episodes), "candidates": len(doomed.candidates),
        "scrubbed": list(map(str, scrubbed)), "backups": list(map(str, holding)),
    }  # fmt: skip
    return said("\n".join(lines), data)


def _summary(doomed: purging.Doomed, episodes: int) -> str:
    what = f"{counted(len(doomed.memories), 'memory', 'memories')} and {counted(len(doomed.candidates), 'candidate')}"
    what += f", cues of {counted(len(doomed.trimmed), 'memory', 'memories')}" * bool(doomed.trimmed)
    what += f", {counted(len(doomed.facts), 'fact')} of the profile" * bool(doomed.facts)
    return what + f", and turns of {counted(episodes, 'episode')}" * bool(episodes)


def _listing(doomed: purging.Doomed, *, quoting: bool) -> Iterator[str]:
    """What has been erased is not printed once more."""
    for memory in doomed.memories[:MOST_LISTED]:
        yield f"  [{memory.short_id}]" + f" {views.preview(mask(memory.content))}" * quoting
    yield from (f"  [profile] {views.preview(mask(fact))}" for fact in doomed.facts[:MOST_LISTED] if quoting)


def _in_backups(store: Store, args: Args, ids: list[str], texts: list[str]) -> tuple[list[Path], list[Path]]:
    """The files that have been scrubbed, and those that still hold something."""
    if args.scrub_backups:
        with store.reading() as tables:
            ids = [*ids, *tables.memories.purged()]
    holding = scrubbing.backups_holding(store.config, ids, texts)
    if args.dry_run or not args.scrub_backups:
        return [], holding
    scrubbed = [file for file in holding if scrubbing.scrub(file, ids, args.text, texts)]
    return scrubbed, scrubbing.backups_holding(store.config, ids, texts)


def _what_is_left(args: Args, scrubbed: list[Path], holding: list[Path], others: list[Memory]) -> Iterator[str]:
    left = "would scrub" if args.dry_run and args.scrub_backups else "also in" if args.dry_run else "still in"
    yield from (f"scrubbed {file}" for file in scrubbed)
    yield from (f"{left} {file}" for file in holding)
    if others:
        names = " ".join(memory.short_id for memory in others[:MOST_LISTED])
        yield f"{len(others)} other memories repeat the text; to erase them too: zmem purge {names}"
    elif holding and args.scrub_backups and not args.dry_run:
        yield "those files cannot be scrubbed; delete them to be rid of the text"
    if holding and not args.scrub_backups:  # zmem does not keep a purged text, so it has to be given again
        how = "this command with --scrub-backups added" if args.text else "`zmem purge --scrub-backups`"
        yield f"{how} erases it there too"
