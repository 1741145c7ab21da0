"""Marking the memories that the user has spoken against, until that is settled by a replacement or in review."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress

from zmem.model.errors import ZmemError
from zmem.model.escaping import escape_for_prompt
from zmem.model.memory import Memory
from zmem.model.text import one_line
from zmem.search.ranking import Hit
from zmem.storage.queue import LIVE_CAPTURE
from zmem.store.store import Store

QUOTED_CHARS = 200


def disputes_in(store: Store, namespaces: Sequence[str] | None) -> dict[str, str]:
    """Return the user's latest words against each disputed memory, by its id, ready to be shown to a model."""
    waiting = []
    with suppress(ZmemError, OSError):  # a damaged queue is reported elsewhere, and costs no memory
        waiting = store.candidates(namespaces)
    against = (item for item in waiting if item.get("replaces") and item.get("source") == LIVE_CAPTURE)
    return {item["replaces"]: _quoted(item["message"]) for item in against}


def disputes_about(store: Store, memories: Sequence[Memory], searched: Sequence[str] | None = None) -> dict[str, str]:
    """Return `disputes_in` the memories' own namespaces, and those that were `searched`: by default, this project's.

    A dispute waits in the project where it was typed, even if it is about a global memory.
    """
    # A token may not reach its own home, which is the global namespace if it was given only a prefix.
    if searched is None and store.scope.reaches(store.project.namespace):
        searched = store.recall_filter().namespaces
    return disputes_in(store, list(dict.fromkeys((*(searched or ()), *(memory.namespace for memory in memories)))))


def with_disputes(store: Store, hits: Sequence[Hit], searched: Sequence[str] | None = None) -> list[Hit]:
    """Return the hits, with the user's words on each that is disputed."""
    shown = [hit.memory for hit in hits if not hit.dropped]
    if not shown:
        return list(hits)
    disputes = disputes_about(store, shown, searched)
    return [hit._replace(disputed=disputes.get(hit.memory.id, "")) for hit in hits]


def _quoted(words: str) -> str:
    text = one_line(escape_for_prompt(words[: 4 * QUOTED_CHARS])).replace("[", "(").replace("]", ")")
    return json.dumps(text if len(text) <= QUOTED_CHARS else f"{text[:QUOTED_CHARS]}…", ensure_ascii=False)
