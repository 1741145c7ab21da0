"""The table of memories. `put` and `erase` keep the index and the vectors in step with it."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.errors import NotFound
from zmem.model.memory import LIST_FIELDS, Filter, Memory, TriggerKind
from zmem.model.progress import Progress
from zmem.model.terms import MARKED_SCRIPTS, memory_terms
from zmem.model.text import folded
from zmem.storage.connections import listed
from zmem.storage.index import Index
from zmem.storage.scoping import reach
from zmem.storage.vectors import Vectors

COLUMNS = ", ".join((*Memory._fields[:-1], "n"))
_LISTS = [Memory._fields.index(name) for name in LIST_FIELDS]
_SWITCHES = [Memory._fields.index(name) for name in ("pinned", "guard")]
_STORED = ("content_key", "terms", *Memory._fields[:-1])
INSERT_ROW = f"INSERT INTO memory ({', '.join(_STORED)}) VALUES ({', '.join('?' for _ in _STORED)})"
# Not a replacement of the row, which would reset any column that a later format has added.
_UPDATE_ROW = f"UPDATE memory SET {', '.join(f'{name} = ?' for name in _STORED)} WHERE n = ?"
# For each kind of trigger: the test for having one, and the index that has the same condition.
_TRIGGERS = {
    "files": ("files != '[]'", "memory_tied"),
    "commands": ("commands != '[]'", "memory_with_commands"),
    "guard": ("guard = 1", "memory_guarding"),
}
_INDEX_TIER = """CASE WHEN origin = 'import' OR substr(source_ref, 1, 7) = 'import:' THEN 2
    WHEN (signal = 'user' AND provenance = '') OR evidence != '' THEN 0 ELSE 1 END"""  # as `Memory.index_tier`
SHORTEST_PREFIX = 4
SHARD_LENGTH = 2  # memories whose ids start with the same two characters are a shard, which sync compares as one


class Row(NamedTuple):
    """A memory with the terms under which it is indexed."""

    terms: str
    memory: Memory

    @property
    def n(self) -> int:
        return self.memory.number


class UndoneRetirement(NamedTuple):
    """A stretch of time for which a memory was retired. Once it is restored, its row no longer says so."""

    retired_at: str
    undone_at: str
    successor: str  # empty if it had none
    reason: str
    status_revision: int  # the memory's, while it was retired


def _memory(values: Sequence[Any]) -> Memory:
    fields = list(values)
    for at in _LISTS:
        fields[at] = () if fields[at] == "[]" else tuple(json.loads(fields[at]))
    for at in _SWITCHES:
        fields[at] = bool(fields[at])
    return Memory._make(fields)


def _action(old: Memory | None, new: Memory) -> str:
    """Return what the audit table calls the write that turns `old` into `new`."""
    if old is None:
        return "add"
    if old.live == new.live:
        return "change"
    return "undo" if new.live else "supersede"


def _conditions(where: Filter) -> tuple[str, list[object]]:
    """Return a filter as an SQL condition, with its values."""
    clauses = ["confidence >= ?"]
    values: list[object] = [where.min_confidence]
    if where.namespaces is not None:
        clauses.append(f"namespace IN ({','.join('?' * len(where.namespaces)) or 'NULL'})")
        values += where.namespaces
    for column, value in (("type", where.type), ("signal", where.signal)):
        if value:
            clauses.append(f"{column} = ?")
            values.append(value)
    if where.tag:
        tags = "',' || lower(replace(tags, ' ', '')) || ','"
        clauses.append(f"replace({tags}, ',' || lower(?) || ',', '') != {tags}")
        values.append(where.tag.replace(" ", ""))
    if where.as_of:
        clauses.append(
            "valid_from <= ? AND (superseded_at IS NULL OR superseded_at > ? AND NOT EXISTS "
            "(SELECT 1 FROM memory AS next WHERE next.id = memory.superseded_by AND next.valid_from <= ?)) "
            "AND NOT EXISTS (SELECT 1 FROM undone_retirement "
            "WHERE memory_id = memory.id AND retired_at <= ? AND undone_at > ?)"
        )
        values += [where.as_of] * 5
    elif not where.superseded:
        clauses.append("superseded_at IS NULL")
    if not where.held:
        clauses.append("held = '' AND (valid_from <= ingestion_ts OR valid_from <= ?)")
        values.append(where.as_of or clock.now())
        if where.as_of or not where.superseded:  # what has ended is part of history
            clauses.append("(valid_until = '' OR valid_until >= ?)")
            values.append(where.as_of or clock.now())
    if where.stale:  # as far as SQL can tell
        clauses.append("source_hash != ''")
    if where.cueless:
        clauses.append("cues = '[]'")
    return " AND ".join(clauses), values


class Memories:
    """The table of memories. With a grant, those outside its reach are hidden, and every write is recorded."""

    def __init__(self, db: sqlite3.Connection, index: Index, vectors: Vectors, grant: Grant | None) -> None:
        self._db, self._index, self._vectors, self._grant = db, index, vectors, grant

    def _query(self, columns: str, test: str, values: Sequence[object], order: str = "", hint: str = "") -> Any:
        """Select from the rows that the grant reaches. `hint` is for SQLite's planner, which has no statistics."""
        reached, first = reach(self._grant)
        query = f"SELECT {columns} FROM memory {hint} WHERE {reached} AND {test} {order}"
        return self._db.execute(query, [*first, *values])

    def _select(self, test: str, values: Sequence[object] = (), order: str = "", hint: str = "") -> list[Memory]:
        return list(map(_memory, self._query(COLUMNS, test, values, order, hint)))

    def _rows(self, test: str, values: Sequence[object] = (), hint: str = "") -> list[Row]:
        return [Row(row[0], _memory(row[1:])) for row in self._query(f"terms, {COLUMNS}", test, values, "", hint)]

    def _insert_row(self, values: Sequence[object]) -> int:
        """Insert a memory's row, and return its number."""
        return self._db.execute(INSERT_ROW, values).lastrowid or 0

    def put(self, memory: Memory) -> None:
        """Insert a memory, or update the one with its id, and index it. It applies none of the rules of a write."""
        old = next(iter(self._rows("id = ?", (memory.id,))), None)
        if self._grant:
            self._grant.check(memory.namespace)
            self.note_write(memory.id, _action(old.memory if old else None, memory))
        terms, key = memory_terms(memory), zlib.crc32(folded(memory.content).encode())
        values: list[object] = list(memory)
        for at in _LISTS:
            values[at] = json.dumps(memory[at], ensure_ascii=False)
        row = (key, terms, *values[:-1])
        if old:
            n = old.n
            self._db.execute(_UPDATE_ROW, (*row, n))
        else:
            n = self._insert_row(row)
        self._mark_changed(memory.id)
        if old and old.memory.superseded_at and memory.live:
            was = old.memory
            undone = UndoneRetirement(
                old.memory.superseded_at,
                clock.now(),
                was.superseded_by or "",
                was.supersede_reason,
                was.status_revision,
            )
            self.add_undone_retirement(memory.id, undone)
        if old:
            self._index.remove(n, old.memory.namespace, old.memory.live, old.terms)
        partition = self._index.add(n, memory.namespace, memory.live, terms)
        if old and (old.memory.content, old.memory.cues) == (memory.content, memory.cues):
            self._vectors.move(n, partition)
        else:
            self._vectors.reset(n, partition)

    def add_undone_retirement(self, memory_id: str, undone: UndoneRetirement) -> None:
        self._db.execute(
            "INSERT INTO undone_retirement VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", (memory_id, *undone)
        )

    def undone_retirements(self, memory_id: str) -> list[UndoneRetirement]:
        """Return the retirements of a memory that were undone, oldest first."""
        columns = ", ".join(UndoneRetirement._fields)
        query = f"SELECT {columns} FROM undone_retirement WHERE memory_id = ? ORDER BY status_revision"
        return list(map(UndoneRetirement._make, self._db.execute(query, (memory_id,))))

    def formerly_linked(self, memory_id: str) -> list[Memory]:
        """Return the memories that replaced this one, or that it replaced, until that was undone."""
        rows = self._db.execute(
            "SELECT successor FROM undone_retirement WHERE memory_id = ? "
            "UNION SELECT memory_id FROM undone_retirement WHERE successor = ?",
            (memory_id, memory_id),
        ).fetchall()
        return list(filter(None, (self.find(other) for (other,) in rows)))

    def erase_undone_reasons(self, is_purged: Callable[[str], bool]) -> None:
        """Erase the reasons of undone retirements that pass the test."""
        for (reason,) in self._db.execute("SELECT DISTINCT reason FROM undone_retirement").fetchall():
            if is_purged(reason):
                self._db.execute("UPDATE undone_retirement SET reason = '' WHERE reason = ?", (reason,))

    def forget(self, memory_id: str) -> None:
        """Remove a row that is derived from a file, and may come back with it."""
        for old in self._rows("id = ?", (memory_id,)):
            self._index.remove(old.n, old.memory.namespace, old.memory.live, old.terms)
            self._vectors.remove(old.n)
            self._db.execute("DELETE FROM memory WHERE n = ?", (old.n,))
            self._mark_changed(memory_id)

    def _mark_changed(self, memory_id: str) -> None:
        self._db.execute(
            "INSERT INTO change_mark VALUES (?, ?) ON CONFLICT (shard) DO UPDATE SET mark = excluded.mark",
            (memory_id[:SHARD_LENGTH], os.urandom(8).hex()),
        )

    def change_marks(self) -> dict[str, str]:
        """Return a mark for each shard, which is new after every write to it.

        Marks are random. A counter would repeat its values after a restore.
        """
        return dict(self._db.execute("SELECT shard, mark FROM change_mark"))

    def change_mark(self, shard: str) -> str:
        row = self._db.execute("SELECT mark FROM change_mark WHERE shard = ?", (shard,)).fetchone()
        return row[0] if row else ""

    def erase(self, memory_id: str) -> None:
        """Remove a memory for good, and remember its id so that no import or sync brings it back."""
        self.forget(memory_id)
        self._db.execute("DELETE FROM feedback WHERE memory_id = ?", (memory_id,))
        self._db.execute("DELETE FROM undone_retirement WHERE memory_id = ?", (memory_id,))
        self._db.execute("INSERT INTO purged VALUES (?) ON CONFLICT DO NOTHING", (memory_id,))
        self.note_write(memory_id, "purge")

    def note_write(self, memory_id: str, action: str) -> None:
        """Add an action to the audit table, if a token is doing it."""
        if self._grant:
            self.add_write(memory_id, clock.now(), self._grant.name, action)

    def add_write(self, memory_id: str, at: str, token: str, action: str) -> None:
        self._db.execute(
            "INSERT INTO audit (memory_id, at, token, action) VALUES (?, ?, ?, ?)", (memory_id, at, token, action)
        )

    def writes(self, memory_id: str) -> list[dict[str, str]]:
        """Return the audit table's entries for a memory, oldest first."""
        rows = self._db.execute("SELECT at, token, action FROM audit WHERE memory_id = ? ORDER BY n", (memory_id,))
        return [dict(zip(("at", "token", "action"), row)) for row in rows]

    def purged(self) -> set[str]:
        """Return the ids of all purged memories."""
        return {memory_id for (memory_id,) in self._db.execute("SELECT id FROM purged")}

    def was_purged(self, memory_id: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM purged WHERE id = ?", (memory_id,)).fetchone())

    def reindex(self, progress: Progress) -> None:
        """Build the keyword index again from every memory."""
        self._index.clear()
        numbers = self._db.execute("SELECT n FROM memory").fetchall()
        for done, (n,) in enumerate(numbers, 1):
            progress(done, len(numbers))
            memory = self._select("n = ?", (n,))[0]
            terms = memory_terms(memory)
            self._db.execute("UPDATE memory SET terms = ? WHERE n = ? AND terms != ?", (terms, n, terms))
            self._vectors.move(n, self._index.add(n, memory.namespace, memory.live, terms))

    def reindex_marked_scripts(self) -> None:
        """Index again the memories in scripts whose words format 1 broke apart at each vowel mark."""
        rows = self._db.execute("SELECT n, terms FROM memory").fetchall()
        for n in [n for n, terms in rows if re.search(MARKED_SCRIPTS, terms)]:
            self.put(self._select("n = ?", (n,))[0])

    def find(self, memory_id: str) -> Memory | None:
        return next(iter(self._select("id = ?", (memory_id,))), None)

    def get(self, prefix: str) -> Memory:
        """Return the one memory whose id starts with the prefix, or raise `NotFound`."""
        prefix = prefix.strip().lower()[:100]
        if len(prefix) < SHORTEST_PREFIX or not (prefix.isascii() and prefix.isprintable()):
            raise NotFound(f"no memory has the id {prefix!r}; give at least its first {SHORTEST_PREFIX} characters")
        found = self._select("id >= ? AND id < ?", (prefix, prefix + "~"), "LIMIT 4")
        if not found:
            raise NotFound(f"no memory has the id {prefix}; `zmem list` shows ids")
        if len(found) > 1:
            raise NotFound(f"several ids start with {prefix}: {', '.join(memory.id[:13] for memory in found)}")
        return found[0]

    def with_text(self, content: str, namespaces: Sequence[str]) -> list[Memory]:
        """Return the memories, superseded ones too, that say this, apart from spacing and letter case."""
        text = folded(content)
        found = self._select("content_key = ?", (zlib.crc32(text.encode()),), "ORDER BY n", "INDEXED BY memory_by_text")
        return [memory for memory in found if memory.namespace in namespaces and folded(memory.content) == text]

    def with_source(self, source_ref: str, namespaces: tuple[str, ...] | None) -> list[Memory]:
        """Return the live memories with this source, held or not, newest first."""
        conditions, values = _conditions(Filter(namespaces, held=True))
        test = f"source_ref = ? AND source_ref != '' AND {conditions}"
        return self._select(test, [source_ref, *values], "ORDER BY n DESC", "INDEXED BY memory_by_source")

    def imported(self, namespaces: tuple[str, ...]) -> list[Memory]:
        """Return the live memories that were imported from files on this machine."""
        conditions, values = _conditions(Filter(namespaces, held=True))
        source = "source_ref > 'import:' AND source_ref < 'import;' AND source_ref != ''"
        test = f"{source} AND origin = 'import' AND {conditions}"
        return self._select(test, values, hint="INDEXED BY memory_by_source")

    def starting(self, prefix: str) -> list[Memory]:
        """Return every memory whose id starts with the prefix."""
        return self._select("id >= ? AND id < ?", (prefix, prefix + "~"))

    def predecessors(self, memory_id: str) -> list[Memory]:
        """Return the memories that this one has superseded."""
        return self._select("superseded_by = ?", (memory_id,), hint="INDEXED BY memory_by_successor")

    def numbered(self, numbers: Sequence[int], where: Filter) -> list[Row]:
        """Return the rows among `numbers` that pass the filter, in the order given."""
        conditions, values = _conditions(where)
        test = f"n IN ({listed(numbers)}) AND {conditions}"
        rows = {row.n: row for row in self._rows(test, values, "NOT INDEXED")}
        return [rows[n] for n in numbers if n in rows]

    def newest(self, where: Filter, limit: int, offset: int = 0) -> list[Memory]:
        if where.namespaces and len(where.namespaces) > 1:  # one indexed read each, not a sort of them all
            parts = [where._replace(namespaces=(name,)) for name in where.namespaces]
            each = [memory for part in parts for memory in self.newest(part, offset + limit)]
            return sorted(each, key=lambda m: (m.ingestion_ts, m.number), reverse=True)[offset : offset + limit]
        order = f"ORDER BY ingestion_ts DESC, n DESC LIMIT {limit:d} OFFSET {offset:d}"
        return self._select(*_conditions(where), order)

    def for_index(self, where: Filter, limit: int) -> list[Memory]:
        """Return the memories with the best claim to a line in the index, newest first within each tier."""
        order = f"ORDER BY {_INDEX_TIER}, n DESC LIMIT {limit:d}"
        numbers = [n for (n,) in self._query("n", *_conditions(where), order)]
        return [row.memory for row in self.numbered(numbers, where)]

    def among(self, ids: Sequence[str], where: Filter) -> list[Memory]:
        """Return the memories with these ids that pass the filter."""
        conditions, values = _conditions(where)
        return self._select(f"id IN ({','.join('?' * len(ids)) or 'NULL'}) AND {conditions}", [*ids, *values])

    def pinned(self, where: Filter) -> list[Memory]:
        """Return the pinned memories, newest first."""
        conditions, values = _conditions(where._replace(superseded=False, as_of=None))
        # The second test repeats the index's own condition, without which SQLite does not use it.
        test = f"{conditions} AND pinned = 1 AND (pinned = 1 OR type IN ('preference', 'convention'))"
        return self._select(test, values, "ORDER BY ingestion_ts DESC, n DESC", "INDEXED BY memory_standing")

    def triggered(self, where: Filter, kind: TriggerKind) -> list[Memory]:
        """Return the live memories that have a trigger of this kind, newest first."""
        conditions, values = _conditions(where._replace(superseded=False, as_of=None))
        test, index = _TRIGGERS[kind]
        return self._select(f"{test} AND {conditions}", values, "ORDER BY n DESC", f"INDEXED BY {index}")

    def held(self) -> list[Memory]:
        """Return the live memories that are held for review."""
        return self._select("held != '' AND superseded_at IS NULL", hint="INDEXED BY memory_held")

    def numbers(self, where: Filter) -> list[int]:
        """Return the row numbers of the memories that pass the filter, oldest first."""
        return [n for (n,) in self._query("n", *_conditions(where), "ORDER BY ingestion_ts, id")]

    def count(self, where: Filter) -> int:
        return int(self._query("count(*)", *_conditions(where)).fetchone()[0])

    def added_by_day(self) -> list[tuple[str, int]]:
        return list(self._query("substr(ingestion_ts, 1, 10), count(*)", "1 = 1", (), "GROUP BY 1 ORDER BY 1"))

    def count_by_signal(self) -> dict[str, int]:
        return dict(self._query("signal, count(*)", "superseded_at IS NULL", (), "GROUP BY signal"))
