"""Keeping several machines' stores alike through a git repository.

The repository holds the merge of all that any machine has sent. A memory's text never changes; its fields and its
status each carry a revision, and the higher wins. A purge always wins. So the order of syncs does not matter.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from zmem import writing
from zmem.admission import admit
from zmem.errors import Busy, InvalidInput, StoreTooNew, ZmemError
from zmem.exchange import jsonl
from zmem.exchange.git import FOLDER, Clone
from zmem.exchange.ingest import BATCH, with_status_of
from zmem.files import locked, read_text, write_text
from zmem.model import GLOBAL, KEYED, MAX_CUES, RECORDS, SETTABLE, Memory, Progress, unreported
from zmem.redaction import redact
from zmem.store import Store
from zmem.upkeep import purge

ATTEMPTS = 5
PURGED, PURGES_SEEN = "purged.txt", "sync_purges_seen"
FORMAT_FILE, FORMAT = "format.txt", "1"
UNSYNCED = (RECORDS, KEYED)  # the one comes with its repository; the other is what runtimes' users have said
SHARDS = "0123456789abcdef-"  # a file for each first character of an id: forges limit a file's size
FIELDS = (*SETTABLE, "source_hash", "merged_from", "revision")
HELD_AS_GLOBAL = "another machine saved it for every project"


def sync(store: Store, remote: str, *, trust_global: bool = False, progress: Progress = unreported) -> dict[str, int]:
    counts = Counter(received=0, sent=0, purged=0, held=0)
    with locked(store.config.lock("sync"), store.wait):
        clone = Clone(store.config.data / FOLDER, remote, store.config.env)
        with store.reading() as tables:
            settled = int(tables.meta(PURGES_SEEN) or 0)
        for _ in range(ATTEMPTS):
            clone.pull()
            counts["sent"] = 0
            exchange(store, clone.folder, counts, trust_global, progress)
            if clone.push():
                if (purges := len(_purged(clone.folder))) != settled:  # git's objects still hold the text
                    clone.erase()
                    with store.writing() as tables:
                        tables.set_meta(PURGES_SEEN, purges)
                return dict(counts)
    raise Busy("other machines kept changing the repository; sync again")


def exchange(
    store: Store, folder: Path, counts: Counter[str], trust_global: bool, progress: Progress = unreported
) -> None:
    """Merge the store and the folder into each other."""
    _check_format(folder / FORMAT_FILE)
    purged = _exchange_purges(store, folder, counts)
    retired = _exchange_memories(store, folder, purged, counts, trust_global, progress)
    if _break_circles(store, retired):
        _exchange_memories(store, folder, purged, counts, trust_global, unreported)


def _check_format(path: Path) -> None:
    """Rewriting a later format's rows would strip, for every machine, the fields that this zmem does not know."""
    if not path.exists():
        write_text(path, f"{FORMAT}\n")
    elif read_text(path).strip() != FORMAT:
        raise StoreTooNew("the sync repository has been written by a later zmem; upgrade this one")


def _exchange_memories(
    store: Store, folder: Path, purged: set[str], counts: Counter[str], trust_global: bool, progress: Progress
) -> list[str]:
    """Returns the ids of what came in with a successor."""
    retired = []
    for done, shard in enumerate(SHARDS, 1):
        path = folder / f"memories-{shard}.jsonl"
        theirs = _read(path)
        with store.reading() as tables:
            own = [memory for memory in tables.memories.starting(shard) if not memory.namespace.startswith(UNSYNCED)]
        ours = {memory.id: memory for memory in _shared(store, (m for m in own if not (m.held and m.id in theirs)))}
        known = {memory.id: memory for memory in own} | ours
        merged = {
            key: merge(ours.get(key) or theirs[key], theirs.get(key) or ours[key]) for key in {*ours, *theirs} - purged
        }
        incoming = [memory for key, memory in merged.items() if known.get(key) != memory]
        for start in range(0, len(incoming), BATCH):
            _take(store, incoming[start : start + BATCH], counts, trust_global)
        retired += [memory.id for memory in incoming if memory.superseded_by]
        counts["sent"] += sum(theirs.get(key) != memory for key, memory in merged.items())
        if merged != theirs:
            write_text(path, "".join(jsonl.line_of(merged[key]) for key in sorted(merged)))
        progress(done, len(SHARDS))
    return retired


