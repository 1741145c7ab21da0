"""The stored memories that a new one may repeat or contradict."""

from __future__ import annotations

from zmem.model import Embedding, Filter, Memory, Similar
from zmem.recall.candidates import Effort, by_keywords, with_meaning
from zmem.recall.meaning import Meaning, Probe
from zmem.recall.query import read_query
from zmem.recall.rarity import rarity
from zmem.recall.similarity import cosine_counts, disagree, overlap
from zmem.storage.tables import Tables

EFFORT = Effort(postings=1_200, by_keywords=5, by_meaning=5)
TELLING_TERMS = 10  # a text that repeats or contradicts this one shares most of its rarest
NEAR_BY_WORDS = 0.5  # the share of words in common from which a memory is named to the writer


def neighbours(
    tables: Tables, memory: Memory, where: Filter, meaning: Meaning, embedding: Embedding | None, min_cosine: float
) -> list[Similar]:
    """Return the memories that are near a new one by words or by meaning: conflicts first, then the closest."""
    query = read_query(memory.content[:2000])
    telling = sorted(query.terms, key=lambda term: (-rarity(term), term))[:TELLING_TERMS]
    found = by_keywords(tables, query._replace(terms=frozenset(telling)), where, EFFORT)
    if embedding:
        from zmem.recall.vectors import content_vector

        found = with_meaning(tables, found, where, EFFORT, meaning, Probe(embedding.model, content_vector(embedding)))
    similar = []
    for other in found.candidates:
        words = overlap(other.memory.content[:4000], memory.content[:4000])
        similarity = other.closeness.content if other.closeness else words
        conflict = words > 0.3 and disagree(other.memory.content, memory.content)
        near_in_meaning = similarity >= min_cosine and cosine_counts(other.memory.content, memory.content)
        if conflict or near_in_meaning or words >= NEAR_BY_WORDS:
            similar.append(Similar(other.memory, round(min(1.0, similarity), 3), conflict))
    return sorted(similar, key=lambda each: (not each.conflict, -each.similarity))[:3]
