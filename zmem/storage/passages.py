"""An index of passages, such as a session's turns or a file's functions.

It is derived from other files, so it has no migrations: one of another layout is started afresh.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from zmem.model.access import Grant
from zmem.model.errors import StoreCorrupt, StoreError
from zmem.storage.connections import Pool, connect, listed, translated
from zmem.storage.index import Index
from zmem.storage.scoping import reach
from zmem.storage.vectors import Vectors
from zmem.system.files import touch_private

LAYOUT = 1
SHIFT = 22  # a passage's number is its source's, then its position: neighbours differ by one
WAIT = 15.0
SCHEMA = f"""
    CREATE TABLE epoch AS SELECT hex(randomblob(8)) AS value;
    CREATE TABLE source (
        n INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, namespace TEXT NOT NULL, at TEXT NOT NULL,
        details TEXT NOT NULL);
    CREATE INDEX source_by_time ON source (at);
    CREATE TABLE passage (n INTEGER PRIMARY KEY, name TEXT, terms TEXT, details TEXT, text TEXT);
    CREATE INDEX passage_by_name ON passage (name COLLATE NOCASE) WHERE name != '';
    CREATE TABLE shelf (n INTEGER PRIMARY KEY, namespace TEXT, live INTEGER, size INTEGER, UNIQUE (namespace, live));
    CREATE VIRTUAL TABLE term USING fts5(
        tokens, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'");
    CREATE VIRTUAL TABLE term_count USING fts5vocab(term, row);
    CREATE TABLE vector (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, memory INTEGER UNIQUE, shelf INTEGER, model TEXT,
        whole BLOB, parts BLOB);
    CREATE INDEX vector_by_shelf ON vector (shelf, seq);
    CREATE INDEX vector_by_model ON vector (model);
    PRAGMA user_version = {LAYOUT}
"""
_SOURCES = "SELECT n, key, namespace, at, details FROM source"


class Source(NamedTuple):
    """What a run of passages comes from: an episode, or a file of code."""

    n: int
    key: str
    namespace: str
    at: str
    details: dict[str, Any]


class Passage(NamedTuple):
    n: int
    text: str
    details: dict[str, Any]
    name: str = ""  # by which it can be looked up exactly

    @property
    def source(self) -> int:
        return self.n >> SHIFT

    @property
    def position(self) -> int:
        return self.n & ((1 << SHIFT) - 1)


def number_of(source: int, position: int) -> int:
    """Return the number of the passage at this position in a source."""
    return (source << SHIFT) + position


class Passages:
    """What one transaction can read or write."""

    def __init__(self, db: sqlite3.Connection, grant: Grant | None) -> None:
        self._db, self._grant = db, grant
        self.index, self.vectors = Index(db, grant), Vectors(db)

    def epoch(self) -> str:
        """Return a value that changes when vectors that are held in memory must be read again."""
        return str(self._db.execute("SELECT value FROM epoch").fetchone()[0])

    def _sources(self, test: str, values: Sequence[object] = (), order: str = "") -> Iterator[Source]:
        reached, first = reach(self._grant)
        rows = self._db.execute(f"{_SOURCES} WHERE {reached} AND {test} {order}", [*first, *values]).fetchall()
        return (Source._make((*row[:-1], json.loads(row[-1]))) for row in rows)

    def sources(self, namespaces: Sequence[str] | None = None, since: str = "") -> Iterator[Source]:
        """Return the sources of these namespaces, or of all, from the time `since`, newest first."""
        test = "at >= ?" + ("" if namespaces is None else f" AND namespace IN ({','.join('?' * len(namespaces))})")
        return self._sources(test, [since, *(namespaces or ())], "ORDER BY at DESC, n DESC")

    def sources_numbered(self, numbers: Iterable[int]) -> dict[int, Source]:
        return {source.n: source for source in self._sources(f"n IN ({listed(numbers)})")}

    def sources_starting(self, prefix: str) -> list[Source]:
        """Return the sources whose key starts with the prefix."""
        return list(self._sources("key >= ? AND key < ?", (prefix, prefix + "\U0010ffff")))

    def put_source(self, key: str, namespace: str, at: str, details: dict[str, Any]) -> Source:
        """Add a source or update it, and return it. One that is there keeps its number and its namespace."""
        self._db.execute(
            "INSERT INTO source (key, namespace, at, details) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET at = excluded.at, details = excluded.details",
            (key, namespace, at, json.dumps(details)),
        )
        return next(self._sources("key = ?", (key,)))

    def add(self, source: Source, passages: Sequence[tuple[Passage, str]]) -> None:
        """Add passages to a source, each with its terms. None of them may be there already."""
        if passages:
            rows = [(p.n, p.name, terms, json.dumps(p.details), p.text) for p, terms in passages]
            self._db.executemany("INSERT INTO passage VALUES (?, ?, ?, ?, ?)", rows)
            partition = self.index.add_all(source.namespace, True, [(passage.n, terms) for passage, terms in passages])
            self._db.executemany(
                "INSERT INTO vector (memory, shelf, model) VALUES (?, ?, '')", [(r[0], partition) for r in rows]
            )

    def clear(self, source: Source, first: int = 0, last: int = (1 << SHIFT) - 1) -> None:
        """Remove a source's passages from the position `first` to `last`; by default all."""
        bounds = number_of(source.n, first), number_of(source.n, last)
        for n, terms in self._db.execute("SELECT n, terms FROM passage WHERE n BETWEEN ? AND ?", bounds):
            self.index.remove(n, source.namespace, True, terms)
        self._db.execute("DELETE FROM passage WHERE n BETWEEN ? AND ?", bounds)
        self._db.execute("DELETE FROM vector WHERE memory BETWEEN ? AND ?", bounds)

    def move(self, source: Source, namespace: str) -> Source:
        """Move a source and its passages to another namespace."""
        bounds = number_of(source.n, 0), number_of(source.n + 1, -1)
        for n, terms in self._db.execute("SELECT n, terms FROM passage WHERE n BETWEEN ? AND ?", bounds):
            self.index.remove(n, source.namespace, True, terms)
            self.vectors.move(n, self.index.add(n, namespace, True, terms))
        self._db.execute("UPDATE source SET namespace = ? WHERE n = ?", (namespace, source.n))
        return source._replace(namespace=namespace)

    def remove(self, source: Source) -> None:
        self.clear(source)
        self._db.execute("DELETE FROM source WHERE n = ?", (source.n,))

    def _select(self, test: str, values: Sequence[object] = ()) -> list[Passage]:
        rows = self._db.execute(f"SELECT n, text, details, name FROM passage WHERE {test}", values)
        return [Passage(n, text, json.loads(details), name) for n, text, details, name in rows]

    def numbered(self, numbers: Iterable[int]) -> dict[int, Passage]:
        return {passage.n: passage for passage in self._select(f"n IN ({listed(numbers)})")}

    def of(self, source: Source, first: int = 0, count: int = 1 << SHIFT) -> list[Passage]:
        """Return up to `count` of a source's passages in order, from the position `first`."""
        last = min(first + count, 1 << SHIFT) - 1
        return self._select("n BETWEEN ? AND ? ORDER BY n", (number_of(source.n, first), number_of(source.n, last)))

    def named(self, name: str, most: int) -> list[Passage]:
        """Return the passages with exactly this name, in any letter case."""
        return self._select("name = ? COLLATE NOCASE AND name != '' LIMIT ?", (name, most))

    def terms(self, numbers: Iterable[int]) -> dict[int, str]:
        """Return the indexed terms of these passages, by number."""
        return dict(self._db.execute(f"SELECT n, terms FROM passage WHERE n IN ({listed(numbers)})"))


class PassageFile:
    """The SQLite file of an index. `remedy` is the command that an error names for making it again."""

    def __init__(self, path: Path, remedy: str) -> None:
        self.path, self._remedy = path, remedy
        self._pool = Pool(path, "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000; PRAGMA secure_delete = ON")

    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with translated(self.path), self._pool.borrow(WAIT) as db:
                db.execute(begin)
                yield db
                db.execute("COMMIT")
        except StoreCorrupt as error:
            raise StoreError(f"the index {self.path} is damaged; `{self._remedy}` makes it again") from error

    @contextmanager
    def read(self, grant: Grant | None = None) -> Iterator[Passages]:
        """Yield a consistent view of the index. One that is missing, or of another layout, reads as empty."""
        if self.exists():
            with self._transaction("BEGIN") as db:
                if _layout(db) == LAYOUT:
                    yield Passages(db, grant)
                    return
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(SCHEMA)
            yield Passages(db, grant)

    @contextmanager
    def write(self) -> Iterator[Passages]:
        """Yield the index in a transaction, having created it if it is missing or of another layout."""
        touch_private(self.path)
        with self._transaction("BEGIN") as db:
            foreign = _layout(db) not in (0, LAYOUT)
        if foreign:
            self.erase()
            touch_private(self.path)
        with self._transaction("BEGIN IMMEDIATE") as db:
            if not _layout(db):
                for statement in SCHEMA.split(";\n"):
                    db.execute(statement)
            yield Passages(db, None)

    def scrub(self) -> None:
        """Compact and vacuum the file, so that it keeps no trace of what was removed."""
        with self.write() as passages:
            passages.index.compact()
            passages._db.execute("UPDATE epoch SET value = hex(randomblob(8))")
        with translated(self.path), closing(connect(self.path, WAIT)) as db:
            db.execute("VACUUM")

    def erase(self) -> None:
        """Delete the file."""
        self.close()
        for suffix in ("-journal", ""):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def close(self) -> None:
        self._pool.close()


def _layout(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
