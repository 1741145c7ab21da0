"""Finding the few dozen memories that are worth scoring, by keywords and by meaning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from zmem.model import Closeness, Filter, Memory
from zmem.recall.meaning import Meaning, Probe
from zmem.recall.query import Query
from zmem.recall.rarity import rarity
from zmem.storage.index import Index, Shelf
from zmem.storage.memories import Row
from zmem.storage.tables import Tables

COMPLETIONS = 8


class Effort(NamedTuple):
    postings: int  # rare terms are read first, so it is the common ones that go unread
    by_keywords: int
    by_meaning: int
    prefixes: bool = False  # let a term that no memory has stand for those that start with it


class Candidate(NamedTuple):
    memory: Memory
    terms: str
    closeness: Closeness | None


class Found(NamedTuple):
    candidates: list[Candidate]
    weights: dict[str, float]  # the rarity of each of the query's terms
    size: int  # memories in scope
    spread: float  # the standard deviation of the keyword score over all of them


def term_weights(
    index: Index, query: Query, shelves: Sequence[Shelf], *, prefixes: bool
) -> tuple[dict[str, int], dict[str, float], float]:
    """Each term's count and its rarity, and the spread of the keyword score."""
    size = sum(shelf.size for shelf in shelves)
    counts = index.counts(query.terms, shelves)
    if prefixes and len(query.terms) <= 8:
        for term in [term for term in query.terms if len(term) > 2 and not counts[term]]:
            counts |= index.counts(index.completions(term, shelves, COMPLETIONS), shelves)
    weights = {term: rarity(term, counts[term], size) for term in {*query.terms, *counts}}
    spread = math.sqrt(sum(weights[term] ** 2 * count / size * (1 - count / size) for term, count in counts.items()))
    return counts, weights, spread


def by_keywords(tables: Tables, query: Query, where: Filter, effort: Effort) -> Found:
    shelves = tables.index.shelves(where)
    counts, weights, spread = term_weights(tables.index, query, shelves, prefixes=effort.prefixes)
    scores = keyword_scores(tables.index, shelves, counts, weights, effort.postings, {})
    rows = _first_passing(tables, sorted(scores, key=scores.__getitem__, reverse=True), where, effort.by_keywords)
    candidates = [Candidate(row.memory, row.terms, None) for row in rows]
    return Found(candidates, weights, sum(shelf.size for shelf in shelves), spread)


def with_meaning(tables: Tables, found: Found, where: Filter, effort: Effort, meaning: Meaning, probe: Probe) -> Found:
    """Add the nearest vectors' memories, and say how close every candidate is."""
    from zmem.recall.vectors import closeness

    narrow = where.type or where.tag or where.signal or where.as_of
    nearest = meaning.nearest(tables, tables.index.shelves(where), probe, effort.by_meaning * (30 if narrow else 3))
    rows: list[Candidate | Row] = [*found.candidates, *_first_passing(tables, nearest, where, effort.by_meaning)]
    every = {row.memory.number: (row.memory, row.terms) for row in rows}
    embeddings = tables.vectors.of(list(every), probe.model)
    close = dict(zip(embeddings, closeness(probe.vectors, list(embeddings.values()))))
    return found._replace(candidates=[Candidate(*row, close.get(n)) for n, row in every.items()])


def keyword_scores(
    index: Index,
    shelves: Sequence[Shelf],
    counts: dict[str, int],
    weights: dict[str, float],
    budget: int,
    read: dict[str, list[int]],
) -> dict[int, float]:
    """A rough score, which counts each term once. The postings are left in `read`."""
    scores: dict[int, float] = {}
    for count, term in sorted((count, term) for term, count in counts.items()):
        if budget <= 0:
            break
        weight = weights[term]
        read[term] = index.postings(term, shelves, budget)
        found = dict.fromkeys(read[term], weight)
        found.update({n: scores[n] + weight for n in found.keys() & scores.keys()})
        scores.update(found)
        budget -= count + 25  # the look-up itself costs as much as that many postings
    return scores


def _first_passing(tables: Tables, numbers: Sequence[int], where: Filter, most: int) -> list[Row]:
    rows: list[Row] = []
    start, step = 0, most
    while len(rows) < most and start < len(numbers):
        rows += tables.memories.numbered(numbers[start : start + step], where)
        start, step = start + step, min(step * 4, 2000)
    return rows[:most]
