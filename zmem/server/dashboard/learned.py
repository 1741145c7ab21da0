"""What was learned lately, and the user's two answers to it: keep it, or take it back."""

from __future__ import annotations

from typing import Any

from zmem.model import clock
from zmem.model.errors import Changed
from zmem.model.memory import KEYED, RECORDS, Filter, Memory
from zmem.store import serializers
from zmem.store.store import Store

DAYS = 14
SHOWN = 30


def lately(store: Store, namespace: str | None) -> dict[str, Any]:
    """Return the newest memories that the caller has not yet kept, each with the one that it replaced."""
    since, kept = clock.now(-DAYS * clock.DAY), _kept_ids(store)
    names = store.aliases_or_all(namespace) or store.namespace_sizes()
    # Leaving these out of the query keeps a repository's records from filling the page.
    saved_in = tuple(name for name in names if not name.startswith((KEYED, RECORDS)))
    where = Filter(None if not namespace and len(saved_in) == len(names) else saved_in)
    newest = store.newest(where, SHOWN + 1 + len(kept))
    new = [memory for memory in newest if memory.ingestion_ts >= since and memory.id not in kept]
    rows = []
    for memory in new[:SHOWN]:
        previous = _replaced_by(store, memory)
        rows.append(serializers.whole(memory) | {"replaced": previous.content if previous else ""})
    return {"memories": rows, "more": len(new) > SHOWN, "days": DAYS}


def set_kept(store: Store, id: str, *, kept: bool) -> None:
    """Note that the caller has looked at a memory and keeps it, or drop that note. The memory does not change."""
    store.scope.check_write()
    mark = _mark(store)
    store.state.set_note(f"{mark} {store.get(id).id}", mark if kept else None)


def take_back(store: Store, id: str) -> Memory | None:
    """Retire a new memory. If it replaced another, bring that one back and return it."""
    memory = store.get(id)
    if not memory.live:
        raise Changed("this memory has been changed or retired since the page was loaded; nothing was undone")
    previous = _replaced_by(store, memory)
    restored = store.restore(previous.id).memory if previous else None
    if store.get(memory.id).live:
        store.supersede(memory.id, reason="undone in the dashboard")
    return restored


def _replaced_by(store: Store, memory: Memory) -> Memory | None:
    """Return the memory that this one last replaced, if there is one."""
    earlier = [version for version in store.history(memory.id) if version.superseded_by == memory.id]
    return earlier[-1] if earlier else None


def _mark(store: Store) -> str:
    """Return the value of the notes on what this caller has kept. Each token has its own."""
    return store.scope.session_key("kept")


def _kept_ids(store: Store) -> set[str]:
    return {key.rpartition(" ")[2] for key in store.state.notes_that_say(_mark(store))}
