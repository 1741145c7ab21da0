"""Several processes on one listening socket, since one Python process uses only one core."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import Any


def usual_count(embeddings: bool) -> int:
    """Each holds its own model. Without one they are small, and a third works while the others wait on locks."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:  # only Linux forks safely
        return 1
    return 2 if embeddings else 3


class Workers:
    """Forks. Make it before any thread or database connection; the first process is a worker too."""

    def __init__(self, count: int) -> None:
        self.first = True
        self._others: list[int] = []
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
    os.read(pipe, 1)  # returns when its other end closes, even by kill -9
    os.kill(os.getpid(), signal.SIGTERM)


class TakingTurns(socket.socket):
    """asyncio accepts all that waits in one go, which would give one worker every connection of a burst."""

    _turn = False

    def accept(self) -> tuple[socket.socket, Any]:
        self._turn = not self._turn
        if not self._turn:
            raise BlockingIOError
        return super().accept()
