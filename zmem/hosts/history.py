"""What happened in a session, in the same terms for every host."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from zmem.model.errors import Refused

if TYPE_CHECKING:
    from zmem.system.config import Config

READERS = ("claude", "codex", "zcode", "hermes")
MAX_LINE = 8 << 20
Record = dict[str, Any]


class Event(NamedTuple):
    kind: str  # prompt (a person typed it), reply, success, failure or rejection
    text: str  # for a tool call, its output; for a rejection, the feedback typed with it
    at: str = ""
    tool: str = ""
    command: str = ""
    call_id: str = ""
    folder: str = ""  # where a command ran, if the host records it


class Session(NamedTuple):
    host: str
    id: str
    path: Path  # its transcript, or its host's database
    modified: float
    version: str  # changes when the session grows
    subagent: bool
    guest: bool = False  # someone who reached the agent through a gateway, not this machine's user


Step = tuple[int, Sequence[Event]]  # the cursor after a record, and the record's events


class Reading:
    """A session's events. `cursor` passes a record with its last event, so stopping anywhere loses nothing."""

    def __init__(self, steps: Callable[[Reading], Iterable[Step]], cursor: int) -> None:
        self._steps, self.cursor, self.skipped, self.directory = steps, cursor, 0, ""

    def __iter__(self) -> Iterator[Event]:
        for cursor, events in self._steps(self):
            yield from events[:-1]
            self.cursor = cursor
            yield from events[-1:]


class Reader(Protocol):
    def sessions(self, config: Config) -> Iterator[Session]: ...

    def locate(self, config: Config, session_id: str, transcript: str) -> Session | None: ...

    def read(self, session: Session, cursor: int = 0) -> Reading:
        """A negative `cursor` means about that many bytes from the end."""


def reader(host: str) -> Reader:
    if host not in READERS:
        raise Refused(f"{host[:40]!r} is not a host; use one of {', '.join(READERS)}")
    return cast(Reader, import_module(f"zmem.hosts.{host}"))


class Lines:
    """The records of a JSONL transcript, which its host may still be writing. Bad lines are skipped and counted."""

    def __init__(self, path: Path, start: int = 0) -> None:
        """A negative `start` counts from the end. One past the end means that the file was replaced."""
        self.path, self.position, self.skipped = path, start, 0

    def __iter__(self) -> Iterator[Record]:
        with open(self.path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if self.position < 0 < size + self.position:
                file.seek(size + self.position - 1)
                while (rest := file.readline(1 << 16)) and not rest.endswith(b"\n"):
                    pass
                self.position = file.tell()
            elif not 0 <= self.position <= size:
                self.position = 0
            file.seek(self.position)
            while line := file.readline(MAX_LINE):
                record, length = record_of(line), len(line)
                while len(line) == MAX_LINE and not line.endswith(b"\n"):
                    line = file.readline(MAX_LINE)
                    length += len(line)
                self.skipped += record is None and (length > len(line) or bool(line.strip()))
                if record is None and not line.endswith(b"\n"):
                    return  # torn: the rest of it is yet to come
                self.position += length
                if record is not None:
                    yield record


def record_of(value: object) -> Record | None:
    record = decoded(value)
    return record if isinstance(record, dict) else None


def decoded(value: object) -> Any:
    """JSON text or bytes as a value; None for anything else."""
    text = value.decode("utf-8-sig", "replace") if isinstance(value, bytes) else value
    try:
        return json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None


def found_nothing(command: str, code: object, output: str) -> bool:
    """A search that exits 1 in silence has not failed. Claude Code and ZCode see to that themselves."""
    return code == 1 and not output.strip() and command.rpartition("|")[2].split()[:1] in (["grep"], ["rg"])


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
