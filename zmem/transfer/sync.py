"""Keeping several machines' stores alike through a git repository.

The repository holds the merge of all that any machine has sent. A memory's text never changes, its fields are merged
one by one (see edits.py), and a purge always wins. So the order of syncs does not matter.

The store remembers, for each shard of ids, its own change mark and the version of the shard's file from when the two
last agreed. A shard for which both are still the same is not read.
"""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Callable

from zmem import __version__
from zmem.maintenance import purge, sync_clone
from zmem.model.edits import CHANGING_FIELDS, FIXED_FIELDS, merge
from zmem.model.errors import Busy, ZmemError
from zmem.model.memory import GLOBAL, KEYED, RECORDS, Memory
from zmem.model.progress import Progress, no_progress
from zmem.storage.memories import Memories
from zmem.storage.purged import PurgedTexts, is_digest
from zmem.store import writing
from zmem.store.store import LocalStore
from zmem.store.validation import validate
from zmem.system.files import locked
from zmem.transfer import replacements
from zmem.transfer.git import Clone
from zmem.transfer.ingest import BATCH
from zmem.transfer.sync_files import SyncFiles, path_of, shareable

ATTEMPTS = 5
PURGES_SEEN, AGREED = "sync_purges_seen", "sync_agreed"  # keys in the store's table of facts about itself
UNSYNCED = (RECORDS, KEYED)  # records come with their repository; keyed entries are what runtimes' users have said
HELD_AS_GLOBAL = "another machine saved it for every project"

Versions = Callable[[], Mapping[str, str]]  # returns a hash of each of the folder's files, by path


def sync(
    store: LocalStore, remote: str, *, trust_global: bool = False, progress: Progress = no_progress
) -> dict[str, int]:
    """Merge the store with a git repository, and return how many memories were received, sent, purged and held.

    Another machine's new global memories wait for review, unless `trust_global` is set.
    """
    counts = Counter(received=0, sent=0, purged=0, held=0)

    def pull_merge_push() -> None:
        for _ in range(ATTEMPTS):
            clone.pull()
            counts["sent"] = 0
            exchange(store, clone.folder, clone.versions, counts, trust_global, progress)
            if clone.push():
                return
        raise Busy(f"the repository kept changing, or is locked; sync again. git said: {clone.last_error}")

    with locked(store.config.lock("sync"), store.scope.timeout):
        clone = Clone(store.config.data / sync_clone.FOLDER, remote, store.config.env)
        clone.use(pull_merge_push)
        with store.reading() as tables:
            seen = int(tables.meta(PURGES_SEEN) or 0)
        if (purges := len(SyncFiles(clone.folder).purged())) != seen:  # git's objects still hold the text
            clone.erase()
            with store.writing() as tables:
                tables.set_meta(PURGES_SEEN, purges)
    return dict(counts)


def exchange(
    store: LocalStore,
    folder: Path,
    versions: Versions,
    counts: Counter[str],
    trust_global: bool,
    progress: Progress = no_progress,
) -> None:
    """Merge the store and the folder into each other."""
    files = SyncFiles(folder)
    if files.upgrade():
        store.warn("the sync repository now has format 2; upgrade zmem on your other machines")
    purged = _exchange_purges(store, files, counts)
    shards = _ShardMerger(store, files, purged, counts, trust_global)
    shards.merge_changed(versions, progress)
    while shards.settle_postponed():
        shards.merge_changed(versions, no_progress)
    if _break_circles(store, shards.retired):
        shards.merge_changed(versions, no_progress)


def _exchange_purges(store: LocalStore, files: SyncFiles, counts: Counter[str]) -> set[str]:
    """Give each side the other's purges, and return all the ids and digests.

    A digest is applied once, to the memories that the purging machine did not know. Those that it knew and kept, or
    that someone has typed again since, are meant to stay.
    """
    theirs = files.purged()
    with store.reading() as tables:
        ours = tables.memories.purged() | tables.purged.digests()
    if ours == theirs:
        return ours
    texts_to_send = PurgedTexts(filter(is_digest, ours - theirs))
    digests = set(filter(is_digest, theirs - ours))
    ids = theirs - ours - digests
    shared: set[str] = set()
    for shard in files.shards() if texts_to_send or digests else ():
        memories = files.read(shard)
        shared.update(memories)
        with store.reading() as tables:
            copies = [m for m in memories.values() if not texts_to_send.cleaned(m) and not tables.memories.find(m.id)]
        ids.update(memory.id for memory in copies if memory.id not in ours)
    if ids or digests:
        counts["purged"] += len(purge.learn(store, ids, digests, spared=shared - ids))
    with store.reading() as tables:
        merged = theirs | tables.memories.purged() | tables.purged.digests()
    if merged != theirs:
        files.write_purged(merged)
        counts["sent"] += sum(not is_digest(line) for line in merged - theirs)
    return merged


