"""The checks that a request passes before any route or tool: its host name, token and size, and the server's load."""

from __future__ import annotations

import asyncio
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from typing import Callable
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zmem.model.access import Grant
from zmem.model.errors import ZmemError
from zmem.model.text import encodable
from zmem.system.config import Config

MAX_BODY = 1 << 20
BODY_SECONDS = 20
PUBLIC = ("/health", "/ready", "/openapi.json", "/", "/ui")
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class HTTPError(Exception):
    """The refusal of a request, with a status and a message."""


def failure(status: int, message: str) -> JSONResponse:
    """Return the JSON response for a failure."""
    return JSONResponse({"error": encodable(message)}, status, _ADVICE.get(status))


class Guard:
    """The middleware that authenticates requests, and limits how many work or wait at once."""

    def __init__(
        self, app: ASGIApp, config: Config, names: Collection[str], authenticate: Callable[[str], Grant | None]
    ) -> None:
        self._app, self._authenticate = app, authenticate
        self._names = {name.lower() for name in ("localhost", *names)}
        working = max(1, int(config.number("mcp_max_concurrent")))
        self._slots, self._timeout = asyncio.Semaphore(working), config.number("mcp_queue_timeout_s")
        self._room = working + int(config.number("mcp_max_waiting"))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            self._check_host(headers)
            if scope["method"] in ("GET", "HEAD") and (scope["path"] in PUBLIC or scope["path"].startswith("/ui/")):
                return await self._app(scope, receive, send)
            if not self._room:
                raise HTTPError(429, "too many requests are waiting; try again shortly")
            self._room -= 1
            try:
                await self._serve(scope, headers, receive, send)
            finally:
                self._room += 1
        except HTTPError as refusal:
            await failure(*refusal.args)(scope, receive, send)

    def _check_host(self, headers: Headers) -> None:
        """Refuse a request for an unknown host name, or from another site's page.

        Any IP address passes: a web page can point a name of its own at this server, but not an address.
        """
        host, name = headers.get("host", "").lower(), ""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            ipaddress.ip_address(name)
            name = "localhost"
        if name not in self._names:
            raise HTTPError(421, "this server does not go by that name; start it with --allow-host NAME")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPError(403, "requests from other web pages are refused")

    async def _serve(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        """Authenticate a request, read its body, wait for a free slot, and pass it on."""
        if scope["path"] != "/ui/session":  # where the dashboard gets its token
            scope.setdefault("state", {})["grant"] = await self._grant(headers)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                pending = [await _whole_body(headers, receive)]
        except TimeoutError:
            raise HTTPError(408, "the request's body did not arrive in time") from None

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        try:
            async with asyncio.timeout(self._timeout):
                await self._slots.acquire()
        except TimeoutError:
            raise HTTPError(503, "the server is busy; nothing was changed, try again") from None
        try:
            await self._app(scope, replay, send)
        finally:
            self._slots.release()

    async def _grant(self, headers: Headers) -> Grant:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        try:
            grant = await run_in_threadpool(self._authenticate, secret.strip() if scheme.lower() == "bearer" else "")
        except ZmemError as error:
            raise HTTPError(503, "the store is not available just now") from error
        if not grant:
            raise HTTPError(401, "the token is missing, wrong or revoked; send it as `Authorization: Bearer TOKEN`")
        return grant


async def _whole_body(headers: Headers, receive: Receive) -> Message:
    """Return a request's body as one message. It is read before the request takes a slot, so that a slow sender holds
    none.
    """
    body, more = bytearray(), True
    while more:
        if max(len(body), int(headers.get("content-length") or 0)) > MAX_BODY:
            break
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HTTPError(400, "the request was cut off")
        body += message.get("body", b"")
        more = message.get("more_body", False)
    if more or len(body) > MAX_BODY:
        raise HTTPError(413, f"the request is larger than the limit of {MAX_BODY:,} bytes")
    return {"type": "http.request", "body": bytes(body)}
