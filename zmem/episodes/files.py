"""An episode's file: lines of JSON, only ever appended to, except by `purge`.

A batch of turns counts once the `state` record after it is whole. That record holds what has changed, among it the
cursor into the host's transcript, so an import that is killed neither loses a turn nor repeats one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zmem.model.errors import StoreTooNew
from zmem.model.json_values import record_of
from zmem.system.files import touch_private

FORMAT = 1
PURGED = "[purged]"  # what stands in place of a purged turn
State = dict[str, Any]


class Turn(NamedTuple):
    role: str  # user, assistant or tool
    text: str
    at: str = ""
    position: int = 0  # from 1


def files_in(folder: Path) -> list[Path]:
    """Return the episode files in a folder. Each is named for its id, of twelve characters."""
    return sorted(folder.glob("?" * 12 + ".jsonl"))


def lines_of(turns: Sequence[Turn], state: State) -> bytes:
    """Return one batch as it is written: a line for each turn, then the `state` record."""
    records = [*({"role": t.role, "at": t.at, "text": t.text} for t in turns), {"format": FORMAT, "state": state}]
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode(errors="replace")


def append(path: Path, end: int, turns: Sequence[Turn], state: State) -> None:
    """Write a batch at the offset `end`, where the last whole one ends. A writer that died may have left more."""
    touch_private(path)
    with open(path, "rb+") as file:
        file.truncate(end)
        file.seek(end)
        file.write(lines_of(turns, state))
        file.flush()
        os.fsync(file.fileno())


def batches(path: Path, start: int = 0) -> Iterator[tuple[list[Turn], State, int]]:
    """Yield each whole batch from the offset `start`, with the offset at which it ends. Damaged lines are skipped."""
    turns: list[Turn] = []
    with open(path, "rb") as file:
        file.seek(start)
        for line in file:
            start += len(line)
            record = (line.endswith(b"\n") and record_of(line)) or {}
            if isinstance(record.get("state"), dict):
                if record.get("format") != FORMAT:
                    raise StoreTooNew(f"{path} was written by a later zmem; upgrade this one")
                yield turns, record["state"], start
                turns = []
            elif all(isinstance(record.get(key), str) for key in ("role", "text", "at")):
                turns.append(Turn(record["role"], record["text"], record["at"]))
