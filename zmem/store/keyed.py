"""Keyed memory for agent runtimes.

An entry is a memory: its key is its source, its category its tag, and each session has a namespace of its own.
"""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, unquote

from zmem.model.access import Grant
from zmem.model.errors import InvalidInput, Refused
from zmem.model.memory import KEYED, Filter, Memory
from zmem.model.redaction import secret_kinds
from zmem.storage.tables import Tables
from zmem.store import writing
from zmem.store.store import LocalStore

MAX_NAME = 160  # characters of a key, a category or a session: escaped, it still fits a field
MOST_LISTED = 10_000
Entry = dict[str, Any]


def _escaped(what: str, name: str) -> str:
    if len(name) > MAX_NAME:
        raise InvalidInput(f"the {what} has {len(name):,} characters; the limit is {MAX_NAME}")
    return quote(name, safe="")


def _entry(memory: Memory, score: float | None = None) -> Entry:
    categories = (tag.removeprefix("category:") for tag in memory.tags.split(",") if tag.startswith("category:"))
    return {
        "id": memory.id,
        "key": unquote(memory.source_ref.removeprefix("key:")),
        "content": memory.content,
        "category": unquote(next(categories, "")),
        "timestamp": memory.ingestion_ts,
        "session_id": unquote(memory.namespace.rpartition("#")[2]) or None,
        "score": score,
    }


class Entries:
    """One caller's entries: a session's, or with no session, those of all its sessions."""

    def __init__(self, store: LocalStore, grant: Grant, namespace: str | None, session: str | None) -> None:
        space = grant.check(namespace) if namespace else next(iter(grant.namespaces), "default")
        prefix = f"{KEYED}{quote(space, safe=':/')}#"
        self._store = store.with_grant(grant._replace(namespaces=(f"{prefix}*",)))
        self._namespace = prefix + _escaped("session", session or "")
        self._where = Filter((self._namespace,) if session else None, held=True)

    def put(self, key: str, content: str, category: str) -> None:
        """Save an entry, in place of the session's earlier one for that key."""
        fields = {"source_ref": f"key:{_escaped('key', key)}", "tags": f"category:{_escaped('category', category)}"}
        for what, name in (("key", key), ("category", category)):
            if secret_kinds(name):  # redacted, it could never be asked for again
                raise InvalidInput(f"the {what} looks like a secret; choose another")
        self._store.add(content, namespace=self._namespace, type="fact", **fields)

    def recall(self, query: str, limit: int) -> list[Entry]:
        """Return the entries that best match a query, each with a score from 0 to 1."""
        hits = self._store.rank(query, self._where._replace(held=False), limit)
        return [_entry(hit.memory, round(hit.score / (hit.score + 5), 4) if hit.score > 0 else 0.0) for hit in hits]

    def _named_by(self, tables: Tables, key: str) -> list[Memory]:
        """Return the entry that a key names. With no session: the one stored with none, or else the only one."""
        found = tables.memories.with_source(f"key:{_escaped('key', key)}", self._where.namespaces)
        found = [memory for memory in found if memory.namespace == self._namespace] or found
        if len({memory.namespace for memory in found}) > 1:
            raise Refused("the key is ambiguous: several sessions hold it; give a session_id")
        return found

    def _with_key(self, key: str) -> list[Memory]:
        with self._store.reading() as tables:
            return self._named_by(tables, key)

    def get(self, key: str) -> Entry | None:
        return next(map(_entry, self._with_key(key)), None)

    def listed(self, category: str | None, key: str | None) -> list[Entry]:
        """Return the newest entries, or only those with this category or key."""
        where = self._where._replace(tag=category and f"category:{_escaped('category', category)}")
        found = self._with_key(key) if key else self._store.newest(where, MOST_LISTED)
        return [entry for entry in map(_entry, found) if not category or entry["category"] == category]

    def forget(self, key: str) -> bool:
        """Supersede the entry that a key names, and return whether there was one. It stays in history."""
        with self._store.writing() as tables:
            found = self._named_by(tables, key)
            for memory in found:
                writing.retire(tables.memories, memory, "forgotten")
        return bool(found)

    def count(self) -> int:
        return self._store.count(self._where)
