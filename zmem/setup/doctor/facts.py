"""Reads the store and its state file without changing them: no upgrade, no rebuild, no journal, no new file."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from zmem.model.errors import StoreCorrupt, ZmemError
from zmem.model.memory import Filter
from zmem.model.text import one_line
from zmem.storage import legacy, migrations
from zmem.storage.connections import connect, translated
from zmem.storage.state import state_path
from zmem.storage.tables import Tables

WAIT = 2.0


class Contents(NamedTuple):
    format: int  # 0 is ZMem 0.8's
    sizes: dict[str, int]  # live memories by namespace
    aliases: dict[str, str]
    meta: dict[str, str]


class Activity(NamedTuple):
    notes: dict[str, str]
    injection: dict[str, Any] | None


def has_data(path: Path) -> bool:
    """Return whether a file exists and is not empty."""
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _needs_a_copy(path: Path) -> bool:
    """Return whether reading a database in place would write to its folder.

    A reader leaves files beside a WAL database, and plays back a killed writer's journal. Without locks SQLite refuses
    both, which is the test. Reading the header by hand would drop the locks of this process's other threads.
    """
    try:
        with closing(connect(path, WAIT, "ro&nolock=1")) as db:
            db.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        return isinstance(error, sqlite3.OperationalError)
    return False


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to a database, or to a temporary copy of it if reading would change its files."""
    with translated(path):
        if not _needs_a_copy(path):
            with closing(connect(path, WAIT, "ro")) as db:
                yield db
            return
        with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
            copy, source = Path(folder, "copy"), os.path.realpath(path)
            shutil.copyfile(source, copy)
            for suffix in ("-wal", "-journal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{source}{suffix}", f"{copy}{suffix}")
            with closing(connect(copy)) as db:
                yield db


def contents_of(path: Path) -> Contents | None:
    """Return a store's format, sizes, aliases and metadata, or None if there is no store yet."""
    if not has_data(path):
        return None
    with read_only(path) as db:
        found = migrations.current_format(db, path)
        if not found and not legacy.is_legacy(db, path):
            return None
        meta = dict(db.execute("SELECT key, value FROM meta"))
        if not found:
            query = "SELECT namespace, count(*) FROM memory WHERE superseded_at IS NULL GROUP BY namespace"
            return Contents(0, dict(db.execute(query)), {}, meta)
        tables = Tables(db)
        sizes = {
            partition.namespace: partition.size for partition in tables.index.partitions(Filter()) if partition.size
        }
        return Contents(found, sizes, tables.aliases(), meta)


def verify(path: Path) -> None:
    """Raise `StoreCorrupt` if SQLite's quick check finds damage."""
    with read_only(path) as db:
        verdict = db.execute("PRAGMA quick_check(1)").fetchone()[0]
    if verdict != "ok":
        raise StoreCorrupt(f"{path} is damaged ({one_line(verdict)[:80]})")


def activity_of(store: Path) -> Activity:
    """Return the notes and the last injection from a store's state file. One that cannot be read counts as empty."""
    with suppress(ZmemError, OSError), read_only(state_path(store)) as db:
        notes = dict(db.execute("SELECT key, value FROM note"))
        query = "SELECT at, namespace, chars FROM decision WHERE chars > 0 ORDER BY seq DESC LIMIT 1"
        row = db.execute(query).fetchone()
        return Activity(notes, row and dict(zip(("at", "namespace", "chars"), row)))
    return Activity({}, None)
