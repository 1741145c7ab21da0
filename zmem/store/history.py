"""The history of a memory: its versions, and the events that saved, retired and restored them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from zmem.model import clock
from zmem.model.memory import Memory
from zmem.storage.memories import Memories

SAME_WRITE_SECONDS = 60  # a new version is dated before it is embedded, and the old one is retired after that


class Event(NamedTuple):
    """One thing that happened to a version of a memory."""

    at: str
    action: Literal["saved", "retired", "restored"]
    id: str
    other: str = ""  # the version whose place it took; for "retired", the memory that took its place
    reason: str = ""


def successors(memories: Memories, memory: Memory) -> list[Memory]:
    """Return the chain of versions that followed a memory, oldest first."""
    chain = {memory.id: memory}
    while memory.superseded_by and memory.superseded_by not in chain:
        following = memories.find(memory.superseded_by)
        if not following:
            break
        memory = chain[following.id] = following
    return list(chain.values())[1:]


def earlier_versions(memories: Memories, memory: Memory) -> list[Memory]:
    """Return a memory and all that it superseded, directly or not."""
    found, waiting = {memory.id: memory}, [memory]
    while waiting:
        for earlier in memories.predecessors(waiting.pop().id):
            if earlier.id not in found:
                found[earlier.id] = earlier
                waiting.append(earlier)
    return list(found.values())


def _linked(memories: Memories, memory: Memory) -> list[Memory]:
    """Return the versions that are linked to a memory now, with the last successor at the end."""
    latest = [memory, *successors(memories, memory)][-1]
    return earlier_versions(memories, latest)[::-1]


def versions(memories: Memories, memory: Memory) -> list[Memory]:
    """Return every version of a memory, oldest first.

    A link that was undone still joins two versions, unless both sides live on as memories of their own.
    """
    found = {each.id: each for each in _linked(memories, memory)}
    waiting, has_undone_links = list(found), False
    while waiting:
        for other in memories.formerly_linked(waiting.pop()):
            has_undone_links = True
            if other.id in found:
                continue
            side = _linked(memories, other)
            if not (side[-1].live and any(each.live for each in found.values())):
                found.update((each.id, each) for each in side)
                waiting += [each.id for each in side]
    # Within one second the links decide, since an import may have written the rows in another order.
    # After an undo they may point backwards, and the order of the rows is the better guide.
    return sorted(found.values(), key=lambda each: (each.ingestion_ts, each.number if has_undone_links else 0))


def current(versions: Sequence[Memory]) -> Memory:
    """Return the live one of a memory's versions, or else the newest."""
    return next((memory for memory in versions if memory.live), versions[-1])


def events(memories: Memories, memory: Memory) -> list[Event]:
    """Return what happened to a memory's versions, oldest first. An edit or a restore is one event."""
    pending = {each.id: _own_events(memories, each) for each in versions(memories, memory)}
    ordered: list[Event] = []
    live: set[str] = set()
    while heads := [own[0] for own in pending.values() if own]:
        if ordered and (displaced := next((each for each in heads if _made_room_for(each, ordered[-1])), None)):
            event = displaced
            ordered[-1] = ordered[-1]._replace(other=event.id, reason=event.reason)
        else:
            awaited = {each.other for each in heads}
            event = min(heads, key=lambda each: (each.at, _order_within_a_second(each, live, awaited)))
            ordered.append(event)
        pending[event.id].pop(0)
        if event.action == "retired":
            live.discard(event.id)
        else:
            live.add(event.id)
    return ordered


def _own_events(memories: Memories, memory: Memory) -> list[Event]:
    """Return the events of one version, in order."""
    own = [Event(memory.ingestion_ts, "saved", memory.id)]
    for undone in memories.undone_retirements(memory.id):
        own.append(Event(undone.retired_at, "retired", memory.id, undone.successor, undone.reason))
        own.append(Event(undone.undone_at, "restored", memory.id))
    if memory.superseded_at:
        own.append(
            Event(memory.superseded_at, "retired", memory.id, memory.superseded_by or "", memory.supersede_reason)
        )
    return own


def _made_room_for(event: Event, arrival: Event) -> bool:
    """Return whether an event is the retirement that came with another version's being saved or restored."""
    if event.action != "retired" or event.other != arrival.id or arrival.action == "retired" or arrival.other:
        return False
    return abs(clock.age_in_days(arrival.at) - clock.age_in_days(event.at)) * clock.DAY <= SAME_WRITE_SECONDS


def _order_within_a_second(event: Event, live: Collection[str], awaited: Collection[str]) -> int:
    """Return an event's rank among those with the same time. A successor is live before anything gives way to it."""
    if event.action != "retired":
        return 1 if event.id in awaited else 2
    return 0 if not event.other or event.other in live else 3
