"""Moving and retiring whole namespaces. Batches commit one by one; running again finishes an interrupted move."""

from __future__ import annotations

from typing import Callable

from zmem import writing
from zmem.errors import Refused
from zmem.model import Filter, Memory, Progress, is_derived, unreported
from zmem.storage.memories import Memories
from zmem.store import Store

BATCH = 500


def sizes(store: Store) -> dict[str, dict[str, int]]:
    with store.reading() as tables:
        shelves = tables.index.shelves(Filter(superseded=True))
    queued = [item["namespace"] for item in store.queue.items()]
    found = {
        name: {"live": 0, "superseded": 0, "queued": 0} for name in sorted({*queued, *(s.namespace for s in shelves)})
    }
    for shelf in shelves:
        found[shelf.namespace]["live" if shelf.live else "superseded"] = shelf.size
    for name in queued:
        found[name]["queued"] += 1
    return found


def _each(store: Store, where: Filter, change: Callable[[Memories, Memory], object], progress: Progress) -> None:
    if any(map(is_derived, where.namespaces or ())):
        raise Refused("those memories are a checkout's records; change its files, or run `zmem records untrust` there")
    with store.reading() as tables:
        numbers = tables.memories.numbers(where)
    for start in range(0, len(numbers), BATCH):
        with store.writing() as tables:
            for row in tables.memories.numbered(numbers[start : start + BATCH], where):
                change(tables.memories, row.memory)
        progress(min(start + BATCH, len(numbers)), len(numbers))


def move(store: Store, source: str, target: str, progress: Progress = unreported) -> None:
    """With its history, its queue, its episodes and its on or off switch."""
    where = Filter((source,), superseded=True, held=True)
    _each(store, where, lambda memories, memory: writing.revise(memories, memory._replace(namespace=target)), progress)
    store.queue.move(source, target)
    if (store.config.data / "episodes").exists():
        from zmem.episodes.library import Library

        Library(store).move(source, target)
    switches = store.config.projects
    if source in switches:
        store.config.save("projects", {target: switches[source]} | switches)


def drop(store: Store, namespace: str, progress: Progress = unreported) -> None:
    """Its memories are superseded, not erased."""
    where = Filter((namespace,), held=True)
    _each(
        store, where, lambda memories, memory: writing.retire(memories, memory, "its namespace was dropped"), progress
    )
    store.queue.remove(store.queue.items([namespace]))


def notice_changed_remote(store: Store) -> None:
    """Offer, once, to move the memories that this checkout had under its last remote."""
    key, namespace = f"checkout {store.project.root.as_uri()}", store.project.namespace
    last = store.state.note(key)
    if last == namespace:
        return
    if last and last not in store.names():
        with store.reading() as tables:
            count = sum(shelf.size for shelf in tables.index.shelves(Filter((last,))))
        if count:
            import shlex

            store.notices.append(
                f"this repository's remote has changed, and {count} memories are still under the old one. "
                f"To move them: zmem {shlex.join(['namespaces', 'merge', last, namespace])}"
            )
    store.state.set_note(key, namespace)