def _break_circles(store: Store, retired: list[str]) -> bool:
    """Two machines may each merge a pair the other way round, which leaves neither live. The stronger comes back."""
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
                    writing.revive(tables.memories, best)
                    revived = True
    return revived


def _purged(folder: Path) -> set[str]:
    return set(read_text(folder / PURGED).split()) if (folder / PURGED).exists() else set()


def _exchange_purges(store: Store, folder: Path, counts: Counter[str]) -> set[str]:
    theirs = _purged(folder)
    with store.reading() as tables:
        ours = tables.memories.purged()
        doomed = list(filter(None, map(tables.memories.find, theirs - ours)))
    if doomed:
        purge.erase(store, purge.doomed_with(store, doomed, purge.quotes_of(doomed)))
        counts["purged"] += len(doomed)
        store.notices.append("purged memories may still be in this machine's backups: `zmem purge --scrub-backups`")
    if ours - theirs:
        write_text(folder / PURGED, "".join(f"{each}\n" for each in sorted(ours | theirs)))
        counts["sent"] += len(ours - theirs)
    return ours | theirs


def _read(path: Path) -> dict[str, Memory]:
    """A line that cannot be read stops the sync: writing the file again would drop it for every machine."""
    memories = {}
    for number, line in jsonl.numbered_lines(path) if path.exists() else ():
        try:
            memory = _shareable(jsonl.memory_of(jsonl.object_of(line), ""))
        except ZmemError as error:
            raise InvalidInput(f"the sync repository's {path.name}, line {number}: {error}") from None
        memories[memory.id] = memory
    return memories


def _shareable(memory: Memory) -> Memory:
    """Without secrets, and without what is true only on this machine."""
    plain = memory._replace(held="", origin="", source_root="", number=0, source_ref=redact(memory.source_ref))
    return admit(plain, redacting=True)[0]


def _shared(store: Store, memories: Iterable[Memory]) -> Iterable[Memory]:
    for memory in memories:
        try:
            yield _shareable(memory)
        except ZmemError as error:  # ZMem 0.8 stored rows that zmem would refuse
            store.notices.append(f"{memory.short_id} is not synced: {error}")


def merge(one: Memory, other: Memory) -> Memory:
    if one == other:
        return one
    # The text differs only where two releases redact it differently; unless both pick the same, they never settle.
    compared = [name for name in (*FIELDS, "content", "ingestion_ts") if name != "cues"]
    fields = max(one, other, key=lambda m: (m.revision, repr([getattr(m, name) for name in compared])))
    status = max(
        one, other, key=lambda m: (m.status_revision, repr((m.superseded_at, m.superseded_by, m.supersede_reason)))
    )
    if one.revision == other.revision and one.cues != other.cues:
        fields = fields._replace(cues=tuple(sorted({*one.cues, *other.cues})[:MAX_CUES]))
    return with_status_of(fields, status)


def _take(store: Store, incoming: list[Memory], counts: Counter[str], trust_global: bool) -> None:
    screened = [admit(memory._replace(origin="sync"), redacting=True)[0] for memory in incoming]
    with store.writing() as tables:
        for memory, checked in zip(incoming, screened):
            own = tables.memories.find(memory.id)
            if own:  # merged again, since it may have changed after it was read
                merged = merge(own, memory)
                memory = with_status_of(own._replace(**{name: getattr(merged, name) for name in FIELDS}), merged)
            elif not tables.memories.was_purged(memory.id):
                memory = memory._replace(origin="sync", held=checked.held)
            else:
                continue
            if memory.namespace == GLOBAL and not trust_global and not (own and own.namespace == GLOBAL):
                memory = memory._replace(held=memory.held or HELD_AS_GLOBAL)
            if memory != own:
                tables.memories.put(memory)
                counts["received"] += 1
                counts["held"] += bool(memory.held and memory.live and not (own and own.held))
