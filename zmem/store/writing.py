"""What a write does to the memories that are already there. Each function runs inside one transaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from zmem.model import clock
from zmem.model.edits import stamped
from zmem.model.errors import Refused
from zmem.model.fields import FIELDS
from zmem.model.memory import LIST_FIELDS, MAX_CUES, Memory, Saved, Similar, join_tags
from zmem.model.sameness import same_meaning
from zmem.storage.memories import Memories
from zmem.store import history
from zmem.store.staleness import follows_source

REWORDED = "reworded"
UNDONE = "undone"
LEFT_ITS_FILE = "its file no longer says this"
CONSOLIDATED = "consolidated into "
# A source and evidence belong with other fields, and lists and tags are joined.
_FILLED_IF_EMPTY = tuple(
    field.name
    for field in FIELDS
    if field.kind in ("text", "line", "date", "switch", "facts") and field.name not in ("source_ref", "evidence")
)


def save(memories: Memories, new: Memory, names: Sequence[str], similar: Sequence[Similar], *, typed: bool) -> Saved:
    """Add `new`, unless a memory in `names` says the same. A text that differs in any other way is kept beside it.

    `similar` was found before the transaction, so each is read again. Unless the writer chose a type (`typed`), the
    stored type stays.
    """
    near = (memories.find(each.memory.id) for each in similar if each.memory.namespace in names)
    stored = [*memories.with_text(new.content, names), *filter(None, near)]
    same = [memory for memory in stored if _may_merge(memory, new) and same_meaning(memory.content, new.content)]
    if not same:
        memories.put(new)
        return Saved(new, "added", similar=tuple(similar))
    old = next((memory for memory in same if memory.content == new.content), same[0])
    if not typed:
        new = new._replace(type=old.type)
    if old.content == new.content or not _takes_its_place(old, new):
        return Saved(_refresh(memories, old, new), "refreshed", old)
    new = absorbing(new, old)
    memories.put(new)
    return Saved(new, "reworded", retire(memories, old, REWORDED, new.id))


def _may_merge(old: Memory, new: Memory) -> bool:
    """Return whether a new text may be merged with a stored memory that says the same.

    An agent's own word is not merged with what is held: that would release a pin or a guard that waits for review.
    """
    is_agents_word = bool(new.provenance) and not (new.signal == "user" and new.is_trusted)
    return old.live and (not old.held or bool(new.held) or not is_agents_word)


def _takes_its_place(old: Memory, new: Memory) -> bool:
    """Return whether a new wording supersedes the stored one. Otherwise it only refreshes that."""
    is_waiting = old.held or new.held or new.starts_later
    return not is_waiting and new.strength >= old.strength and not _demotes(old, new)


def _refresh(memories: Memories, old: Memory, new: Memory) -> Memory:
    """Store and return `old` with what a repeat of its text adds: lists, a source, a stronger signal."""
    if new.held:
        return old
    if _demotes(old, new):  # it may add cues and triggers, and no more
        new = old._replace(**{name: getattr(new, name) for name in ("tags", *LIST_FIELDS)})
    stronger = max(old, new, key=lambda memory: memory.strength)
    sourced = new if follows_source(new) or not old.source_ref else old
    merged = absorbing(old, new)._replace(
        type=new.type,
        valid_from=new.valid_from if old.starts_later else old.valid_from,
        headline=new.headline or old.headline,
        valid_until=new.valid_until or ("" if old.has_ended else old.valid_until),
        provenance=new.provenance if new.evidence and not old.is_trusted else old.provenance,
        signal=stronger.signal,
        evidence=_evidence_for(stronger.signal, new, old),
        confidence=max(old.confidence, new.confidence),
        held="" if not new.origin else old.held,
        source_ref=sourced.source_ref,
        source_hash=sourced.source_hash,
        source_root=sourced.source_root,
    )
    return old if merged == old else revise(memories, merged)


def _demotes(old: Memory, new: Memory) -> bool:
    """Return whether an agent, on its own word, repeats what the user said or a check showed."""
    return old.is_trusted and bool(new.provenance) and not new.is_trusted


def _evidence_for(signal: str, *memories: Memory) -> str:
    """Return the evidence that backs this signal: that of the first verified memory, or else the first there is."""
    backed = [memory for memory in memories if memory.signal == signal and memory.evidence]
    return max(backed, key=lambda memory: memory.checked == "verified").evidence if backed else ""


def absorbing(keeper: Memory, other: Memory) -> Memory:
    """Return `keeper` with the other's tags and lists too, and its values where `keeper` has none.

    The two texts are never joined.
    """
    if not keeper.source_ref:
        keeper = keeper._replace(
            source_ref=other.source_ref, source_hash=other.source_hash, source_root=other.source_root
        )
    if other.has_ended:
        other = other._replace(valid_until="")
    lists: dict[str, Any] = {
        name: tuple(dict.fromkeys((*getattr(keeper, name), *getattr(other, name))))[:MAX_CUES] for name in LIST_FIELDS
    }
    filled = {name: getattr(keeper, name) or getattr(other, name) for name in _FILLED_IF_EMPTY}
    return keeper._replace(
        tags=join_tags(keeper.tags, other.tags) if other.tags not in ("", keeper.tags) else keeper.tags,
        **lists,
        **filled,
    )


def revise(memories: Memories, memory: Memory) -> Memory:
    """Store a change to a memory's fields, and note which fields changed so that sync can merge them."""
    memory = stamped(memories.find(memory.id) or memory, memory)._replace(revision=memory.revision + 1)
    memories.put(memory)
    return memory


