"""Bringing the store up to date with the files that it follows. Hooks, commands and tools do this before they read."""

from __future__ import annotations

from contextlib import suppress

from zmem.model.errors import ZmemError
from zmem.sources.following import updating
from zmem.store.store import AnyStore


def refresh(store: AnyStore, *, notes: bool = True) -> AnyStore:
    """Return a store that reads this checkout's records and notes, as they are now. Untrusted records are not read.

    Without `notes`, the files of imported notes are not looked at. Only a session's start pays for that.
    """
    if not store.grant:
        with suppress(ZmemError, OSError):  # whatever reads the store next reports a broken one
            if notes:
                updating.update(store)
            store = store.with_scope(store.scope._replace(hidden=updating.hidden_here(store)))
    if not store.scope.trusts_records():
        return store
    from zmem.sources.records import index

    namespace = index.refresh(store.local())
    return store.with_scope(store.scope._replace(followed=(namespace,) if namespace else ()))
