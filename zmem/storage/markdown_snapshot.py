"""MEMORY_SNAPSHOT.md: the live memories as Markdown that a person can read, and that a store can be rebuilt from."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from zmem.model import clock
from zmem.model.errors import InvalidInput
from zmem.model.memory import Memory, memory_from
from zmem.system.files import parse_json, read_text, replacing

NAME = "MEMORY_SNAPSHOT.md"
_TITLE = "# Memory snapshot"
_DETAILS = "  <!-- zmem "
_PURGED = "<!-- purged "
_MARGIN = "  > "  # before every line of a memory's text, so that none can pass for a heading or for details


def write(path: Path, memories: Iterable[Memory], purged: Iterable[str]) -> None:
    """Write the memories, which come grouped by namespace, and the digests of what was purged."""
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="\n") as file:
        file.write(f"{_TITLE}\n\nWritten by `zmem backup` at {clock.now()}. Edits here are overwritten.\n")
        namespace = None
        for memory in memories:
            if memory.namespace != namespace:
                namespace = memory.namespace
                file.write(f"\n## {namespace}\n")
            details = {k: v for k, v in memory._asdict().items() if v != Memory._field_defaults.get(k)}
            del details["number"]
            if "\r" not in memory.content:  # else the details keep it, since line ends do not survive an editor
                del details["content"]
            file.write(f"\n- **{memory.type}**, {memory.signal}, {memory.valid_from[:10]}\n")
            file.writelines(f"{_MARGIN}{line}\n" for line in re.split("\r\n|\r|\n", memory.content))
            file.write(_DETAILS + json.dumps(details, ensure_ascii=False).replace(">", "\\u003e") + " -->\n")
        file.writelines(f"\n{_PURGED}{each} -->" for each in sorted(purged))


def digests(path: Path) -> list[str]:
    """Return the digests of purged texts that a snapshot lists."""
    return re.findall(rf"(?m)^{_PURGED}(\S+) -->", read_text(path, 1 << 30))


def read(path: Path) -> Iterator[Memory]:
    """Yield a snapshot's memories. Raises `InvalidInput`, naming the line that is damaged."""
    text: list[str] = []
    whole = read_text(path, 1 << 30)
    if _DETAILS not in whole and _TITLE.lower() not in whole[:200].lower():
        raise InvalidInput(f"{path} was not written by `zmem backup`; `zmem import` reads other Markdown")
    for number, line in enumerate(whole.split("\n"), 1):
        if line.startswith(_MARGIN.rstrip()):
            text.append(line[len(_MARGIN) :])
        elif line.startswith(_DETAILS):
            try:
                memory = memory_from({"content": "\n".join(text)} | parse_json(line.rstrip()[len(_DETAILS) : -3]))
            except (TypeError, InvalidInput):
                raise InvalidInput(f"{path}, line {number}: these are not a memory's details") from None
            if not memory.content:
                raise InvalidInput(f"{path}, line {number}: the text above should start with {_MARGIN!r}")
            yield memory
            text = []
