"""Listing and searching past sessions, within a host and a range of days."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from zmem.episodes.episode_store import Episode, EpisodeStore
from zmem.episodes.files import Turn
from zmem.episodes.periods import period_of
from zmem.episodes.search import episode_row, search
from zmem.model import clock
from zmem.model.redaction import mask
from zmem.model.terms import terms
from zmem.search.query import read_query
from zmem.session.handoff.finding import find_note
from zmem.session.handoff.listing import sessions_listed
from zmem.store.store import Store

PAGE = 50
BEFORE_HIT, EXCERPT = 60, 300  # characters


class Limits(NamedTuple):
    """Which sessions are wanted. The days are the user's own, both are included, and an empty value is no limit."""

    host: str = ""
    since: str = ""
    until: str = ""

    def allow(self, episode: Episode) -> bool:
        first, last = clock.local_day(episode.started or episode.ended), clock.local_day(episode.ended)
        return self.host in ("", episode.host) and last >= self.since and first <= (self.until or first)


def find(store: Store, question: str, namespaces: Sequence[str] | None, limits: Limits, page: int) -> dict[str, Any]:
    """Return the turns that match a question. With no question, or one that only names a time, return sessions."""
    period = period_of(question)
    if period and not read_query(period.rest).terms:
        until = min(limits.until or period.last, period.last)
        return _listed(store, namespaces, limits._replace(since=max(limits.since, period.first), until=until), page)
    if not question.strip():
        return _listed(store, namespaces, limits, page)
    found = search(EpisodeStore(store), question, namespaces, PAGE + 1, limits.allow if any(limits) else None).turns
    stems = read_query(period.rest if period else question).terms
    words = sorted({term[: max(3, len(term) - 1)] for term in stems})  # a stem's last letter may not be the word's
    hits = [*_in_notes(store, stems, namespaces, limits), *((episode, turn) for episode, turn, _ in found)]
    turns = [
        turn._asdict() | {"text": _excerpt(turn.text, words), "episode": episode.id, "host": episode.host}
        for episode, turn in hits[:PAGE]
    ]
    return {"turns": turns, "words": words, "more": len(hits) > PAGE}


def _in_notes(
    store: Store, stems: Collection[str], namespaces: Sequence[str] | None, limits: Limits
) -> Iterator[tuple[Episode, Turn]]:
    """Yield the sessions that have only a hand-off note, if one of its entries has all the stems, with that entry.

    Turns are kept only once the user asks for that, so by default every session is of this kind.
    """
    if not stems:
        return
    for episode in sessions_listed(store, namespaces, sys.maxsize):
        if episode.turns or not limits.allow(episode):
            continue
        for entry in store.handoffs.entries(episode.session):
            if set(terms(entry.text)).issuperset(stems):
                yield episode, Turn("hand-off note", entry.text, episode.ended)
                break


def _listed(store: Store, namespaces: Sequence[str] | None, limits: Limits, page: int) -> dict[str, Any]:
    """Return a page of sessions, newest first, each with whether its hand-off note says that it is unfinished."""
    wanted = list(filter(limits.allow, sessions_listed(store, namespaces, sys.maxsize)))
    rows = []
    for episode in wanted[page * PAGE : (page + 1) * PAGE]:
        note = find_note(store, episode.id)
        is_open = note is not None and note.header.state != "continued" and note.is_unfinished
        rows.append(episode_row(episode) | {"has_note": note is not None, "unfinished": is_open})
    return {"episodes": rows, "more": len(wanted) > (page + 1) * PAGE}


def _excerpt(text: str, words: Sequence[str]) -> str:
    """Return the part of a turn around the first word that was searched for. Secrets are masked before the cut."""
    text = mask(text)
    hit = re.search(rf"\b(?:{'|'.join(map(re.escape, words))})", text, re.IGNORECASE)
    start = max(0, hit.start() - BEFORE_HIT) if hit else 0
    return f"…{text[start : start + EXCERPT]}" if start else text[:EXCERPT]
