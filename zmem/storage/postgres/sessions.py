"""The queue and session state. They lie in the database, so that servers hold nothing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from zmem.model.errors import ZmemError
from zmem.model.sameness import canonical_form
from zmem.storage.postgres.database import LOCKS, PostgresDatabase
from zmem.storage.queue import Candidate, Queue, may_be_dropped, too_old, with_staleness
from zmem.storage.state import TEXTS, State, Statement

# The queue has a lock of its own, so that a long write to the store does not cost a hook its correction.
QUEUEING = f"BEGIN; SELECT pg_advisory_xact_lock({LOCKS}, 1)"


class PostgresQueue(Queue):
    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database

    def add(self, *candidates: Candidate, wait: float = 0, capped: bool = False) -> int:
        with self._database.transaction(QUEUEING) as db:
            _add(db, candidates)
            grown = {each["namespace"] for each in candidates if capped and may_be_dropped(each)}
            return sum(_make_room(db, namespace) for namespace in grown)

    def items(self, namespaces: Iterable[str] | None = None) -> list[Candidate]:
        test, values = ("", ()) if namespaces is None else ("WHERE namespace = ANY(?)", (list(namespaces),))
        with self._database.transaction() as db:
            rows = db.execute(f"SELECT item FROM candidate {test} ORDER BY namespace, seq", values)
            return with_staleness([json.loads(item) for (item,) in rows])

    def problems(self) -> list[str]:
        return []

    def remove(self, candidates: Iterable[Candidate]) -> None:
        with self._database.transaction(QUEUEING) as db:
            db.execute("DELETE FROM candidate WHERE id = ANY(?)", ([each["id"] for each in candidates],))

    def put_back(self, candidate: Candidate) -> None:
        with self._database.transaction(QUEUEING) as db:
            query = "DELETE FROM candidate WHERE namespace = ? RETURNING seq, item"
            waiting = [json.loads(item) for _, item in sorted(db.execute(query, (candidate["namespace"],)))]
            _add(db, sorted([candidate, *waiting], key=lambda item: str(item.get("timestamp"))))

    def erase_set_aside(self) -> None:
        """Do nothing: only the queue's files can be set aside."""

    def move(self, source: str, target: str) -> int:
        with self._database.transaction(QUEUEING) as db:
            rows = sorted(db.execute("DELETE FROM candidate WHERE namespace = ? RETURNING seq, item", (source,)))
            _add(db, [json.loads(item) | {"namespace": target} for _, item in rows])
        return len(rows)


def _add(db: Any, candidates: Sequence[Candidate]) -> None:
    """Insert candidates. A message that was queued twice stands once, at its later place."""
    for each in candidates:
        key = hashlib.sha256(" ".join(canonical_form(each["message"])).encode(errors="replace")).hexdigest()
        db.execute("DELETE FROM candidate WHERE namespace = ? AND message_key = ?", (each["namespace"], key))
        db.execute(
            "INSERT INTO candidate (id, namespace, message_key, capped, item) VALUES (?, ?, ?, ?, ?)",
            (each["id"], each["namespace"], key, may_be_dropped(each), json.dumps(each)),
        )


def _make_room(db: Any, namespace: str) -> int:
    """Drop the corrections past the limit, and return how many. zmem 1.0 marked explicit requests as capped too."""
    rows = db.execute("SELECT item FROM candidate WHERE namespace = ? AND capped = 1 ORDER BY seq", (namespace,))
    doomed = list(too_old(json.loads(item) for (item,) in rows))
    db.execute("DELETE FROM candidate WHERE namespace = ? AND id = ANY(?)", (namespace, doomed))
    return len(doomed)


class PostgresState(State):
    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with suppress(ZmemError), self._database.transaction() as db:
            return list(db.execute(query, values))
        return []

    def write(self, *statements: Statement) -> int:
        with suppress(ZmemError), self._database.transaction("BEGIN; SET LOCAL synchronous_commit = off") as db:
            return sum(db.executemany(query, rows).rowcount for query, rows in statements if rows)
        return 0

    def exists(self) -> bool:
        return True

    def erase_prompts(self) -> None:
        """Drop every logged prompt and command.

        The commit confirms it. A count would find the prompts that other servers have logged since.
        """
        with self._database.transaction() as db:
            for table in TEXTS:
                db.execute(f"DELETE FROM {table}")

    def close(self) -> None:
        """Do nothing: the database holds the connections."""
