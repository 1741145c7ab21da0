"""Review decisions as a user makes them: each says what it did, and is noted so that it can be undone.

`review` has what a decision does. The notes are part of the state of sessions, so a token finds only its own, and they
go with an old session's notes or with a purge.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from zmem.model.errors import NotFound, Refused
from zmem.model.fields import SETTABLE
from zmem.model.memory import GLOBAL, Filter, Memory, Saved, memory_from
from zmem.storage.queue import MERGE, Candidate
from zmem.store import profile, review, serializers
from zmem.store.store import Store
from zmem.store.trust import RETIREMENT

SESSION, KEY = "review", "decided"
UNDONE = "undone in review"
MOST_REPEATS = 10  # memories close to a text, among which any that it merely repeats will be

Row = dict[str, Any]


class Decision(NamedTuple):
    """What a decision did."""

    action: str  # accepted, released, retired, merged, settled, dropped or kept
    message: str
    saved: Saved | None = None

    @property
    def saved_id(self) -> str:
        return self.saved.memory.id if self.saved else ""


class _Note(NamedTuple):
    """What it takes to undo a decision."""

    item: Candidate
    changes: list[tuple[Row | None, Row]]  # each memory before, if it existed, and after
    added_fact: str = ""
    removed_fact: str = ""


def accept(store: Store, item: Candidate, text: str | None = None, into: str | None = None, **fields: Any) -> Decision:
    """Accept a candidate as `review.accept` does."""
    before = concerned(store, item, text, into)
    saved = review.accept(store, item, text, into, **fields)
    note(store, item, before, saved)
    if saved.action == "retired":
        return Decision("retired", f"retired {saved.memory.short_id}", saved)
    if item.get("type") == review.CONFLICT:
        return _settled(saved)
    if item.get("type") == review.HELD:
        return Decision("released", f"released {saved.memory.short_id}{_in_place_of(saved)}", saved)
    if saved.action == "refreshed":
        return Decision("accepted", f"{saved.memory.short_id} says this already", saved)
    held = ", held for review" if saved.memory.held else ""
    return Decision("accepted", f"saved as {saved.memory.short_id}{_in_place_of(saved)}{held}", saved)


def let_the_older_win(store: Store, item: Candidate) -> Decision:
    """Settle a conflict for its older memory."""
    before = concerned(store, item)
    saved = review.let_the_older_win(store, item)
    note(store, item, before, saved)
    return _settled(saved)


def _settled(saved: Saved) -> Decision:
    return Decision("settled", f"kept {saved.memory.short_id}{_in_place_of(saved)}", saved)


def _in_place_of(saved: Saved) -> str:
    return f", and retired {saved.previous.short_id}" if saved.previous and not saved.previous.live else ""


def accept_fact(store: Store, item: Candidate, text: str | None = None) -> Decision:
    """Write a candidate for the profile to core.md."""
    before = set(profile.facts(store.config.core))
    review.accept_fact(store, item, text)
    after = set(profile.facts(store.config.core))
    _keep(store, _Note(item, [], min(after - before, default=""), min(before - after, default="")))
    return Decision("accepted", "added to the profile" if after - before else "the profile says this already")


def drop(store: Store, item: Candidate) -> Decision:
    """Reject a candidate as `review.drop` does."""
    before = _found(store, [item["id"]]) if item.get("type") == review.HELD else {}
    review.drop(store, item)
    note(store, item, before)
    if item.get("type") in (review.CONFLICT, MERGE):
        return Decision("kept", "kept both " + " and ".join(id[:8] for id in item["memories"]))
    if item.get("type") == RETIREMENT and "replaces" in item:
        return Decision("kept", f"kept {item['replaces'][:8]}")
    return Decision("dropped", f"dropped {item['id'][:8]}")


def concerned(store: Store, item: Candidate, text: str | None = None, into: str | None = None) -> dict[str, Memory]:
    """Return, by id, the memories that accepting a candidate may change: those it names, and those it may repeat."""
    named = _found(store, [*item.get("memories", ()), item.get("replaces"), into])
    if item.get("type") == review.HELD:
        held = store.get(item["id"])
        named |= {held.id: held} | _found(store, [held.facts.get("replaces")])
    names = {*store.namespace_aliases(item["namespace"]), GLOBAL, *(each.namespace for each in named.values())}
    where = Filter(tuple(filter(store.scope.reaches, names)), held=True)
    close = store.rank(text or review.candidate_text(item), where, MOST_REPEATS)
    return _found(store, [hit.memory.id for hit in close]) | named


def _found(store: Store, ids: Iterable[str | None]) -> dict[str, Memory]:
    return {memory.id: memory for memory in map(store.find, filter(None, ids)) if memory}


def note(store: Store, item: Candidate, before: dict[str, Memory], saved: Saved | None = None) -> None:
    """Note how a decision has changed the memories that were as in `before`, and which one it added."""
    if saved and saved.previous:
        before = {saved.previous.id: saved.previous._replace(superseded_at=None, superseded_by=None)} | before
    after = _found(store, [*before, saved.memory.id if saved else None])
    changes = [
        (serializers.whole(before[id]) if id in before else None, serializers.whole(memory))
        for id, memory in after.items()
        if memory != before.get(id)
    ]
    _keep(store, _Note(item, changes))


def _keep(store: Store, decided: _Note) -> None:
    store.state.push(store.scope.session_key(SESSION), KEY, json.dumps(decided))


def undo(store: Store, prefix: str = "") -> tuple[Candidate, str]:
    """Undo the last decision, or the last on the candidate with this id. Returns the candidate, and what happened.

    Raises `Refused`, and changes nothing, if a memory that the decision left has been replaced since.
    """
    if store.scope.agent:
        raise Refused("only the user can undo a decision: `zmem review --undo`, in their own terminal")
    store.scope.check_write()
    session = store.scope.session_key(SESSION)
    for _, stored in reversed(store.state.session_notes(session, KEY)):
        decided = _Note(*json.loads(stored))
        if decided.item["id"].startswith(prefix.lower()) and store.scope.reaches(decided.item["namespace"]):
            message = _revert(store, decided)
            store.state.pop(session, KEY, stored.__eq__)
            return decided.item, message
    which = f"decision on {prefix[:40]}" if prefix else "decision"
    raise NotFound(f"there is no recent {which} to undo")


def _revert(store: Store, decided: _Note) -> str:
    """Put the memories, the profile and the queue back as they were, and return what happened."""
    item, done = decided.item, _revert_memories(store, decided.changes)
    if decided.added_fact or decided.removed_fact:
        added = profile.key(decided.added_fact) if decided.added_fact else ""
        profile.change(store.config, decided.removed_fact or None, added)
        done.append("changed the profile back")
    review.reopen(store, item)
    if any(each["id"] == item["id"] for each in review.waiting(store, [item["namespace"]])):
        done.append(f"{item['id'][:8]} waits for review again")
    return f"undone: {'; '.join(done)}" if done else "undone"


def _revert_memories(store: Store, noted: list[tuple[Row | None, Row]]) -> list[str]:
    """Retire the memories that a decision added, and restore those that it changed. Return a phrase for each."""
    changes = [
        (memory_from(before) if before else None, memory_from(after), now)
        for before, after in noted
        if (now := store.find(after["id"]))  # a store that was restored since may lack it
    ]
    for _, after, now in changes:
        if now.superseded_by and now.superseded_by != after.superseded_by:
            raise Refused(
                f"this cannot be undone: {now.short_id} has been replaced since; see `zmem history {now.short_id}`"
            )
    done = []
    for before, _, now in changes:
        if not before and now.live:
            store.supersede(now.id, reason=UNDONE)
            done.append(f"retired {now.short_id}")
    for before, after, now in changes:
        if not before:
            continue
        if before.live and not after.live and not now.live:
            now = store.restore(now.id, beside=True).memory
            done.append(f"restored {now.short_id}")
        if now.live and (fields := _former_fields(before, after, now)):
            store.change(now.id, None, fields)
    return done


def _former_fields(before: Memory, after: Memory, now: Memory) -> dict[str, Any]:
    """Return the old values of the fields that a decision changed, unless they have changed again since."""
    changed = (name for name in SETTABLE if getattr(before, name) != getattr(after, name))
    names = [name for name in changed if getattr(now, name) == getattr(after, name)]
    if "signal" in names:  # a signal that is given alone resets these
        names += ["confidence", "evidence"]
    return {name: getattr(before, name) for name in names}
