"""Commands that back the store up, restore it, and erase from it for good."""

from __future__ import annotations

from collections.abc import Iterator

from zmem.cli.commands import DRY_RUN, Args, Reply, command, count, counted, flag, option, path, status_reply
from zmem.cli.terminal import confirmed, progress, tell
from zmem.maintenance import backup as backups
from zmem.maintenance import purge as purging
from zmem.model.errors import Refused, StoreError, StoreTooNew
from zmem.model.redaction import mask
from zmem.store import serializers
from zmem.store.store import Store

MOST_LISTED = 20


@command(
    "zmem backup --retention 14",
    option("--retention", "how many to keep; 0 keeps all (default: the backup_retention setting)", type=count),
    option("--out-dir", "where to put it (default: the backup_dir setting)", type=path),
    flag("--if-due", "only if the last one is older than the backup_interval_days setting"),
)
def backup(store: Store, args: Args) -> Reply:
    """Copy the store, core.md, settings, queue and episodes while in use, and write MEMORY_SNAPSHOT.md."""
    if args.if_due and not backups.is_due(store.local(), args.out_dir):
        return status_reply("backup: not due", {"snapshot": None, "removed": []})
    snapshot, expired = backups.back_up(store.local(), args.out_dir, args.retention, progress("copying episodes"))
    lines = [f"backup: snapshot {snapshot}", *(f"backup: removed {old.name}" for old in expired)]
    return status_reply("\n".join(lines), {"snapshot": str(snapshot), "removed": list(map(str, expired))})


@command(
    "zmem restore --force",
    option("--from", "a backup, a folder of them, or a MEMORY_SNAPSHOT.md", dest="source", type=path),
    flag("--force", "replace a store that exists"),
    option("--out-dir", "where to keep what is replaced (default: with the backups)", type=path),
)
def restore(store: Store, args: Args) -> Reply:
    """Put a backup in the store's place, in one step, and bring back what else is missing."""
    try:
        source, kept, besides = backups.restore(
            store.local(), args.source, force=args.force, keep_in=args.out_dir, progress=progress("restoring episodes")
        )
    except StoreTooNew as error:
        raise StoreError(str(error)) from error
    live = counted(sum(store.local().namespace_sizes().values()), "live memory", "live memories")
    lines = [f"{live} from {source}", *besides]
    if kept:
        lines.append(f"what it replaced is in {kept}")
    data = {"from": str(source), "kept": kept and str(kept), "besides": besides}
    return status_reply("\n".join(f"restore: {line}" for line in [*lines, "OK"]), data)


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
    plan = purging.select(store.local(), args.ids + args.id, args.text, args.episode)
    ids, episodes = [memory.id for memory in plan.memories], purging.episodes_of(store.local(), plan)
    what = _summary(plan, len(episodes))
    if (plan.changes_the_store() or episodes) and not (args.yes or args.dry_run):
        tell("\n".join([f"this erases {what}", *_listing(plan, quoting=True), f"and also {purging.ALSO_ERASED}"]))
        if not confirmed("It cannot be undone. Erase them?"):
            raise Refused("nothing was erased; add --yes to go ahead")
    versions = purging.other_versions(store.local(), plan)
    outcome = purging.apply(
        store.local(),
        plan,
        dry_run=args.dry_run,
        keep_backups=args.keep_backups,
        also_in=args.also_in,
        progress=progress("searching the backups"),
    )
    if any(plan.record):
        lines = [f"purge: {'would erase' if args.dry_run else 'erased'} {what}"]
        lines += _listing(plan, quoting=args.dry_run)
        if args.dry_run:
            lines.append(f"purge: would also erase {purging.ALSO_ERASED}")
    else:
        lines = [] if any(outcome.copies) else ["purge: no backup holds a purged memory"]
    lines += [f"purge: {line}" for line in _what_is_left(args, outcome)]
    if staying := [memory.short_id for memory in versions if memory not in outcome.others][:MOST_LISTED]:
        lines.append(f"purge: other versions stay, in other words; to erase them too: zmem purge {' '.join(staying)}")
    if (ids or plan.trimmed) and store.config.text("sync_remote"):
        lines.append("purge: `zmem sync` erases it on other machines; it stays in that git repository's history")
    if episodes:
        lines.append("purge: the hosts' own transcripts are not touched")
    copies = outcome.copies
    data = {
        "dry_run": args.dry_run,
        "memories": ids,
        "episodes": episodes,
        "candidates": len(plan.candidates),
        "scrubbed": list(map(str, copies.scrubbed)),
        "backups": list(map(str, copies.left + copies.foreign)),
        "unreached": list(map(str, copies.unreached)),
    }
    return status_reply("\n".join(lines), data)


def _summary(plan: purging.PurgePlan, episodes: int) -> str:
    """Return a phrase that counts what a purge erases."""
    what = f"{counted(len(plan.memories), 'memory', 'memories')} and {counted(len(plan.candidates), 'candidate')}"
    if plan.trimmed:
        what += f", cues or quotes of {counted(len(plan.trimmed), 'memory', 'memories')}"
    if plan.facts:
        what += f", {counted(len(plan.facts), 'fact')} of the profile"
    if episodes:
        what += f", and turns of {counted(episodes, 'episode')}"
    return what


def _listing(plan: purging.PurgePlan, *, quoting: bool) -> Iterator[str]:
    """Yield a line for each memory and fact to erase. Without `quoting` it gives only ids, and no erased text."""
    for memory in plan.memories[:MOST_LISTED]:
        quote = f" {serializers.preview(mask(memory.content))}" if quoting else ""
        yield f"  [{memory.short_id}]{quote}"
    if quoting:
        yield from (f"  [profile] {serializers.preview(mask(fact))}" for fact in plan.facts[:MOST_LISTED])


def _what_is_left(args: Args, outcome: purging.Outcome) -> Iterator[str]:
    """Yield a line for each backup that was scrubbed or still holds the text, and advice on what remains."""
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
