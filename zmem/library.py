"""`zmem.Store`, the surface for Python programs."""

from __future__ import annotations

import builtins
import os
from typing import Any

from zmem.model.memory import Memory
from zmem.sources.refresh import refresh
from zmem.store import store as core
from zmem.system.config import Config
from zmem.tools.callers import for_environment


class Store:
    """The memories that the hooks and the command line use, seen from one working directory.

    `path` names another store's file. Methods that take an id accept a unique prefix of it, and raise `ZmemError` for
    anything that a person can put right. Warnings, such as that a secret was redacted, go to the logger `zmem`.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, directory: str | os.PathLike[str] | None = None
    ) -> None:
        if path is None:
            config = Config()
        else:
            config = Config({**os.environ, "ZMEM_STORE": os.fspath(path)}).without("database", "url")
        self._opened = core.open_store(config, directory, resident=True)

    @property
    def _store(self) -> core.Store:
        return for_environment(refresh(self._opened))

    def add(self, content: str, *, replaces: str | None = None, reason: str = "", **fields: Any) -> Memory:
        """Save a memory. `fields` are those of `zmem add`, such as `signal` and `cues`."""
        return self._store.add(content, replaces=replaces, reason=reason, **fields)

    def edit(self, id: str, content: str | None = None, *, reason: str = "", **fields: Any) -> Memory:
        """Change a memory, and return its current version. New content makes a new version."""
        return self._store.edit(id, content, reason=reason, **fields)

    def recall(self, query: str, *, namespace: str | None = None, limit: int = 5) -> builtins.list[Memory]:
        """Return the best matches among a namespace's memories (by default this project's) and the global ones."""
        return self._store.recall(query, namespace=namespace, limit=limit)

    def list(self, *, namespace: str | None = None, limit: int = 50) -> builtins.list[Memory]:
        """Return the newest live memories of a namespace, or of all."""
        return self._store.list(namespace=namespace, limit=limit)

    def get(self, id: str) -> Memory:
        """Return one memory, live or superseded."""
        return self._store.get(id)

    def history(self, id: str) -> builtins.list[Memory]:
        """Return every version of a memory, oldest first."""
        return self._store.history(id)

    def supersede(self, id: str, *, reason: str = "") -> Memory:
        """Retire a memory. It stays in history."""
        return self._store.supersede(id, reason=reason)

    def undo(self, id: str) -> Memory:
        """Bring a superseded memory back. The version that replaced it on purpose is superseded in turn."""
        return self._store.undo(id)

    def close(self) -> None:
        """Close the store's connections."""
        self._opened.close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
