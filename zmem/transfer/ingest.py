"""Loading an export. Rows go by id, never by similarity, so a store that is exported and loaded is the same store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from zmem.model.errors import InvalidInput, Refused, ZmemError
from zmem.model.memory import Memory
from zmem.model.progress import Progress, no_progress
from zmem.model.redaction import redact
from zmem.storage.memories import Memories
from zmem.storage.purged import PurgedTexts
from zmem.store import trust
from zmem.store.store import LocalStore
from zmem.store.validation import validate
from zmem.transfer import jsonl

BATCH = 500  # rows to a transaction: a writer never waits long, and a rerun completes an interrupted load
COUNTS = ("added", "tombstoned", "tombstones_refused", "capture_refused", "skipped", "malformed")
_PURGED = "purged"  # reported among the skipped
MOST_NAMED = 20


def ingest(
    store: LocalStore,
    path: Path,
    *,
    source_ref: str | None = None,
    tombstones: bool = False,
    progress: Progress = no_progress,
) -> dict[str, int]:
    """Load an exported JSONL file, and return the number of rows with each outcome.

    With `tombstones`, a row that is superseded in the file retires the live memory with its id.
    """
    agent = store.scope.agent

    def may_retire(memory: Memory) -> bool:
        return tombstones and (not agent or trust.may_retire(agent, memory))

    counts = Counter(dict.fromkeys(COUNTS, 0))
    rows = _valid_memories(store, path, source_ref, counts, progress)
    while batch := list(islice(rows, BATCH)):
        with store.writing() as tables:
            purged = tables.purged.texts()
            counts.update(_load(tables.memories, memory, purged, may_retire) for memory in batch)
    if purged_rows := counts.pop(_PURGED, 0):
        counts["skipped"] += purged_rows
        store.warn(f"rows left out because they were purged: {purged_rows:,}")
    if not sum(counts.values()):
        raise Refused(f"{path} is empty")
    if counts["tombstones_refused"]:
        remedy = "only the user can retire them" if tombstones else "--allow-tombstones retires them"
        store.warn(f"some memories are superseded in the file but live here; {remedy}")
    return dict(counts)


def _valid_memories(
    store: LocalStore, path: Path, source_ref: str | None, counts: Counter[str], progress: Progress
) -> Iterator[Memory]:
    """Yield the file's rows as validated memories. A bad row is counted and named, and left out."""
    redacting, noticed = store.scope.redacts(), 0
    for number, line in jsonl.numbered_lines(path, progress):
        if number == 1 and (line == "[" or line.startswith("[{")):
            raise InvalidInput(
                f"{path}, line 1: this is a JSON array, not one object a line; for a harvest, use `zmem ingest-harvest`"
            )
        try:
            memory = jsonl.memory_of(jsonl.object_of(line), "ingest")
            if source_ref is not None:
                memory = memory._replace(source_ref=source_ref, source_hash="")
            source = redact(memory.source_ref) if redacting else memory.source_ref  # refusing it would lose the row
            told = ["a secret was redacted from the source"] if source != memory.source_ref else []
            if store.scope.agent:  # an agent's own file verifies nothing
                memory = memory._replace(evidence="")
            if store.scope.agent and trust.is_standing(memory):
                memory = memory._replace(held=trust.HELD_AS_STANDING)
            memory, warnings = validate(memory._replace(source_ref=source), redacting=redacting)
            warnings += told
            yield memory
        except ZmemError as error:
            counts["malformed" if isinstance(error, InvalidInput) else "capture_refused"] += 1
            warnings = [f"left out: {error}"]
        for warning in warnings:
            noticed += 1
            if noticed <= MOST_NAMED:
                store.warn(f"{path}, line {number}: {warning}")
    if noticed > MOST_NAMED:
        store.warn(f"and {noticed - MOST_NAMED:,} more such lines")


def _load(memories: Memories, memory: Memory, purged: PurgedTexts, may_retire: Callable[[Memory], bool]) -> str:
    """Store one row unless it is known or purged, and return the name of the outcome."""
    known = memories.find(memory.id)
    if not known:
        cleaned = None if memories.was_purged(memory.id) else purged.cleaned(memory)
        if not cleaned:
            return _PURGED
        memories.put(cleaned)
        return "added"
    if memory.live or not known.live:
        return "skipped"
    if not may_retire(known):
        return "tombstones_refused"
    retired = known._replace(
        superseded_at=memory.superseded_at,
        superseded_by=memory.superseded_by,
        supersede_reason=memory.supersede_reason,
        status_revision=known.status_revision + 1,
    )
    memories.put(retired)
    return "tombstoned"
