"""What the hosts that write JSONL files have in common: finding them, and reading them forwards and backwards."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from zmem.hosts.history import MAX_LINE, Event, Lines, Reading, Record, Session, Step, record_of, text_of
from zmem.model import clock
from zmem.model.errors import InvalidInput

CHUNK = 1 << 16


def under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".jsonl"))


def session(host: str, path: Path, id: str, subagent: bool) -> Session | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    version = f"{found.st_size}-{found.st_mtime_ns}"
    return Session(host, id, path, found.st_mtime, version, subagent) if stat.S_ISREG(found.st_mode) else None


def steps(path: Path, reading: Reading, events: Callable[[Record, int], Sequence[Event]]) -> Iterator[Step]:
    """`events` gets each record that has a type, and the offset of its end."""
    lines = Lines(path, reading.cursor)
    for record in lines:
        known = isinstance(record.get("type"), str)
        lines.skipped += not known
        reading.skipped = lines.skipped
        yield lines.position, events(record, lines.position) if known else ()
    reading.skipped = lines.skipped
    yield lines.position, ()


def time_of(record: Record) -> str:
    """In UTC, as the hosts write it; empty if it is missing or unreadable."""
    text = text_of(record.get("timestamp"))
    try:
        return text if not text or (text[10:11], text[-1]) == ("T", "Z") else clock.parse(text)
    except InvalidInput:
        return ""


def mentioning(path: Path, word: str, end: int | None = None, *, reach: int) -> Iterator[Record]:
    """The records before `end` that have `word` as a JSON string, last first. No other line is parsed."""
    needle = f'"{word}"'.encode(errors="replace")
    with open(path, "rb") as file:
        end = file.seek(0, os.SEEK_END) if end is None else end
        floor = max(0, end - reach)
        while word and (found := _last(file, needle, floor, end)) >= 0:
            end = _last(file, b"\n", 0, found) + 1
            file.seek(end)
            if record := record_of(_line(file)):
                yield record


def _last(file: BinaryIO, needle: bytes, floor: int, end: int) -> int:
    for stop in range(end, floor, -CHUNK):
        start = file.seek(max(floor, stop - CHUNK))
        found = file.read(min(end, stop + len(needle) - 1) - start).rfind(needle)
        if found >= 0:
            return start + found
    return -1


def _line(file: BinaryIO) -> bytes:
    """The next line. A line is only ever too long through one string, so such a line loses that string's middle."""
    line = file.readline(MAX_LINE)
    if len(line) < MAX_LINE or line.endswith(b"\n"):
        return line
    head, tail = line[:CHUNK], line[-CHUNK:]
    while not tail.endswith(b"\n") and (more := file.readline(CHUNK)):
        tail = (tail + more)[-CHUNK:]
    return head[: _between_escapes(head, CHUNK - 1_000)] + rb"\n...\n" + tail[_between_escapes(tail, 0) :]


def _between_escapes(text: bytes, start: int) -> int:
    import re

    found = re.compile(rb"[^\\]{6}|[^\\](?=\\)").search(text, start)
    return found.end() if found else start
