"""REST routes for what an agent's session is given."""

from __future__ import annotations

from fastapi import APIRouter, Response
from pydantic import Field

from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.search import episode_row, episode_shown
from zmem.server.calls import Body, Caller, Limit, Name, Place, narrowed, reply
from zmem.session.decision_log import decisions_for, with_content
from zmem.session.injection import context_for, explained
from zmem.session.opening import compose_opening, record_opening
from zmem.session.recall import inject
from zmem.store import core_rules
from zmem.store.corrections import capture

router = APIRouter(tags=["sessions"])


class Session(Body):
    namespace: str | None = None
    session: Name = Field("", description="Within one session, no memory is given twice.")
    alone: bool = Field(False, description="Leave out `user:global`, as for someone who is not the token's owner.")


class Prompt(Session):
    prompt: str
    capture: bool = Field(False, description="A person typed this: queue it for review if it is a correction.")
    dry_run: bool = Field(False, description="Record nothing.")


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
