"""Reversing a run. What the user has accepted, dropped or edited since then stays as they left it."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from zmem.episodes import files
from zmem.episodes.dream import marks, proposing
from zmem.episodes.dream.journal import Event, Journal
from zmem.episodes.episode_store import EpisodeStore
from zmem.model.errors import NotFound, Refused
from zmem.store import review, writing
from zmem.store.store import Store

REASON = "its dream was undone"


def undo(store: Store, journal: Journal) -> dict[str, int]:
    """Withdraw a run's candidates, retire what it saved, and revert what it filled in. Return counts of each.

    Every step may be taken twice, so an undo that was killed is finished by another.
    """
    if journal.summary()["status"] == "undone":
        raise Refused(f"run {journal.id} is already undone")
    proposing.accept_verified(store, only=journal.id)  # or one that was saved but not logged would be missed
    waiting = [item for item in marks.waiting(store) if item["run"] == journal.id]
    counts = Counter(withdrawn=len(waiting), retired=0, emptied=0, kept=0)
    freed = [item["mark"] for item in waiting]
    first_events = {(event["event"], event["id"]): event for event in reversed(journal.events("saved", "filled"))}
    for event in first_events.values():
        with suppress(NotFound):  # purged
            outcome = _retire(store, event) if event["event"] == "saved" else _empty(store, event)
            counts[outcome] += 1
            if outcome == "retired":
                freed.append(event["mark"])
    for event in journal.events("episode"):
        decided = review.decided_marks(store, event["id"])
        review.set_decided_marks(store, event["id"], [mark for mark in decided if mark not in freed])
        with suppress(NotFound):
            _rewind(EpisodeStore(store), event, journal.id, freed)
    store.dismiss(waiting)
    journal.write("status", status="undone")
    return dict(counts)


def _retire(store: Store, event: Event) -> str:
    """Supersede a memory that the run saved, unless it has changed since. Return "retired" or "kept"."""
    memory = store.get(event["id"])
    if memory.supersede_reason != REASON:
        if proposing.state_of(memory) != event["state"]:
            return "kept"
        store.supersede(memory.id, reason=REASON)
    for earlier in store.history(memory.id):
        if earlier.superseded_by == memory.id and earlier.supersede_reason == writing.REWORDED:
            store.undo(earlier.id)
    return "retired"


def _empty(store: Store, event: Event) -> str:
    """Clear the fields that the run filled in, unless they have changed since. Return "emptied" or "kept"."""
    memory = store.get(event["id"])
    same = {
        name: "" if name == "headline" else ()
        for name, then in event["fields"].items()
        if marks.checksum(getattr(memory, name)) == then
    }
    if not (same and memory.live):
        return "kept"
    store.edit(memory.id, None, reason="", **same)
    return "emptied"


def _rewind(episode_store: EpisodeStore, event: Event, run: str, freed: list[marks.Mark]) -> None:
    """Put an episode's summary and reading place back to what they were before the run, and drop `freed` marks."""
    episode = episode_store.get(event["id"])
    kept = [mark for mark in marks.note(episode, "marks", []) if mark not in freed]
    if marks.note(episode, "run") != run:  # a later run has built on this one
        episode_store.annotate(episode.id, marks=kept)
        return
    summary = ""
    for _, state, _ in files.batches(episode_store.path(episode.id)):
        if state.get("notes", {}).get("run") == run:
            break
        summary = state.get("summary", summary)
    dreamed, offset = event["place"]
    episode_store.annotate(
        episode.id, summary, marks=kept, dreamed=dreamed, offset=offset, run=event["run"], undone_at=episode.turns
    )
