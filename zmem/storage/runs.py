"""The commands that hooks saw fail, and the checks that they saw pass. They lie in the disposable state file."""

from __future__ import annotations

from typing import NamedTuple

from zmem.storage.state import State

KEPT = 2_000
OPEN, TOLD, FIXED, PASSED = "open", "told", "fixed", "passed"


class Run(NamedTuple):
    """A command that a hook saw fail or pass."""

    at: str
    session: str
    namespace: str
    call_id: str
    command: str
    status: str  # a failure is open, then told if a turn ends on it, or fixed
    output: str = ""
    checks: str = ""  # the signals that a pass can back, separated by spaces
    injected: str = ""  # the memories that came at a failure, likewise
    seq: int | None = None
    folder: str = ""  # where the command started; a state file of 1.0 has no such column until it is written to


_WRITTEN = [name for name in Run._fields if name != "seq"]
_INSERT = f"INSERT INTO run ({', '.join(_WRITTEN)}) VALUES ({', '.join('?' * len(_WRITTEN))})"


class Runs:
    def __init__(self, state: State) -> None:
        self._state = state

    def add(self, run: Run) -> None:
        """Record a run, and drop the oldest beyond `KEPT`."""
        self._state.write(
            (_INSERT, [[getattr(run, name) for name in _WRITTEN]]),
            ("DELETE FROM run WHERE seq <= (SELECT max(seq) FROM run) - ?", [(KEPT,)]),
        )

    def of_session(self, session: str, *statuses: str) -> list[Run]:
        """Return a session's runs that have one of these statuses, oldest first."""
        query = f"SELECT * FROM run WHERE session = ? AND status IN ({','.join('?' * len(statuses))}) ORDER BY seq"
        return [Run(*row) for row in self._state.read(query, (session, *statuses))]

    def since(self, at: str) -> list[Run]:
        """Return the runs of all sessions from this time on, newest first."""
        return [Run(*row) for row in self._state.read("SELECT * FROM run WHERE at >= ? ORDER BY seq DESC", (at,))]

    def mark(self, runs: list[Run], status: str) -> None:
        """Set the status of these runs. `FIXED` also counts the memories injected at them as having helped."""
        helped = {(each,) for run in runs for each in run.injected.split()} if status == FIXED else ()
        self._state.write(
            ("UPDATE run SET status = ? WHERE seq = ?", [(status, run.seq) for run in runs]),
            ("INSERT INTO helped VALUES (?, 1) ON CONFLICT (memory_id) DO UPDATE SET times = helped.times + 1", helped),
        )
