"""When each field of a memory was last changed, and merging two copies of a memory by that.

`Memory.edits` is a JSON object of stamps: one for each changed field, and one for each item that was added to a list
or removed from it. A stamp is a time in milliseconds, raised above all the memory's earlier stamps, so an edit beats
every edit that its machine had seen, whatever the clocks say. For each field and item the higher stamp wins, which
gives the same result in any order of merging.

What has no stamp counts as stamped with the revision that the memory had before its first stamp. That is how edits
made by zmem 1.0 compare: with each other by their number, and below any later edit.
"""

from __future__ import annotations

import json
import time
import zlib
from collections.abc import Sequence
from typing import Any

from zmem.model.errors import InvalidInput
from zmem.model.memory import LIST_FIELDS, MAX_CUES, MAX_FIELD, SHARED_FIELDS, Memory, split_tags
from zmem.model.redaction import redact

STATUS_FIELDS = ("status_revision", "superseded_at", "superseded_by", "supersede_reason")
# They differ between copies only where one was redacted, or where a bad time was replaced.
FIXED_FIELDS = ("content", "ingestion_ts", "author")
_BOOKKEEPING = ("id", "held", "origin", "revision")
CHANGING_FIELDS = tuple(name for name in SHARED_FIELDS if name not in (*STATUS_FIELDS, *FIXED_FIELDS, *_BOOKKEEPING))
_LISTS = ("tags", *LIST_FIELDS)
# A change to one of these stamps the others too, so that evidence never ends up beside another machine's signal.
_STAMPED_ALONG = {
    "signal": ("confidence", "evidence"),
    "evidence": ("signal",),
    "source_ref": ("source_hash",),
    "source_hash": ("source_ref",),
}
_UNSTAMPED = "*"

Stamps = dict[str, int]


def stamped(old: Memory, new: Memory) -> Memory:
    """Return `new` with a stamp on all that differs from `old`."""
    stamps = _stamps_of(old)
    now = max(int(time.time() * 1000), max(stamps.values()) + 1)
    for name in CHANGING_FIELDS:
        if getattr(old, name) == getattr(new, name):
            continue
        keys = [name, *_STAMPED_ALONG.get(name, ())]
        if name in _LISTS:
            keys += _items_of(old, name).keys() ^ _items_of(new, name).keys()
        stamps.update(dict.fromkeys(keys, now))
    return new._replace(edits=_as_text(stamps))


def checked_edits(text: str) -> str:
    """Return stamps that came from outside in their usual form, or raise if they are not stamps."""
    if not text:
        return ""
    try:
        stamps = json.loads(text)
    except (ValueError, RecursionError):
        stamps = None
    if not isinstance(stamps, dict) or not all(isinstance(stamp, int) for stamp in stamps.values()):
        raise InvalidInput("edits must be a JSON object of whole numbers")
    return _as_text(stamps)


def merge(own: Memory, other: Memory) -> Memory:
    """Return `own` with the changes of both copies. Its text and what is true only of its store stay as they are."""
    if own == other:
        return own
    own_stamps, other_stamps = _stamps_of(own), _stamps_of(other)
    sides = [(own, own_stamps), (other, other_stamps)]
    fields: dict[str, Any] = {}
    for name in CHANGING_FIELDS:
        if getattr(own, name) != getattr(other, name):
            latest_first = sorted(sides, key=lambda side: _precedence(side[0], side[1], name), reverse=True)
            if name in _LISTS:
                fields[name] = _merged_list(name, latest_first)
            else:
                fields[name] = getattr(latest_first[0][0], name)
    if own.edits or other.edits:
        keys = {*own_stamps, *other_stamps}
        fields["edits"] = _as_text({key: max(_stamp(own_stamps, key), _stamp(other_stamps, key)) for key in keys})
    status = max(own, other, key=lambda m: (m.status_revision, repr([getattr(m, name) for name in STATUS_FIELDS])))
    fields.update((name, getattr(status, name)) for name in STATUS_FIELDS)
    return own._replace(revision=max(own.revision, other.revision), **fields)


def _precedence(memory: Memory, stamps: Stamps, name: str) -> tuple[int, bool, str]:
    """Return what decides between two values of a field. With equal stamps, a value beats an empty one."""
    value = getattr(memory, name)
    return _stamp(stamps, name), bool(value), repr(value)


def _merged_list(name: str, sides: Sequence[tuple[Memory, Stamps]]) -> str | tuple[str, ...]:
    """Return the items that either side has, less those that the other side removed later."""
    items = [_items_of(memory, name) for memory, _ in sides]
    kept: dict[str, str] = {}
    added_at: Stamps = {}
    for key in {**items[0], **items[1]}:
        stamp, present = max((_stamp(stamps, key), key in held) for (_, stamps), held in zip(sides, items))
        if present:
            kept[key], added_at[key] = items[0].get(key) or items[1][key], stamp
    for (memory, _), held in zip(sides, items):
        if held.keys() == kept.keys():
            as_written: str | tuple[str, ...] = getattr(memory, name)
            return as_written
    while not _fits(name, list(kept.values())):
        del kept[min(kept, key=lambda key: (added_at[key], key))]
    return ",".join(kept.values()) if name == "tags" else tuple(kept.values())


def _fits(name: str, items: Sequence[str]) -> bool:
    return len(",".join(items)) <= MAX_FIELD if name == "tags" else len(items) <= MAX_CUES


def _items_of(memory: Memory, name: str) -> dict[str, str]:
    """Return a list's items by their keys. A key outlives its item, so it holds no text and no trace of a secret."""
    items = split_tags(memory.tags) if name == "tags" else getattr(memory, name)
    return {f"{name}:{zlib.crc32(redact(item).encode(errors='replace')):08x}": item for item in items}


def _stamps_of(memory: Memory) -> Stamps:
    return {_UNSTAMPED: memory.revision, **json.loads(memory.edits or "{}")}


def _stamp(stamps: Stamps, key: str) -> int:
    return stamps.get(key, stamps[_UNSTAMPED])


def _as_text(stamps: Stamps) -> str:
    return json.dumps(stamps, sort_keys=True, separators=(",", ":"))
