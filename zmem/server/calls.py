"""What routes share: the caller's view of the store, and the reply."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from zmem.model.access import Grant
from zmem.model.errors import InvalidInput
from zmem.model.memory import SIGNALS, TYPES
from zmem.sources.refresh import refresh
from zmem.store import serializers
from zmem.store.store import Store
from zmem.system.project import Project

OWNER = Grant("dashboard", admin=True)  # the user at this machine, who ran `zmem ui`
if TYPE_CHECKING:
    Type = str
    Signal = str
else:
    Type, Signal = Literal[TYPES], Literal[SIGNALS]
Limit = Annotated[int, Field(ge=0, le=5_000)]
Place = Annotated[int, Field(ge=0, le=10_000_000)]
Name = Annotated[str, Field(max_length=200)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt field would otherwise be dropped without a word


async def _caller(request: Request) -> Store:
    """Return the store as the request's token may see it. The dashboard's owner sees it from the server's folder."""
    store: Store = request.app.state.store
    if request.state.grant is OWNER:
        return refresh(store.with_directory(store.directory, store.config.fresh()))
    return store.with_grant(request.state.grant)


Caller = Annotated[Store, Depends(_caller)]


def narrowed(store: Store, namespace: str | None) -> Store:
    """Return the store as a caller sees it who may reach only this one of the token's namespaces."""
    grant, name = store.grant or OWNER, store.namespace_aliases(namespace)[0]
    if "*" in name:
        raise InvalidInput("`alone` needs one namespace, and not a pattern")
    return store.with_grant(grant._replace(admin=False, namespaces=(grant.check(name),)))


def in_project(store: Store, namespace: str) -> Store:
    """Return the store as a session of the project with this namespace sees it.

    Only the owner's own project has a checkout here. Another one gets none of its files, records or notes.
    """
    if not store.grant and namespace == store.namespace_aliases()[0]:
        return store
    project = Project(namespace, Path(os.devnull))
    return store.with_scope(store.scope._replace(project=project, followed=(), hidden=frozenset()))


def reply(data: Any) -> Response:
    """Return a JSON response with secrets masked, so that those which the local user chose to store do not leave."""
    return Response(json.dumps(serializers.masked(data)), media_type="application/json")