class _ShardMerger:
    """Merges the memories of a store and a folder, a shard at a time."""

    def __init__(
        self, store: LocalStore, files: SyncFiles, purged: set[str], counts: Counter[str], trust_global: bool
    ) -> None:
        self._store, self._files, self._counts, self._trust_global = store, files, counts, trust_global
        self._purged, self._purged_texts = purged, PurgedTexts(purged)
        # A new purge, or a release that may redact otherwise, ends every earlier agreement.
        self._rules = hashlib.sha256(" ".join([__version__, *sorted(purged)]).encode()).hexdigest()
        self.retired: list[str] = []  # the ids of what came in with a successor
        self._postponed: list[tuple[Memory, Memory]] = []  # both copies of each memory that is not merged yet
        self._settled: set[str] = set()  # the ids of those that were postponed, and may be merged now

    def merge_changed(self, versions: Versions, progress: Progress) -> None:
        """Merge the shards that have changed on either side since they last agreed."""
        with self._store.reading() as tables:
            marks, saved = tables.memories.change_marks(), json.loads(tables.meta(AGREED) or "{}")
        agreed, before = saved.get(self._rules, {}), versions()
        changed = [
            shard
            for shard in sorted({*marks, *self._files.shards()})
            if agreed.get(shard) != [marks.get(shard, ""), before.get(path_of(shard))]
        ]
        if not changed:
            return
        merged_marks = {}
        for done, shard in enumerate(changed, 1):
            merged_marks[shard] = self._merge_shard(shard)
            progress(done, len(changed))
        after = versions()
        agreed.update((shard, [mark, after.get(path_of(shard))]) for shard, mark in merged_marks.items())
        with self._store.writing() as tables:
            tables.set_meta(AGREED, json.dumps({self._rules: agreed}))

    def _merge_shard(self, shard: str) -> str | None:
        """Merge one shard both ways. Return the store's mark that its file now matches, or None to read it again."""
        theirs = self._files.read(shard)
        with self._store.reading() as tables:
            mark: str | None = tables.memories.change_mark(shard)
            own = [memory for memory in tables.memories.starting(shard) if not memory.namespace.startswith(UNSYNCED)]
        offered = [memory for memory in own if not memory.held]  # the other machines would not know to hold it
        ours = {memory.id: memory for memory in self._shareable(offered)}
        known = {memory.id: memory for memory in own} | ours
        postponed = {
            key
            for key in (ours.keys() & theirs.keys()) - self._purged - self._settled
            if _affects_successor(ours[key], theirs[key])
        }
        self._postponed += [(ours[key], theirs[key]) for key in sorted(postponed)]
        merged = {key: theirs[key] for key in postponed}
        for key in {*ours, *theirs} - self._purged - postponed:
            both = _merge_copies(ours.get(key) or theirs[key], theirs.get(key) or ours[key])
            merged[key] = self._purged_texts.trimmed(both)
        incoming = [memory for key, memory in merged.items() if key not in postponed and known.get(key) != memory]
        for start in range(0, len(incoming), BATCH):
            batch = [(memory, _reason_to_hold(memory)) for memory in incoming[start : start + BATCH]]
            with self._store.writing() as tables:
                undisturbed = tables.memories.change_mark(shard) == mark
                for memory, held in batch:
                    self._take(tables.memories, memory, held)
                mark = tables.memories.change_mark(shard) if undisturbed else None
        self.retired += [memory.id for memory in incoming if memory.superseded_by]
        self._counts["sent"] += sum(theirs.get(key) != memory for key, memory in merged.items())
        if merged != theirs:
            self._files.write(shard, merged.values())
        is_complete = not postponed and len(ours) == len(offered)  # every sync names a memory that it leaves out
        return mark if is_complete else None

    def settle_postponed(self) -> bool:
        """Pass late changes on to new versions, and queue conflicting ones. Return whether anything was postponed.

        A successor may lie in any shard, so this waits until all are merged. The two copies stay apart until then,
        so that a sync which is interrupted finds their difference again.
        """
        postponed, self._postponed = self._postponed, []
        for ours, theirs in postponed:
            if ours.live or theirs.live:
                self._pass_on_changes(theirs if ours.live else ours, _merge_copies(ours, theirs))
            else:
                replacements.queue_conflict(self._store, ours, theirs)
            self._settled.add(ours.id)
        return bool(postponed)

    def _pass_on_changes(self, replaced: Memory, changed: Memory) -> None:
        """Give a replaced memory's latest version the changes that the replacing machine had not seen."""
        with self._store.writing() as tables:
            if latest := replacements.latest_version(tables.memories, replaced.superseded_by):
                self._take(tables.memories, replacements.with_late_changes(latest, replaced, changed), held="")

    def _shareable(self, memories: Iterable[Memory]) -> Iterator[Memory]:
        """Yield the memories in the form in which they are sent. An invalid one is named and left out."""
        for memory in memories:
            try:
                yield shareable(memory)
            except ZmemError as error:  # ZMem 0.8 stored rows that zmem would refuse
                self._store.warn(f"{memory.short_id} is not synced: {error}")

    def _take(self, memories: Memories, memory: Memory, held: str) -> None:
        """Store a memory from another machine. A new one is held for the reason `held`, if that is not empty."""
        own = memories.find(memory.id)
        if own:  # merged again, since it may have changed after it was read
            memory = self._purged_texts.trimmed(merge(own, memory))
        elif memories.was_purged(memory.id):
            return
        else:
            memory = memory._replace(origin="sync", held=held)
        if memory.namespace == GLOBAL and not self._trust_global and not (own and own.namespace == GLOBAL):
            memory = memory._replace(held=memory.held or HELD_AS_GLOBAL)
        if memory != own:
            memories.put(memory)
            self._counts["received"] += 1
            self._counts["held"] += bool(memory.held and memory.live and not (own and own.held))


