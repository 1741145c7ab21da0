"""What is known about each candidate for a prompt, as numbers that mean the same in a store of any size."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import NamedTuple

from zmem.model.memory import GLOBAL, Similarities
from zmem.search.candidates import Candidate, Found
from zmem.search.idf import idf
from zmem.search.query import Query, phrases

TYPICAL_TERMS = 22  # of a memory's content; each cue adds about 5


class Evidence(NamedTuple):
    """How one candidate matches a query: its BM25 score, the terms in common, and the gate's features."""

    bm25: float
    matched: tuple[str, ...]  # the rarest first
    features: dict[str, float]


def keyword_match(terms: str, weights: dict[str, float], typical: float = 0) -> dict[str, float]:
    """Return what each of the query's terms adds to the BM25 score of a text with these indexed terms."""
    words = terms.replace("=", "").split()
    damping = 0.6 + 0.6 * len(words) / (typical or TYPICAL_TERMS + 5 * (terms.count("\n") - 1))
    counts: dict[str, int] = {}
    for word in sorted(filter(weights.__contains__, words)):
        counts[word] = counts.get(word, 0) + 1
    return {term: weights[term] * count * 2.2 / (count + damping) for term, count in counts.items()}


def _evidence(gains: dict[str, float], features: dict[str, float]) -> Evidence:
    return Evidence(sum(gains.values()), tuple(sorted(gains, key=gains.__getitem__, reverse=True)), features)


def gather_keywords(found: Found) -> list[Evidence]:
    """Return each candidate's keyword evidence alone. A search needs no more: the features are for the gate."""
    return [_evidence(keyword_match(candidate.terms, found.weights), {}) for candidate in found.candidates]


def gather(query: Query, found: Found, by_words: dict[str, Evidence] | None = None) -> list[Evidence]:
    """Return each candidate's evidence with all the gate's features, some of which compare it with the others.

    What its words show is kept in `by_words`, by id, for a second call on the same query once the model has answered.
    """
    scale = math.sqrt(sum(found.weights.values()) + 4)
    common = {
        "size": math.log(max(found.size, 10)),
        "brevity": 1 / (1 + len(query.terms)),
        "passages": math.log(max(1, len(query.passages))),
        "noise": found.spread / scale,  # how much an unrelated memory would score by chance
    }
    by_words = {} if by_words is None else by_words
    for candidate in found.candidates:
        if candidate.memory.id not in by_words:
            by_words[candidate.memory.id] = _word_evidence(query, found, candidate, scale)
    evidence = [_with_meaning(by_words[each.memory.id], each.similarities) for each in found.candidates]
    ranked = sorted((each.features["strength"] for each in evidence), reverse=True) + [0.0] * 6
    for each in evidence:
        own = each.features["strength"]
        each.features.update(
            common, behind=ranked[0] - own, ahead=max(0.0, own - ranked[1]), crowd=sum(ranked[2:6]) / 4
        )
    return evidence


def _word_evidence(query: Query, found: Found, candidate: Candidate, scale: float) -> Evidence:
    """Return the evidence that depends on one candidate's words alone."""
    lines = [line.split() for line in candidate.terms.split("\n")]
    gains, cues = keyword_match(candidate.terms, found.weights), lines[2:]
    bm25 = sum(gains.values())
    passage = max((sum(map(gains.__getitem__, each.terms.intersection(gains))) for each in query.passages), default=0)
    pairs = query.phrases & {phrase for line in lines for phrase in phrases(line)} if len(gains) > 1 else ()
    features = {
        "keywords": bm25 / scale / 3,
        "passage": math.log1p(passage),
        "cue_coverage": max((_coverage(cue, gains) for cue in cues), default=0.0),
        "phrases": math.log1p(len(pairs)),
        "identifiers": math.log1p(len(query.identifiers.intersection(gains))),
        "global": float(candidate.memory.namespace == GLOBAL),
        "strength": bm25 / scale / 3,
    }
    return _evidence(gains, features)


def _with_meaning(evidence: Evidence, similarities: Similarities | None) -> Evidence:
    """Return a copy of a candidate's evidence, with the features of its cosines if it has a vector."""
    features = dict(evidence.features)
    if similarities:
        prompt, whole, content, cue = similarities
        features |= {"meaning": prompt, "passage_meaning": whole, "content_meaning": content, "cue_meaning": cue}
        features["strength"] += 3 * whole
    return evidence._replace(features=features)


def _coverage(cue: list[str], matched: Container[str]) -> float:
    """Return the share of a cue's terms that the query has, weighted by idf."""
    known = [idf(term) for term in cue if term in matched]
    return sum(known) / (sum(map(idf, cue)) + 3) if known else 0.0
