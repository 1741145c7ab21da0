"""The one ranking pipeline: read the query, find candidates, weigh the evidence, put them in order."""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import AbstractContextManager
from typing import Callable

from zmem.model import Filter, Memory
from zmem.recall import features, ranking
from zmem.recall.candidates import Effort, Found, by_keywords, with_meaning
from zmem.recall.meaning import Meaning, Probe
from zmem.recall.query import Query, read_query
from zmem.recall.ranking import Hit
from zmem.storage.tables import Feedback, Tables

GATED = Effort(postings=4_000, by_keywords=16, by_meaning=12)
FEEDBACK_READ = 8  # verdicts weighed for one query: those whose prompts share most words with it


def rank(
    reading: Callable[[], AbstractContextManager[Tables]],
    meaning: Meaning,
    staleness: Callable[[Memory], str],
    text: str,
    where: Filter,
    limit: int,
    *,
    gated: bool,
) -> list[Hit]:
    """Best first. A gated ranking orders by the gate's model; it is for the caller to drop what does not pass."""
    query = read_query(meaning.outgoing(text))
    if not query.terms or not limit:
        return []
    awaited = meaning.begin_probe(query.texts_to_embed())
    effort = GATED if gated else Effort(2_000 + 400 * limit, limit * 2 + 10, limit + 10, prefixes=True)
    with reading() as tables:
        found = by_keywords(tables, query, where, effort)
        verdicts = _verdicts(tables, found)
    probe = awaited()
    if probe:
        with reading() as tables:
            found = with_meaning(tables, found, where, effort, meaning, probe)
            verdicts = _verdicts(tables, found)
    evidence = features.gather(query, found) if gated else features.gather_keywords(found)
    hits = [ranking.hit_of(*pair, found, gated=gated) for pair in zip(found.candidates, evidence)]
    feedback = _feedback(query, verdicts, meaning, probe)
    best = sorted(filter(None, hits), key=lambda hit: -hit.score - 10 * feedback.get(hit.memory.id, 0))[: limit + 5]
    best = [ranking.adjusted(hit, staleness(hit.memory), feedback.get(hit.memory.id, 0.0)) for hit in best]
    best.sort(key=lambda hit: (-hit.score, -hit.memory.number))
    if gated and all(hit.margin < 0 for hit in best):
        return best[:limit]
    return ranking.newer_first(ranking.barred(best) if gated else best)[:limit]


def _verdicts(tables: Tables, found: Found) -> list[Feedback]:
    return tables.feedback([candidate.memory.id for candidate in found.candidates[:500]])


def _feedback(query: Query, verdicts: list[Feedback], meaning: Meaning, probe: Probe | None) -> dict[str, float]:
    """For each memory, the verdict given on the prompt most like this one, scaled by that likeness."""
    shared = {verdict: _shared_terms(query, verdict.prompt) for verdict in verdicts}
    closest = sorted(verdicts, key=shared.__getitem__, reverse=True)[:FEEDBACK_READ]
    theirs = meaning.probe([verdict.prompt for verdict in closest]) if probe and closest else None
    cosines = (theirs.vectors @ probe.vectors[0]).tolist() if probe and theirs else [0.0] * len(closest)
    votes = defaultdict(list)
    for verdict, cosine in zip(closest, cosines):
        votes[verdict.memory_id].append(ranking.likeness(shared[verdict], cosine) * (1 if verdict.useful else -1))
    return {memory_id: max(each, key=abs) for memory_id, each in votes.items()}


def _shared_terms(query: Query, prompt: str) -> float:
    other = read_query(prompt).terms
    return len(query.terms & other) / math.sqrt(len(query.terms) * len(other) or 1)
