"""Listing and showing past sessions, each of which may have a hand-off note, an episode, or both."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from zmem.episodes.episode_store import Episode, EpisodeStore
from zmem.model.errors import NotFound
from zmem.session.handoff.finding import find_note, note_of, shown
from zmem.store.store import Store


def session_shown(store: Store, id: str, first: int, count: int) -> dict[str, Any]:
    """Return a session as JSON: its episode with some turns if that was kept, and its note if it has one."""
    from zmem.episodes.search import episode_shown

    note = find_note(store, id)
    if note is None:
        return episode_shown(store, id, first, count)
    try:
        row = episode_shown(store, note.id, first, count)
    except NotFound:
        header = note.header
        row = {"id": note.id, "host": header.host, "namespace": header.namespace, "title": note.goal, "verbatim": []}
    return row | {"note": shown(store, note)}


def sessions_listed(
    store: Store, namespaces: Sequence[str] | None, limit: int, host: str | None = None, offset: int = 0
) -> list[Episode]:
    """Return past sessions, newest first. One that has only a note is given as an episode with no turns."""
    episode_store = EpisodeStore(store)
    episodes = episode_store.listed(namespaces, offset + limit, host)
    noted = _only_noted(episode_store, namespaces, host)
    merged = heapq.merge(episodes, noted, key=lambda episode: episode.ended, reverse=True)
    return list(islice(merged, offset, offset + limit))


def _only_noted(episode_store: EpisodeStore, namespaces: Sequence[str] | None, host: str | None) -> Iterator[Episode]:
    """Yield the sessions that have a note and no episode, newest first."""
    store = episode_store.store
    for header in [] if store.grant else store.handoffs.headers(namespaces):
        if host not in (None, header.host) or not store.is_on(header.namespace, header.checkout):
            continue
        note = note_of(store, header)
        try:
            episode_store.get(note.id)
        except NotFound:
            if note.requests:
                place = (header.namespace, header.host, header.session, header.checkout)
                yield Episode(note.id, *place, ended=header.at, title=note.goal)
