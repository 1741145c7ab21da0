"""Merging texts that are the same, and sending other near matches to review. A merge can be undone."""

from __future__ import annotations

from collections.abc import Sequence
from sys import intern
from typing import NamedTuple

from zmem.maintenance import near_duplicates
from zmem.model import clock
from zmem.model.errors import Refused
from zmem.model.memory import KEYED, RECORDS, Filter, Memory
from zmem.model.progress import Progress, no_progress
from zmem.model.redaction import mask
from zmem.model.sameness import canonical_form, same_meaning
from zmem.model.similarity import cosine_counts, disagree
from zmem.model.text import one_line
from zmem.storage.queue import MERGE, Candidate, new_candidate
from zmem.store import decisions, writing
from zmem.store.local_backend import settled_key
from zmem.store.review import CONFLICT, CONTRADICTION, NEAR_MATCH
from zmem.store.store import LocalStore

MOST_CONFLICTS = 200  # queued in one run; no one reviews more at a sitting
PRUNE_BELOW, PRUNE_AFTER_DAYS = 0.35, 30
BATCH = 250


class Plan(NamedTuple):
    """What a consolidation would merge, queue for review and retire."""

    merges: list[tuple[Memory, Memory]]  # what gives way, and its keeper
    conflicts: list[tuple[Memory, Memory]]  # the older, and the newer
    unused: list[Memory]
    near_matches: list[tuple[Memory, Memory]]  # the older, and the newer; the most alike first

    @classmethod
    def empty(cls) -> Plan:
        return cls([], [], [], [])

    @property
    def proposed_near_matches(self) -> list[tuple[Memory, Memory]]:
        """The near matches that one run has room for, once it has queued the contradictions."""
        return self.near_matches[: max(0, MOST_CONFLICTS - len(self.conflicts))]


def is_due(store: LocalStore) -> bool:
    """Return whether the store has grown enough, or enough time has passed, to consolidate again."""
    with store.reading() as tables:
        last, then = tables.meta("last_consolidation"), int(tables.meta("last_consolidation_count") or 0)
        live = sum(partition.size for partition in tables.index.partitions(Filter()))
    grown = live - then >= max(1, then * store.config.number("consolidate_growth_threshold"))
    return grown or clock.is_due(last, store.config.number("consolidate_min_interval_days"))


def threshold_of(store: LocalStore) -> float:
    """Return the similarity from which two memories count as alike: by embedding if there is a model, else by words."""
    return store.config.number(
        "consolidate_threshold" if store.vector_search.embedder else "consolidate_lexical_threshold"
    )


