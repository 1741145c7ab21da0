"""Commands that copy the store, bring it back, and erase from it."""

from __future__ import annotations

from zmem import views
from zmem.cli.commands import DRY_RUN, Args, Reply, command, count, counted, flag, option, path, said
from zmem.cli.terminal import confirmed, tell
from zmem.episodes import erasing
from zmem.episodes.library import Library
from zmem.errors import Refused, StoreError, StoreTooNew
from zmem.redaction import mask
from zmem.store import Store
from zmem.upkeep import backup as backups
from zmem.upkeep import purge as purging


@command(
    "zmem backup --retention 14",
    option("--retention", "how many to keep; 0 keeps all (default: the backup_retention setting)", type=count),
    option("--out-dir", "where to put it (default: the backup_dir setting)", type=path),
    flag("--if-due", "only if the last one is older than the backup_interval_days setting"),
)
def backup(store: Store, args: Args) -> Reply:
    """Copy the store while it is in use, verify the copy, and write MEMORY_SNAPSHOT.md."""
    if args.if_due and not backups.is_due(store, args.out_dir):
        return said("backup: not due", {"snapshot": None, "removed": []})
    snapshot, expired = backups.back_up(store, args.out_dir, args.retention)
    lines = [f"backup: snapshot {snapshot}", *(f"backup: removed {old.name}" for old in expired)]
    return said("\n".join(lines), {"snapshot": str(snapshot), "removed": list(map(str, expired))})


@command(
    "zmem restore --force",
    option("--from", "a backup, a folder of them, or a MEMORY_SNAPSHOT.md", dest="source", type=path),
    flag("--force", "replace a store that exists"),
    option("--out-dir", "where to keep what is replaced (default: with the backups)", type=path),
)
def restore(store: Store, args: Args) -> Reply:
    """Put a backup in the store's place, in one step. Hooks and the daemon may keep running."""
    if args.source and args.source.is_dir():
        args.source = max(args.source.glob("store-*.sqlite"), default=args.source)
    try:
        source, kept = backups.restore(store, args.source, force=args.force, keep_in=args.out_dir)
    except StoreTooNew as error:
        raise StoreError(str(error)) from error
    lines = [f"restore: from {source}", *[f"restore: what it replaced is in {kept}"] * bool(kept), "restore: OK"]
    return said("\n".join(lines), {"from": str(source), "kept": kept and str(kept)})


@command(
    "zmem purge 3fa85f64 --scrub-backups --yes",
    option("ids", "memories to erase, each with its earlier versions", nargs="*", metavar="ID"),
    option("--id", "the same", action="append", default=[]),
    option("--episode", "erase this past session, and import no more of it", action="append", default=[], metavar="ID"),
    option("--text", "erase every memory, candidate and turn that holds this text, in any case"),
    flag("--scrub-backups", "erase it from the backups too; alone, do so for all that was purged before"),
    flag("--yes", "do not ask"),
    DRY_RUN,
)
def purge(store: Store, args: Args) -> Reply:
    """Erase for good: rows, history, index, vectors, queue, episodes, logs and free pages."""
    if not (args.ids or args.id or args.text or args.episode or args.scrub_backups):
        raise Refused("give an id, or --text; see `zmem purge --help`")
    doomed = purging.select(store, args.ids + args.id, args.text)
    library = Library(store)
    doomed = doomed._replace(episodes=tuple(library.get(each).id for each in args.episode))
    ids, episodes = (
        [memory.id for memory in doomed.memories],
        {*doomed.episodes, *erasing.holding(library, doomed.texts)},
    )
    listing = [f"  [{memory.short_id}] {views.preview(mask(memory.content))}" for memory in doomed.memories[:20]]
    what = f"{counted(len(ids), 'memory', 'memories')} and {counted(len(doomed.candidates), 'candidate')}"
    what += f", and turns of {counted(len(episodes), 'episode')}" * bool(episodes)
    if (ids or doomed.candidates or episodes) and not (args.yes or args.dry_run):
        tell("\n".join([f"this erases {what}", *listing]))
        if not confirmed("It cannot be undone. Erase them?"):
            raise Refused("nothing was erased; add --yes to go ahead")
    others = purging.survivors(store, doomed) if args.ids or args.id else []
    if (ids or doomed.texts or episodes) and not args.dry_run:
        purging.erase_sync_clone(store)
        purging.erase(store, doomed)
    with store.reading() as tables:
        every_id = [*ids, *tables.memories.purged()]
    holding, scrubbed = purging.backups_holding(store, every_id, doomed.texts), []
    if args.scrub_backups and not args.dry_run:
        scrubbed = [file for file in holding if purging.scrub(file, every_id, args.text, doomed.texts)]
        holding = purging.backups_holding(store, every_id, doomed.texts)
    lines = [f"purge: would erase {what}", *listing] if args.dry_run else [f"purge: erased {what}"]
    if not (ids or doomed.texts or episodes):
        lines = [] if scrubbed or holding else ["purge: no backup holds a purged memory"]
    left = "would scrub" if args.dry_run and args.scrub_backups else "also in" if args.dry_run else "still in"
    lines += [f"purge: scrubbed {file}" for file in scrubbed] + [f"purge: {left} {file}" for file in holding]
    if others:
        names = " ".join(memory.short_id for memory in others[:20])
        lines.append(f"purge: {len(others)} other memories repeat the text; to erase them too: zmem purge {names}")
    elif holding and args.scrub_backups and not args.dry_run:
        lines.append("purge: those files cannot be scrubbed; delete them to be rid of the text")
    if holding and not args.scrub_backups:
        lines.append("purge: `zmem purge --scrub-backups` erases it there too")
    if ids and store.config.text("sync_remote"):
        lines.append("purge: `zmem sync` erases it on other machines; it stays in that git repository's history")
    if episodes:
        lines.append("purge: the hosts' own transcripts are not touched")
    data = {
        "dry_run": args.dry_run,
        "memories": ids,
        "episodes": sorted(episodes),
        "candidates": len(doomed.candidates),
    }
    return said("\n".join(lines), data | {"scrubbed": list(map(str, scrubbed)), "backups": list(map(str, holding))})
