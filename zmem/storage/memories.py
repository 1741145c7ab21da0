"""The table of memories. `put` and `erase` keep the index and the vectors in step with it."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zmem.errors import NotFound
from zmem.model import Filter, Memory, Progress, one_line
from zmem.recall.text import memory_terms
from zmem.storage.index import Index
from zmem.storage.vectors import Vectors

COLUMNS = ", ".join((*Memory._fields[:-1], "n"))
_CUES, _PINNED = Memory._fields.index("cues"), Memory._fields.index("pinned")
_PLACES = ",".join("?" * (len(Memory._fields) + 2))
_PUT = f"INSERT OR REPLACE INTO memory (content_key, terms, {COLUMNS}) VALUES ({_PLACES})"
SHORTEST_PREFIX = 4


class Row(NamedTuple):
    terms: str
    memory: Memory

    @property
    def n(self) -> int:
        return self.memory.number


def _memory(values: Sequence[Any]) -> Memory:
    fields = list(values)
    fields[_CUES] = () if fields[_CUES] == "[]" else tuple(json.loads(fields[_CUES]))
    fields[_PINNED] = bool(fields[_PINNED])
    return Memory._make(fields)


def _normalised(content: str) -> str:
    return one_line(content).casefold()


def _conditions(where: Filter) -> tuple[str, list[object]]:
    clauses = ["confidence >= ?"]
    values: list[object] = [where.min_confidence]
    if where.namespaces is not None:
        clauses.append(f"namespace IN ({','.join('?' * len(where.namespaces))})")
        values += where.namespaces
    for column, value in (("type", where.type), ("signal", where.signal)):
        if value:
            clauses.append(f"{column} = ?")
            values.append(value)
    if where.tag:
        clauses.append("instr(',' || lower(replace(tags, ' ', '')) || ',', ',' || lower(?) || ',')")
        values.append(where.tag.replace(" ", ""))
    if where.as_of:
        clauses.append(
            "valid_from <= ? AND (superseded_at IS NULL OR superseded_at > ? AND NOT EXISTS "
            "(SELECT 1 FROM memory AS next WHERE next.id = memory.superseded_by AND next.valid_from <= ?))"
        )
        values += [where.as_of] * 3
    elif not where.superseded:
        clauses.append("superseded_at IS NULL")
    if not where.held:
        clauses.append("held = ''")
    return " AND ".join(clauses), values


class Memories:
    def __init__(self, db: sqlite3.Connection, index: Index, vectors: Vectors) -> None:
        self._db, self._index, self._vectors = db, index, vectors

    def _select(self, tail: str, values: Sequence[object] = ()) -> Iterator[Memory]:
        return map(_memory, self._db.execute(f"SELECT {COLUMNS} FROM memory {tail}", values))

    def _rows(self, tail: str, values: Sequence[object] = ()) -> Iterator[Row]:
        cursor = self._db.execute(f"SELECT terms, {COLUMNS} FROM memory {tail}", values)
        return (Row(row[0], _memory(row[1:])) for row in cursor)

    def put(self, memory: Memory) -> None:
        old = next(self._rows("WHERE id = ?", (memory.id,)), None)
        terms, key = memory_terms(memory), zlib.crc32(_normalised(memory.content).encode())
        values: list[object] = list(memory)
        values[_CUES] = json.dumps(memory.cues, ensure_ascii=False)
        n = self._db.execute(_PUT, (key, terms, *values[:-1], old.n if old else None)).lastrowid or 0
        if old:
            self._index.remove(n, old.memory.namespace, old.memory.live, old.terms)
        shelf = self._index.add(n, memory.namespace, memory.live, terms)
        if old and (old.memory.content, old.memory.cues) == (memory.content, memory.cues):
            self._vectors.move(n, shelf)
        else:
            self._vectors.reset(n, shelf)

    def erase(self, memory_id: str) -> None:
        """Remove a memory for good, and remember its id so that no import or sync brings it back."""
        for old in list(self._rows("WHERE id = ?", (memory_id,))):
            self._index.remove(old.n, old.memory.namespace, old.memory.live, old.terms)
            self._vectors.remove(old.n)
            self._db.execute("DELETE FROM memory WHERE n = ?", (old.n,))
        self._db.execute("DELETE FROM feedback WHERE memory_id = ?", (memory_id,))
        self._db.execute("INSERT OR IGNORE INTO purged VALUES (?)", (memory_id,))

    def purged(self) -> set[str]:
        return {memory_id for (memory_id,) in self._db.execute("SELECT id FROM purged")}

    def was_purged(self, memory_id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM purged WHERE id = ?", (memory_id,)).fetchone())

    def reindex(self, progress: Progress) -> None:
        self._index.clear()
        numbers = self._db.execute("SELECT n FROM memory").fetchall()
        for done, (n,) in enumerate(numbers, 1):
            progress(done, len(numbers))
            memory = next(self._select("WHERE n = ?", (n,)))
            terms = memory_terms(memory)
            self._db.execute("UPDATE memory SET terms = ? WHERE n = ? AND terms != ?", (terms, n, terms))
            self._vectors.move(n, self._index.add(n, memory.namespace, memory.live, terms))

    def find(self, memory_id: str) -> Memory | None:
        return next(self._select("WHERE id = ?", (memory_id,)), None)

    def get(self, prefix: str) -> Memory:
        prefix = prefix.strip().lower()[:100]
        if len(prefix) < SHORTEST_PREFIX or not prefix.isascii():
            raise NotFound(f"no memory has the id {prefix!r}; give at least its first {SHORTEST_PREFIX} characters")
        found = list(self._select("WHERE id >= ? AND id < ? LIMIT 4", (prefix, prefix + "~")))
        if not found:
            raise NotFound(f"no memory has the id {prefix}; `zmem list` shows ids")
        if len(found) > 1:
            raise NotFound(f"several ids start with {prefix}: {', '.join(memory.id[:13] for memory in found)}")
        return found[0]

    def with_text(self, content: str, namespaces: Sequence[str]) -> list[Memory]:
        """Memories, superseded ones too, that say this, apart from spacing and letter case."""
        text = _normalised(content)
        found = self._select("WHERE content_key = ? ORDER BY n", (zlib.crc32(text.encode()),))
        return [memory for memory in found if memory.namespace in namespaces and _normalised(memory.content) == text]

    def starting(self, prefix: str) -> list[Memory]:
        return list(self._select("WHERE id >= ? AND id < ?", (prefix, prefix + "~")))

    def predecessors(self, memory_id: str) -> list[Memory]:
        return list(self._select("WHERE superseded_by = ?", (memory_id,)))

    def numbered(self, numbers: Sequence[int], where: Filter) -> list[Row]:
        """The rows among `numbers` that pass the filter, in the order given."""
        conditions, values = _conditions(where)
        tail = f"NOT INDEXED WHERE n IN ({','.join(map(str, numbers))}) AND {conditions}"
        rows = {row.n: row for row in self._rows(tail, values)}
        return [rows[n] for n in numbers if n in rows]

    def newest(self, where: Filter, limit: int) -> list[Memory]:
        if where.namespaces and len(where.namespaces) > 1:  # one indexed read each, not a sort of them all
            each = [m for name in where.namespaces for m in self.newest(where._replace(namespaces=(name,)), limit)]
            return sorted(each, key=lambda memory: (memory.ingestion_ts, memory.number), reverse=True)[:limit]
        conditions, values = _conditions(where)
        return list(self._select(f"WHERE {conditions} ORDER BY ingestion_ts DESC, n DESC LIMIT ?", [*values, limit]))

    def standing(self, where: Filter, limit: int) -> list[Memory]:
        """Pinned memories, then preferences and conventions; newest first within each."""
        conditions, values = _conditions(where)
        tail = (
            f"INDEXED BY memory_standing WHERE {conditions} AND (pinned OR type IN ('preference', 'convention')) "
            "ORDER BY pinned DESC, ingestion_ts DESC, n DESC LIMIT ?"
        )
        return list(self._select(tail, [*values, limit]))

    def held(self) -> list[Memory]:
        return list(self._select("INDEXED BY memory_held WHERE held != '' AND superseded_at IS NULL"))

    def numbers(self, where: Filter, *, cueless: bool = False) -> list[int]:
        """Oldest first."""
        conditions, values = _conditions(where)
        conditions += " AND cues = '[]'" * cueless
        query = f"SELECT n FROM memory WHERE {conditions} ORDER BY ingestion_ts, id"
        return [n for (n,) in self._db.execute(query, values)]

    def count_by_signal(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT signal, count(*) FROM memory WHERE superseded_at IS NULL GROUP BY 1"))
