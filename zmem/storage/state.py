"""Counters and per-session state, in a file that can be lost. No failure here fails a recall."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, NamedTuple

from zmem.model import clock
from zmem.storage.connections import Pool
from zmem.system.files import touch_private

WAIT = 0.25
DECISIONS_KEPT = 500
SCHEMA = """
    PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS seen (
        session TEXT, memory_id TEXT, size INTEGER, at TEXT, PRIMARY KEY (session, memory_id)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS usage (
        memory_id TEXT PRIMARY KEY, retrieval_count INTEGER DEFAULT 0, surfaced_count INTEGER DEFAULT 0,
        last_retrieved TEXT, last_surfaced TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS decision (
        seq INTEGER PRIMARY KEY, at TEXT, session TEXT, namespace TEXT, prompt TEXT, chars INTEGER, memories TEXT);
    CREATE TABLE IF NOT EXISTS daily (day TEXT PRIMARY KEY, prompts INTEGER, answered INTEGER, chars INTEGER);
    CREATE TABLE IF NOT EXISTS note (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS session_note (seq INTEGER PRIMARY KEY, session TEXT, key TEXT, value TEXT, at TEXT);
    CREATE INDEX IF NOT EXISTS note_by_session ON session_note (session, key);
    CREATE TABLE IF NOT EXISTS run (
        at TEXT, session TEXT, namespace TEXT, call_id TEXT, command TEXT, status TEXT, output TEXT, checks TEXT,
        injected TEXT, seq INTEGER PRIMARY KEY);
    CREATE INDEX IF NOT EXISTS run_by_session ON run (session, status);
    CREATE TABLE IF NOT EXISTS stopped (
        session TEXT, memory_id TEXT, at TEXT, PRIMARY KEY (session, memory_id)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS activity (
        day TEXT, namespace TEXT, memory_id TEXT, kind TEXT, count INTEGER,
        PRIMARY KEY (day, namespace, memory_id, kind)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS handoff (
        session TEXT PRIMARY KEY, host TEXT, namespace TEXT, checkout TEXT, branch TEXT, head TEXT,
        at TEXT, state TEXT);
    CREATE TABLE IF NOT EXISTS handoff_item (
        seq INTEGER PRIMARY KEY, session TEXT, kind TEXT, key TEXT, text TEXT, status TEXT,
        UNIQUE (session, kind, key));
    CREATE TABLE IF NOT EXISTS helped (memory_id TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID;
"""

TEXTS = ("decision", "run", "session_note")  # the tables that hold what was typed or printed
Statement = tuple[str, Iterable[Sequence[object]]]


class Usage(NamedTuple):
    retrieval_count: int = 0
    surfaced_count: int = 0
    last_retrieved: str | None = None
    last_surfaced: str | None = None


class Activity(NamedTuple):
    """How often something happened to a memory on one day, in one project."""

    day: str
    namespace: str
    memory_id: str
    kind: str  # given; stopped, by its guard; or repeated, when the user typed it again as a correction
    count: int  # type: ignore[assignment]


class Decision(NamedTuple):
    """What one prompt or tool call got, what a session opened with, or what its agent saved."""

    at: str
    session: str
    namespace: str
    prompt: str
    chars: int
    memories: list[dict[str, Any]]
    kind: str = "prompt"  # or command, file, failure, subagent, guard, opening or save; `prompt` then describes that


_DECISION = ", ".join(Decision._fields)


_SET_NOTE = "INSERT INTO note VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
_COUNT_PROMPT = (
    "INSERT INTO daily VALUES (?, 1, ?, 0) ON CONFLICT (day) DO UPDATE SET "
    "prompts = daily.prompts + 1, answered = daily.answered + excluded.answered"
)
_COUNT_CHARS = (
    "INSERT INTO daily VALUES (?, 0, 0, ?) ON CONFLICT (day) DO UPDATE SET chars = daily.chars + excluded.chars"
)


def state_path(store: Path) -> Path:
    return store.with_name(f"{store.stem}.state")


class State:
    """The state file. Reads and writes that fail return nothing, and do not raise."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pool = Pool(path, SCHEMA)

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Return a query's rows, or none if it fails."""
        try:
            with self._pool.borrow(WAIT) as db:
                return db.execute(query, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            self._recover(error)
            return []

    def write(self, *statements: Statement) -> int:
        """Run statements, each once for each of its rows, in one transaction. Return how many rows changed."""
        try:
            touch_private(self.path)
            with self._pool.borrow(WAIT) as db:
                db.execute("BEGIN IMMEDIATE")
                _upgrade(db)
                changed = sum(db.executemany(statement, rows).rowcount for statement, rows in statements)
                db.execute("COMMIT")
                return changed
        except (sqlite3.Error, OSError) as error:
            self._recover(error)
            return 0

    def _recover(self, error: Exception) -> None:
        """Delete the file if the error says that it is damaged. A locked, full or read-only one is left alone."""
        if type(error) is sqlite3.DatabaseError:
            with suppress(OSError):
                self.path.unlink()

    def seen(self, session: str) -> dict[str, int]:
        """Return the ids of the memories that a session has been given, with the bytes that each took."""
        return dict(self.read("SELECT memory_id, size FROM seen WHERE session = ?", (session,)))

    def forget_session(self, session: str) -> None:
        """Forget which memories a session has been given, so that it can get them again."""
        self.write(("DELETE FROM seen WHERE session = ?", [(session,)]))

    def record_injection(self, session: str, sizes: dict[str, int], decision: Decision | None = None) -> None:
        """Record the memories that a session was given, with the bytes that each took, and the decision behind it."""
        now = clock.now()
        statements: list[Statement] = [
            (
                "INSERT INTO seen VALUES (?, ?, ?, ?) ON CONFLICT (session, memory_id) "
                "DO UPDATE SET size = seen.size + excluded.size",
                [(session, *item, now) for item in sizes.items()],
            ),
            _bump(sizes, surfaced=True),
        ]
        if decision:
            statements += _logging(decision)
            statements.append(_counting(decision.namespace, sizes, "stopped" if decision.kind == "guard" else "given"))
            if decision.kind == "prompt":
                statements.append((_COUNT_PROMPT, [(now[:10], bool(sizes))]))
            elif decision.kind == "guard":
                guards = [(session, memory_id, now) for memory_id in sizes]
                statements.append(("INSERT INTO stopped VALUES (?, ?, ?) ON CONFLICT DO NOTHING", guards))
        self.write(*statements)

    def log(self, decision: Decision) -> None:
        """Add an entry to the log of decisions, and count no use of its memories."""
        self.write(*_logging(decision))

    def count_injected(self, text: str) -> None:
        """Add a text that an agent is given to today's total of characters."""
        if text:
            self.write((_COUNT_CHARS, [(clock.now()[:10], len(text))]))

    def count_activity(self, namespace: str, memory_ids: Iterable[str], kind: str) -> None:
        self.write(_counting(namespace, memory_ids, kind))

    def activity(self, since: str) -> list[Activity]:
        """Return what happened to memories from a day on, oldest first."""
        return list(map(Activity._make, self.read("SELECT * FROM activity WHERE day >= ? ORDER BY day", (since[:10],))))

    def stopped(self, session: str) -> set[str]:
        """Return the ids of the guards that have stopped a call in a session."""
        return {memory_id for (memory_id,) in self.read("SELECT memory_id FROM stopped WHERE session = ?", (session,))}

    def is_writable(self) -> bool:
        """Return whether a write succeeds now."""
        return bool(self.write((_SET_NOTE, [("last write", clock.now())])))

    def decisions(self) -> list[Decision]:
        """Return the logged decisions, newest first."""
        rows = self.read("SELECT * FROM decision ORDER BY seq DESC")  # a file of zmem 1.0 lacks the last column
        return [Decision._make((*row[1:6], json.loads(row[6]), *(row[7:] or ["prompt"]))) for row in rows]

    def by_day(self, since: str) -> list[dict[str, Any]]:
        """Return, for each day, the number of prompts, of those that got memories, and of characters injected."""
        rows = self.read("SELECT * FROM daily WHERE day >= ? ORDER BY day", (since,))
        return [dict(zip(("day", "prompts", "answered", "chars"), row)) for row in rows]

    def bump(self, memory_ids: Sequence[str], *, surfaced: bool) -> None:
        """Count one use of each memory: as shown if `surfaced`, and else as found by a search."""
        if memory_ids:
            self.write(_bump(memory_ids, surfaced=surfaced))

    def usage(self, memory_id: str) -> Usage:
        rows = self.read("SELECT * FROM usage WHERE memory_id = ?", (memory_id,))
        return Usage(*rows[0][1:]) if rows else Usage()

    def retrievals(self) -> dict[str, int]:
        """Return how often a search has found each memory, by id."""
        return dict(self.read("SELECT memory_id, retrieval_count FROM usage"))

    def every_usage(self) -> list[Sequence[object]]:
        return self.read("SELECT * FROM usage")

    def load_usage(self, rows: Iterable[Sequence[object]]) -> None:
        """Add rows of use counts, for the memories that have none yet."""
        self.write(("INSERT INTO usage VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", rows))

    def note(self, key: str) -> str | None:
        rows = self.read("SELECT value FROM note WHERE key = ?", (key,))
        return rows[0][0] if rows else None

    def notes_that_say(self, value: str) -> list[str]:
        """Return the keys of the notes that have this value."""
        return [key for (key,) in self.read("SELECT key FROM note WHERE value = ?", (value,))]

    def set_note(self, key: str, value: str | None) -> None:
        self.write((_SET_NOTE, [(key, value)]))

    def helped(self) -> dict[str, int]:
        """Return how often each memory was injected at a failure whose command then passed."""
        return dict(self.read("SELECT memory_id, times FROM helped"))

    def mark_seen(self, session: str, sizes: dict[str, int]) -> None:
        """Mark memories as known to a session, without counting a use. One of size 0 still comes at its triggers."""
        statement = (
            "INSERT INTO seen VALUES (?, ?, ?, ?) ON CONFLICT (session, memory_id) "
            "DO UPDATE SET size = excluded.size WHERE seen.size = 0"
        )
        self.write((statement, [(session, *item, clock.now()) for item in sizes.items()]))

    def session_notes(self, session: str, key: str) -> list[tuple[int, str]]:
        """Return a session's notes under a key as (sequence number, value), oldest first."""
        return self.read(
            "SELECT seq, value FROM session_note WHERE session = ? AND key = ? ORDER BY seq", (session, key)
        )

    def push(self, session: str, key: str, value: str | None, *, alone: bool = False) -> None:
        """Add a note to those of a session under `key`, or with `alone`, put it in their place."""
        self.write(
            ("DELETE FROM session_note WHERE session = ? AND key = ?", [(session, key)] if alone else []),
            (
                "INSERT INTO session_note (session, key, value, at) VALUES (?, ?, ?, ?)",
                [(session, key, value, clock.now())] if value else [],
            ),
        )

    def pop(self, session: str, key: str, wanted: Callable[[str], bool] = bool) -> str | None:
        """Remove and return the oldest `wanted` note of a session under a key. Of two processes, only one gets it."""
        for seq, value in self.session_notes(session, key):
            if wanted(value) and self.write(("DELETE FROM session_note WHERE seq = ?", [(seq,)])):
                return value
        return None

    def sweep(self, before: str, *, dry_run: bool = False) -> int:
        """Drop the sessions that have been quiet since `before`, and older logs. Return how many sessions."""
        old = self.read("SELECT session FROM seen GROUP BY session HAVING max(at) < ?", (before,))
        if not dry_run and self.exists():
            self.write(
                ("DELETE FROM seen WHERE session = ?", old),
                ("DELETE FROM stopped WHERE session = ?", old),
                *((f"DELETE FROM {table} WHERE at < ?", [(before,)]) for table in TEXTS),
            )
        return len(old)

    def erase_prompts(self) -> None:
        """Drop every logged prompt and command. If that cannot be confirmed, the whole file goes."""
        self.write(*((f"DELETE FROM {table}", [()]) for table in TEXTS))
        if any(self.read(f"SELECT count(*) FROM {table}") != [(0,)] for table in TEXTS):
            self.close()
            self.path.unlink(missing_ok=True)

    def flush(self) -> None:
        """Write what has waited. Here nothing waits."""

    def exists(self) -> bool:
        return self.path.exists()

    def close(self) -> None:
        self._pool.close()


def _upgrade(db: sqlite3.Connection) -> None:
    """Add what `SCHEMA`, which zmem 1.0 wrote too, does not have."""
    if not db.execute("PRAGMA user_version").fetchone()[0]:
        db.execute("ALTER TABLE run ADD COLUMN folder TEXT NOT NULL DEFAULT ''")
        db.execute("ALTER TABLE decision ADD COLUMN kind TEXT NOT NULL DEFAULT 'prompt'")
        db.execute("PRAGMA user_version = 2")


def _logging(decision: Decision) -> list[Statement]:
    """Return the statements that log a decision, and drop those past the limit."""
    row = (*decision[:5], json.dumps(decision.memories, ensure_ascii=False), decision.kind)
    return [
        (f"INSERT INTO decision ({_DECISION}) VALUES (?, ?, ?, ?, ?, ?, ?)", [row]),
        ("DELETE FROM decision WHERE seq <= (SELECT max(seq) FROM decision) - ?", [(DECISIONS_KEPT,)]),
    ]


def _counting(namespace: str, memory_ids: Iterable[str], kind: str) -> Statement:
    """Return the statement that counts one more activity of a kind for each of these memories."""
    statement = (
        "INSERT INTO activity VALUES (?, ?, ?, ?, 1) "
        "ON CONFLICT (day, namespace, memory_id, kind) DO UPDATE SET count = activity.count + 1"
    )
    return statement, [(clock.now()[:10], namespace, memory_id, kind) for memory_id in sorted(memory_ids)]


def _bump(memory_ids: Iterable[str], *, surfaced: bool) -> Statement:
    count, last = ("surfaced_count", "last_surfaced") if surfaced else ("retrieval_count", "last_retrieved")
    statement = (
        f"INSERT INTO usage (memory_id, {count}, {last}) VALUES (?, 1, ?) "
        f"ON CONFLICT (memory_id) DO UPDATE SET {count} = usage.{count} + 1, {last} = excluded.{last}"
    )
    return statement, [(memory_id, clock.now()) for memory_id in sorted(memory_ids)]  # one order, so no deadlock
