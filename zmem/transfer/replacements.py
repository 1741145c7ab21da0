"""What sync does when one machine has replaced a memory that another has changed or replaced too."""

from __future__ import annotations

from typing import Any

from zmem.maintenance.consolidate import conflict_candidate
from zmem.model.edits import stamped
from zmem.model.memory import LIST_FIELDS, MAX_CUES, MAX_FIELD, Memory, split_tags
from zmem.model.sameness import same_meaning
from zmem.storage.memories import Memories
from zmem.store import history
from zmem.store.review import CONTRADICTION
from zmem.store.store import LocalStore

# The single values that a new version inherits. Those in one group change together.
_INHERITED = (
    ("type",),
    ("pinned",),
    ("guard",),
    ("valid_until",),
    ("namespace",),
    ("signal", "confidence"),
    ("source_ref", "source_hash"),
)


def latest_version(memories: Memories, memory_id: str | None) -> Memory | None:
    """Return the live memory at the end of the chain of successors that starts at this id, if there is one."""
    first = memories.find(memory_id) if memory_id else None
    chain = [first, *history.successors(memories, first)] if first else []
    return next((memory for memory in chain if memory.live), None)


def with_late_changes(latest: Memory, replaced: Memory, changed: Memory) -> Memory:
    """Return the latest version with the changes that were made elsewhere to the memory that it replaced.

    `replaced` is that memory as the replacing machine knew it, and `changed` is the same with the other machine's
    changes. Where the new version has set a value of its own, that stays.
    """
    fields: dict[str, Any] = {}
    for names in _INHERITED:
        if all(getattr(latest, name) == getattr(replaced, name) for name in names):
            fields.update((name, getattr(changed, name)) for name in names)
    if fields.get("signal", latest.signal) != latest.signal:
        fields["evidence"] = ""  # it backed the earlier signal
    for name in LIST_FIELDS:
        items = _with_changed_items(*(list(getattr(each, name)) for each in (latest, replaced, changed)))
        fields[name] = tuple(items[-MAX_CUES:])
    tags = _with_changed_items(*(split_tags(each.tags) for each in (latest, replaced, changed)))
    if tags != split_tags(latest.tags):
        while len(",".join(tags)) > MAX_FIELD:
            del tags[0]
        fields["tags"] = ",".join(tags)
    result = latest._replace(**fields)
    return latest if result == latest else stamped(latest, result)._replace(revision=latest.revision + 1)


def _with_changed_items(items: list[str], before: list[str], after: list[str]) -> list[str]:
    """Return the items with the additions and removals that turned `before` into `after`."""
    kept = [item for item in items if item in after or item not in before]
    return kept + [item for item in after if item not in before and item not in items]


def queue_conflict(store: LocalStore, one: Memory, other: Memory) -> None:
    """Given two copies of a memory with different successors, ask the user to choose between those if they differ."""
    with store.reading() as tables:
        first = latest_version(tables.memories, one.superseded_by)
        second = latest_version(tables.memories, other.superseded_by)
    if not first or not second or same_meaning(first.content, second.content):
        return
    older, newer = sorted((first, second), key=lambda memory: (memory.ingestion_ts, memory.id))
    store.queue.add(conflict_candidate(older, newer, CONTRADICTION, "sync"), wait=store.scope.timeout)
    store.warn(
        f"two machines replaced {one.short_id} differently, by {older.short_id} and {newer.short_id}; "
        "both hold until you choose in `zmem review`"
    )
