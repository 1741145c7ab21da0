"""Recalling the lessons for an error that the agent has just met."""

from __future__ import annotations

from collections.abc import Sequence

from zmem.model.redaction import mask_start
from zmem.model.shell import read_command
from zmem.model.terms import bare, terms
from zmem.search.idf import idf
from zmem.search.ranking import Hit
from zmem.session.injection import CONSIDERED, Context, assemble, record, seen_in
from zmem.store.store import Store

ANY_FAILURE = (
    "test tests FAILED failure passed error AssertionError assert expected received Traceback exception exit code"
)
QUOTED_TERMS = 3
QUOTED_IDF = 18.0  # "No such file or directory" falls far short of it


def at_failure(store: Store, command: str, errors: Sequence[str], session: str) -> Context:
    """Return the memories for an error, and record them for the session.

    The error lines are matched with their command and then, if nothing passes, alone: a long command can hide a short
    error.
    """
    where, hits, query = store.recall_filter(), [], ""
    particulars = _particulars(command, errors)
    for query in dict.fromkeys(("\n".join((mask_start(command, 300), *errors)).strip(), "\n".join(errors))):
        ranked = store.rank(query, where, CONSIDERED, gated=True)
        hits = [_unless_generic(_passed_if_quoting(hit, errors), particulars) for hit in ranked]
        if any(hit.margin >= 0 and not hit.dropped for hit in hits):
            break
    context = assemble(store, hits, seen_in(store, session))
    record(store, "failure", query, session, where, context)
    return context


def _particulars(command: str, errors: Sequence[str]) -> set[str]:
    """Return the terms that tell this failure from any other of the same program."""
    programs = " ".join(step[0] for step in read_command(command).steps)
    return set(map(bare, terms(" ".join((command[:300], *errors))))) - set(
        map(bare, terms(f"{ANY_FAILURE} {programs}"))
    )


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
