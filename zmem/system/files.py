"""Reads text and JSON files, writes files privately and atomically, and takes locks."""

from __future__ import annotations

import codecs
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from zmem.model.errors import Busy, InvalidInput

MAX_TEXT_FILE = 16 << 20


def _read_bytes(path: Path, limit: int, cut: bool) -> bytes:
    """Return at most one byte more than `limit` of a file. A longer file is refused, unless `cut` is set."""
    with open(path, "rb") as file:
        raw = file.read(min(limit, os.fstat(file.fileno()).st_size or limit) + 1)
    if len(raw) > limit and not cut:
        raise InvalidInput(f"{path} is larger than the limit of {limit:,} bytes")
    return raw


def read_text(path: Path, limit: int = MAX_TEXT_FILE, *, cut: bool = False, errors: str = "strict") -> str:
    """Return the text of a UTF-8 file, without a byte order mark and with `\\n` for every line ending.

    A file of more than `limit` bytes is refused, unless `cut` asks for its start. So is one that is not UTF-8, unless
    `errors` is `replace`, which suits a file that is only searched.
    """
    raw = _read_bytes(path, limit, cut)
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")(errors).decode(raw, final=len(raw) <= limit)
    except UnicodeDecodeError as error:
        raise not_utf8(path, error) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def not_utf8(path: Path, error: UnicodeDecodeError) -> InvalidInput:
    """Return the error that tells the user which file is not UTF-8, and on which line."""
    line = error.object.count(b"\n", 0, error.start) + 1
    return InvalidInput(f"{path} is not UTF-8 text (see line {line}); save it as UTF-8")


def parse_json(text: str) -> Any:
    """Return the value of a JSON text, or raise `InvalidInput` with the place of the fault."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InvalidInput(f"not valid JSON ({error.msg} at {line}column {error.colno})") from None
    except (RecursionError, ValueError):
        raise InvalidInput("JSON that is nested too deeply or holds too long a number") from None


def read_json(path: Path, empty: Any = None, limit: int = MAX_TEXT_FILE) -> Any:
    """Return the value of a JSON file, or `empty` for a blank file. JSON may be UTF-8, UTF-16 or UTF-32."""
    raw = _read_bytes(path, limit, cut=False)
    try:
        text = raw.decode(json.detect_encoding(raw))  # as `json.loads` reads bytes
        return parse_json(text) if text.strip() else empty
    except UnicodeDecodeError as error:
        raise not_utf8(path, error) from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def private_dir(path: Path) -> Path:
    """Create a folder and its missing parents for this user alone, and return it."""
    if not path.is_dir():
        if not path.parent.is_dir():
            private_dir(path.parent)
        path.mkdir(0o700, exist_ok=True)
    return path


def touch_private(path: Path) -> None:
    """Create `path` if it is missing. An existing file is not opened: closing it would drop SQLite's locks."""
    if os.path.lexists(path):
        return
    private_dir(path.parent)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private scratch file, which takes the place of `path` only if the block completes."""
    scratch = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.tmp")
    touch_private(scratch)
    try:
        yield scratch
        with open(scratch, "rb+") as file:
            os.fsync(file.fileno())
        _replace(scratch, path)
        with suppress(OSError):  # Windows cannot open a folder, and some file systems cannot sync one
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    finally:
        scratch.unlink(missing_ok=True)


def _replace(scratch: Path, path: Path) -> None:
    """Rename `scratch` to `path`. On Windows, retry while another process has the file open."""
    for _ in range(50 if os.name == "nt" else 0):  # there it fails for as long as another process reads the file
        with suppress(PermissionError):
            return os.replace(scratch, path)
        time.sleep(0.02)
    os.replace(scratch, path)


def write_text(path: Path, text: str) -> None:
    """Replace a file with a text, atomically, as UTF-8 that only this user can read."""
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())


@contextmanager
def locked(path: Path, wait: float = 0) -> Iterator[None]:
    """Hold the operating system's lock on `path`, which a killed process gives up by itself."""
    private_dir(path.parent)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise Busy(f"another zmem process holds {path.name}; try again in a moment")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    """Take the lock on an open file without waiting, and return whether that worked."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
