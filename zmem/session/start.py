"""What happens when a session starts."""

from __future__ import annotations

import json
from contextlib import suppress

from zmem.model.errors import ZmemError
from zmem.model.escaping import escape_for_prompt
from zmem.model.events import HostTraits, Response, Start, StartOverflow
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.text import one_line
from zmem.resources import shell_command
from zmem.session.housekeeping import keep_house
from zmem.session.opening import Opening, compose_opening, record_opening
from zmem.store import core_rules
from zmem.store.store import Store


def on_start(store: Store, start: Start) -> Response:
    """Return the text that a session starts with, and set off the housekeeping."""
    conversation = start.conversation
    if start.context_was_lost:
        store.state.forget_session(store.scope.session_key(conversation.key))
    core_rules.seed(store.config.core)
    opening = opening_for(store, conversation.host, conversation.id)
    record_opening(store, conversation.key, opening)
    keep_house(store, start)
    return Response(opening.first)


def on_start_overflow(store: Store, start: StartOverflow) -> Response:
    """Return the index if the first hook of the start has no room for it. That hook tells the user of any trouble."""
    conversation = start.conversation
    return Response(opening_for(store.warning_to(lambda _: None), conversation.host, conversation.id).overflow)


def opening_for(store: Store, host: HostTraits, session: str = "") -> Opening:
    """Return what a session of this host starts with, and record nothing."""
    usage = host.usage.format(command=shell_command(store.config.env.get("PATH", "")), saver=host.saver)
    if store.config.flag("last_session_line"):
        usage += _last_session(store, session)
    return compose_opening(store, usage, host.reader, more_rules=_agents_file(store))


def _last_session(store: Store, current: str) -> str:
    """Return a line that says where the last session in this project stopped, if one is known."""
    from zmem.episodes.episode_store import EpisodeStore

    with suppress(ZmemError):  # the opening reports a broken store
        for episode in EpisodeStore(store).listed(store.namespace_aliases(), 5):
            said = one_line(escape_for_prompt(episode.summary or episode.ending or episode.title))[:200]
            if episode.session != current and not overrides_instructions(said):
                where = f"{episode.ended[:10]}, `zmem episodes {episode.id}`"
                return f"\nThe last session here ({where}) stopped at: {json.dumps(said, ensure_ascii=False)}"
    return ""


def _agents_file(store: Store) -> str:
    """Return the project's AGENTS.md if the user has asked for it. Hosts usually load it themselves."""
    is_asked_for = store.config.text("tier0") == "zmem" and not store.grant
    path = store.project.root / "AGENTS.md"
    return core_rules.rules(path) if is_asked_for and path.resolve().is_relative_to(store.project.root) else ""
