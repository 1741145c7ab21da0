"""Finding the few dozen memories that are worth scoring, by keywords and by meaning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from zmem.model.memory import Filter, Memory, Similarities
from zmem.model.terms import is_unspaced
from zmem.search.idf import idf, is_common
from zmem.search.language import Language
from zmem.search.query import Query
from zmem.search.vector_search import QueryEmbedding, VectorSearch
from zmem.storage.index import Index, Partition
from zmem.storage.memories import Row
from zmem.storage.tables import Tables

COMPLETIONS = 8
MOST_INFLECTED = 40  # words of one query
ENDING, SHORTEST_STEM = 2, 4  # letters


class SearchBudget(NamedTuple):
    """How much a search reads, and how many candidates it takes by each method."""

    postings: int  # rare terms are read first, so it is the common ones that go unread
    by_keywords: int
    by_meaning: int
    prefixes: bool = False  # let a term that no memory has stand for those that start with it


class Candidate(NamedTuple):
    """A memory that is worth scoring, with its indexed terms and, if it has a vector, its cosines to the query."""

    memory: Memory
    terms: str
    similarities: Similarities | None


class Found(NamedTuple):
    """A query's candidates, with the statistics that their scores are measured against."""

    candidates: list[Candidate]
    weights: dict[str, float]  # the idf of each of the query's terms
    size: int  # memories in scope
    spread: float  # the standard deviation of the keyword score over all of them


def term_weights(
    index: Index, query: Query, partitions: Sequence[Partition], *, prefixes: bool
) -> tuple[dict[str, int], dict[str, float], float]:
    """Return how many memories have each of the query's terms, each term's idf, and the spread of the keyword score.

    With `prefixes`, a term that no memory has brings in those that start with it.
    """
    size = sum(partition.size for partition in partitions)
    counts = index.counts(query.terms, partitions)
    if prefixes and len(query.terms) <= 8:
        for term in [term for term in query.terms if (len(term) > 2 or is_unspaced(term[0])) and not counts[term]]:
            counts |= index.counts(index.completions(term, partitions, COMPLETIONS), partitions)
    english = query.language is Language.ENGLISH
    weights = {term: idf(term, counts[term], size, english=english) for term in {*query.terms, *counts}}
    spread = math.sqrt(sum(weights[term] ** 2 * count / size * (1 - count / size) for term, count in counts.items()))
    return counts, weights, spread


def with_inflections(tables: Tables, query: Query, where: Filter) -> Query:
    """Return the query with the stored forms of its words that are not English, and so have no stemmer.

    Two words count as forms of one if they differ only in their last few letters.
    """
    words = sorted(
        term
        for term in query.terms
        if len(term) >= SHORTEST_STEM and term.isalpha() and not is_common(term)
        if query.language is Language.OTHER_LATIN or not term.isascii()
    )
    if not words:
        return query
    partitions, forms = tables.index.partitions(where), {}
    for word in words[:MOST_INFLECTED]:
        stored = tables.index.completions(word[: max(SHORTEST_STEM, len(word) - ENDING)], partitions, COMPLETIONS)
        forms[word] = [form for form in stored if len(form) <= len(word) + ENDING]
    return query.with_forms(forms)


def by_keywords(tables: Tables, query: Query, where: Filter, search_budget: SearchBudget) -> Found:
    """Return the memories that pass the filter and have the highest rough keyword scores."""
    partitions = tables.index.partitions(where)
    counts, weights, spread = term_weights(tables.index, query, partitions, prefixes=search_budget.prefixes)
    scores = keyword_scores(tables.index, partitions, counts, weights, search_budget.postings, {})
    rows = _first_passing(
        tables, sorted(scores, key=scores.__getitem__, reverse=True), where, search_budget.by_keywords
    )
    candidates = [Candidate(row.memory, row.terms, None) for row in rows]
    return Found(candidates, weights, sum(partition.size for partition in partitions), spread)


def with_meaning(
    tables: Tables,
    found: Found,
    where: Filter,
    search_budget: SearchBudget,
    vector_search: VectorSearch,
    probe: QueryEmbedding,
) -> Found:
    """Return `found` with the memories of the nearest vectors added, and every candidate's cosines to the query."""
    from zmem.search.vectors import similarities_to

    narrow = where.type or where.tag or where.signal or where.as_of
    nearest = vector_search.nearest(
        tables, tables.index.partitions(where), probe, search_budget.by_meaning * (30 if narrow else 3)
    )
    rows: list[Candidate | Row] = [*found.candidates, *_first_passing(tables, nearest, where, search_budget.by_meaning)]
    every = {row.memory.number: (row.memory, row.terms) for row in rows}
    embeddings = tables.vectors.of(list(every), probe.model)
    close = dict(zip(embeddings, similarities_to(probe.vectors, list(embeddings.values()))))
    return found._replace(candidates=[Candidate(*row, close.get(n)) for n, row in every.items()])


def keyword_scores(
    index: Index,
    partitions: Sequence[Partition],
    counts: dict[str, int],
    weights: dict[str, float],
    budget: int,
    read: dict[str, list[int]],
) -> dict[int, float]:
    """Return a rough score, the sum of its terms' idf, for each memory, reading at most about `budget` postings.

    The rarest terms are read first. Their postings are left in `read`.
    """
    scores: dict[int, float] = {}
    for count, term in sorted((count, term) for term, count in counts.items()):
        if budget <= 0:
            break
        weight = weights[term]
        read[term] = index.postings(term, partitions, budget)
        found = dict.fromkeys(read[term], weight)
        found.update({n: scores[n] + weight for n in found.keys() & scores.keys()})
        scores.update(found)
        budget -= count + 25  # the look-up itself costs as much as that many postings
    return scores


def _first_passing(tables: Tables, numbers: Sequence[int], where: Filter, most: int) -> list[Row]:
    """Return the first `most` of these rows that pass the filter, reading in growing batches."""
    rows: list[Row] = []
    start, step = 0, most
    while len(rows) < most and start < len(numbers):
        rows += tables.memories.numbered(numbers[start : start + step], where)
        start, step = start + step, min(step * 4, 2000)
    return rows[:most]
