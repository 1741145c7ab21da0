"""Writing an export: reading its lines out of the store, and putting it in a file without overwriting anything else."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from zmem.model.errors import Refused
from zmem.model.memory import Filter
from zmem.store.store import LocalStore
from zmem.system.files import replacing
from zmem.transfer import jsonl

# What the first line of an earlier export of each kind contains.
JSONL_MARKS = ('"id"', '"namespace"', '"content"')
PACK_MARKS = ("export-pack",)


def jsonl_lines(store: LocalStore, where: Filter) -> tuple[int, Iterator[str]]:
    """Return the number of memories that match, records aside, and a line of JSON for each, oldest first.

    The lines are spooled, so that a slow reader holds no lock on the store.
    """
    spool = tempfile.SpooledTemporaryFile(4 << 20, "w+", encoding="utf-8", newline="\n")  # noqa: SIM115
    rows = 0
    with store.reading() as tables:
        for memory in tables.every_memory(where):
            if not memory.record:
                spool.write(jsonl.line_of(memory))
                rows += 1

    def lines() -> Iterator[str]:
        with spool:
            spool.seek(0)
            yield from spool

    return rows, lines()


def write_export(store: LocalStore, target: Path, lines: Iterable[str], marks: Sequence[str]) -> None:
    """Write lines to a file. One that exists is replaced only if it is empty or its first line has all the `marks`."""
    if target.is_dir():
        raise Refused(f"{target} is a folder; name another file")
    if target.exists() and store.config.store.exists() and target.samefile(store.config.store):
        raise Refused(f"{target} is the store itself; name another file")
    if target.exists() and not target.is_file():  # a pipe or a device
        with open(target, "w", encoding="utf-8", newline="") as file:
            return file.writelines(lines)
    if target.exists():
        with open(target, encoding="utf-8-sig", errors="replace") as existing:
            first = existing.read(4_096).strip().partition("\n")[0]
        if first and not all(mark in first for mark in marks):
            raise Refused(f"{target} is not an earlier export, so it is left alone; delete it, or name another file")
    with replacing(Path(os.path.realpath(target))) as scratch, open(scratch, "w", encoding="utf-8", newline="") as file:
        file.writelines(lines)
