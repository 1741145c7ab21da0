"""Clients of a zmem server, for agent runtimes and scripts. They need only the standard library."""

from __future__ import annotations

import asyncio
import builtins
import functools
import os
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from zmem.model.errors import NotFound, ZmemError
from zmem.store.api import Api, segment

if TYPE_CHECKING:
    from typing import Concatenate, ParamSpec

    Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Row = dict[str, Any]


class Entry(dict[str, Any]):
    """A keyed entry. Its values are attributes too, as in zeromem's client: `entry.key` is `entry["key"]`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class MemoryClient:
    """A client whose replies are the REST routes' JSON. A failure raises `ZmemError`.

    The token is by default the environment's `ZMEM_TOKEN`.
    """

    def __init__(
        self, base_url: str = "http://127.0.0.1:8765", token: str = "", *, timeout: float = 30.0, ca_file: str = ""
    ) -> None:
        self._call = Api(base_url, token or os.environ.get("ZMEM_TOKEN", ""), timeout, ca_file).call

    def __enter__(self) -> MemoryClient:
        return self

    def __exit__(self, *_: object) -> None:
        """No connection is held between calls."""

    def health_check(self) -> bool:
        """Return whether the server answers. It does not test the token."""
        try:
            return bool(self._call("GET", "/health")["ok"])
        except ZmemError:
            return False

    def store(self, key: str, content: str, category: str = "core", session_id: str | None = None) -> None:
        """Save a keyed entry, in place of the session's earlier one for that key."""
        self._call("POST", "memories", {"key": key, "content": content, "category": category, "session_id": session_id})

    def recall(self, query: str, limit: int = 5, session_id: str | None = None) -> builtins.list[Entry]:
        """Return the keyed entries that best match a query."""
        rows = self._call("POST", "memories/recall", {"query": query, "limit": limit, "session_id": session_id})
        return [Entry(row) for row in rows]

    def get(self, key: str, session_id: str | None = None) -> Entry | None:
        """Return the keyed entry that has this key, or None."""
        try:
            if key == "count":  # as a path it would name another route
                return next(map(Entry, self._call("GET", "memories", key=key, session_id=session_id)), None)
            return Entry(self._call("GET", f"memories/{segment(key)}", session_id=session_id))
        except NotFound:
            return None

    def list(self, category: str | None = None, session_id: str | None = None) -> builtins.list[Entry]:
        """Return keyed entries, newest first."""
        return [Entry(row) for row in self._call("GET", "memories", category=category, session_id=session_id)]

    def forget(self, key: str, session_id: str | None = None) -> bool:
        """Retire a keyed entry, and return whether there was one."""
        return bool(self._call("DELETE", f"memories/{segment(key)}", session_id=session_id)["removed"])

    def count(self, session_id: str | None = None) -> int:
        """Return the number of keyed entries."""
        return int(self._call("GET", "memories/count", session_id=session_id)["count"])

    def add(self, /, content: str, **fields: Any) -> Row:
        """Save a memory. `fields` are those of `zmem add`, such as `namespace`, `signal`, `cues` and `replaces`."""
        return dict(self._call("POST", "store/memories", {"content": content, **fields}))

    def search(self, /, query: str, **filters: Any) -> builtins.list[Row]:
        """Return the memories that best match a query."""
        return [*self._call("POST", "search", {"query": query, **filters})["results"]]

    def recent(self, /, **filters: Any) -> builtins.list[Row]:
        """Return the newest memories."""
        return [*self._call("GET", "store/memories", **filters)["results"]]

    def memory(self, id: str) -> Row:
        """Return one memory, with its history."""
        return dict(self._call("GET", f"store/memories/{segment(id)}"))

    def edit(self, /, id: str, **fields: Any) -> Row:
        return dict(self._call("PATCH", f"store/memories/{segment(id)}", fields))

    def supersede(self, id: str, reason: str = "") -> Row:
        return dict(self._call("POST", f"store/memories/{segment(id)}/supersede", {"reason": reason}))

    def feedback(self, id: str, verdict: str, prompt: str) -> None:
        self._call("POST", f"store/memories/{segment(id)}/feedback", {"verdict": verdict, "prompt": prompt})

    def context(self, prompt: str, namespace: str | None = None, session: str = "") -> str:
        """Return the block to put beside a prompt: the relevant memories that are new to the session, if any."""
        return str(
            self._call("POST", "context", {"prompt": prompt, "namespace": namespace, "session": session})["text"]
        )

    def opening(self, namespace: str | None = None, session: str = "") -> str:
        """Return the core rules and standing memories, for a session's start or after compaction."""
        return str(self._call("POST", "opening", {"namespace": namespace, "session": session})["text"])


def _in_thread(
    method: Callable[Concatenate[MemoryClient, Arguments], Result],
) -> Callable[Concatenate[AsyncMemoryClient, Arguments], Awaitable[Result]]:
    """Return a method of `MemoryClient` as a coroutine that runs it in a thread."""

    @functools.wraps(method)
    async def call(self: AsyncMemoryClient, /, *args: Arguments.args, **options: Arguments.kwargs) -> Result:
        return await asyncio.to_thread(method, self._client, *args, **options)

    return call


class AsyncMemoryClient:
    """The calls of `MemoryClient`, to be awaited."""

    def __init__(
        self, base_url: str = "http://127.0.0.1:8765", token: str = "", *, timeout: float = 30.0, ca_file: str = ""
    ) -> None:
        self._client = MemoryClient(base_url, token, timeout=timeout, ca_file=ca_file)

    async def __aenter__(self) -> AsyncMemoryClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        """No connection is held between calls."""

    health_check = _in_thread(MemoryClient.health_check)
    store = _in_thread(MemoryClient.store)
    recall = _in_thread(MemoryClient.recall)
    get = _in_thread(MemoryClient.get)
    list = _in_thread(MemoryClient.list)
    forget = _in_thread(MemoryClient.forget)
    count = _in_thread(MemoryClient.count)
    add = _in_thread(MemoryClient.add)
    search = _in_thread(MemoryClient.search)
    recent = _in_thread(MemoryClient.recent)
    memory = _in_thread(MemoryClient.memory)
    edit = _in_thread(MemoryClient.edit)
    supersede = _in_thread(MemoryClient.supersede)
    feedback = _in_thread(MemoryClient.feedback)
    context = _in_thread(MemoryClient.context)
    opening = _in_thread(MemoryClient.opening)
