"""Reading a host's own SQLite database: never written, never locked for long, its columns never taken for granted."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from zmem.model.errors import InvalidInput
from zmem.model.json_values import Record

SQLITE_HEADER = b"SQLite format 3"
ROW_BYTES = 2_000  # turns a negative cursor into a number of rows


class Database:
    """A host's database, opened for reading."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def rows(self, sql: str, *values: object) -> list[Record]:
        return [dict(row) for row in self.connection.execute(sql, values)]

    def columns(self, table: str) -> set[str]:
        """Return the names of a table's columns, or none if it does not exist."""
        return {row["name"] for row in self.rows("SELECT name FROM pragma_table_info(?)", table)}

    def pick(self, table: str, names: str) -> str:
        """Return a select list of these columns, with NULL for each that this version of the host lacks."""
        present = self.columns(table)
        return ", ".join(name if name in present else f"NULL AS {name}" for name in names.split())

    def one(self, table: str, column: str, value: object) -> Record:
        """Return the first row in which a column has this value, or an empty record."""
        found = column in self.columns(table) and self.rows(f"SELECT * FROM {table} WHERE {column} = ? LIMIT 1", value)
        return found[0] if found else {}

    def stream(self, table: str, select: str, session: str, cursor: int) -> Iterator[Record]:
        """Yield a session's rows from the rowid `cursor` on, each with the next cursor as `after`."""
        found = self.connection.execute(
            f"SELECT rowid FROM {table} WHERE session_id = ? AND rowid >= ? ORDER BY rowid", (session, cursor)
        )
        ids = [row[0] for row in found]
        for rowid in ids[cursor // ROW_BYTES :] if cursor < 0 else ids:
            yield from self.rows(f"SELECT rowid + 1 AS after, {select} FROM {table} WHERE rowid = ?", rowid)


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """Open a database without writing to it or beside it. Its errors become `InvalidInput`."""
    # With its host closed, a WAL database has no side files, and `mode=ro` would make them.
    with open(path, "rb") as file:
        closed = file.read(19)[18:] == b"\2" and not Path(f"{path.resolve()}-wal").exists()
    try:
        address = f"{path.absolute().as_uri()}?{'immutable=1' if closed else 'mode=ro'}"
        with closing(sqlite3.connect(address, uri=True, timeout=1)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
            yield Database(connection)
    except sqlite3.Error as error:
        raise InvalidInput(f"cannot read {path}: {error}") from None


def has_table(path: Path, table: str) -> bool:
    """Return whether a file is an SQLite database with this table."""
    with open(path, "rb") as file:
        if file.read(len(SQLITE_HEADER)) != SQLITE_HEADER:
            return False
    with opened(path) as db:
        return bool(db.columns(table))


def seconds(value: object, per_second: int = 1) -> float:
    """Return a stored time as seconds since 1970, or 0 if it is no plausible time."""
    return value / per_second if isinstance(value, (int, float)) and 0 < value / per_second < 1e10 else 0.0


def stamp(value: object, per_second: int = 1) -> str:
    """Return a stored time as an ISO timestamp in UTC, or an empty string."""
    moment = seconds(value, per_second)
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else ""
