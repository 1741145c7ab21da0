"""Copying in a whole store of ZMem 0.8 or zmem, with the core.md and the queue that lie beside it."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from zmem.maintenance import backup, backup_extras
from zmem.model.errors import NotFound, Refused
from zmem.model.memory import Filter
from zmem.storage import recovery
from zmem.storage.purged import PurgedTexts
from zmem.storage.queue import Queue
from zmem.store import core_rules
from zmem.store.store import LocalStore
from zmem.system.files import read_text, write_text


class Imported(NamedTuple):
    rows: int  # the memories that the store now has, superseded ones included
    kept: Path | None  # where the store that it replaced is


def import_store(store: LocalStore, source: Path, *, force: bool) -> Imported:
    """Replace the store by a copy of `source`, leaving out all that was purged here. The source is not changed."""
    config = store.config
    if not source.is_file():
        raise NotFound(f"{source} is not a file")
    if config.store.exists() and source.samefile(config.store):
        raise Refused(f"{source} is the store itself; zmem opens it where it is")
    purged = PurgedTexts(recovery.recorded_purges(config, recovery.known_identity(config)).digests)
    core = source.with_name("core.md")
    rules = read_text(core) if core_rules.rules(core) else ""  # first, so that a file that is refused changes nothing
    restored = backup.restore(store, source, force=force)

    queue = Queue(source.with_name("queue"))
    candidates = [item for item in queue.items() if not purged.is_in_candidate(item)]
    store.queue.add(*candidates, wait=store.scope.timeout)
    store.warn(*queue.problems())

    if rules and not core_rules.rules(config.core):
        write_text(config.core, backup_extras.core_without_purged(rules, purged, config))

    with store.reading() as tables:
        rows = sum(partition.size for partition in tables.index.partitions(Filter(superseded=True)))
    return Imported(rows, restored.kept)
