"""Binding an address, and serving on it until a signal comes."""

from __future__ import annotations

import gc
import ipaddress
import os
import signal
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Callable

import uvicorn
from starlette.types import ASGIApp

from zmem.model.errors import Refused, ZmemError
from zmem.server.waiting import Waiting, protocol_with_deadline
from zmem.server.workers import TakingTurns, Workers


def lan_address() -> str:
    """Return the address of the interface that leads off this machine. Connecting a datagram socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(("192.0.2.1", 9))
        except OSError:
            raise Refused("this machine has no route to a network; name an address with --host") from None
        return str(probe.getsockname()[0])


def bind(host: str, port: int, *, wildcard: bool) -> TakingTurns:
    """Return a socket that listens on this address. Every interface at once is refused, unless `wildcard` allows it."""
    if port > 65535:
        raise Refused(f"{port} is not a port")
    try:
        family, *_, address = socket.getaddrinfo(host.strip("[]") or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
        number = ipaddress.ip_address(address[0])
        if (getattr(number, "ipv4_mapped", None) or number).is_unspecified and not wildcard:
            raise Refused(
                f"{host!r} is every interface; use --lan or an address, or set ZMEM_MCP_ALLOW_INSECURE_BIND=1"
            )
        listener = socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        raise ZmemError(f"cannot listen on {host} port {port}: {getattr(error, 'strerror', error)}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does so only for sockets of its own
    return TakingTurns(fileno=listener.detach())


def serve(
    build: Callable[[], ASGIApp],
    listener: TakingTurns,
    announce: Callable[[str], None],
    *,
    tls: tuple[Path, Path] | None = None,
    processes: int = 1,
) -> None:
    """Serve the application until a signal comes, then finish the requests under way. `announce` is given the URL."""
    key, certificate = tls or (None, None)
    try:
        if tls:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls[1], tls[0], password="")
    except OSError as error:
        raise Refused(f"{key} and {certificate} are not a readable TLS key and its certificate ({error})") from error
    workers, waiting = Workers(processes), Waiting()
    listener.on_accept = waiting.accepted

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            workers.stop_others()
            await super().shutdown(sockets)
            workers.wait_for_others()

    config = uvicorn.Config(
        build(),
        log_level="warning",
        ws="none",
        loop="asyncio",
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=30,
        ssl_keyfile=key,
        ssl_certfile=certificate,
        http=protocol_with_deadline(waiting),
    )
    gc.freeze()
    if workers.first:
        host, port = listener.getsockname()[:2]
        announce(f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}")
    # uvicorn raises the signal again once it has stopped. As an exception, that lets callers tidy up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        Server(config).run([listener])
    if not workers.first:
        os._exit(0)  # what the callers hold is the first process's to give back
