"""The small files that a backup carries inside it, so that it is one file and is whole or absent."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping


class Attachments:
    """A table that only backups have."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> dict[str, str]:
        """Return the text of each attached file, by name."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'attachment'").fetchone():
            return {}
        return dict(self._db.execute("SELECT name, text FROM attachment"))

    def replace(self, files: Mapping[str, str]) -> None:
        """Make these files the only attachments. With none, the table is dropped."""
        self._db.execute("DROP TABLE IF EXISTS attachment")
        if files:
            self._db.execute("CREATE TABLE attachment (name TEXT PRIMARY KEY, text TEXT NOT NULL)")
            self._db.executemany("INSERT INTO attachment VALUES (?, ?)", files.items())
