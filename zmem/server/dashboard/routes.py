"""The dashboard's files, its one-time link, and the routes that only it needs. Those take an admin token."""

from __future__ import annotations

import hmac
import json
import secrets
import time
from functools import cache
from itertools import accumulate
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response

from zmem.llm import usage
from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.errors import NotFound, StoreError
from zmem.resources import PACKAGE
from zmem.server.calls import OWNER, Body, Caller, reply
from zmem.server.dashboard.documents import document, save_document
from zmem.server.guard import failure
from zmem.store import tokens
from zmem.store.store import Store

LINK_SECONDS = 600
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "object-src 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
page = APIRouter(include_in_schema=False)
router = APIRouter(prefix="/dashboard", include_in_schema=False)


class Link:
    """A code that can be traded once for the owner's token. The token is a header, so no other site can use it."""

    def __init__(self) -> None:
        self.code, self.fixed = secrets.token_urlsafe(24), dict[str, Grant]()
        self._until, self._is_used = time.monotonic() + LINK_SECONDS, False

    def redeem(self, code: str) -> str | None:
        """Return the owner's token for the right code, once. A wrong, used or expired code gives None."""
        is_right = hmac.compare_digest(code.encode(), self.code.encode())
        if self._is_used or time.monotonic() > self._until or not is_right:
            return None
        self._is_used = True
        self.fixed[secret := tokens.new_secret()] = OWNER
        return secret


class Code(Body):
    code: str


class Edit(Body):
    text: str
    version: str


async def _admin(store: Caller) -> Store:
    store.scope.check_admin()
    return store


Admin = Annotated[Store, Depends(_admin)]


@page.post("/ui/session")
async def sign_in(request: Request, sent: Code) -> Any:
    link: Link | None = request.app.state.link
    token = link and link.redeem(sent.code)
    return {"token": token} if token else failure(401, "this link has been used, or has expired; run `zmem ui` again")


@page.get("/")
@page.get("/ui")
async def home() -> Response:
    return Response(status_code=307, headers={"Location": "/ui/"})


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    paths = (PACKAGE / "server" / "dashboard" / "ui").iterdir()
    return {path.name: (path.read_bytes(), TYPES[path.suffix]) for path in paths if path.suffix in TYPES}


@page.get("/ui/{name:path}")
async def file(name: str) -> Response:
    if not (found := _files().get(name or "index.html")):
        raise NotFound("there is no such file")
    return Response(found[0], media_type=found[1], headers=HEADERS)


@router.get("/overview")
def overview(store: Admin) -> Response:
    """Return the store's growth, and the last 90 days of prompts and LLM use."""
    with store.local().reading() as tables:
        days = tables.memories.added_by_day()
    growth = [
        {"day": day, "added": added, "total": total}
        for (day, added), total in zip(days, accumulate(n for _, n in days))
    ]
    since = clock.now(-90 * clock.DAY)
    return reply({"growth": growth, "prompts": store.state.by_day(since[:10]), **_llm_use(store, since)})


def _llm_use(store: Store, since: str) -> dict[str, Any]:
    """Return the use of LLMs by day. If its file cannot be read, return why, so that the other charts still show."""
    try:
        return {"llm": usage.by_day(store.config, since)}
    except StoreError as error:
        return {"llm": [], "llm_problem": str(error)}


@router.get("/doctor")
def doctor(request: Request, store: Admin) -> Response:
    return reply(request.app.state.examine(store))


@router.get("/documents/{name}")
def read_document(store: Admin, name: Literal["core", "brief"]) -> Response:
    """Return `core.md` or the brief. It is not masked, or saving it would destroy what was masked."""
    return Response(json.dumps(document(store, name)), media_type="application/json")


@router.put("/documents/{name}")
def write_document(store: Admin, name: Literal["core", "brief"], edit: Edit) -> Response:
    return Response(json.dumps(save_document(store, name, edit.text, edit.version)), media_type="application/json")


@router.get("/map")
def topics(store: Admin, namespace: str | None = None) -> Response:
    from zmem.server.dashboard.topics import topic_map

    return reply(topic_map(store.local(), namespace))
