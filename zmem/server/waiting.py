"""Closing connections that send no request. The guard sees a request only once its header is whole."""

from __future__ import annotations

import asyncio
import socket
import sys
from contextlib import suppress
from typing import Any, Callable

from uvicorn.protocols.http.auto import AutoHTTPProtocol

HEADER_SECONDS = 10
MOST_WAITING = 1_000


def _room() -> int:
    """Return how many connections may wait: few enough to leave files for those that work, and for the store."""
    if sys.platform == "win32":
        return MOST_WAITING
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MOST_WAITING if files == resource.RLIM_INFINITY else min(MOST_WAITING, files // 2)


class Waiting:
    """One process's connections that owe a header, by the peer's address. When there are too many, the oldest goes."""

    def __init__(self) -> None:
        self._room = _room()
        self._connections: dict[object, tuple[asyncio.TimerHandle, Callable[[], None]]] = {}

    def accepted(self, connection: socket.socket, peer: object) -> None:
        """Start the deadline before any TLS handshake, until the end of which there is no transport to close."""
        self.remove(peer)  # an earlier connection from this address, whose handshake failed
        self.add(peer, lambda: connection.shutdown(socket.SHUT_RDWR))

    def add(self, peer: object, close: Callable[[], None]) -> None:
        """Start a connection's deadline, unless it runs already."""
        if peer not in self._connections:
            timer = asyncio.get_running_loop().call_later(HEADER_SECONDS, self._close, peer)
            self._connections[peer] = timer, close
            if len(self._connections) > self._room:
                self._close(next(iter(self._connections)))

    def remove(self, peer: object) -> None:
        if peer in self._connections:
            self._connections.pop(peer)[0].cancel()

    def _close(self, peer: object) -> None:
        close = self._connections[peer][1]
        self.remove(peer)
        with suppress(OSError):  # it is closed already
            close()


def protocol_with_deadline(waiting: Waiting) -> type[asyncio.Protocol]:
    """Return uvicorn's HTTP protocol, with each connection among the waiting unless it has a request under way."""

    class Protocol(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._peer = transport.get_extra_info("peername") or self
            self._note_progress()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            self._note_progress()

        def on_response_complete(self) -> None:
            super().on_response_complete()
            self._note_progress()

        def _note_progress(self) -> None:
            if self.transport.is_closing() or (self.cycle and not self.cycle.response_complete):
                waiting.remove(self._peer)
            else:
                waiting.add(self._peer, self._hang_up)

        def _hang_up(self) -> None:
            if self.transport.is_closing():
                return
            if self.transport.get_write_buffer_size():
                self.transport.close()  # once the last response is out
            else:
                self.transport.abort()

        def connection_lost(self, error: Exception | None) -> None:
            waiting.remove(self._peer)
            super().connection_lost(error)

    return Protocol
