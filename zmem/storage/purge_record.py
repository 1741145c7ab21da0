"""The record of what was purged, as it is kept outside the store and applied to an older copy of it."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable
from pathlib import Path
from typing import NamedTuple

from zmem.model.memory import EVERYTHING, Memory
from zmem.storage.purged import TEXT, WORDING, PurgedTexts, is_digest
from zmem.storage.tables import Tables
from zmem.system.config import Config
from zmem.system.files import read_text, write_text

_MEMORY, _EPISODE = "memory:", "episode:"


class PurgeRecord(NamedTuple):
    """The ids and digests of what was purged, and never a text. It only grows."""

    ids: frozenset[str] = frozenset()
    digests: frozenset[str] = frozenset()
    episodes: frozenset[str] = frozenset()

    def plus(self, *others: PurgeRecord) -> PurgeRecord:
        """Return the union of this record and others."""
        return PurgeRecord(*(frozenset().union(*parts) for parts in zip(self, *others)))

    def lines(self) -> list[str]:
        """Return the record as the sorted lines of its file."""
        ids, episodes = (_MEMORY + each for each in self.ids), (_EPISODE + each for each in self.episodes)
        return sorted([*ids, *self.digests, *episodes])


def from_lines(lines: Collection[str]) -> PurgeRecord:
    """Return the record that a file's lines hold. Lines of any other form are ignored."""

    def after(prefix: str) -> frozenset[str]:
        return frozenset(line.removeprefix(prefix) for line in lines if line.startswith(prefix))

    return PurgeRecord(after(_MEMORY), frozenset(filter(is_digest, lines)), after(_EPISODE))


def in_store(tables: Tables) -> PurgeRecord:
    """Return what a store's own tables record as purged."""
    return PurgeRecord(frozenset(tables.memories.purged()), frozenset(tables.purged.digests()))


def beside_store(config: Config) -> Path:
    """Return the path of the record that is kept beside the store."""
    return config.store.with_name(f"{config.store.stem}.purged")


def beside_backups(folder: Path, store_id: str) -> Path:
    """Return the path of the record that is kept in a folder of backups."""
    return folder / f"purged-{store_id}.txt"


def read(*paths: Path) -> PurgeRecord:
    """Return the union of the records in those of these files that exist."""
    return from_lines([line for path in paths if path.is_file() for line in read_text(path, 1 << 30).split("\n")])


def extend(path: Path, record: PurgeRecord) -> None:
    """Add a record to the one in a file."""
    known = read(path)
    if (whole := known.plus(record)) != known:
        write_text(path, "".join(f"{line}\n" for line in whole.lines()))


def matching(
    tables: Tables, digests: Iterable[str], spared: Container[str] | None
) -> tuple[list[Memory], list[Memory]]:
    """Return the memories that these digests erase, and those that stay, each without its purged cues and facts.

    Purging one memory leaves another that says the same. `spared` has the ids of the memories that were left; where
    that is not known, only phrases and cues count.
    """
    texts = PurgedTexts(each for each in digests if spared is not None or not each.startswith((TEXT, WORDING)))
    erased, trimmed = [], []
    for memory in tables.every_memory(EVERYTHING) if texts else ():
        kept = texts.trimmed(memory) if spared is not None and memory.id in spared else texts.cleaned(memory)
        if kept is None:
            erased.append(memory)
        elif kept != memory:
            trimmed.append(kept)
    return erased, trimmed


def catch_up(tables: Tables, record: PurgeRecord, spared: Container[str] | None, again: Collection[str] = ()) -> bool:
    """Erase from an older copy of a store what has been purged since, and return whether it held any of that.

    Digests that the copy knows are not applied, unless named in `again`: a memory that it has in spite of them was
    added on purpose afterwards.
    """
    known = in_store(tables)
    digests = (record.digests - known.digests).union(again)
    erased, trimmed = matching(tables, digests, spared)
    ids = (record.ids - known.ids).union(memory.id for memory in erased)
    held = bool(trimmed) or any(map(tables.memories.find, ids))
    for memory in trimmed:
        tables.memories.put(memory._replace(revision=memory.revision + 1))
    if ids or digests:
        erase_rows(tables, ids, digests)
    return held


def erase_rows(tables: Tables, ids: Iterable[str], digests: Collection[str]) -> None:
    """Erase these memories and the feedback that quotes a purged text, and remember both ids and digests."""
    for memory_id in ids:
        erased = tables.memories.find(memory_id)
        if erased and erased.superseded_by:
            _hand_down(tables, memory_id, erased.superseded_by)
        tables.memories.erase(memory_id)
    texts = PurgedTexts(digests)
    for feedback in tables.feedback():
        if texts.is_quoted_in(feedback.prompt):
            tables.erase_feedback(feedback)
    tables.memories.erase_undone_reasons(texts.is_quoted_in)
    tables.purged.add(digests)
    tables.index.compact()
    tables.new_epoch()


def _hand_down(tables: Tables, memory_id: str, successor: str) -> None:
    """Link a memory's earlier versions to what follows it, so that their chain survives it."""
    for earlier in tables.memories.predecessors(memory_id):
        if earlier.id != successor:
            tables.memories.put(earlier._replace(superseded_by=successor, status_revision=earlier.status_revision + 1))
