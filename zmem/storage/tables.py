"""Everything that one transaction can read or write, with the small tables that need no file of their own."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.memory import Filter, Memory
from zmem.storage.index import Index
from zmem.storage.memories import Memories
from zmem.storage.vectors import Vectors

if TYPE_CHECKING:
    from zmem.storage.attachments import Attachments
    from zmem.storage.purged import Purged
    from zmem.storage.tokens import Tokens


class Feedback(NamedTuple):
    """A verdict on whether a memory was useful for a prompt."""

    memory_id: str
    prompt: str
    useful: bool


class Tables:
    parts: tuple[type[Index], type[Vectors], type[Memories]] = (Index, Vectors, Memories)

    def __init__(self, db: sqlite3.Connection, grant: Grant | None = None) -> None:
        self._db = db
        index, vectors, memories = self.parts
        self.index, self.vectors = index(db, grant), vectors(db)
        self.memories = memories(db, self.index, self.vectors, grant)

    @property
    def tokens(self) -> Tokens:
        from zmem.storage.tokens import Tokens

        return Tokens(self._db)

    @property
    def purged(self) -> Purged:
        from zmem.storage.purged import Purged

        return Purged(self._db)

    @property
    def attachments(self) -> Attachments:
        from zmem.storage.attachments import Attachments

        return Attachments(self._db)

    def meta(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def meta_starting(self, prefix: str) -> dict[str, str]:
        """Return the values whose keys start with the prefix, by key."""
        return dict(self._db.execute("SELECT key, value FROM meta WHERE substr(key, 1, ?) = ?", (len(prefix), prefix)))

    def set_meta(self, key: str, value: object) -> None:
        self._db.execute(
            "INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value", (key, str(value))
        )

    def epoch(self) -> str:
        """Return a value that changes when vectors that are held in memory must be read again."""
        return self.meta("epoch") or ""

    def new_epoch(self) -> None:
        """Tell processes that hold vectors in memory to read them again."""
        self.set_meta("epoch", os.urandom(8).hex())

    def aliases(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, namespace FROM alias"))

    def set_alias(self, name: str, namespace: str | None) -> None:
        """Make a name, and the aliases that lead to it, stand for a namespace. With None, remove the alias."""
        self._db.execute("DELETE FROM alias WHERE name IN (?, ?)", (name, namespace))
        if namespace:
            self._db.execute("UPDATE alias SET namespace = ? WHERE namespace = ?", (namespace, name))
            self._db.execute("INSERT INTO alias VALUES (?, ?)", (name, namespace))

    def feedback(self, memory_ids: Sequence[str] | None = None) -> list[Feedback]:
        """Return the verdicts on these memories, or on all, oldest first."""
        query = "SELECT memory_id, prompt, useful FROM feedback"
        if memory_ids is not None:
            query += f" WHERE memory_id IN ({','.join('?' * len(memory_ids)) or 'NULL'})"
        rows = self._db.execute(f"{query} ORDER BY given_at", memory_ids or ())
        return [Feedback(row[0], row[1], bool(row[2])) for row in rows]

    def add_feedback(self, feedback: Feedback) -> None:
        self.erase_feedback(feedback)
        self._db.execute("INSERT INTO feedback VALUES (?, ?, ?, ?)", (*feedback, clock.now_precisely()))
        self.memories.note_write(feedback.memory_id, "feedback")

    def copy_feedback(self, old_id: str, new_id: str) -> None:
        """Give a new version of a memory the verdicts on the old one, for the prompts that it has none for."""
        self._db.execute(
            "INSERT INTO feedback SELECT ?, prompt, useful, given_at FROM feedback WHERE memory_id = ? "
            "AND prompt NOT IN (SELECT prompt FROM feedback WHERE memory_id = ?)",
            (new_id, old_id, new_id),
        )

    def erase_feedback(self, feedback: Feedback) -> None:
        self._db.execute("DELETE FROM feedback WHERE memory_id = ? AND prompt = ?", feedback[:2])

    def every_memory(self, where: Filter) -> Iterator[Memory]:
        """Yield the memories that pass the filter, oldest first. Only a batch of them is loaded at a time."""
        numbers = self.memories.numbers(where)
        for start in range(0, len(numbers), 500):
            yield from (row.memory for row in self.memories.numbered(numbers[start : start + 500], where))
