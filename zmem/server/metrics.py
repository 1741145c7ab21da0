"""Prometheus metrics, summed over the server's processes."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_between_processes() -> Iterator[None]:
    """Give the processes a folder in which to sum their metrics.

    Enter it before forking. The library reads the variable when it is imported.
    """
    with TemporaryDirectory(prefix="zmem-metrics-", ignore_cleanup_errors=True) as folder:
        os.environ[FOLDER] = folder
        yield


class MetricsMiddleware:
    """The middleware that times each request, by route and status."""

    def __init__(self, app: ASGIApp) -> None:
        from prometheus_client import CollectorRegistry, Histogram

        self._app, self._registry = app, CollectorRegistry()
        labels = ("route", "status")
        self._seconds = Histogram("zmem_request_seconds", "Time to answer a request.", labels, registry=self._registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The handler's name, never the path: a path may hold a key, and there is no end of paths.
                route = "mcp" if scope["path"] == "/mcp" else getattr(scope.get("endpoint"), "__name__", "none")
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        scope["metrics"] = self
        await self._app(scope, receive, noting)

    def page(self) -> Response:
        """Return the metrics in Prometheus' text format."""
        from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
        from prometheus_client.multiprocess import MultiProcessCollector

        registry = self._registry
        if FOLDER in os.environ:
            MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
