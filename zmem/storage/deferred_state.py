"""Session state for a hook in the daemon, whose writes are made only after it has answered."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from zmem.storage.state import State, Statement


class DeferredState(State):
    """A view of the state whose writes wait for `flush`, so that a hook's answer does not wait for them.

    They are dropped if it is never called. A read sees them all the same, since it first writes those to the tables
    that it names.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._deferred: list[Statement] = []

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        read_tables = _tables_in(query) - {"seen"}
        due = [each for each in self._deferred if read_tables & _tables_in(each[0])]
        if due:
            self._deferred = [each for each in self._deferred if each not in due]
            self._state.write(*due)
        return self._state.read(query, values)

    def write(self, *statements: Statement) -> int:
        """Keep statements for later. How many rows they will change is not known, so this returns 1."""
        self._deferred += [(statement, rows) for statement, given in statements if (rows := list(given))]
        return 1

    def seen(self, session: str) -> dict[str, int]:
        """Return what a session was given, including what this hook is about to give.

        The latter is not written yet, since the hook's answer may never reach the host.
        """
        seen = self._state.seen(session)
        for statement, rows in self._deferred:
            if "seen" not in _tables_in(statement):
                continue
            for row in (row for row in rows if row[0] == session):
                if statement.startswith("DELETE"):
                    seen.clear()
                else:
                    seen[str(row[1])] = _size_in(row)
        return seen

    def pop(self, session: str, key: str, wanted: Callable[[str], bool] = bool) -> str | None:
        return self._state.pop(session, key, wanted)

    def is_writable(self) -> bool:
        return self._state.is_writable()

    def exists(self) -> bool:
        return self._state.exists()

    def flush(self) -> None:
        """Write all that has waited, in one transaction."""
        if self._deferred:
            self._state.write(*self._deferred)
        self._deferred = []


@cache
def _tables_in(statement: str) -> frozenset[str]:
    return frozenset(re.findall(r"\b(?:FROM|INTO|UPDATE) ([a-z_]+)", statement))


def _size_in(row: Sequence[object]) -> int:
    return row[2] if isinstance(row[2], int) else 0
