"""Copying a store into another, on either backend. What the target already has is skipped, so a rerun resumes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from zmem.model.access import matches
from zmem.model.edits import merge
from zmem.model.errors import ZmemError
from zmem.model.memory import EVERYTHING, Memory, is_derived
from zmem.model.progress import Progress
from zmem.sources.following import moving
from zmem.storage.purged import PurgedTexts
from zmem.storage.tables import Tables
from zmem.store.local_backend import BOTH_HOLD
from zmem.store.store import LocalStore

BATCH = 200


def migrate(source: LocalStore, target: LocalStore, patterns: Sequence[str], progress: Progress) -> dict[str, int]:
    """Copy the memories, queue, aliases, followed files and tokens, verify the memories, and return the counts.

    With `patterns`, only those namespaces are copied, and no tokens. The source is not changed.
    """

    def wanted(namespace: str) -> bool:
        return not is_derived(namespace) and (not patterns or matches(namespace, patterns))

    counts = Counter(memories=0, copied=0)
    with source.reading() as ours:
        purged, digests = ours.memories.purged(), ours.purged.digests()
        aliases = {name: home for name, home in ours.aliases().items() if wanted(home)}
        tokens = [] if patterns else ours.tokens.all()
    with target.writing() as theirs:
        for memory_id in purged - theirs.memories.purged():
            theirs.memories.erase(memory_id)
        theirs.purged.add(digests)
        purged_texts = theirs.purged.texts()
        # A text that the source has in spite of its own purge was added again on purpose.
        only_there = PurgedTexts(theirs.purged.digests() - digests)
        for name, home in (aliases | theirs.aliases()).items():
            theirs.set_alias(name, home)
        revoked = {token.hash for token in theirs.tokens.all() if token.revoked_at}
        for token in (each for each in tokens if each.hash not in revoked):
            theirs.tokens.put(token)
    ids: set[str] = set()
    for batch in _batches(source, progress, 0):
        batch = [memory for memory in batch if wanted(memory.namespace) and only_there.cleaned(memory)]
        with source.reading() as ours, target.writing() as theirs:
            counts["copied"] += sum(_copy(ours, theirs, memory, purged_texts) for memory in batch)
        ids.update(memory.id for memory in batch)
    candidates = [item for item in source.queue.items() if wanted(item["namespace"])]
    candidates = [item for item in candidates if not only_there.is_in_candidate(item)]
    target.queue.add(*candidates, wait=target.scope.timeout)
    target.state.load_usage([row for row in source.state.every_usage() if row[0] in ids])
    _copy_settled_pairs(source, target, ids)
    moving.copy(source, target, wanted)
    for batch in _batches(source, progress, 1):
        with target.reading() as theirs:
            for memory in (each for each in batch if wanted(each.namespace) and only_there.cleaned(each)):
                if _lacking(theirs, memory, purged_texts):
                    raise ZmemError(f"{memory.short_id} differs in the target; if the source is in use, run this again")
                counts["memories"] += 1
    return {**counts, "candidates": len(candidates), "tokens": len(tokens)}


def _copy_settled_pairs(source: LocalStore, target: LocalStore, ids: set[str]) -> None:
    """Tell the target which pairs of these memories both hold, so that it does not propose them for review again."""
    with source.reading() as ours:
        pairs = ours.meta_starting(BOTH_HOLD)
    with target.writing() as theirs:
        for key, is_settled in pairs.items():
            if is_settled and ids.issuperset(key.removeprefix(BOTH_HOLD).split()):
                theirs.set_meta(key, is_settled)


def _batches(source: LocalStore, progress: Progress, pass_number: int) -> Iterator[list[Memory]]:
    """Yield all the source's memories in batches. Progress covers two passes: 0 copies, and 1 verifies."""
    with source.reading() as tables:
        numbers = sorted(tables.memories.numbers(EVERYTHING))
    for start in range(0, len(numbers), BATCH):
        with source.reading() as tables:
            batch = [row.memory for row in tables.memories.numbered(numbers[start : start + BATCH], EVERYTHING)]
        yield batch
        progress(pass_number * len(numbers) + start + len(batch), 2 * len(numbers))


def _lacking(theirs: Tables, memory: Memory, purged: PurgedTexts) -> Memory | None:
    """Return the memory as the target should hold it, or None if it does already. A change made there is kept."""
    own = theirs.memories.find(memory.id)
    if not own and theirs.memories.was_purged(memory.id):
        return None
    merged = purged.trimmed(merge(own, memory) if own else memory)
    return None if merged == own else merged


def _copy(ours: Tables, theirs: Tables, memory: Memory, purged: PurgedTexts) -> bool:
    """Copy a memory with its vector, feedback and record of writes. Return whether the memory itself was written."""
    lacking = _lacking(theirs, memory, purged)
    if lacking:
        theirs.memories.put(lacking)
        for retirement in ours.memories.undone_retirements(memory.id):
            theirs.memories.add_undone_retirement(memory.id, retirement)
        if lacking.cues == memory.cues and (embedding := ours.vectors.stored(memory.number)):
            theirs.vectors.put(memory.id, embedding)
    verdicts, writes = ours.feedback([memory.id]), ours.memories.writes(memory.id)
    if (verdicts or writes) and theirs.memories.find(memory.id):
        for feedback in set(verdicts) - set(theirs.feedback([memory.id])):
            if not purged.has_cue(feedback.prompt):
                theirs.add_feedback(feedback)
        known = theirs.memories.writes(memory.id)
        for write in (each for each in writes if each not in known):
            theirs.memories.add_write(memory.id, **write)
    return bool(lacking)
