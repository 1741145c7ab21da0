"""Commands that copy the store, and bring it back."""

from __future__ import annotations

from zmem.cli.commands import Args, Reply, command, count, counted, flag, option, path, status_reply
from zmem.cli.terminal import progress
from zmem.maintenance import backup as backups
from zmem.model.errors import StoreError, StoreTooNew
from zmem.model.memory import Filter
from zmem.store.store import Store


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
    with store.local().reading() as tables:
        live = counted(
            sum(partition.size for partition in tables.index.partitions(Filter())), "live memory", "live memories"
        )
    lines = [f"{live} from {source}", *besides]
    if kept:
        lines.append(f"what it replaced is in {kept}")
    data = {"from": str(source), "kept": kept and str(kept), "besides": besides}
    return status_reply("\n".join(f"restore: {line}" for line in [*lines, "OK"]), data)
