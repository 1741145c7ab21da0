"""The stored memories that a new one may repeat or contradict."""

from __future__ import annotations

from zmem.model.memory import Embedding, Filter, Memory, Similar
from zmem.model.similarity import cosine_counts, overlap
from zmem.model.stance import in_conflict
from zmem.search.candidates import SearchBudget, by_keywords, with_meaning
from zmem.search.idf import idf
from zmem.search.query import read_query
from zmem.search.vector_search import QueryEmbedding, VectorSearch
from zmem.storage.tables import Tables

SEARCH_BUDGET = SearchBudget(postings=1_200, by_keywords=5, by_meaning=5)
RAREST_TERMS = 10  # a text that repeats or contradicts this one shares most of its rarest
NEAR_BY_WORDS = 0.5  # the share of words in common from which a memory is named to the writer


def neighbours(
    tables: Tables,
    memory: Memory,
    where: Filter,
    vector_search: VectorSearch,
    embedding: Embedding | None,
    min_cosine: float,
) -> list[Similar]:
    """Return the memories that are near a new one by words or by meaning: conflicts first, then the closest."""
    query = read_query(memory.content[:2000])
    rarest = sorted(query.terms, key=lambda term: (-idf(term), term))[:RAREST_TERMS]
    found = by_keywords(tables, query._replace(terms=frozenset(rarest)), where, SEARCH_BUDGET)
    if embedding:
        from zmem.search.vectors import content_vector

        found = with_meaning(
            tables,
            found,
            where,
            SEARCH_BUDGET,
            vector_search,
            QueryEmbedding(embedding.model, content_vector(embedding)),
        )
    similar = []
    for other in found.candidates:
        words = overlap(other.memory.content[:4000], memory.content[:4000])
        similarity = other.similarities.content if other.similarities else words
        conflict = in_conflict(other.memory, memory)
        near_in_meaning = similarity >= min_cosine and cosine_counts(other.memory.content, memory.content)
        if conflict or near_in_meaning or words >= NEAR_BY_WORDS:
            similar.append(Similar(other.memory, round(min(1.0, similarity), 3), conflict))
    return sorted(similar, key=lambda each: (not each.conflict, -each.similarity))[:3]
