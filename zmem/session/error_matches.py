"""Matching memories against the lines of an error, whether the agent has met it or the user has pasted it."""

from __future__ import annotations

from collections.abc import Sequence

from zmem.model.memory import Filter
from zmem.model.shell import read_command
from zmem.model.terms import bare, terms
from zmem.search.idf import idf
from zmem.search.ranking import Hit
from zmem.store.store import Store

# Added to the best hit's margin. A program's words, unlike a person's, seldom match a memory by chance.
ERROR_ALLOWANCE = 1.5
RARE_IDF = 7.5
ANY_FAILURE = (
    "test tests FAILED failure passed error AssertionError assert expected received Traceback exception exit code"
)
QUOTED_TERMS = 3
QUOTED_IDF = 18.0  # "No such file or directory" falls far short of it


def matches_for_error(
    store: Store, query: str, command: str, errors: Sequence[str], where: Filter, limit: int
) -> list[Hit]:
    """Return the best matches for a query of error lines. One that shares only generic words is marked as dropped."""
    particulars = _particulars(command, errors)
    hits = store.rank(query, where, limit, gated=True)
    if hits and hits[0].feedback >= 0 and (command or _has_the_cause(hits[0], errors)):
        hits[0] = hits[0]._replace(margin=hits[0].margin + ERROR_ALLOWANCE)
    return [_unless_generic(_passed_if_quoting(hit, errors), particulars) for hit in hits]


def _has_the_cause(hit: Hit, errors: Sequence[str]) -> bool:
    """Return whether a hit has the rare name in which pasted output ends. Its other lines may be about anything."""
    last_line = terms(errors[-1]) if errors else []
    if not last_line:
        return False
    name = bare(last_line[-1])
    return idf(name) >= RARE_IDF and name in hit.matched


def _particulars(command: str, errors: Sequence[str]) -> set[str]:
    """Return the terms that tell this failure from any other of the same program."""
    programs = " ".join(step[0] for step in read_command(command).steps)
    said = terms(" ".join((command[:300], *errors)))
    generic = terms(f"{ANY_FAILURE} {programs}")
    return set(map(bare, said)) - set(map(bare, generic))


def _unless_generic(hit: Hit, particulars: set[str]) -> Hit:
    """Drop a hit that shares with the error only what every failure says, such as that a test has failed."""
    if hit.margin < 0 or hit.feedback > 0 or any(term in particulars and not term.isdigit() for term in hit.matched):
        return hit
    return hit._replace(dropped="it has nothing of this error in particular")


def _passed_if_quoting(hit: Hit, errors: Sequence[str]) -> Hit:
    """Let a hit pass the gate if its memory has a distinctive stretch of the error, word for word."""
    if hit.margin >= 0 or hit.feedback < 0 or len(hit.matched) < QUOTED_TERMS:
        return hit
    own = " | ".join(f" {' '.join(terms(text[:4000]))} " for text in (hit.memory.content, *hit.memory.cues))
    for words in map(terms, errors):
        for start in range(len(words)):
            end = start
            while end < len(words) and f" {' '.join(words[start : end + 1])} " in own:
                end += 1
            if end - start >= QUOTED_TERMS and sum(map(idf, words[start:end])) >= QUOTED_IDF:
                return hit._replace(margin=0.0)
    return hit
