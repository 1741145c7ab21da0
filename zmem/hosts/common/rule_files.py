"""Working out which rule files a host loads by itself, and how much of each."""

from __future__ import annotations

from pathlib import Path

from zmem.hosts.common.settings import text_or_empty
from zmem.system.config import Config


def folders_up_to_root(config: Config, folder: Path) -> list[Path]:
    """Return a folder and its parents, as far as the root of its project."""
    root = config.project(folder).root
    return [each for each in (folder, *folder.parents) if each.is_relative_to(root)]


def header_of(path: Path) -> dict[str, str]:
    """Return the top-level keys of a rule file's front matter, each with the text on its own line, without quotes."""
    first, *lines = [line.rstrip() for line in text_or_empty(path).split("\n")]
    if first != "---" or "---" not in lines:
        return {}
    pairs = (line.partition(":") for line in lines[: lines.index("---")])
    return {key: value.strip(" \t\"'") for key, colon, value in pairs if colon and not key[:1].isspace()}


def lines_within(path: Path, size: int) -> int:
    """Return how many whole lines of a file lie within its first `size` bytes."""
    raw = text_or_empty(path).encode()
    return raw[:size].count(b"\n") + (1 if len(raw) <= size else 0)
