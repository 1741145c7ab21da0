"""What happened in a session, in the same terms for every host."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

MAX_LINE = 8 << 20
Record = dict[str, Any]


class Event(NamedTuple):
    kind: str  # prompt (a person typed it), reply, success, failure or rejection
    text: str  # for a tool call, its output; for a rejection, the feedback typed with it
    at: str = ""
    tool: str = ""
    command: str = ""
    call_id: str = ""


class Lines:
    """The records of a JSONL transcript, which its host may still be writing. Bad lines are skipped and counted."""

    def __init__(self, path: Path, start: int = 0) -> None:
        """A negative `start` counts from the end."""
        self.path, self.position, self.skipped = path, start, 0

    def __iter__(self) -> Iterator[Record]:
        with open(self.path, "rb") as file:
            if self.position < 0:
                self.position = max(0, os.fstat(file.fileno()).st_size + self.position)
            file.seek(self.position)
            for line in iter(lambda: file.readline(MAX_LINE), b""):
                record = _record(line)
                if record is None and len(line) < MAX_LINE and not line.endswith(b"\n"):
                    return  # torn: the rest of it is yet to come
                self.position += len(line)
                if record is not None:
                    yield record
                elif line.strip() and line.endswith(b"\n"):
                    self.skipped += 1


def _record(line: bytes) -> Record | None:
    try:
        record = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def field(record: Any, *path: str) -> Any:
    """A nested value; None wherever the record has another shape."""
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def text_of(value: Any) -> str:
    """A string, or the text of a list of content blocks."""
    if isinstance(value, list):
        return "\n".join(text for text in (field(block, "text") for block in value) if isinstance(text, str))
    return value if isinstance(value, str) else ""
