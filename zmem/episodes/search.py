"""Finding turns and episodes. A turn seldom stands alone, so its neighbours and its session add to its score."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from zmem.episodes.episode_store import SUMMARY, Episode, EpisodeStore, episode_of, turn_of
from zmem.episodes.files import Turn
from zmem.episodes.periods import Period, period_of
from zmem.model import clock
from zmem.model.memory import Filter
from zmem.model.redaction import redact_part
from zmem.search.passages import Scores, score
from zmem.storage.passages import SHIFT, Source
from zmem.store.store import Store

CANDIDATES = 120
# All in standard deviations of a turn's own score.
BEFORE, AFTER, TWO_AWAY = 0.5, 0.3, 0.2  # an answer follows the turn that names its subject
SESSION = 0.5
IN_PERIOD, ON_THE_DAY = 5.0, 0.5
SHOWN_CHARS = 1_500
K1, B = 1.2, 0.75  # BM25's usual constants


class Found(NamedTuple):
    episodes: list[Episode]
    turns: list[tuple[Episode, Turn, list[Turn]]]  # each with its neighbours


def search(
    episode_store: EpisodeStore,
    question: str,
    namespaces: Sequence[str] | None,
    limit: int,
    only: Callable[[Episode], bool] | None = None,
) -> Found:
    """Return the episodes and turns that best answer a question. A period that it names favours those from then.

    With `only`, just the episodes that pass that test are searched.
    """
    wanted = None
    if only:
        with episode_store.reading() as passages:
            wanted = {each.n for each in passages.sources(namespaces) if only(episode_of(each))}
    store, period = episode_store.store, period_of(question)
    where = Filter(None if namespaces is None else tuple(namespaces))
    scores = score(
        episode_store.index,
        store.vector_search,
        period.rest if period else question,
        where,
        max(CANDIDATES, min(limit, 1000)),
        grant=store.grant,
        widen=lambda found: {n + step for n in found for step in (-1, 0, 1)},
        sources=wanted,
    )
    with episode_store.reading() as passages:
        dated = passages.sources(namespaces, period.since) if period else iter(())
        timely = {each.n: each for each in dated if period and each.details.get("started", "") <= period.until}
        sources = passages.sources_numbered({n >> SHIFT for n in scores.of}) | timely
        if wanted is not None:
            sources = {n: source for n, source in sources.items() if n in wanted}
        shown = {n: episode_of(source) for n, source in sources.items() if episode_store.is_shown(source)}
        turns, sessions = _in_context(
            scores, shown, {n: _period_bonus(each, period) for n, each in timely.items() if period}
        )
        best = heapq.nlargest(limit, (n for n in turns if n % (1 << SHIFT) != SUMMARY), key=turns.__getitem__)
        around = passages.numbered(n + step for n in best for step in (-1, 0, 1))
    ordered = sorted(sessions, key=lambda n: (sessions[n], shown[n].ended), reverse=True)
    found = []
    for n in best:
        near = [turn_of(around[m]) for m in (n - 1, n + 1) if m in around and around[m].position != SUMMARY]
        if n in around:
            found.append((shown[n >> SHIFT], turn_of(around[n]), near))
    return Found([shown[n] for n in ordered[:limit]], found)


def _period_bonus(source: Source, period: Period) -> float:
    """Return what an episode gains from lying in the period; a little more if that needs no margin."""
    started, ended = clock.local_day(source.details.get("started", "")), clock.local_day(source.at)
    on_the_day = ended >= period.first and started <= period.last
    return IN_PERIOD + ON_THE_DAY if on_the_day else IN_PERIOD


def _in_context(
    scores: Scores, shown: dict[int, Episode], timely: dict[int, float]
) -> tuple[dict[int, float], dict[int, float]]:
    """Return the scores of turns and of sessions, with what neighbours, sessions and `timely` bonuses add."""
    floor = min(scores.of.values(), default=0.0)
    own = defaultdict(float, {n: value - floor for n, value in scores.of.items() if n >> SHIFT in shown})
    words = _session_keywords(scores, shown)
    turns = {}
    best = dict.fromkeys(timely.keys() & shown.keys(), 0.0)
    for n in [n for n in own if not scores.related.isdisjoint((n - 1, n, n + 1))]:
        turns[n] = own[n] + BEFORE * own[n - 1] + AFTER * own[n + 1] + TWO_AWAY * max(own[n - 2], own[n + 2])
        best[n >> SHIFT] = max(best.get(n >> SHIFT, 0.0), turns[n])
    sessions = {n: value + words[n] + timely.get(n, 0) for n, value in best.items()}
    turns = {n: value + SESSION * sessions[n >> SHIFT] + timely.get(n >> SHIFT, 0) for n, value in turns.items()}
    return turns, sessions


def _session_keywords(scores: Scores, shown: dict[int, Episode]) -> dict[int, float]:
    """Return each session's BM25 score, with all its turns taken as one text."""
    found: dict[int, float] = defaultdict(float)
    typical = sum(episode.turns for episode in shown.values()) / max(1, len(shown))
    for numbers in scores.postings.values():
        counts = Counter(n >> SHIFT for n in numbers)
        having = counts.keys() & shown.keys()
        weight = math.log(1 + (len(shown) - len(having) + 0.5) / (len(having) + 0.5))
        for n in having:
            length = 1 - B + B * shown[n].turns / typical
            found[n] += weight * counts[n] * (K1 + 1) / (counts[n] + K1 * length)
    return found


def episode_row(episode: Episode) -> dict[str, Any]:
    """Return an episode as it is shown in JSON."""
    row = episode._asdict() | {"summary": episode.gist}
    del row["ending"], row["notes"]
    return row


def episode_shown(store: Store, id: str, first: int, count: int) -> dict[str, Any]:
    """Return an episode as JSON, with `count` of its turns from the position `first`."""
    episode_store = EpisodeStore(store)
    return episode_row(episode_store.get(id)) | {
        "verbatim": [turn._asdict() for turn in episode_store.turns(id, first, count)]
    }


def deeper(store: Store, question: str, namespaces: Sequence[str] | None, limit: int, depth: str) -> dict[str, Any]:
    """Return, as JSON, the episodes that a `deep` recall adds, and for `verbatim` the turns too."""
    found = search(EpisodeStore(store), question, namespaces, limit)

    def short(turn: Turn) -> dict[str, Any]:
        return turn._asdict() | {"text": redact_part(turn.text, 0, SHOWN_CHARS), "cut": len(turn.text) > SHOWN_CHARS}

    turns = [
        short(turn) | {"episode": episode.id, "host": episode.host, "neighbours": list(map(short, near))}
        for episode, turn, near in found.turns
    ]
    return {"episodes": list(map(episode_row, found.episodes))} | ({"turns": turns} if depth == "verbatim" else {})
