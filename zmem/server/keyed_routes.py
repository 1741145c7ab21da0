"""REST routes for keyed memory, wire-compatible with zeromem."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.convertors import PathConvertor, register_url_convertor

from zmem.model.errors import NotFound
from zmem.server.calls import Limit, reply
from zmem.store.keyed import Entries


class _Anything(PathConvertor):
    regex = r"[\s\S]*"  # `path` stops at a line break, and would take the key "a\n" for "a"


register_url_convertor("anything", _Anything())
router = APIRouter(prefix="/memories", tags=["keyed memory"])
Space = Annotated[str | None, Query(description="Keeps runtimes apart. By default the token's first, else `default`.")]


class Entry(BaseModel):
    id: str
    key: str
    content: str
    category: str
    timestamp: str
    session_id: str | None
    score: float | None


class NewEntry(BaseModel):
    key: str = Field(min_length=1)
    content: str
    category: str = Field("core", description="`core`, `daily`, `conversation` or any other name.")
    session_id: str | None = None


class EntryQuery(BaseModel):
    query: str
    limit: Limit = 5
    session_id: str | None = None


def _entries(request: Request, namespace: str | None, session: str | None) -> Entries:
    return Entries(request.app.state.store, request.state.grant, namespace, session)


@router.post("", status_code=204)
def store_entry(request: Request, new: NewEntry, namespace: Space = None) -> Response:
    """Save an entry. One that the session already has for this key is superseded."""
    _entries(request, namespace, new.session_id).put(new.key, new.content, new.category)
    return Response(status_code=204)


@router.post("/recall", response_model=list[Entry])
def recall_entries(request: Request, asked: EntryQuery, namespace: Space = None) -> Response:
    return reply(_entries(request, namespace, asked.session_id).recall(asked.query, asked.limit))


@router.get("", response_model=list[Entry])
def list_entries(
    request: Request,
    category: str | None = None,
    session_id: str | None = None,
    key: str | None = None,
    namespace: Space = None,
) -> Response:
    return reply(_entries(request, namespace, session_id).listed(category, key))


@router.get("/count")
def count_entries(request: Request, session_id: str | None = None, namespace: Space = None) -> Response:
    return reply({"count": _entries(request, namespace, session_id).count()})


@router.get("/{key:anything}", response_model=Entry)
def get_entry(request: Request, key: str, session_id: str | None = None, namespace: Space = None) -> Response:
    entry = _entries(request, namespace, session_id).get(key)
    if not entry:
        raise NotFound(f"no entry has the key {key}")
    return reply(entry)


@router.delete("/{key:anything}")
def forget_entry(request: Request, key: str, session_id: str | None = None, namespace: Space = None) -> Response:
    return reply({"removed": _entries(request, namespace, session_id).forget(key)})
