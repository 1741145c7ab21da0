"""A memory goes stale when its `file:` or `symbol:` source changes, or a path that its text names disappears."""

from __future__ import annotations

import os
import re
import zlib
from pathlib import Path

from zmem.model.memory import Memory
from zmem.system.files import read_text

MAX_HASHED = 8 << 20  # of a larger file, this much and its size
NAMED = "named:"  # starts a `source_hash` that lists the checksums of the paths that a text names
MOST_NAMED = 6  # so that the list fits the 64 characters that an export allows
_PATH = r"(?<![\w./~@-])(?:\./)?([\w.@-]+[./][\w./@-]*\w)"


def _path(source_ref: str, root: Path) -> Path:
    """Return the path that a `file:` source names, without any line number."""
    path = root / os.path.expanduser(source_ref.removeprefix("file:").removeprefix("//"))
    name, _, line = path.name.rpartition(":")
    return path.with_name(name) if name and line.replace("-", "").isdigit() else path


def _hash(path: Path) -> str:
    """Return a short hash of a file, or nothing if it cannot be read."""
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
    """Return the memory with the hash of its source, if that can be read.

    A file inside the repository is recorded relative to its top, so that every clone and worktree can check it.
    """
    if memory.source_ref.startswith("symbol:"):
        return _with_symbol_hash(memory, directory, root)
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


def named_paths(text: str) -> list[str]:
    """Return the words at the start of a text that could be paths from the top of a repository."""
    words = re.findall(_PATH, text[:4_000].replace("\\", "/"))
    return [word for word in dict.fromkeys(words) if ".." not in word]


def with_named_paths(memory: Memory, root: Path) -> Memory:
    """Return the memory with a note of the paths that it names and that exist now, unless it follows a source.

    Only these can be missed later: a rule may just as well name a file that must never be made.
    """
    if memory.source_hash:
        return memory
    present = [path for path in named_paths(memory.content) if os.path.exists(root / path)][:MOST_NAMED]
    if not present:
        return memory
    return memory._replace(source_hash=NAMED + ",".join(_checksum([path]) for path in present), source_root=str(root))


def follows_source(memory: Memory) -> bool:
    """Return whether a memory has the hash of its `file:` or `symbol:` source."""
    return bool(memory.source_hash) and not memory.source_hash.startswith(NAMED)


def _missing_path(memory: Memory, base: Path) -> str:
    """Return which path that a memory named is gone, if one is.

    It must be gone from the checkout in which the memory was saved too, since a new worktree lacks ignored files.
    """
    roots = {base, Path(memory.source_root or base)}
    for path in named_paths(memory.content):
        if _checksum([path]) in memory.source_hash and not any(os.path.exists(root / path) for root in roots):
            return f"{path} is gone"
    return ""


def relative_glob(glob: str, root: Path) -> str:
    """Return an absolute path inside the repository as a glob from its top. Any other glob stays as it is.

    Hosts give agents whole paths, but memories are matched by the path inside the repository.
    """
    real = Path(os.path.realpath(glob)) if os.path.isabs(glob) else None
    return f"/{real.relative_to(root).as_posix()}" if real and root in real.parents else glob


def staleness(memory: Memory, root: Path | None) -> str:
    """Return why a memory may be out of date, or nothing. `root` is the checkout in use, if it is the memory's."""
    if not memory.source_hash:
        return ""
    base = root or (Path(memory.source_root) if memory.source_root else None)
    if not follows_source(memory):
        return _missing_path(memory, base) if base and base.is_dir() else ""
    if memory.source_ref.startswith("symbol:"):
        return _symbol_staleness(memory, base) if base and base.is_dir() else ""
    path = _path(memory.source_ref, base or Path())
    if not path.is_absolute() or (base and not base.is_dir()):
        return ""  # the checkout is not at hand, so there is no telling
    digest = _hash(path)
    return "" if digest == memory.source_hash else f"its source file {'has changed' if digest else 'is gone'}"


def _lines(path: Path) -> list[str]:
    try:
        return read_text(path, MAX_HASHED, cut=True, errors="replace").split("\n") if path.is_file() else []
    except (OSError, ValueError):
        return []


def _checksum(lines: list[str]) -> str:
    """Return a checksum of lines of code, ignoring their common indentation and trailing spaces."""
    depth = _depth(lines[0])
    text = "\n".join(line[min(depth, _depth(line)) :].rstrip() for line in lines)
    return f"{zlib.crc32(text.encode()):08x}"


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _with_symbol_hash(memory: Memory, directory: Path, root: Path) -> Memory:
    """Return the memory with the hash of its `symbol:PATH#NAME` source, if exactly one symbol has that name.

    The hash is of the symbol's first line, its length and its text, so that hooks need no parser.
    """
    from zmem.system.symbols import LANGUAGES, symbols_of

    file, _, name = memory.source_ref.removeprefix("symbol:").partition("#")
    for path in (Path(os.path.realpath(base / file)) for base in (root, directory)):
        lines = _lines(path) if path.is_relative_to(root) and path.suffix.lower() in LANGUAGES else []
        found = symbols_of("\n".join(lines), LANGUAGES[path.suffix.lower()]) if lines else []
        exact = [each for each in found if each.name == name]
        exact = exact or [each for each in found if each.name.endswith(f".{name}")]
        if len({each.name for each in exact}) == 1:
            body = list(filter(str.strip, lines[exact[-1].first - 1 : exact[-1].last]))
            return memory._replace(
                source_ref=f"symbol:{path.relative_to(root).as_posix()}#{exact[-1].name}",
                source_hash=f"{_checksum(body[:1])} {len(body)} {_checksum(body)}",
                source_root=str(root),
            )
    return memory


def _symbol_staleness(memory: Memory, root: Path) -> str:
    """Return how a memory's symbol has changed, or nothing if its file still holds the same text."""
    file, _, name = memory.source_ref.removeprefix("symbol:").partition("#")
    lines = list(filter(str.strip, _lines(root / file)))
    first, _, rest = memory.source_hash.partition(" ")
    length, _, whole = rest.partition(" ")
    for at in (at for at, line in enumerate(lines) if length.isdigit() and _checksum([line]) == first):
        end = at + int(length)
        grown = end < len(lines) and _depth(lines[end]) > _depth(lines[at]) and not lines[end].lstrip().startswith("#")
        decorated = at and lines[at - 1].lstrip().startswith("@")
        if _checksum(lines[at:end]) == whole and not (grown or decorated):
            return ""
    short = name.rpartition(".")[2].lstrip("#")
    return "its symbol has changed" if any(short in line for line in lines) else "its symbol is gone"