def replace(memories: Memories, old_id: str, new: Memory, reason: str) -> Saved:
    """Store `new`, and supersede the old memory with it. If a live memory has that text already, it takes the place."""
    old = live(memories, old_id)
    if new.starts_later:
        raise Refused(
            f"{old.short_id} would be retired now, and the new text holds only from {new.valid_from[:10]}; "
            "add it as a memory of its own"
        )
    if new.held:  # text that waits for review displaces nothing
        memories.put(new)
        return Saved(new, "added")
    alike = memories.with_text(new.content, [new.namespace])
    twins = [each for each in alike if each.content == new.content and _may_merge(each, new)]
    if twins:
        new = _refresh(memories, twins[0], new)
        if new.id == old.id:
            return Saved(new, "refreshed", old)
    else:
        memories.put(new)
    return Saved(new, "replaced", retire(memories, old, reason or "replaced", new.id))


def replace_keyed(memories: Memories, new: Memory) -> Saved:
    """Store a keyed entry, and supersede the earlier one with its key. Two keys may hold one text."""
    earlier = memories.with_source(new.source_ref, (new.namespace,))
    if earlier and (earlier[0].content, earlier[0].tags) == (new.content, new.tags):
        return Saved(earlier[0], "refreshed", earlier[0])
    memories.put(new)
    retired = [retire(memories, old, "stored again", new.id) for old in earlier]
    return Saved(new, "replaced", retired[0]) if retired else Saved(new, "added")


def live(memories: Memories, memory_id: str) -> Memory:
    """Return the memory with this id, or raise `Refused` if it is superseded."""
    memory = memories.get(memory_id)
    if not memory.live:
        successor = f" by {memory.superseded_by[:8]}" if memory.superseded_by else ""
        raise Refused(f"{memory.short_id} is already superseded{successor}; see `zmem history {memory.short_id}`")
    return memory


def retire(memories: Memories, memory: Memory, reason: str, successor: str | None = None) -> Memory:
    """Mark a memory as superseded, and return it."""
    memory = memory._replace(
        superseded_at=clock.now(),
        superseded_by=successor,
        supersede_reason=reason,
        status_revision=memory.status_revision + 1,
    )
    memories.put(memory)
    return memory


def revive(memories: Memories, memory: Memory, *, beside: bool = False) -> tuple[Memory, Memory | None]:
    """Undo a supersession, and return the memory with the version that was retired for it, if any.

    What replaced the memory on purpose is superseded in turn. After an automatic merge, or with `beside`, both stay.
    """
    if memory.live:
        raise Refused(f"{memory.short_id} is live; there is nothing to undo")
    automatic = memory.supersede_reason in (REWORDED, LEFT_ITS_FILE) or memory.supersede_reason.startswith(CONSOLIDATED)
    rivals = [] if automatic or beside else history.versions(memories, memory)
    latest = next((version for version in rivals if version.live), None)
    revived = memory._replace(
        superseded_at=None, superseded_by=None, supersede_reason="", status_revision=memory.status_revision + 1
    )
    memories.put(revived)
    return revived, latest and retire(memories, latest, UNDONE, memory.id)
