"""`file:` sources: a memory goes stale when the file that it was learned from changes or disappears."""

from __future__ import annotations

import os
from pathlib import Path

from zmem.model import Memory

MAX_HASHED = 8 << 20  # of a larger file, this much and its size


def _path(source_ref: str, root: Path) -> Path:
    path = root / os.path.expanduser(source_ref.removeprefix("file:").removeprefix("//"))
    name, _, line = path.name.rpartition(":")
    return path.with_name(name) if name and line.replace("-", "").isdigit() else path


def _hash(path: Path) -> str:
    import hashlib

    try:
        if not path.is_file():
            return ""
        with open(path, "rb") as file:
            data, size = file.read(MAX_HASHED), os.fstat(file.fileno()).st_size
    except (OSError, ValueError):
        return ""
    return hashlib.sha256(data + (str(size).encode() if size > MAX_HASHED else b"")).hexdigest()[:16]


def with_source_hash(memory: Memory, directory: Path, root: Path) -> Memory:
    """A file inside the repository is recorded relative to its top, so that every clone and worktree can check it."""
    if not memory.source_ref.startswith("file:"):
        return memory
    for base in (directory, root):
        path = _path(memory.source_ref, base)
        digest = _hash(path)
        if digest:
            real = Path(os.path.realpath(path))
            line = memory.source_ref.rpartition(path.name)[2]
            inside = real.is_relative_to(root)
            ref = f"file:{(real.relative_to(root) if inside else real).as_posix()}{line}"
            return memory._replace(source_ref=ref, source_hash=digest, source_root=str(root) if inside else "")
    return memory


def staleness(memory: Memory, root: Path | None) -> str:
    """Why the memory may be out of date, or nothing. `root` is the checkout in use, if it is the memory's project."""
    if not memory.source_hash:
        return ""
    base = root or (Path(memory.source_root) if memory.source_root else None)
    path = _path(memory.source_ref, base or Path())
    if not path.is_absolute() or (base and not base.is_dir()):
        return ""  # the checkout is not at hand, so there is no telling
    digest = _hash(path)
    return "" if digest == memory.source_hash else f"its source file {'has changed' if digest else 'is gone'}"
