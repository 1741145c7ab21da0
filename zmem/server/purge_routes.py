"""REST routes that erase memories for good. They need an admin token."""

from __future__ import annotations

from typing import Callable

from fastapi import APIRouter, Response
from pydantic import Field

from zmem.maintenance import purge
from zmem.server.calls import Body, Caller, Name, reply
from zmem.store import serializers
from zmem.store.store import LocalStore, Store

router = APIRouter(tags=["memories"])


class Copies(Body):
    ids: list[Name] = Field([], max_length=500, description="The memories to erase, without their other versions.")
    cues_of: list[Name] = Field([], max_length=500, description="The memories that lose their purged cues and quotes.")


def _purged(caller: Store, select: Callable[[LocalStore], purge.PurgePlan], *, dry_run: bool = False) -> Response:
    """Carry out the purge that `select` plans, and return the response that says what went and what remains."""
    caller.scope.check_admin()
    notices: list[str] = []
    store = caller.warning_to(notices.append).local()
    plan = select(store)
    episodes, versions = purge.episodes_of(store, plan), purge.other_versions(store, plan)
    others, copies = purge.apply(store, plan, dry_run=dry_run)
    remaining = {memory.id: memory for memory in (*others, *versions)}.values()
    return reply(
        {
            "purged": [memory.id for memory in plan.memories],
            "trimmed": [memory.id for memory in plan.trimmed],
            "candidates": len(plan.candidates),
            "facts": len(plan.facts),
            "episodes": episodes,
            "also": purge.ALSO_ERASED,
            "scrubbed": [path.name for path in copies.scrubbed],
            "backups": [path.name for path in (*copies.left, *copies.foreign, *copies.unreached)],
            "others": [memory.id for memory in others],
            "remaining": [serializers.summary(each) | {"in": purge.fields_holding(each, plan)} for each in remaining],
            "notices": notices,
        }
    )


@router.delete("/store/memories/{id}")
def purge_memory(store: Caller, id: str) -> Response:
    """Erase it for good, with its earlier versions, from the backups too. It needs an admin token.

    `backups` could not be scrubbed or reached, and `others` are the memories that repeat the text. `remaining` has
    those and the versions that stay, each with the fields that the text is `in`.
    """
    return _purged(store, lambda local: purge.select(local, [id], None))


@router.get("/store/memories/{id}/purge")
def preview(store: Caller, id: str) -> Response:
    """What purging it would erase and leave. Here `backups` are all that hold the text. It needs an admin token."""
    return _purged(store, lambda local: purge.select(local, [id], None), dry_run=True)


@router.post("/store/purge-copies")
def purge_copies(store: Caller, asked: Copies) -> Response:
    """Erase what a purge has listed as `remaining`. It needs an admin token."""
    return _purged(store, lambda local: purge.select_copies(local, asked.ids, asked.cues_of))
