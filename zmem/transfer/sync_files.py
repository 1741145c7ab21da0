"""The files of a sync repository.

`format.txt` names the format. `purged.txt` lists the ids of purged memories and the digests of purged texts.
`memories/` has a file for each shard of ids, so that one change rewrites one small file.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from zmem.model.edits import checked_edits
from zmem.model.errors import InvalidInput, StoreTooNew, ZmemError
from zmem.model.memory import Memory
from zmem.model.redaction import redact
from zmem.storage.memories import SHARD_LENGTH
from zmem.store.validation import validate
from zmem.system.files import read_text, write_text
from zmem.transfer import jsonl

FORMAT_FILE, FORMAT = "format.txt", "2"
PURGED = "purged.txt"


def shareable(memory: Memory) -> Memory:
    """Return the memory without secrets, and without what is true only on this machine."""
    plain = memory._replace(held="", origin="", source_root="", number=0, source_ref=redact(memory.source_ref))
    return validate(plain, redacting=True)[0]


def path_of(shard: str) -> str:
    return f"memories/{shard}.jsonl"


class SyncFiles:
    """Reads and writes the files in a clone of the sync repository."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def upgrade(self) -> bool:
        """Bring the folder to the current format, and return whether it had an earlier one.

        A later format is refused: rewriting its rows would strip, for every machine, the fields unknown here.
        """
        marker = self._folder / FORMAT_FILE
        found = read_text(marker).strip() if marker.exists() else ""
        if found == FORMAT:
            return False
        if found not in ("", "1"):
            raise StoreTooNew("the sync repository has been written by a later zmem; upgrade this one")
        for path in sorted(self._folder.glob("memories-?.jsonl")):
            shards = defaultdict(list)
            for memory in _read(path).values():
                shards[memory.id[:SHARD_LENGTH]].append(memory)
            for shard, memories in shards.items():
                self.write(shard, memories)
            path.unlink()
        write_text(marker, f"{FORMAT}\n")
        return found == "1"

    def shards(self) -> set[str]:
        """Return the id prefixes that have a file."""
        return {path.stem for path in self._folder.glob(path_of("?" * SHARD_LENGTH))}

    def read(self, shard: str) -> dict[str, Memory]:
        return _read(self._folder / path_of(shard))

    def write(self, shard: str, memories: Iterable[Memory]) -> None:
        ordered = sorted(memories, key=lambda memory: memory.id)
        write_text(self._folder / path_of(shard), "".join(jsonl.line_of(each, with_edits=True) for each in ordered))

    def purged(self) -> set[str]:
        """Return the purged ids and digests that the repository lists."""
        path = self._folder / PURGED
        return set(read_text(path, 1 << 30).split()) if path.exists() else set()

    def write_purged(self, lines: Iterable[str]) -> None:
        write_text(self._folder / PURGED, "".join(f"{line}\n" for line in sorted(lines)))


def _read(path: Path) -> dict[str, Memory]:
    """Return a file's memories by id. A bad line stops the sync, since rewriting would drop it for every machine."""
    memories = {}
    for number, line in jsonl.numbered_lines(path) if path.exists() else ():
        try:
            row = jsonl.object_of(line)
            memory = shareable(jsonl.memory_of(row, ""))._replace(edits=checked_edits(jsonl.text(row, "edits")))
        except ZmemError as error:
            raise InvalidInput(f"the sync repository's {path.name}, line {number}: {error}") from None
        memories[memory.id] = memory
    return memories
