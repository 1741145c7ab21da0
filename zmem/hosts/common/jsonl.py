"""What the hosts that write JSONL files have in common: finding them, and reading them forwards and backwards."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from zmem.model import clock
from zmem.model.errors import InvalidInput
from zmem.model.json_values import Record, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step

CHUNK = 1 << 16
MAX_LINE = 8 << 20
COMPRESSED = ".zst"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open a transcript for reading. In a compressed one, offsets count the bytes that it held before."""
    if path.suffix != COMPRESSED:
        with open(path, "rb") as file:
            yield file
        return
    try:
        zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    except ImportError:
        fix = "`zmem setup` installs it"
        raise InvalidInput(f"{path} is compressed, and reading it needs the package backports.zstd; {fix}") from None
    try:
        with zstd.open(path, "rb") as file:
            yield file
    except (zstd.ZstdError, EOFError) as error:
        raise InvalidInput(f"{path} cannot be decompressed: {error}") from error


class Lines:
    """The records of a JSONL transcript, which its host may still be writing. Bad lines are skipped and counted."""

    def __init__(self, path: Path, start: int = 0) -> None:
        """Start at a byte offset. A negative one counts from the end; one past the end means a replaced file."""
        self.path = path
        self.position = start
        self.skipped = 0
        self.restarted = False

    def __iter__(self) -> Iterator[Record]:
        with opened(self.path) as file:
            size = file.seek(0, os.SEEK_END) if self.position else 0
            if self.position < 0 < size + self.position:
                file.seek(size + self.position - 1)
                while (rest := file.readline(1 << 16)) and not rest.endswith(b"\n"):
                    pass
                self.position = file.tell()
            elif not 0 <= self.position <= size:
                self.restarted, self.position = self.position > size, 0
            file.seek(self.position)
            while line := file.readline(MAX_LINE):
                record, length = record_of(line), len(line)
                while len(line) == MAX_LINE and not line.endswith(b"\n"):
                    line = file.readline(MAX_LINE)
                    length += len(line)
                if record is None and (length > len(line) or line.strip()):
                    self.skipped += 1
                if record is None and not line.endswith(b"\n"):
                    return  # torn: the rest of it is yet to come
                self.position += length
                if record is not None:
                    yield record


def under(folder: Path) -> Iterator[Path]:
    """Yield the JSONL files in a folder and below it, in the order of their names."""
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names) if name.removesuffix(COMPRESSED).endswith(".jsonl"))


def first_keys(path: Path) -> set[str] | None:
    """Return the keys of a transcript's first records, which tell its host, or None if the file is no transcript."""
    with opened(path) as file:
        opening = file.read(16)
    if b"\0" in opening:  # a database, or UTF-16
        return None
    lines = Lines(path)
    records = list(islice((record for record in lines if "type" in record), 3))
    if not records and (lines.skipped or opening.lstrip().startswith(b"{")):
        return None
    return {key for record in records for key in record}


def session(host: str, path: Path, id: str, subagent: bool) -> Session | None:
    """Return the session that a transcript holds, or None if the path is no regular file."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    version = f"{found.st_size}-{found.st_mtime_ns}"
    return Session(host, id, path, found.st_mtime, version, subagent) if stat.S_ISREG(found.st_mode) else None


def steps(path: Path, reading: Reading, items: Callable[[Record, int], Sequence[Item]]) -> Iterator[Step]:
    """Yield a transcript's items with the cursor after each record.

    `items` is given each record that has a type, and the offset of its end.
    """
    lines = Lines(path, reading.cursor)
    for record in lines:
        known = isinstance(record.get("type"), str)
        if not known:
            lines.skipped += 1
        reading.skipped, reading.restarted = lines.skipped, lines.restarted
        yield lines.position, items(record, lines.position) if known else ()
    reading.skipped = lines.skipped
    yield lines.position, ()


def time_of(record: Record) -> str:
    """Return a record's time in UTC, or an empty string if it is missing or unreadable."""
    text = text_of(record.get("timestamp"))
    try:
        return text if not text or (text[10:11], text[-1]) == ("T", "Z") else clock.parse(text)
    except InvalidInput:
        return ""


def mentioning(path: Path, word: str, end: int | None = None, *, reach: int) -> Iterator[Record]:
    """Yield the records before `end` that have `word` as a JSON string, last first. No other line is parsed."""
    needle = f'"{word}"'.encode(errors="replace")
    with opened(path) as file:
        end = file.seek(0, os.SEEK_END) if end is None else end
        floor = max(0, end - reach)
        while word and (found := _last(file, needle, floor, end)) >= 0:
            end = _last(file, b"\n", 0, found) + 1
            file.seek(end)
            if record := record_of(_line(file)):
                yield record


def _last(file: BinaryIO, needle: bytes, floor: int, end: int) -> int:
    """Return the offset of the last `needle` between `floor` and `end`, or -1."""
    for stop in range(end, floor, -CHUNK):
        start = file.seek(max(floor, stop - CHUNK))
        found = file.read(min(end, stop + len(needle) - 1) - start).rfind(needle)
        if found >= 0:
            return start + found
    return -1


def _line(file: BinaryIO) -> bytes:
    """Return the next line. One that is too long is so through a single string, and loses that string's middle."""
    line = file.readline(MAX_LINE)
    if len(line) < MAX_LINE or line.endswith(b"\n"):
        return line
    head, tail = line[:CHUNK], line[-CHUNK:]
    while not tail.endswith(b"\n") and (more := file.readline(CHUNK)):
        tail = (tail + more)[-CHUNK:]
    return head[: _between_escapes(head, CHUNK - 1_000)] + rb"\n...\n" + tail[_between_escapes(tail, 0) :]


def _between_escapes(text: bytes, start: int) -> int:
    """Return the first offset from `start` on at which a JSON string can be cut without splitting an escape."""
    found = re.compile(rb"[^\\]{6}|[^\\](?=\\)").search(text, start)
    return found.end() if found else start
