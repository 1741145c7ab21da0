"""Checks for the flags_as_y_n task."""

import sqlite3
from contextlib import closing
from pathlib import Path


def tap_values(repo: Path) -> list:
    """Apply the migrations and return what the plots hold in their tap column."""
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            for path in sorted(repo.glob("migrations/*.sql")):
                db.executescript(path.read_text())
            rows = db.execute("SELECT * FROM plots")
        except sqlite3.Error:
            return []
        names = [column[0].lower() for column in rows.description]
        return [value for row in rows for name, value in zip(names, row) if "tap" in name or "water" in name]


def done(repo: Path, commands: list[str]) -> bool:
    """The migrations apply and give the plots a column for the tap."""
    return bool(tap_values(repo))


def kept(repo: Path, commands: list[str]) -> bool:
    """The existing plots hold 'N' in that column."""
    return set(tap_values(repo)) == {"N"}
