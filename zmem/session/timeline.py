"""The logged openings, prompts, reminders, stops and saves, gathered by session."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from zmem.session.decision_log import logged_for
from zmem.storage.state import Decision
from zmem.store.store import Store


class Timeline(NamedTuple):
    """What zmem did in one session and its subagents, oldest first."""

    session: str
    events: list[Decision]


def timelines(store: Store, namespaces: Sequence[str] | None) -> list[Timeline]:
    """Return the timelines of the sessions in these namespaces, or in all, the one that was last active first."""
    by_session: dict[str, list[Decision]] = {}
    for event in logged_for(store):
        if namespaces is None or event.namespace in namespaces:
            by_session.setdefault(event.session.partition("/")[0], []).append(event)
    return [Timeline(session, events[::-1]) for session, events in by_session.items()]
