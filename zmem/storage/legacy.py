"""Reading a ZMem 0.8 store (schema 8 or older), and clearing its tables away."""

from __future__ import annotations

import json
import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zmem.model import clock
from zmem.model.errors import StoreError, StoreTooNew
from zmem.model.memory import CONFIDENCE, Memory

LAST_SCHEMA = 8
USAGE_COLUMNS = ("retrieval_count", "surfaced_count", "last_retrieved", "last_surfaced")


class Legacy(NamedTuple):
    memories: list[Memory]
    aliases: dict[str, str]
    usage: list[tuple[Any, ...]]  # an id, then the usage columns


def is_legacy(db: sqlite3.Connection, path: Path) -> bool:
    """Return whether a file with no format is ZMem 0.8's, and not empty. Raises if it is neither."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if not tables:
        return False
    if not {"memory", "meta"} <= tables:
        raise StoreError(f"{path} is a database, but not a zmem store")
    version = db.execute("SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'schema_version'").fetchone()
    if version and version[0] > LAST_SCHEMA:
        raise StoreTooNew(f"{path} has ZMem schema {version[0]}; zmem reads ZMem's stores up to {LAST_SCHEMA}")
    return True


def read(db: sqlite3.Connection) -> Legacy:
    """Return the store's memories, aliases and use counts.

    Its vectors are left behind: they cover no cues, and may come from another export of the model.
    """
    db.text_factory = lambda raw: raw.decode(errors="replace")
    cursor = db.execute("SELECT * FROM memory ORDER BY rowid")
    names = [column[0] for column in cursor.description]
    legacy = Legacy([], {}, [])
    for values in cursor:
        row = {name: value for name, value in zip(names, values) if value is not None}
        memory = _memory(row)
        legacy.memories.append(memory)
        legacy.usage.append((memory.id, *(row.get(name, 0 if "count" in name else None) for name in USAGE_COLUMNS)))
    for (value,) in db.execute("SELECT value FROM meta WHERE key = 'ns_migration_v5'").fetchall():
        with suppress(ValueError, AttributeError):
            legacy.aliases.update({old: new for old, new in json.loads(value).items() if old != new})
    db.text_factory = str
    return legacy


def keeper_named_in(reason: str) -> str | None:
    """Return the id of the memory that a merge kept, if this is the reason for one. ZMem 0.8 has no other link."""
    keeper = re.fullmatch(r"consolidated into ([0-9a-f-]{36})", reason)
    return keeper[1] if keeper else None


def _memory(row: dict[str, Any]) -> Memory:
    memory = Memory(**{name: row[name] for name in Memory._fields if name in row})._replace(id=str(row["id"]).lower())
    recorded = memory.ingestion_ts or clock.now()
    usable = isinstance(memory.confidence, (int, float))
    return memory._replace(
        confidence=min(1.0, max(0.0, memory.confidence)) if usable else CONFIDENCE.get(memory.signal, 0.2),
        ingestion_ts=recorded,
        valid_from=memory.valid_from or recorded,
        superseded_by=keeper_named_in(memory.supersede_reason),
        status_revision=0 if memory.live else 1,
    )


def drop_tables(db: sqlite3.Connection) -> None:
    """Drop ZMem 0.8's tables and counters, but keep `meta`."""
    # A vec0 table cannot be dropped without its extension. It owns no pages, so its entry can simply go.
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'memory_vec'").fetchone():
        db.execute("PRAGMA writable_schema = ON")
        with suppress(sqlite3.OperationalError):  # Apple's SQLite forbids it; the entry that stays is never read
            db.execute("DELETE FROM sqlite_master WHERE name = 'memory_vec'")
        db.execute("PRAGMA writable_schema = RESET")
    shadows = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'memory_vec_*'").fetchall()
    for name in ("memory_fts", "memory", *(name for (name,) in shadows)):
        db.execute(f'DROP TABLE IF EXISTS "{name}"')
    db.execute("DELETE FROM meta WHERE key GLOB 'convention_count_*' OR key GLOB 'hermes_*'")
