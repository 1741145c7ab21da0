"""Letting the writes of several threads share one commit, since waiting for the disk is most of a write's time."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Callable

from zmem.model.errors import Busy, StoreError, ZmemError

MOST_WRITES = 32  # in one commit: the first waits for them all, and so do other processes' writers
Transaction = Callable[[float], AbstractContextManager[sqlite3.Connection]]


class _Group:
    """An open transaction, and what the writers in it wait for."""

    def __init__(self, transaction: AbstractContextManager[sqlite3.Connection]) -> None:
        self._stack = ExitStack()
        self.db = self._stack.enter_context(transaction)
        self.writes = 0
        self.ended = threading.Event()
        self.failure: BaseException | None = None

    def end(self) -> None:
        """Commit, or roll back if the group has failed, and then wake its writers."""
        try:
            with self._stack:
                if self.failure:
                    raise self.failure
        except BaseException as error:
            self.failure = error
        finally:
            self.ended.set()


class GroupCommit:
    """Runs one write at a time, each in a savepoint. The last writer in line commits for all that came before it."""

    def __init__(self, transaction: Transaction, name: str) -> None:
        self._transaction, self._name = transaction, name
        self._line = threading.Condition()  # guards the two values below
        self._waiting, self._is_taken = 0, False
        self._group: _Group | None = None  # belongs to the writer whose turn it is

    @contextmanager
    def write(self, wait: float) -> Iterator[sqlite3.Connection]:
        """Yield a connection to write on, and return once that is committed. An exception undoes this write alone."""
        self._take_turn(wait)
        try:
            group = self._group = self._group or _Group(self._transaction(wait))
            group.writes += 1
            with _savepoint(group):
                yield group.db
        finally:
            self._pass_turn()
        group.ended.wait()
        if isinstance(group.failure, ZmemError):
            raise type(group.failure)(*group.failure.args) from group.failure
        if group.failure:
            raise StoreError(f"cannot write {self._name} ({group.failure}); nothing was changed") from group.failure

    def _take_turn(self, wait: float) -> None:
        with self._line:
            self._waiting += 1
            is_free = self._line.wait_for(lambda: not self._is_taken, wait)
            self._waiting -= 1
            if not is_free:
                raise Busy(f"{self._name} is busy; nothing was changed, try again")
            self._is_taken = True

    def _pass_turn(self) -> None:
        """Leave the transaction open for the next writer, or end it if there is none or it can take no more."""
        group = self._group
        with self._line:
            stays_open = group and self._waiting and not group.failure and group.writes < MOST_WRITES
            if stays_open:  # under the lock, so that the next writer cannot give up in between
                self._is_taken = False
                self._line.notify()
                return
        if group:
            group.end()
        with self._line:
            self._group, self._is_taken = None, False
            self._line.notify()


@contextmanager
def _savepoint(group: _Group) -> Iterator[None]:
    """Undo the block's changes if it raises. Where SQLite has ended the transaction, as on a full disk, all fail."""
    try:
        group.db.execute("SAVEPOINT write")
        try:
            yield
        except sqlite3.Error:
            raise
        except BaseException:
            group.db.execute("ROLLBACK TO write")
            group.db.execute("RELEASE write")
            raise
        group.db.execute("RELEASE write")
    except sqlite3.Error as error:
        group.failure = error
        raise
