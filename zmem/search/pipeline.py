"""The one ranking pipeline: read the query, find candidates, weigh the evidence, put them in order."""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import AbstractContextManager
from typing import Callable

from zmem.model.memory import Filter, Memory
from zmem.model.text import folded
from zmem.search import features, ranking
from zmem.search.candidates import Found, SearchBudget, by_keywords, with_inflections, with_meaning
from zmem.search.language import Language
from zmem.search.query import Passage, Query, read_query
from zmem.search.ranking import Hit
from zmem.search.vector_search import QueryEmbedding, VectorSearch
from zmem.storage.tables import Feedback, Tables

GATED = SearchBudget(postings=4_000, by_keywords=16, by_meaning=12)
DECISIVE_MARGIN = 2.0
FEEDBACK_READ = 8  # verdicts weighed for one query: those whose prompts share most words with it


def rank(
    reading: Callable[[], AbstractContextManager[Tables]],
    vector_search: VectorSearch,
    staleness: Callable[[Memory], str],
    text: str,
    where: Filter,
    limit: int,
    *,
    gated: bool,
) -> list[Hit]:
    """Return up to `limit` memories that match a text, best first.

    A `gated` ranking orders by the gate's model; it is for the caller to drop what does not pass.
    """
    query = read_query(vector_search.outgoing(text))
    if not query.terms or not limit:
        return []
    by_meaning = _trusts_meaning(vector_search, query, gated=gated)
    keywords_first = gated and query.is_long
    await_embedding = (
        vector_search.begin_embedding(query.texts_to_embed()) if by_meaning and not keywords_first else None
    )
    search_budget = GATED if gated else SearchBudget(2_000 + 400 * limit, limit * 2 + 10, limit + 10, prefixes=True)
    with reading() as tables:
        query = with_inflections(tables, query, where)
        found = by_keywords(tables, query, where, search_budget)
        verdicts = _verdicts(tables, found)
    by_words: dict[str, features.Evidence] = {}
    if by_meaning and keywords_first and not _keywords_decide(found, features.gather(query, found, by_words)):
        await_embedding = vector_search.begin_embedding(query.texts_to_embed(_promising(query, found)))
    probe = await_embedding() if await_embedding else None
    if probe:
        with reading() as tables:
            found = with_meaning(tables, found, where, search_budget, vector_search, probe)
            verdicts = _verdicts(tables, found)
    evidence = features.gather(query, found, by_words) if gated else features.gather_keywords(found)
    hits = [ranking.hit_of(*pair, found, gated=gated) for pair in zip(found.candidates, evidence)]
    if gated and query.language is not Language.ENGLISH:
        hits = [ranking.less_for_language(hit) for hit in hits if hit]
    feedback = _feedback(query, verdicts, vector_search, probe)
    best = sorted(filter(None, hits), key=lambda hit: -hit.score - 10 * feedback.get(hit.memory.id, 0))[: limit + 5]
    best = [ranking.adjusted(hit, staleness(hit.memory), feedback.get(hit.memory.id, 0.0)) for hit in best]
    best.sort(key=lambda hit: (-hit.score, -hit.memory.number))
    if gated and all(hit.margin < 0 for hit in best):
        return best[:limit]
    return ranking.newer_first(ranking.less_thresholds(best) if gated else best)[:limit]


def _trusts_meaning(vector_search: VectorSearch, query: Query, *, gated: bool) -> bool:
    """Return whether the embedder knows the query's language. To the local one, any two Russian texts are alike.

    A search shows its results to someone who judges them, so there a guess from Latin letters is not enough.
    """
    if not vector_search.knows_only_english or query.language is Language.ENGLISH:
        return True
    return query.language is Language.OTHER_LATIN and not gated


def _keywords_decide(found: Found, evidence: list[features.Evidence]) -> bool:
    """Return whether the store is empty, or keywords match a memory so clearly that the model would choose it too."""
    hits = (ranking.hit_of(*pair, found, gated=True) for pair in zip(found.candidates, evidence))
    return not found.size or any(hit and hit.margin >= DECISIVE_MARGIN for hit in hits)


def _promising(query: Query, found: Found) -> list[Passage]:
    """Return the two passages of a long prompt that share the most telling words with one of the best candidates."""
    stored = [set(candidate.terms.replace("=", "").split()) for candidate in found.candidates[:6]]

    def weight(passage: Passage) -> float:
        return max((sum(found.weights.get(term, 0) for term in passage.terms & each) for each in stored), default=0)

    return sorted(query.passages, key=weight, reverse=True)[:2]


def _verdicts(tables: Tables, found: Found) -> list[Feedback]:
    """Return the feedback that has been given on the candidates."""
    return tables.feedback([candidate.memory.id for candidate in found.candidates[:500]])


def _feedback(
    query: Query, verdicts: list[Feedback], vector_search: VectorSearch, probe: QueryEmbedding | None
) -> dict[str, float]:
    """Return, for each memory, the verdict on the prompt most like this one: from -1 to 1, by that likeness.

    Among prompts that are fully alike, this very prompt wins, and then the newest. `verdicts` come oldest first.
    """
    shared = {verdict: _shared_terms(query, verdict.prompt) for verdict in verdicts}
    closest = sorted(verdicts, key=shared.__getitem__)[-FEEDBACK_READ:]
    theirs = vector_search.probe([verdict.prompt for verdict in closest]) if probe and closest else None
    cosines = (theirs.vectors @ probe.vectors[0]).tolist() if probe and theirs else [0.0] * len(closest)
    votes = defaultdict(list)
    for verdict, cosine in zip(closest, cosines):
        is_exact = folded(verdict.prompt) == folded(query.text)
        likeness = ranking.likeness(shared[verdict], cosine)
        votes[verdict.memory_id].append((likeness, is_exact, verdicts.index(verdict), 1 if verdict.useful else -1))
    return {memory_id: max(each)[0] * max(each)[-1] for memory_id, each in votes.items()}


def _shared_terms(query: Query, prompt: str) -> float:
    """Return the cosine between the query's set of terms and another prompt's."""
    other = read_query(prompt).terms
    return len(query.terms & other) / math.sqrt(len(query.terms) * len(other) or 1)
