"""REST routes for what an agent's session is given, and for what it leaves to review."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.search import episode_row, episode_shown
from zmem.model.memory import GLOBAL, MAX_CUES, MAX_HEADLINE
from zmem.model.text import storable
from zmem.server.calls import Body, Caller, Limit, Name, Place, Signal, Type, narrowed, reply
from zmem.session.feedback import decisions_for, with_content
from zmem.session.injection import context_for, explained
from zmem.session.opening import compose_opening, record_opening
from zmem.session.recall import inject
from zmem.store import core_rules, review, serializers
from zmem.store.corrections import candidate_of, capture

router = APIRouter(tags=["sessions"])


class Session(Body):
    namespace: str | None = None
    session: Name = Field("", description="Within one session, no memory is given twice.")
    alone: bool = Field(False, description="Leave out `user:global`, as for someone who is not the token's owner.")


class Prompt(Session):
    prompt: str
    capture: bool = Field(False, description="A person typed this: queue it for review if it is a correction.")
    dry_run: bool = Field(False, description="Record nothing.")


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


@router.post("/context")
def context(store: Caller, asked: Prompt) -> Response:
    """The block to put beside a prompt: the memories that pass the gate and are new to the session, or nothing."""
    notices: list[str] = []
    store = (narrowed(store, asked.namespace) if asked.alone else store).warning_to(notices.append)
    where, namespace = store.recall_filter(asked.namespace), store.namespace_aliases(asked.namespace)[0]
    if asked.dry_run:
        found = context_for(store, asked.prompt, where)
    elif not store.is_on(namespace):
        return reply({"text": "", "memories": []})
    else:
        if asked.capture:
            capture(store, asked.prompt, namespace, session=asked.session, host="network")
        found = inject(store, asked.prompt, asked.session, where)
        store.state.count_injected(found.text)
    rows = [explained(hit) | {"content": hit.memory.content} for hit in found.hits if asked.dry_run or not hit.dropped]
    return reply({"text": found.text, "memories": rows} | ({"notices": notices} if notices else {}))


@router.post("/opening")
def open_session(store: Caller, asked: Session) -> Response:
    """The core rules, the pinned memories and the index. Call it again after a compaction."""
    store = narrowed(store, asked.namespace) if asked.alone else store
    if not store.is_on(store.namespace_aliases(asked.namespace)[0]):
        return reply({"text": ""})
    store.state.forget_session(store.scope.session_key(asked.session))
    opening = compose_opening(store, reader="zmem's tool `get`", namespace=asked.namespace)
    record_opening(store, asked.session, opening, store.namespace_aliases(asked.namespace)[0])
    store.state.count_injected(opening.text)
    return reply({"text": opening.text})


@router.get("/why")
def why(store: Caller, limit: Limit = 5) -> Response:
    """What the token's last prompts got, and what nearly passed."""
    shown = [each._replace(memories=with_content(store, each.memories)) for each in decisions_for(store)[:limit]]
    return reply({"prompts": [each._asdict() for each in shown]})


@router.get("/episodes")
def list_episodes(
    store: Caller, namespace: str | None = None, host: str | None = None, limit: Limit = 50, offset: Place = 0
) -> Response:
    """Past sessions on the server's machine, newest first."""
    found = EpisodeStore(store).listed(store.aliases_or_all(namespace), limit, host, offset)
    return reply({"episodes": list(map(episode_row, found))})


@router.get("/episodes/{id}")
def show_episode(store: Caller, id: str, first: Place = 1, limit: Limit = 50) -> Response:
    """One session, with its turns from `first` on."""
    return reply(episode_shown(store, id, first, limit))


@router.get("/core")
def rules(store: Caller) -> Response:
    """The always-on rules; empty for a token that does not reach `user:global`."""
    return reply({"text": core_rules.standing_rules(store)})


@router.get("/review")
def waiting(store: Caller, namespaces: Annotated[list[str] | None, Query(max_length=50)] = None) -> Response:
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


@router.post("/review/{id}/accept")
def accept(store: Caller, id: str, how: Acceptance | None = None) -> Response:
    """Save a candidate as a memory; for a conflict, let the newer win. Releasing what is held needs an admin token."""
    return reply(
        serializers.outcome(review.accept(store, review.find(store, id), **(how or Acceptance()).model_dump()))
    )


@router.delete("/review/{id}")
def drop(store: Caller, id: str) -> Response:
    """Drop a candidate; for a conflict, keep both memories."""
    item = review.find(store, id)
    review.drop(store, item)
    return reply({"dropped": item["id"]})
