"""The ledger of calls to language models: counts and costs, never text. It has a file of its own."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from zmem.model.errors import StoreError
from zmem.system.files import touch_private

SCHEMA = """
CREATE TABLE IF NOT EXISTS calls (
    at TEXT NOT NULL, operation TEXT NOT NULL, model TEXT NOT NULL,
    input INTEGER NOT NULL, cached INTEGER NOT NULL, output INTEGER NOT NULL,
    cost REAL  -- NULL where the price was not known
);
CREATE INDEX IF NOT EXISTS calls_by_time ON calls (at);
"""
GROUPS = {"operation": "operation", "day": "substr(at, 1, 10) AS day"}


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            touch_private(self._path)
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as db:
                db.row_factory = sqlite3.Row
                db.executescript(SCHEMA)
                yield db
        except (sqlite3.OperationalError, OSError) as error:
            raise StoreError(f"cannot use {self._path}: {error}") from error
        except sqlite3.Error as error:
            raise StoreError(f"{self._path} is damaged ({error}); `zmem usage --clear` starts it afresh") from error

    def prepare(self) -> None:
        """Create the file, or raise `StoreError` if it cannot be used."""
        with self._open():
            pass

    def add(self, at: str, operation: str, model: str, tokens: tuple[int, int, int], cost: float | None) -> None:
        """Record one call. `tokens` are its input, cached and output counts."""
        with self._open() as db:
            db.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?)", (at, operation, model, *tokens, cost))

    def totals(self, by: Literal["operation", "day"], since: str) -> list[dict[str, Any]]:
        """Return the sums of calls, tokens and cost from the time `since`, for each operation or day."""
        if not self._path.exists():
            return []
        with self._open() as db:
            rows = db.execute(
                f"""SELECT {GROUPS[by]}, count(*) AS calls, sum(input) AS input_tokens, sum(cached) AS cached_tokens,
                           sum(output) AS output_tokens, total(cost) AS cost, sum(cost IS NULL) AS unpriced_calls
                    FROM calls WHERE at >= ? GROUP BY 1 ORDER BY 1""",
                (since,),
            )
            return [dict(row) for row in rows]

    def clear(self) -> None:
        for path in (self._path, self._path.with_name(f"{self._path.name}-journal")):
            path.unlink(missing_ok=True)
