"""REST routes that list what waits for review, decide on it, and undo decisions."""

from __future__ import annotations

from typing import Annotated, Any, Callable, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from zmem.maintenance import consolidate
from zmem.model.memory import GLOBAL, MAX_CUES, MAX_HEADLINE, Filter
from zmem.model.text import storable
from zmem.server.calls import Body, Caller, Limit, Name, Signal, Type, reply
from zmem.storage.queue import Candidate
from zmem.store import decisions, review, serializers
from zmem.store.corrections import candidate_of
from zmem.store.store import Store

MERGES_UP_TO = 5_000  # memories; in a larger scope, looking for merges is `zmem consolidate`'s job
router = APIRouter(tags=["review"])


class Proposed(BaseModel):
    # No source_ref: accepted on the server's own machine, a `file:` source would be read there.
    type: Type | None = None
    signal: Signal | None = None
    tags: str | None = None
    cues: list[str] | None = Field(default=None, max_length=MAX_CUES)
    entities: list[str] | None = Field(default=None, max_length=MAX_CUES)
    headline: str | None = Field(default=None, max_length=MAX_HEADLINE)
    commands: list[str] | None = Field(default=None, max_length=MAX_CUES)
    files: list[str] | None = Field(default=None, max_length=MAX_CUES)
    guard: bool | None = None
    valid_until: Name | None = None
    evidence: str | None = None
    provenance: str | None = None


class NewCandidate(BaseModel):
    id: str | None = Field(None, pattern="^[0-9a-f]{32}$", description="The id by which its sender already knows it.")
    namespace: str
    message: str = Field(min_length=1)
    type: Name = "auto"
    source: Name = "network"
    host: Name = ""
    session: Name = ""
    evidence: str = Field("", max_length=20_000)
    proposed: Proposed = Proposed()
    passed: str | None = Field(None, max_length=2_000, description="The command that passed after a failure.")
    replaces: Name | None = Field(None, description="The memory of the same namespace that it updates.")
    decay_days: int | None = Field(None, ge=0, le=100_000)


class Candidates(Body):
    candidates: list[NewCandidate] = Field(max_length=100)


class Acceptance(Body):
    text: str | None = Field(default=None, description="Better words for it.")
    into: str | None = Field(default=None, description="The memory that it replaces.")
    cues: list[str] | None = None
    type: Type | None = None
    signal: Signal | None = None
    namespace: Literal["user:global"] | None = None


class Merge(Body):
    loser: str
    keeper: str
    accept: bool = Field(description="False keeps both, and the pair is not proposed again.")


@router.get("/review")
def waiting(store: Caller, namespaces: Annotated[list[str] | None, Query(max_length=50)] = None) -> Response:
    """The candidates and the held memories that wait for review."""
    names = namespaces and [
        each for name in namespaces if store.scope.reaches(name) for each in store.namespace_aliases(name)
    ]
    items = review.waiting(store, names)
    return reply({"count": len(items), "items": items})


@router.post("/review")
def propose(store: Caller, sent: Candidates) -> Response:
    """Queue candidates. One that is sent twice stands once."""
    queued = []
    for each in sent.candidates:
        kind = "auto" if each.type in (review.HELD, review.CONFLICT) else each.type
        names = store.namespace_aliases(each.namespace)
        details = each.model_dump(exclude={"namespace", "message", "type", "source", "replaces"}, exclude_none=True)
        if each.replaces:
            updated = store.find(storable(each.replaces))  # whoever accepts it may reach further than this caller
            details |= {"replaces": updated.id} if updated and updated.namespace in (*names, GLOBAL) else {}
        queued.append(
            candidate_of(names[0], kind, each.message, each.source, redacting=True) | serializers.masked(details)
        )
    return reply({"queued": len(queued), "dropped": store.propose(*queued)})


@router.get("/review/cards")
def cards(store: Caller, namespace: str | None = None, limit: Limit = 200) -> Response:
    """What waits, each with its related memories. For an admin token, the proposed merges follow."""
    where = Filter(store.aliases_or_all(namespace))
    items = review.waiting(store, where.namespaces) + _merges(store, where)
    return reply({"count": len(items), "items": [item | _related(store, item) for item in items[:limit]]})


def _merges(store: Store, where: Filter) -> list[Candidate]:
    """Return the merges that consolidation would make. Finding them is costly, so only an admin can ask for it."""
    if (store.grant and not store.grant.admin) or store.count(where) > MERGES_UP_TO:
        return []
    found = consolidate.plan(store.local(), where, consolidate.threshold_of(store.local()))
    return [consolidate.merge_candidate(*pair) for pair in found.merges]


def _related(store: Store, item: Candidate) -> dict[str, Any]:
    """Return the memories that a candidate names, or else the closest one; and the memory itself, if it is held."""
    held = store.find(item["id"]) if item.get("type") == review.HELD else None
    replaces = held.facts.get("replaces", "") if held else item.get("replaces", "")
    ids = item.get("memories") or [replaces]
    named = list(filter(None, map(store.find, filter(None, ids))))
    related = named or filter(None, [review.closest(store, item)])
    return {
        "related": list(map(serializers.whole, related)),
        "named": bool(named),
        "memory": held and serializers.whole(held),
    }


def _decided(store: Store, id: str, decide: Callable[[Store, Candidate], decisions.Decision]) -> Response:
    """Decide on the candidate with this id, and return the response that says what happened."""
    store.scope.check_write()
    notices: list[str] = []
    item = review.find(store, id)
    return _outcome(item, decide(store.warning_to(notices.append), item), notices)


def _outcome(item: Candidate, decision: decisions.Decision, notices: list[str]) -> Response:
    """Return the response that says what a decision did."""
    row: dict[str, Any] = {"candidate": item["id"], "decision": decision.action, "message": decision.message}
    if not decision.saved:
        return reply(row | {"notices": notices})
    return reply(serializers.outcome(decision.saved) | row | {"notices": [*notices, *decision.saved.warnings]})


@router.post("/review/{id}/accept")
def accept(store: Caller, id: str, how: Acceptance | None = None) -> Response:
    """Save a candidate as a memory; for a conflict, let the newer win. Releasing what is held needs an admin token."""
    how = how or Acceptance()

    def decide(store: Store, item: Candidate) -> decisions.Decision:
        if item.get("type") == review.PROFILE and how.into is None:
            return decisions.accept_fact(store, item, how.text)
        return decisions.accept(store, item, **how.model_dump())

    return _decided(store, id, decide)


@router.post("/review/{id}/older-wins")
def older_wins(store: Caller, id: str) -> Response:
    """Settle a conflict for its older memory."""
    return _decided(store, id, decisions.let_the_older_win)


@router.delete("/review/{id}")
def drop(store: Caller, id: str) -> Response:
    """Drop a candidate; for a conflict, keep both memories."""
    item = review.find(store, id)
    decision = decisions.drop(store, item)
    return reply({"dropped": item["id"], "decision": decision.action, "message": decision.message})


@router.post("/review/{id}/undo")
def undo(store: Caller, id: str) -> Response:
    """Undo this token's last decision on a candidate."""
    item, message = decisions.undo(store, id)
    return reply({"undone": item["id"], "message": message})


@router.post("/review/merges")
def merge(store: Caller, asked: Merge) -> Response:
    """Carry out a proposed merge, or note that both memories stay. It needs an admin token."""
    store.scope.check_admin()
    loser, keeper = store.get(asked.loser), store.get(asked.keeper)
    item = consolidate.merge_candidate(loser, keeper)
    return _outcome(
        item, consolidate.merge(store.local(), loser, keeper) if asked.accept else decisions.drop(store, item), []
    )
