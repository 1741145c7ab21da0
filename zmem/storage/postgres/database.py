"""A store's transactions on PostgreSQL."""

from __future__ import annotations

import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from zmem.model.access import Grant
from zmem.model.errors import Busy
from zmem.storage.memories import INSERT_ROW, Memories
from zmem.storage.postgres import migrations
from zmem.storage.postgres.connections import Connection, Connections
from zmem.storage.postgres.index import PostgresIndex
from zmem.storage.postgres.vectors import PostgresVectors
from zmem.storage.tables import Tables

LOCKS = 0x7A6D656D  # "zmem": the first half of each advisory lock's key
# Writers take turns, as in SQLite, so the one write path is atomic across servers with no rules of its own.
_TAKE_TURN = f"SELECT pg_advisory_xact_lock({LOCKS}, 0)"
WRITING = f"BEGIN; {_TAKE_TURN}"
UPGRADING = f"BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; {_TAKE_TURN}"
READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_seqscan = off"


class PostgresMemories(Memories):
    def _query(self, columns: str, test: str, values: Sequence[object], order: str = "", hint: str = "") -> Any:
        if hint == "NOT INDEXED":  # the rows are named by number, so the namespace's index can only slow it down
            test = test.replace("namespace IN", "namespace || '' IN")
        return super()._query(columns, test, values, order)

    def _insert_row(self, values: Sequence[object]) -> int:
        return int(self._db.execute(f"{INSERT_ROW} RETURNING n", values).fetchone()[0])


class PostgresTables(Tables):
    parts = (PostgresIndex, PostgresVectors, PostgresMemories)


class PostgresDatabase:
    """A store on PostgreSQL, with the methods of `Database`."""

    backend = "postgresql"

    def __init__(self, url: str) -> None:
        self.connections, self._current = Connections(url), False

    @contextmanager
    def transaction(self, begin: str = "BEGIN") -> Iterator[Any]:
        """Yield a connection in a transaction, having first brought the database to the current format."""
        if not self._current:
            with self.connections.borrow() as db:
                behind = migrations.steps_done(db) < len(migrations.STEPS)
            if behind:
                with self.connections.transaction(UPGRADING) as db:
                    done = migrations.steps_done(db)
                    migrations.upgrade(db)
                    if done == 1:
                        PostgresTables(cast("sqlite3.Connection", db)).memories.reindex_marked_scripts()
            self._current = True
        with self.connections.transaction(begin) as db:
            yield db

    @contextmanager
    def read(self, wait: float, grant: Grant | None = None) -> Iterator[Tables]:
        with self.transaction(READING) as db:
            yield PostgresTables(db, grant)

    @contextmanager
    def write(self, wait: float, grant: Grant | None = None) -> Iterator[Tables]:
        with self.transaction(WRITING) as db:
            migrations.recorded_steps(db)  # a later zmem may have changed the format since this server started
            yield PostgresTables(db, grant)

    @contextmanager
    def lock(self, name: str, wait: float = 0) -> Iterator[None]:
        """Hold a lock, by name, among all servers. One that dies gives it up with its connection."""
        deadline, key = time.monotonic() + wait, zlib.crc32(name.encode()) >> 1
        with self.connections.borrow() as db:
            while not _took(db, key):
                if time.monotonic() >= deadline:
                    raise Busy(f"another zmem process is at work ({name}); try again in a moment")
                time.sleep(0.1)
            try:
                yield
            finally:
                db.execute(f"SELECT pg_advisory_unlock({LOCKS}, {key})")

    def exists(self) -> bool:
        return True

    def take_turns(self) -> None:
        """Do nothing: readers keep no writer waiting here."""

    def vacuum(self, wait: float) -> None:
        """Do nothing: autovacuum reuses the space, and rewriting the tables would stop every server."""

    def close(self) -> None:
        self.connections.close()


def _took(db: Connection, key: int) -> bool:
    """Try to take an advisory lock, and return whether that worked."""
    return bool(db.execute(f"SELECT pg_try_advisory_lock({LOCKS}, {key})").fetchall()[0][0])
