"""How well each memory matched a session's last prompts. It decides among the memories that one tool call triggers."""

from __future__ import annotations

import json
from collections.abc import Sequence

from zmem.search.ranking import Hit
from zmem.store.store import Store

NOTE = "relevance"
KEPT = 40
FADING = 1.0  # the margin that a match loses with each later prompt
UNMATCHED = -30.0


def relevance_in(store: Store, session: str) -> dict[str, float]:
    """Return the recent margin of each memory that has matched a session's prompts, by its short id."""
    notes = store.state.session_notes(store.scope.session_key(session), NOTE) if session else []
    return dict(json.loads(notes[-1][1])) if notes else {}


def note_relevance(store: Store, session: str, hits: Sequence[Hit]) -> None:
    """Add a prompt's matches to those of its session, so that a follow-up such as "go on" leaves them in place."""
    if not (session and hits):
        return
    margins = {short_id: margin - FADING for short_id, margin in relevance_in(store, session).items()}
    for hit in hits:
        margins[hit.memory.short_id] = max(round(hit.margin, 1), margins.get(hit.memory.short_id, UNMATCHED))
    best = sorted(margins.items(), key=lambda item: -item[1])[:KEPT]
    store.state.push(store.scope.session_key(session), NOTE, json.dumps(dict(best)), alone=True)
