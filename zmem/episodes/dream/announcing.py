"""Telling the user, once, what dreams have saved without a review."""

from __future__ import annotations

from contextlib import suppress

from zmem.episodes.dream.journal import Journal, journals
from zmem.model.errors import NotFound
from zmem.model.headline import headline_of
from zmem.model.memory import Memory
from zmem.store.store import Store

RECENT_RUNS = 10  # whose logs the start of a session reads


def announcement(store: Store) -> str:
    """Return one line on the memories that the user has not been told of, or "", and note that they now have."""
    recent = sorted(journals(store.config), key=lambda journal: journal.path.stat().st_mtime)[-RECENT_RUNS:]
    memories, commands = [], []
    for journal in recent:
        ids = _untold(journal)
        if not ids:
            continue
        if live := _live(store, ids):
            memories += live
            commands.append(f"zmem dream --undo {journal.id}")
        journal.write("told", ids=ids)
    if not memories:
        return ""
    more = f" and {len(memories) - 1} more" if len(memories) > 1 else ""
    return f'saved from finished sessions: "{headline_of(memories[-1])}"{more}. To undo: {"; ".join(commands)}'


def _untold(journal: Journal) -> list[str]:
    """Return the ids of the memories that a run saved, and that no session has announced."""
    events = journal.events("saved", "told")
    told = {id for event in events if event["event"] == "told" for id in event["ids"]}
    saved = dict.fromkeys(event["id"] for event in events if event["event"] == "saved")
    return [id for id in saved if id not in told]


def _live(store: Store, ids: list[str]) -> list[Memory]:
    """Return those of the memories that have been neither retired nor purged."""
    found = []
    for id in ids:
        with suppress(NotFound):
            found.append(store.get(id))
    return [memory for memory in found if memory.live]
