"""Calls to a zmem server's REST routes, whose failures are raised as zmem's errors."""

from __future__ import annotations

from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from zmem.model.errors import Forbidden, InvalidInput, NotFound, Refused, Unreachable
from zmem.system.config import Config

_ERRORS = {400: Refused, 401: Forbidden, 403: Forbidden, 404: NotFound, 413: InvalidInput, 422: InvalidInput}


def segment(text: str) -> str:
    """Return a text escaped as one segment of a URL's path."""
    return quote(text, safe="", errors="replace").replace(".", "%2E") or "%20"


class Api(NamedTuple):
    """A server's address, and how to call it."""

    url: str
    token: str
    timeout: float = 30.0
    ca_file: str = ""

    @classmethod
    def of(cls, config: Config) -> Api:
        ca_file = config.text("ca_file") and str(config.expand(config.text("ca_file")))
        return cls(config.text("url"), config.text("token") or config.fixed_token, ca_file=ca_file)

    def call(self, method: str, path: str, body: dict[str, Any] | None = None, **query: Any) -> Any:
        """Send a request and return the reply's JSON. `path` is under /api/v1 unless it starts with a slash.

        Arguments that are None are left out.
        """
        from zmem.system import http

        asked = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        url = self.url.rstrip("/").removesuffix("/mcp") + (path if path.startswith("/") else f"/api/v1/{path}")
        body = body and {name: value for name, value in body.items() if value is not None}
        if asked:
            url += f"?{asked}"
        reply = http.call(method, url, body, token=self.token, timeout=self.timeout, ca_file=self.ca_file)
        if reply.status == 204 or (reply.status == 200 and reply.body is not None):
            return reply.body
        if not isinstance(reply.body, dict) or "error" not in reply.body:
            raise Unreachable(f"{http.host_of(url)} does not answer as a zmem server ({reply.problem})")
        raise _ERRORS.get(reply.status, Unreachable)(f"{http.host_of(url)}: {reply.problem}")
