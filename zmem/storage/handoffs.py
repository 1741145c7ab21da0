"""The items from which hand-off notes are written. They stay in this machine's state file, whatever holds the memories.

Each item is a row of its own, so hooks that run side by side lose none of each other's.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zmem.model import clock
from zmem.storage.state import State, Statement

KEPT_DAYS = 28
MOST_OF_A_KIND = 150  # in one session; the first few stay, since the goal is among them
FIRST_KEPT = 5


class Header(NamedTuple):
    """Where and when a session last worked."""

    session: str
    host: str
    namespace: str
    checkout: str
    branch: str
    head: str  # the commit
    at: str
    state: str  # working, until its turn ends; then stopped; continued, once another session has taken it over


class Entry(NamedTuple):
    """One item of a note. A later entry with the same kind and key takes its place."""

    kind: str  # said, rejected, file, check, task, reply or added
    key: str
    text: str
    status: str = ""  # of a check or a task


_UPSERT = (
    "INSERT INTO handoff_item (session, kind, key, text, status) VALUES (?, ?, ?, ?, ?) "
    "ON CONFLICT (session, kind, key) DO UPDATE SET status = excluded.status, "
    "text = CASE excluded.text WHEN '' THEN text ELSE excluded.text END"
)
_TRIM = (
    "DELETE FROM handoff_item WHERE seq IN (SELECT seq FROM handoff_item WHERE session = ?1 AND kind = ?2 ORDER BY seq "
    f"LIMIT max(0, (SELECT count(*) FROM handoff_item WHERE session = ?1 AND kind = ?2) - {MOST_OF_A_KIND}) "
    f"OFFSET {FIRST_KEPT})"
)
_MOVED_TO_THE_END = ("file", "check")


class Handoffs:
    def __init__(self, state: State) -> None:
        self._state = state

    def record(
        self, session: str, entries: Sequence[Entry], header: Header | None = None, *, new_plan: bool = False
    ) -> None:
        """Add entries to a session's note in one transaction. With `new_plan`, its earlier tasks go first."""
        repeated = [(session, entry.kind, entry.key) for entry in entries if entry.kind in _MOVED_TO_THE_END]
        self._state.write(
            ("INSERT OR REPLACE INTO handoff VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [header] if header else []),
            ("DELETE FROM handoff_item WHERE session = ? AND kind = 'task'", [(session,)] if new_plan else []),
            ("DELETE FROM handoff_item WHERE session = ? AND kind = ? AND key = ?", repeated),
            (_UPSERT, [(session, *entry) for entry in entries]),
            (_TRIM, [(session, kind) for kind in {entry.kind for entry in entries}]),
        )

    def entries(self, session: str) -> list[Entry]:
        """Return a session's entries, oldest first."""
        query = "SELECT kind, key, text, status FROM handoff_item WHERE session = ? ORDER BY seq"
        return list(map(Entry._make, self._state.read(query, (session,))))

    def headers(self, namespaces: Iterable[str] | None = None, limit: int = 1_000) -> list[Header]:
        """Return the sessions that have a note that has not expired, in these namespaces or in all, newest first."""
        names = [] if namespaces is None else list(namespaces)
        test = "1" if namespaces is None else f"namespace IN ({','.join('?' * len(names)) or 'NULL'})"
        query = f"SELECT * FROM handoff WHERE {test} AND at >= ? ORDER BY at DESC, rowid DESC LIMIT ?"
        return list(map(Header._make, self._state.read(query, (*names, _oldest_kept(), limit))))

    def take_over(self, old: str, new: str) -> None:
        """Put one session's entries in front of another's, and mark it as continued."""
        merged = [*self.entries(old), *self.entries(new)]
        self._state.write(
            ("DELETE FROM handoff_item WHERE session = ?", [(new,)]),
            (_UPSERT, [(new, *entry) for entry in merged]),
            ("UPDATE handoff SET state = 'continued' WHERE session = ?", [(old,)]),
        )

    def move(self, source: str, target: str) -> None:
        """Move one namespace's notes to another."""
        if self._state.exists():
            self._state.write(("UPDATE handoff SET namespace = ? WHERE namespace = ?", [(target, source)]))

    def sweep(self) -> None:
        """Drop the notes that have expired."""
        self._erase(("DELETE FROM handoff WHERE at < ?", [(_oldest_kept(),)]))

    def erase_all(self) -> None:
        """Drop every note. If that cannot be confirmed, the whole file goes."""
        self._erase(("DELETE FROM handoff", [()]))
        if self._state.exists() and self._state.read("SELECT count(*) FROM handoff_item") != [(0,)]:
            self._state.close()
            self._state.path.unlink(missing_ok=True)

    def _erase(self, headers: Statement) -> None:
        if self._state.exists():
            self._state.write(
                headers, ("DELETE FROM handoff_item WHERE session NOT IN (SELECT session FROM handoff)", [()])
            )


def _oldest_kept() -> str:
    return clock.now(-KEPT_DAYS * clock.DAY)
