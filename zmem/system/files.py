"""Reading files as people save them, writing them privately and atomically, and locking."""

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


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("zmem-1252", _as_windows_1252)


def read_text(path: Path, limit: int = MAX_TEXT_FILE, *, cut: bool = False) -> str:
    """Read UTF-8, UTF-16 or Windows-1252 with any line endings. Past `limit` bytes: refuse, or `cut`."""
    with open(path, "rb") as file:
        raw = file.read(min(limit, os.fstat(file.fileno()).st_size or limit) + 1)
    if len(raw) > limit and not cut:
        raise InvalidInput(f"{path} is larger than the limit of {limit:,} bytes")
    decoder = codecs.getincrementaldecoder(json.detect_encoding(raw))("zmem-1252")
    return decoder.decode(raw, final=len(raw) <= limit).replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InvalidInput(f"not valid JSON ({error.msg} at {line}column {error.colno})") from None
    except (RecursionError, ValueError):
        raise InvalidInput("JSON that is nested too deeply or holds too long a number") from None


def read_json(path: Path, empty: Any = None, limit: int = MAX_TEXT_FILE) -> Any:
    """A JSON file's value; `empty` for a blank file."""
    text = read_text(path, limit)
    try:
        return parse_json(text) if text.strip() else empty
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def private_dir(path: Path) -> Path:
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
    for _ in range(50 if os.name == "nt" else 0):  # there it fails for as long as another process reads the file
        with suppress(PermissionError):
            return os.replace(scratch, path)
        time.sleep(0.02)
    os.replace(scratch, path)


def write_text(path: Path, text: str) -> None:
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
