"""From evidence to an order: the gate's verdict or plain relevance, then trust, age, feedback and conflicts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from zmem.model import clock
from zmem.model.memory import Memory
from zmem.model.terms import is_unspaced
from zmem.search import gate
from zmem.search.candidates import Candidate, Found
from zmem.search.features import Evidence
from zmem.search.idf import idf

COSINE_SPREAD = 0.11  # the standard deviation of cosines between a question and a store
RELATED = 0.35  # with no word in common, a search result needs this cosine
OTHER_LANGUAGE_PENALTY = 2.5  # the gate was fitted on English
TELLING_IDF = 3.5
TELLING_WORDS = 2
MISSING_WORD_PENALTY = 4.0
HALF_LIFE_DAYS = 180
FEEDBACK_WEIGHT = 6.0
COMPARED, FOLLOWING = 3, 4  # the first so many are checked for conflicts, each with so many that follow it


class Hit(NamedTuple):
    """A memory that was found, with the reasons for its place."""

    memory: Memory
    score: float = 0.0  # for order; only comparable within one query
    margin: float = 0.0  # the gate passes it from zero up
    matched: tuple[str, ...] = ()
    cosine: float | None = None
    feedback: float = 0.0  # -1 to 1
    stale: str = ""
    conflict: str = ""
    trigger: str = ""  # why it came with a tool call, or ahead of one
    disputed: str = ""  # the words with which the user has spoken against it
    headline_only: bool = False
    dropped: str = ""  # why it was not injected

    @property
    def chance(self) -> float:
        """The margin as a number from 0 to 1, which passes from 0.5."""
        return 1 / (1 + math.exp(-max(-30.0, self.margin)))


def hybrid_score(bm25: float, spread: float, cosine: float | None) -> float:
    """Return the sum of the keyword score and the cosine, each in its own standard deviations.

    On LoCoMo, adding scores beats fusing ranks.
    """
    return bm25 / max(spread, 2.0) + (RELATED if cosine is None else cosine) / COSINE_SPREAD


def hit_of(candidate: Candidate, evidence: Evidence, found: Found, *, gated: bool) -> Hit | None:
    """Return a candidate with its score, or None if it has no term in common and is not close in meaning."""
    cosine = candidate.similarities.whole if candidate.similarities else None
    if not evidence.matched and (cosine or 0) < (0 if gated else RELATED):
        return None
    margin = gate.margin(gate.models()[gate.kind_of(candidate)], evidence.features) if gated else 0.0
    relevance = hybrid_score(evidence.bm25, found.spread, cosine)
    return Hit(candidate.memory, margin if gated else relevance, margin, evidence.matched, cosine)


def less_for_language(hit: Hit) -> Hit:
    """Return a match in a language other than English with a lower margin, and lower still if it has few rare words.

    No background corpus says which words of that language are rare, so one or two shared words may be chance.
    """
    words = sum(0.5 if is_unspaced(term[0]) else 1 for term in hit.matched if idf(term, english=False) >= TELLING_IDF)
    penalty = OTHER_LANGUAGE_PENALTY + MISSING_WORD_PENALTY * max(0, TELLING_WORDS - words)
    return hit._replace(score=hit.score - penalty, margin=hit.margin - penalty)


def adjusted(hit: Hit, stale: str, feedback: float) -> Hit:
    """Return a hit with its confidence, age, staleness and feedback added to its score.

    Only feedback also changes whether it passes the gate. Use counts play no part.
    """
    freshness = 0.5 ** (clock.age_in_days(hit.memory.valid_from) / HALF_LIFE_DAYS)
    trust_and_age = hit.memory.confidence * (0.5 if stale else 1) + 0.3 * freshness
    push = FEEDBACK_WEIGHT * feedback
    margin = hit.margin + push
    if abs(feedback) > 0.9:  # this very prompt: the user's word is final
        margin = math.copysign(max(gate.FOLLOWER_BAR + gate.STRONG_MARGIN + 0.5, margin * feedback), feedback)
    return hit._replace(score=hit.score + trust_and_age + push, margin=margin, stale=stale, feedback=feedback)


def less_thresholds(hits: Sequence[Hit]) -> list[Hit]:
    """Return the hits, each with the margin that its place requires taken off its own."""
    bars = gate.bars([hit.margin for hit in hits])
    return [hit._replace(margin=hit.margin - bar) for hit, bar in zip(hits, bars)]


def likeness(shared_terms: float, cosine: float) -> float:
    """Return how far feedback on one prompt carries over to another, from 0 to 1."""
    return max(0.0, min(1.0, (shared_terms - 0.25) / 0.5), min(1.0, (cosine - 0.55) / 0.3))


def newer_first(hits: Sequence[Hit]) -> list[Hit]:
    """Where two live memories disagree, put the newer in the higher place of the two, and mark both."""
    ordered = list(hits)
    words = {hit.memory.id: set(hit.memory.content.lower().split()) for hit in ordered[: COMPARED + FOLLOWING]}
    for high in range(min(len(ordered), COMPARED)):
        for low in range(high + 1, min(len(ordered), high + 1 + FOLLOWING)):
            one, other = ordered[high], ordered[low]
            shares_a_cue = not set(one.memory.cues).isdisjoint(other.memory.cues)
            may_conflict = shares_a_cue or _alike(words[one.memory.id], words[other.memory.id])
            if may_conflict and _in_conflict(one.memory, other.memory):
                older, newer = sorted((one, other), key=lambda hit: (hit.memory.valid_from, hit.memory.number))
                ordered[high] = newer._replace(
                    conflict=newer.conflict or f"newer than {older.memory.short_id}, which disagrees",
                    margin=newer.margin if newer.feedback < 0 else max(newer.margin, older.margin),
                )
                ordered[low] = older._replace(conflict=f"older than {newer.memory.short_id}, which disagrees")
    return ordered


def _alike(words: set[str], others: set[str]) -> bool:
    """Return whether two texts share enough words that they might disagree. This rules out most pairs cheaply."""
    shared = len(words & others)
    return min(len(words), len(others)) <= 3 or shared >= (len(words) + len(others) - shared) / 4


def _in_conflict(one: Memory, other: Memory) -> bool:
    from zmem.model.stance import in_conflict

    return one.live and other.live and in_conflict(one, other)
