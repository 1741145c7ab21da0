"""The store's format, as an append-only list of steps.

`meta.format` counts the steps that a store has had. `PRAGMA user_version` is the oldest format that can still use
it, and `meta.oldest_release` names that format's release; a step that only adds leaves both alone.
"""

from __future__ import annotations

import sqlite3
from pathlib import Path

from zmem.model import clock
from zmem.model.errors import StoreTooNew

APPLICATION_ID = 0x7A6D656D  # "zmem"


def m001_memories(db: sqlite3.Connection) -> None:
    """Create the tables of format 1."""
    statements = f"""
        CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
        CREATE TABLE memory (
            n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, namespace TEXT NOT NULL, type TEXT NOT NULL,
            confidence REAL NOT NULL, signal TEXT NOT NULL, valid_from TEXT NOT NULL, ingestion_ts TEXT NOT NULL,
            superseded_at TEXT, superseded_by TEXT, supersede_reason TEXT NOT NULL, merged_from TEXT,
            pinned INTEGER NOT NULL, held TEXT NOT NULL, origin TEXT NOT NULL,
            revision INTEGER NOT NULL, status_revision INTEGER NOT NULL,
            source_ref TEXT NOT NULL, source_hash TEXT NOT NULL, source_root TEXT NOT NULL,
            tags TEXT NOT NULL, content_key INTEGER NOT NULL, content TEXT NOT NULL, cues TEXT NOT NULL,
            author TEXT NOT NULL, files TEXT NOT NULL, entities TEXT NOT NULL, evidence TEXT NOT NULL,
            provenance TEXT NOT NULL, terms TEXT NOT NULL);
        CREATE INDEX memory_by_time ON memory (ingestion_ts);
        CREATE INDEX memory_by_namespace ON memory (namespace, ingestion_ts);
        CREATE INDEX memory_by_text ON memory (content_key);
        CREATE INDEX memory_by_successor ON memory (superseded_by) WHERE superseded_by IS NOT NULL;
        CREATE INDEX memory_standing ON memory (namespace, pinned, ingestion_ts)
            WHERE superseded_at IS NULL AND (pinned = 1 OR type IN ('preference', 'convention'));
        CREATE INDEX memory_held ON memory (namespace) WHERE held != '' AND superseded_at IS NULL;
        CREATE INDEX memory_tied ON memory (namespace) WHERE files != '[]' AND superseded_at IS NULL;
        CREATE INDEX memory_by_source ON memory (source_ref, namespace)
            WHERE source_ref != '' AND superseded_at IS NULL;

        CREATE TABLE shelf (
            n INTEGER PRIMARY KEY, namespace TEXT NOT NULL, live INTEGER NOT NULL, size INTEGER NOT NULL,
            UNIQUE (namespace, live));
        CREATE VIRTUAL TABLE term USING fts5(
            tokens, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'");
        CREATE VIRTUAL TABLE term_count USING fts5vocab(term, row);
        CREATE TABLE vector (
            seq INTEGER PRIMARY KEY AUTOINCREMENT, memory INTEGER NOT NULL UNIQUE, shelf INTEGER NOT NULL,
            model TEXT NOT NULL, whole BLOB, parts BLOB);
        CREATE INDEX vector_by_shelf ON vector (shelf, seq);
        CREATE INDEX vector_by_model ON vector (model);
        CREATE TABLE feedback (
            memory_id TEXT NOT NULL, prompt TEXT NOT NULL, useful INTEGER NOT NULL, given_at TEXT NOT NULL,
            PRIMARY KEY (memory_id, prompt));
        CREATE TABLE alias (name TEXT PRIMARY KEY, namespace TEXT NOT NULL);
        CREATE TABLE purged (id TEXT PRIMARY KEY);
        CREATE TABLE token (
            name TEXT NOT NULL, read_only INTEGER NOT NULL, admin INTEGER NOT NULL, namespaces TEXT NOT NULL,
            hash TEXT PRIMARY KEY, created_at TEXT NOT NULL, revoked_at TEXT);
        CREATE TABLE audit (
            n INTEGER PRIMARY KEY, memory_id TEXT NOT NULL, at TEXT NOT NULL, token TEXT NOT NULL,
            action TEXT NOT NULL);
        CREATE INDEX audit_by_memory ON audit (memory_id);
        INSERT OR IGNORE INTO meta VALUES ('created_at', '{clock.now()}'), ('store_id', hex(randomblob(8)));
        INSERT OR REPLACE INTO meta VALUES ('oldest_release', '1.0.0'), ('epoch', hex(randomblob(8)));
        -- Above 8, so that a ZMem 0.8 left on the machine refuses this file and does not write to it.
        INSERT OR REPLACE INTO meta VALUES ('schema_version', '9');
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = 1
    """
    for statement in statements.split(";\n"):
        db.execute(statement)


def m002_second_release(db: sqlite3.Connection) -> None:
    """Bring a store to format 2. It locks out zmem 1.0, whose writes would reset the columns that it does not know."""
    statements = [
        "CREATE TABLE purged_text (digest TEXT PRIMARY KEY)",
        "ALTER TABLE memory ADD COLUMN edits TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE memory ADD COLUMN headline TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE memory ADD COLUMN commands TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE memory ADD COLUMN guard INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE memory ADD COLUMN valid_until TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX memory_with_commands ON memory (namespace) WHERE commands != '[]' AND superseded_at IS NULL",
        "CREATE INDEX memory_guarding ON memory (namespace) WHERE guard = 1 AND superseded_at IS NULL",
        "CREATE TABLE change_mark (shard TEXT PRIMARY KEY, mark TEXT NOT NULL) WITHOUT ROWID",
        "INSERT INTO change_mark SELECT DISTINCT substr(id, 1, 2), 'upgraded' FROM memory",
        """CREATE TABLE undone_retirement (
            memory_id TEXT NOT NULL, retired_at TEXT NOT NULL, undone_at TEXT NOT NULL,
            successor TEXT NOT NULL, reason TEXT NOT NULL, status_revision INTEGER NOT NULL,
            PRIMARY KEY (memory_id, status_revision, retired_at))""",
        "CREATE INDEX undone_by_successor ON undone_retirement (successor)",
        "UPDATE meta SET value = '2.0.0' WHERE key = 'oldest_release'",
        "PRAGMA user_version = 2",
    ]
    for statement in statements:
        db.execute(statement)


STEPS = [m001_memories, m002_second_release]


def current_format(db: sqlite3.Connection, path: Path) -> int:
    """Return how many steps the store has had: 0 for an empty file or one of ZMem 0.8. Refuses one that is too new."""
    needed = db.execute("PRAGMA user_version").fetchone()[0]
    if needed in (0, len(STEPS)):
        return int(needed)
    meta = dict(db.execute("SELECT key, value FROM meta WHERE key IN ('format', 'oldest_release')"))
    if needed > len(STEPS):
        raise StoreTooNew(
            f"{path} has format {needed}, which needs zmem {meta.get('oldest_release', '')} or later; "
            f"this one reads up to format {len(STEPS)}. Upgrade zmem."
        )
    return int(meta.get("format", needed))


def apply_steps(db: sqlite3.Connection, done: int) -> None:
    """Run the steps after the first `done` in the caller's transaction, so that their count commits with them."""
    for step in STEPS[done:]:
        step(db)
    db.execute("INSERT OR REPLACE INTO meta VALUES ('format', ?)", (len(STEPS),))
