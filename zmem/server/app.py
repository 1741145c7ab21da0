"""The ASGI application: REST under /api/v1 and MCP at /mcp, behind the guard."""

from __future__ import annotations

import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any, Callable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from mcp.server.transport_security import TransportSecuritySettings
from starlette.exceptions import HTTPException
from starlette.routing import Route

from zmem import __version__
from zmem.maintenance.embedding import keep_embedding
from zmem.maintenance.schedule import keep_tidy
from zmem.model import errors
from zmem.model.access import Grant
from zmem.server import keyed_routes, mcp, memory_routes, purge_routes, review_routes, session_routes, tool_call_routes
from zmem.server.dashboard import routes as dashboard
from zmem.server.dashboard import view_routes
from zmem.server.guard import Guard, failure
from zmem.server.metrics import MetricsMiddleware
from zmem.store.store import Store
from zmem.system.log import log_error

STATUS = {
    errors.Forbidden: 403,
    errors.Refused: 400,
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Changed: 409,
}


def build(
    store: Store,
    authenticate: Callable[[str], Grant | None],
    names: Collection[str] = (),
    groups: Collection[str] = (),
    *,
    read_only: bool = False,
    link: dashboard.Link | None = None,
    examine: Callable[[Store], object] = lambda store: {"checks": []},
) -> MetricsMiddleware:
    """Return the application. `authenticate` gives a token's rights, `names` are the server's host names, and `groups`
    its extra tools.
    """
    tools = mcp.build(store, groups, read_only=read_only, local=False).streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # the guard checks both
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        threading.Thread(target=keep_embedding, args=(store, stopping), daemon=True).start()
        if store.local().database.backend != "sqlite":  # a file's upkeep is set off by sessions on its own machine
            threading.Thread(target=keep_tidy, args=(store, stopping), daemon=True).start()
        async with tools.router.lifespan_context(tools):
            yield
        stopping.set()

    app = FastAPI(lifespan=lifespan, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.store, app.state.link, app.state.examine = store, link, examine
    app.router.routes += [Route("/mcp", tools)]
    for routes in (
        memory_routes,
        purge_routes,
        review_routes,
        keyed_routes,
        session_routes,
        tool_call_routes,
        dashboard,
        view_routes,
    ):
        app.include_router(routes.router, prefix="/api/v1")
    app.get("/health", openapi_extra={"security": []})(health)
    app.get("/ready", openapi_extra={"security": []})(ready)
    app.get("/metrics", include_in_schema=False)(metrics)
    app.include_router(dashboard.page)
    for kind in (errors.ZmemError, OSError, UnicodeError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.openapi = lambda: _document(app)  # type: ignore[method-assign]
    return MetricsMiddleware(Guard(app, store.config, names, authenticate))


async def health(request: Request) -> dict[str, Any]:
    """Whether the server is up. It needs no token."""
    store: Store = request.app.state.store
    return {"ok": True, "backend": store.local().database.backend}


def ready(request: Request) -> dict[str, Any]:
    """Whether the store answers; 503 if not. It needs no token."""
    with request.app.state.store.reading() as tables:
        return {"ok": bool(tables.meta("format"))}


def metrics(request: Request) -> Response:
    measured: MetricsMiddleware = request.scope["metrics"]
    return measured.page()


def _document(app: FastAPI) -> dict[str, Any]:
    """Return the OpenAPI document, with the token and the shape of a failure added."""
    if not app.openapi_schema:
        about = 'Send the token as `Authorization: Bearer TOKEN`. A failure is `{"error": "its cause"}`.'
        app.openapi_schema = document = get_openapi(
            title="zmem", version=__version__, description=about, routes=app.routes
        )
        error = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
        document["components"]["schemas"]["HTTPValidationError"] = error
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return app.openapi_schema


async def _explain(request: Request, error: Exception) -> Response:
    """Return an error as a response. One that may name this machine's files is logged, and not shown."""
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return failure(422, "the body must be JSON, sent with `Content-Type: application/json`")
        if error.errors()[0]["type"] == "json_invalid":
            return failure(422, f"the body is not valid JSON, at character {error.errors()[0]['loc'][-1]}")
        faults = (f"{'.'.join(map(str, each['loc'][1:])) or 'the body'}: {each['msg']}" for each in error.errors()[:3])
        return failure(422, "; ".join(faults)[:500])
    if isinstance(error, HTTPException):
        response = failure(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, UnicodeError):
        return failure(422, "a text is not valid Unicode")
    if type(error) in STATUS:
        return failure(STATUS[type(error)], str(error))  # type: ignore[index]
    log_error(request.app.state.store.config.log, "the server", error)
    return failure(503, mcp.UNAVAILABLE)
