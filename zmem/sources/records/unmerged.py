"""The user's own records that the default branch does not have yet.

The store keeps a copy of each, so that a rule that was written on one branch holds on the others.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import TYPE_CHECKING

from zmem.model import clock
from zmem.model.memory import Filter, Memory
from zmem.sources.records.branches import Git
from zmem.sources.records.catalog import record_id
from zmem.sources.records.places import repository_key, unmerged_namespace

if TYPE_CHECKING:
    from zmem.storage.tables import Tables
    from zmem.store.store import LocalStore


def copies(store: LocalStore, tables: Tables) -> dict[str, Memory]:
    """Return the copies by the path of their file."""
    where = Filter((unmerged_namespace(store.project.repository),), superseded=True, held=True)
    return {row.record: row._replace(number=0) for row in tables.memories.newest(where, 1 << 30)}


def _moved(memory: Memory, namespace: str) -> Memory:
    """Return a record's memory with the id and namespace that it has in another namespace."""
    return memory._replace(id=record_id(namespace, memory.record, memory.content), namespace=namespace, number=0)


def update(store: LocalStore, tables: Tables, changes: dict[str, Memory | None]) -> None:
    """Keep these records as the copies of their paths. None drops a copy."""
    namespace, kept = unmerged_namespace(store.project.repository), copies(store, tables)
    for path, memory in changes.items():
        if path in kept:
            tables.memories.forget(kept[path].id)
        if memory and not tables.memories.was_purged((copy := _moved(memory, namespace)).id):
            tables.memories.put(copy)
    if changes:
        key = repository_key(store, "changes")
        tables.set_meta(key, int(tables.meta(key) or 0) + 1)


def reconcile(
    store: LocalStore, namespace: str, files: Collection[str], records: dict[str, Memory], *, on_default: bool
) -> tuple[list[Memory], dict[str, Memory | None]]:
    """Compare the copies with the checkout's files.

    Returns the copies that stand in for a file that this checkout lacks, and the changes to pass to `update`.
    """
    with store.reading() as tables:
        kept = copies(store, tables)
    if not kept:
        return [], {}
    git, here = Git(store.project.root, store.config.env), str(store.project.root)
    committed = git.blobs("HEAD", {os.path.dirname(path) for path in kept})
    standing_in: list[Memory] = []
    changes: dict[str, Memory | None] = {}
    for path, copy in kept.items():
        if on_default and path in committed:
            changes[path] = None
        elif path in records:
            now = records[path]._replace(superseded_by=None, source_root=copy.source_root)
            if copy.source_root == here and _moved(now, copy.namespace) != copy:
                changes[path] = now
        elif path not in files and path not in committed:
            if _was_deleted(git, copy, here):
                changes[path] = None
            elif copy.live:
                standing_in.append(_moved(copy, namespace)._replace(source_root=""))
    return standing_in, changes


def _was_deleted(git: Git, copy: Memory, here: str) -> bool:
    """Return whether a file is missing because the user removed it, and not because it is on another branch."""
    if os.path.exists(os.path.join(copy.source_root, copy.record)):
        return False
    change = git.last_change(copy.record, min(copy.ingestion_ts, clock.now(-7 * clock.DAY)))
    return change == "D" or (not change and copy.source_root == here)
