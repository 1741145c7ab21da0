"""Recalling the lessons for an error that the agent has just met."""

from __future__ import annotations

from collections.abc import Sequence

from zmem.model.redaction import mask_start
from zmem.session.error_matches import matches_for_error
from zmem.session.injection import CONSIDERED, Context, assemble, record, seen_in
from zmem.store.store import Store


def at_failure(store: Store, command: str, errors: Sequence[str], session: str) -> Context:
    """Return the memories for an error, and record them for the session.

    The error lines are matched with their command and then, if nothing passes, alone: a long command can hide a short
    error.
    """
    where, hits, query = store.recall_filter(), [], ""
    with_command = "\n".join((mask_start(command, 300), *errors)).strip()
    for query in dict.fromkeys((with_command, "\n".join(errors))):
        hits = matches_for_error(store, query, command, errors, where, CONSIDERED)
        if any(hit.margin >= 0 and not hit.dropped for hit in hits):
            break
    context = assemble(store, hits, seen_in(store, session))
    record(store, "failure", query, session, where, context)
    return context