def _merge_copies(one: Memory, other: Memory) -> Memory:
    """Return the same merge on every machine, even where two releases have redacted the text differently."""
    first, second = sorted((one, other), key=lambda memory: [getattr(memory, name) for name in FIXED_FIELDS])
    return merge(second, first)


def _affects_successor(one: Memory, other: Memory) -> bool:
    """Return whether one copy of a memory was replaced while the other was changed, or was replaced differently."""
    if one.superseded_by and other.superseded_by:
        return one.superseded_by != other.superseded_by
    replaced, live = (other, one) if one.live else (one, other)
    if not (live.live and replaced.superseded_by):
        return False
    merged = _merge_copies(one, other)
    return not merged.live and any(getattr(merged, name) != getattr(replaced, name) for name in CHANGING_FIELDS)


def _reason_to_hold(memory: Memory) -> str:
    """Return why a memory from another machine must wait for review, or an empty text."""
    return validate(memory._replace(origin="sync"), redacting=True)[0].held


def _break_circles(store: LocalStore, retired: list[str]) -> bool:
    """Revive the strongest memory of each circle of supersessions, and return whether there was one.

    Two machines may each merge a pair the other way round, which leaves neither live.
    """
    revived = False
    seen: set[str] = set()
    for start in range(0, len(retired), BATCH):
        with store.writing() as tables:
            for memory in map(tables.memories.find, retired[start : start + BATCH]):
                chain: list[Memory] = []
                while memory and memory.id not in seen:
                    seen.add(memory.id)
                    chain.append(memory)
                    memory = tables.memories.find(memory.superseded_by or "")
                if memory and memory in chain:
                    best = max(chain[chain.index(memory) :], key=lambda m: (m.strength, m.ingestion_ts, m.id))
                    writing.revive(tables.memories, best, beside=True)
                    revived = True
    return revived