def plan(
    store: LocalStore, where: Filter, threshold: float, *, prune: bool = False, progress: Progress = no_progress
) -> Plan:
    """Return what to merge and what to propose for review in these namespaces. Nothing is changed.

    With `prune`, the plan also retires old memories that were never grounded or used.
    """
    found, done = Plan.empty(), 0
    with store.reading() as tables:
        partitions = [
            partition
            for partition in tables.index.partitions(where)
            if not partition.namespace.startswith((KEYED, RECORDS))
        ]
    total = sum(partition.size for partition in partitions)
    for partition in partitions:
        memories, pairs = _alike(store, partition.namespace, threshold)
        keepers = {n: n for n in memories}
        for at, (one, other) in enumerate(sorted(pairs, key=pairs.__getitem__, reverse=True)):
            first, second = _keeper(keepers, one), _keeper(keepers, other)
            if first != second and (merged := _judge(memories[first], memories[second], found)):
                loser, keeper = merged
                keepers[loser.number] = keeper.number
            progress(done + partition.size * at // len(pairs), total)
        staying = [memory for n, memory in memories.items() if keepers[n] == n]
        found.unused.extend(memory for memory in staying if prune and _is_unused(store, memory))
        done += partition.size
        progress(done, total)
    with store.reading() as tables:
        found.merges[:] = [pair for pair in found.merges if not tables.meta(settled_key(pair[0].id, pair[1].id))]
        leaving = {memory.id for memory, _ in found.merges}
        for undecided in (found.conflicts, found.near_matches):
            undecided[:] = [
                (older, newer)
                for older, newer in dict.fromkeys(undecided)
                if leaving.isdisjoint((older.id, newer.id)) and not tables.meta(settled_key(older.id, newer.id))
            ]
    return found


def _alike(store: LocalStore, namespace: str, threshold: float) -> tuple[dict[int, Memory], near_duplicates.Pairs]:
    """Return a namespace's live memories by number, and the pairs of them that are alike, with their similarity."""
    embedder, where = store.vector_search.embedder, Filter((namespace,))
    with store.reading() as tables:
        numbers = tables.memories.numbers(where)
    memories, words, vectors = {}, {}, {}
    for start in range(0, len(numbers), 2000):  # short reads, which keep no writer waiting
        with store.reading() as tables:
            for row in tables.memories.numbered(numbers[start : start + 2000], where):
                memories[row.n], words[row.n] = row.memory, row.terms.partition("\n")[0]
            embeddings = tables.vectors.of(numbers[start : start + 2000], embedder.name) if embedder else {}
        for n, embedding in embeddings.items():
            if n in memories:  # the vector of the content alone, which is the first of the parts
                vectors[n] = (embedding.parts or embedding.whole)[: len(embedding.whole)]
    lexical = store.config.number("consolidate_lexical_threshold") if embedder else threshold
    pairs = near_duplicates.by_words({n: frozenset(map(intern, text.split())) for n, text in words.items()}, lexical)
    if vectors:
        for (one, other), cosine in near_duplicates.by_meaning(vectors, threshold).items():
            if cosine_counts(memories[one].content, memories[other].content):
                pairs[one, other] = cosine
    firsts: dict[int, int] = {}
    for n, memory in memories.items():
        first = firsts.setdefault(hash(canonical_form(memory.content)), n)
        if first != n:
            pairs[first, n] = 2.0  # above any similarity, so that these merge before the others are judged
    return memories, pairs


def _keeper(keepers: dict[int, int], n: int) -> int:
    """Return the number of the memory that `n` ends up merged into, and shorten the path to it (union-find)."""
    while keepers[n] != n:
        keepers[n] = keepers[keepers[n]]
        n = keepers[n]
    return n


def _judge(one: Memory, other: Memory, found: Plan) -> tuple[Memory, Memory] | None:
    """Add a pair to the plan as a merge, a conflict or a near match. For a merge, return the loser and the keeper."""
    if not same_meaning(one.content, other.content):
        older, newer = sorted((one, other), key=lambda memory: (memory.valid_from, memory.number))
        if disagree(one.content, other.content):
            found.conflicts.append((older, newer))
        else:
            found.near_matches.append((older, newer))
        return None
    if one.status_revision or other.status_revision:  # the user has undone a merge already
        return None
    # Ordered by what every copy of a store agrees on, so that two machines choose the same keeper.
    loser, keeper = sorted((one, other), key=lambda memory: (memory.strength, memory.ingestion_ts, memory.id))
    found.merges.append((loser, keeper))
    return loser, keeper


def _is_unused(store: LocalStore, memory: Memory) -> bool:
    """Return whether a memory is old, has no signal, is not pinned, and was never found or shown."""
    is_weak = memory.signal == "none" and memory.confidence < PRUNE_BELOW and not memory.pinned
    is_old = clock.age_in_days(memory.ingestion_ts) > PRUNE_AFTER_DAYS
    return is_weak and is_old and not _was_used(store, memory)


def _was_used(store: LocalStore, memory: Memory) -> bool:
    usage = store.state.usage(memory.id)
    return bool(usage.retrieval_count or usage.surfaced_count)


def apply(store: LocalStore, found: Plan, *, newer_wins: bool = False, whole_store: bool = True) -> None:
    """Carry out a plan: merge, retire, and queue the other pairs for review.

    With `newer_wins`, a contradiction retires the older memory without review. `whole_store` records the run, so that
    the next is not due at once.
    """
    with store.database.lock("consolidate"):
        steps: list[tuple[Memory, Memory | None, str]] = [(a, b, writing.CONSOLIDATED + b.id) for a, b in found.merges]
        if newer_wins:
            steps += [(older, newer, "contradicted by a newer memory") for older, newer in found.conflicts]
        steps += [(memory, None, "pruned: never grounded, and never used") for memory in found.unused]
        for start in range(0, len(steps), BATCH):
            _retire(store, steps[start : start + BATCH])
        proposals = [conflict_candidate(*pair, NEAR_MATCH) for pair in found.proposed_near_matches]
        if not newer_wins:
            proposals += [conflict_candidate(*pair, CONTRADICTION) for pair in found.conflicts[:MOST_CONFLICTS]]
        store.queue.add(*proposals, wait=store.scope.timeout)
        if whole_store and store.database.exists():
            with store.writing() as tables:
                live = sum(partition.size for partition in tables.index.partitions(Filter()))
                tables.set_meta("last_consolidation", clock.now())
                tables.set_meta("last_consolidation_count", live)


def _retire(store: LocalStore, steps: Sequence[tuple[Memory, Memory | None, str]]) -> None:
    """Retire each memory in favour of its successor, in one transaction. A step that is out of date is skipped."""
    with store.writing() as tables:
        for planned, successor, reason in steps:
            memory = tables.memories.find(planned.id)
            keeper = tables.memories.find(successor.id) if successor else None
            if not (memory and memory.live) or (successor and not (keeper and keeper.live)):
                continue  # it has changed since the plan was made
            if keeper and reason.startswith(writing.CONSOLIDATED):
                merged_from = ",".join(filter(None, (keeper.merged_from, memory.id)))
                writing.revise(tables.memories, writing.absorbing(keeper, memory)._replace(merged_from=merged_from))
            writing.retire(tables.memories, memory, reason, keeper.id if keeper else None)


def conflict_candidate(older: Memory, newer: Memory, relation: str, source: str = "consolidate") -> Candidate:
    """Return the candidate that asks the user to choose between two memories, or to keep both."""
    evidence = f"older {older.short_id}: {one_line(older.content)}\nnewer {newer.short_id}: {one_line(newer.content)}"
    message = f"{newer.short_id} {'contradicts' if relation == CONTRADICTION else 'may repeat'} {older.short_id}"
    details = {"evidence": mask(evidence), "memories": [older.id, newer.id], "relation": relation}
    return new_candidate(newer.namespace, CONFLICT, message, source, **details)


def merge_candidate(loser: Memory, keeper: Memory) -> Candidate:
    """Return a proposed merge as a candidate. Its id is the same whenever the pair is found."""
    details = {
        "id": loser.id.replace("-", "")[:16] + keeper.id.replace("-", "")[:16],
        "memories": [loser.id, keeper.id],
    }
    return new_candidate(
        keeper.namespace, MERGE, f"{loser.short_id} repeats {keeper.short_id}", "consolidate", **details
    )


def merge(store: LocalStore, loser: Memory, keeper: Memory) -> decisions.Decision:
    """Carry out one proposed merge, as a decision that can be undone. Raises `Refused` if it is out of date."""
    if loser.id == keeper.id:
        raise Refused("a memory cannot be merged with itself")
    apply(store, Plan([(loser, keeper)], [], [], []), whole_store=False)
    if not loser.live or store.get(loser.id).superseded_by != keeper.id:
        retired = loser if store.get(keeper.id).live else keeper
        raise Refused(f"nothing was merged: {retired.short_id} has been retired since")
    decisions.note(store, merge_candidate(loser, keeper), {loser.id: loser, keeper.id: keeper})
    return decisions.Decision("merged", f"merged {loser.short_id} into {keeper.short_id}")
