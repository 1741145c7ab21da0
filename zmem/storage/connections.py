"""SQLite connections that outlive a request, serve any thread, and notice when their file has been replaced."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from zmem.model.errors import Busy, StoreCorrupt, StoreError, ZmemError

IN_A_SANDBOX = "In Codex's sandbox, save with zmem's MCP tools (add, supersede); do not make another store"


def listed(numbers: Iterable[int]) -> str:
    """Return numbers as the list inside an SQL `IN (...)`."""
    return ",".join(map(str, numbers)) or "NULL"


def connect(path: Path, wait: float = 5.0, mode: str = "rw") -> sqlite3.Connection:
    """Open an existing file. SQLite falls back to reading where it cannot write."""
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None, check_same_thread=False)


class Pool:
    """The idle connections to one file. Each new one first runs `pragmas`."""

    def __init__(self, path: Path, pragmas: str) -> None:
        self.path, self._pragmas = path, pragmas
        self._idle: list[tuple[object, float, sqlite3.Connection]] = []

    @contextmanager
    def borrow(self, wait: float) -> Iterator[sqlite3.Connection]:
        """Lend a connection that waits this many seconds for a lock. An exception closes it, which rolls back."""
        # A connection keeps the file that it opened, and stays read-only if that file was so at the time.
        file = os.stat(self.path).st_ino, os.access(self.path, os.W_OK)
        try:
            opened, waited, connection = self._idle.pop()
        except IndexError:
            opened, waited, connection = file, wait, self._open(wait)
        if opened != file:
            connection.close()
            connection = self._open(wait)
        try:
            if waited != wait:
                connection.execute(f"PRAGMA busy_timeout = {int(wait * 1000)}")
            yield connection
        except BaseException:
            connection.close()  # which rolls back
            raise
        if os.name == "nt":  # there, an open file cannot be replaced by a restore
            connection.close()
        else:
            self._idle.append((file, wait, connection))

    def _open(self, wait: float) -> sqlite3.Connection:
        connection = connect(self.path, wait)
        try:
            connection.executescript(self._pragmas)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[2].close()


@contextmanager
def translated(path: Path) -> Iterator[None]:
    """Turn the driver's errors within the block into a `ZmemError` that says what to do."""
    try:
        yield
    except sqlite3.Error as error:
        raise _explain(path, str(error)) from error


def _explain(path: Path, cause: str) -> ZmemError:
    """Return the error that explains one of SQLite's messages to the user."""
    if "locked" in cause:
        return Busy(f"{path} is locked by another process; nothing was changed, try again")
    if "full" in cause or "I/O" in cause:
        return StoreError(f"cannot write {path} ({cause}); nothing was changed, check the free space")
    if "readonly" in cause or "unable to open" in cause:
        return StoreError(f"cannot write {path}: it is read-only here, by its permissions or a sandbox. {IN_A_SANDBOX}")
    if "fts5" in cause and "no such module" in cause:
        return StoreError("this Python's SQLite lacks FTS5; set ZMEM_PYTHON to a Python that has it")
    if any(sign in cause for sign in ("malformed", "not a database", "corrupt", "vtable", "no such", "decode")):
        return StoreCorrupt(f"{path} is damaged ({cause}); `zmem restore --force` brings back the newest backup")
    return StoreError(f"{path}: {cause}")
