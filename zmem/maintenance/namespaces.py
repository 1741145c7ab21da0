"""Moving and retiring whole namespaces. Batches commit one by one; running again finishes an interrupted move."""

from __future__ import annotations

from typing import Callable

from zmem.model.errors import NotFound, Refused
from zmem.model.memory import GLOBAL, Filter, Memory, is_derived
from zmem.model.progress import Progress, no_progress
from zmem.sources.following import moving
from zmem.storage.memories import Memories
from zmem.store import writing
from zmem.store.store import LocalStore
from zmem.store.trust import HELD_AS_STANDING
from zmem.system.project import (
    canonical_namespace,
    check_namespace,
)

BATCH = 500


def sizes(store: LocalStore) -> dict[str, dict[str, int]]:
    """Return the numbers of live and superseded memories and of queued candidates, by namespace."""
    with store.reading() as tables:
        partitions = tables.index.partitions(Filter(superseded=True))
    queued = [item["namespace"] for item in store.queue.items()]
    found = {
        name: {"live": 0, "superseded": 0, "queued": 0}
        for name in sorted({*queued, *(partition.namespace for partition in partitions)})
    }
    for partition in partitions:
        found[partition.namespace]["live" if partition.live else "superseded"] = partition.size
    for name in queued:
        found[name]["queued"] += 1
    return found


def aliases(store: LocalStore) -> dict[str, str]:
    """Return each namespace that the user made stand for another, with that other."""
    with store.reading() as tables:
        return tables.aliases()


def size_of(store: LocalStore, namespace: str) -> dict[str, int]:
    """Return a namespace's numbers as `sizes` gives them, or raise `NotFound` if nothing is in it."""
    size = sizes(store).get(namespace)
    if size is None:
        raise NotFound(f"there is no namespace {namespace[:200]}; see `zmem namespaces`")
    return size


def alias(store: LocalStore, source: str, target: str, *, dry_run: bool = False) -> None:
    """Read `source` as a part of `target`, and write to `target`. With the same name for both, remove the alias."""
    if source == GLOBAL:
        raise Refused(f"{GLOBAL} cannot stand for another namespace; `zmem rekey-namespace` moves its memories")
    source = check_namespace(source)
    if not dry_run:
        with store.writing() as tables:
            tables.set_alias(source, None if target == source else target)


def merge(store: LocalStore, source: str, target: str, progress: Progress, *, dry_run: bool = False) -> None:
    """Make `source` an alias of `target`, and move all that it holds there."""
    size_of(store, source)
    if source == target != GLOBAL:
        raise Refused(f"{target} cannot be merged into itself; name the namespace to move it to")
    alias(store, source, target, dry_run=dry_run)
    if not dry_run:
        move(store, source, target, progress)


def _each(store: LocalStore, where: Filter, change: Callable[[Memories, Memory], object], progress: Progress) -> None:
    """Apply a change to every memory that passes the filter, a batch to a transaction. Records are refused."""
    if any(map(is_derived, where.namespaces or ())):
        raise Refused("those memories are a checkout's records; change its files, or run `zmem records untrust` there")
    with store.reading() as tables:
        numbers = tables.memories.numbers(where)
    for start in range(0, len(numbers), BATCH):
        with store.writing() as tables:
            for row in tables.memories.numbered(numbers[start : start + BATCH], where):
                change(tables.memories, row.memory)
        progress(min(start + BATCH, len(numbers)), len(numbers))


def move(store: LocalStore, source: str, target: str, progress: Progress = no_progress) -> None:
    """Move a namespace's memories to another, with their history.

    Its queue, hand-off notes, followed files, episodes and on or off switch go with them.
    """
    held = []

    def change(memories: Memories, memory: Memory) -> None:
        is_users = memory.signal == "user" and memory.is_trusted
        if store.scope.agent and target == GLOBAL and memory.live and not (is_users or memory.held):
            memory = memory._replace(held=HELD_AS_STANDING)
            held.append(memory.id)
        writing.revise(memories, memory._replace(namespace=target))

    _each(store, Filter((source,), superseded=True, held=True), change, progress)
    if held:
        store.warn(f"an agent made {len(held):,} memories global that are not your words; they wait for `zmem review`")
    store.queue.move(source, target)
    store.handoffs.move(source, target)
    moving.move(store, source, target)
    if (store.config.data / "episodes").exists():
        from zmem.episodes.episode_store import EpisodeStore

        EpisodeStore(store).move(source, target)
    switches = store.config.projects
    keys = store.config.switch_keys.get(canonical_namespace(source), [])
    if keys and target != GLOBAL:
        store.config.save_switches({target: all(switches[key] for key in keys) and switches.get(target, True)}, {})


def drop(store: LocalStore, namespace: str, progress: Progress = no_progress) -> None:
    """Supersede all of a namespace's memories, and empty its queue. Nothing is erased."""
    where = Filter((namespace,), held=True)
    _each(
        store, where, lambda memories, memory: writing.retire(memories, memory, "its namespace was dropped"), progress
    )
    store.queue.remove(store.queue.items([namespace]))
