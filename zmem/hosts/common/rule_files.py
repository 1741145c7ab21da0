"""Working out which rule files a host loads by itself, and how much of each."""

from __future__ import annotations

from pathlib import Path

from zmem.hosts.common.settings import text_or_empty
from zmem.system.config import Config


def folders_up_to_root(config: Config, folder: Path) -> list[Path]:
    """Return a folder and its parents, as far as the root of its project."""
    root = config.project(folder).root
    return [each for each in (folder, *folder.parents) if each.is_relative_to(root)]


def lines_within(path: Path, size: int) -> int:
    """Return how many whole lines of a file lie within its first `size` bytes."""
    raw = text_or_empty(path).encode()
    return raw[:size].count(b"\n") + (1 if len(raw) <= size else 0)
