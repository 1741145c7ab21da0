"""Several processes on one listening socket, since one Python process uses only one core."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any, Callable

from zmem.system import cores


def usual_count() -> int:
    """Return how many processes serve by default. It is small since each holds its own model, and only Linux forks
    safely.
    """
    return min(cores.usable(), 2) if sys.platform == "linux" else 1


def _let_threads_finish() -> None:
    """Ask Linux not to interrupt a thread for one that wakes, which would only wait for the interpreter's lock."""
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may refuse it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Workers:
    """The server's processes, of which the first forks the others. Make it before any thread or database connection."""

    def __init__(self, count: int) -> None:
        self.first = True
        self._others: list[int] = []
        _let_threads_finish()
        if count > 1 and sys.platform == "linux":
            watched, held = os.pipe()
            while self.first and len(self._others) < count - 1:
                self._others.append(os.fork())
                self.first = bool(self._others[-1])
            os.close(watched if self.first else held)
            if not self.first:
                self._others = []
                threading.Thread(target=_end_with_the_first, args=(watched,), daemon=True).start()

    def stop_others(self) -> None:
        for pid in self._others:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def wait_for_others(self) -> None:
        while self._others:
            os.waitpid(self._others.pop(), 0)


def _end_with_the_first(pipe: int) -> None:
    """Wait until the first process has ended, then stop this one."""
    os.read(pipe, 1)  # returns when its other end closes, even by kill -9
    os.kill(os.getpid(), signal.SIGTERM)


class TakingTurns(socket.socket):
    """A listening socket that accepts one connection at a time.

    asyncio accepts all that waits in one go, which would give one worker every connection of a burst.
    """

    _turn = False
    on_accept: Callable[[socket.socket, Any], None] | None = None

    def accept(self) -> tuple[socket.socket, Any]:
        self._turn = not self._turn
        if not self._turn:
            raise BlockingIOError
        connection, peer = super().accept()
        if self.on_accept:
            self.on_accept(connection, peer)
        return connection, peer
