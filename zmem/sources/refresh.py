"""Bringing the store up to date with the files that it follows. Hooks, commands and tools do this before they read."""

from __future__ import annotations

from zmem.store.store import AnyStore


def refresh(store: AnyStore) -> AnyStore:
    """Return a store that also reads this checkout's records, as they are now. Untrusted records are not read."""
    if not store.scope.trusts_records():
        return store
    from zmem.sources.records import index

    namespace = index.refresh(store.local())
    return store.with_scope(store.scope._replace(followed=(namespace,) if namespace else ()))
