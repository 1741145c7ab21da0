"""Finding the files of the followed sources, and telling whether any has changed. None is opened."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from zmem.sources.following.ledger import SHARED, Following, Source
from zmem.sources.records.folders import UNSETTLED, is_settled
from zmem.sources.records.places import digest
from zmem.system.config import Config

SUFFIXES = (".md", ".mdc", ".markdown", ".txt")
SKIPPED_FOLDERS = {".git", ".venv", "venv", "node_modules"}


class Listing(NamedTuple):
    """The files that a namespace follows, as one checkout has them."""

    files: dict[str, Source]  # by real path
    sources: set[str]  # the paths of the sources that have no notes but those in `files`
    mark: str  # it changes whenever a file does


def listing(config: Config, following: Following, checkout: str, depends_on: str = "") -> Listing:
    """Return the files of a namespace's sources. The mark also changes with `depends_on`."""
    files, sources, facts, now = {}, set(), [], time.time_ns()
    seen = set()
    for source in following.sources:
        is_relative = not os.path.isabs(source.path)
        top = os.path.realpath(os.path.join(checkout, source.path))
        if (is_relative and checkout == SHARED) or (source.one_off and not os.path.exists(top)):
            continue
        sources.add(source.path)
        if source.by_setting and not config.flag("follow_notes"):
            continue
        for path, status in _files(top):
            # A repository's link could lead to any file of this machine.
            if path in seen or (is_relative and not path.startswith(os.path.join(checkout, ""))):
                continue
            seen.add(path)
            if not source.stopped:
                files[path] = source
                facts.append((status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    if not all(is_settled(modified, now) for modified, _, _ in facts):
        return Listing(files, sources, UNSETTLED)
    removed = [each for each in following.marks if each not in (checkout, SHARED) and not os.path.isdir(each)]
    return Listing(files, sources, digest(ascii((list(files), facts, removed, depends_on)).encode()))


def _files(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the file itself, or a folder's Markdown and text files at any depth, each with its status."""
    for path in _paths_under(top) if os.path.isdir(top) else [top]:
        with suppress(FileNotFoundError, NotADirectoryError):
            status = os.stat(path)
            if S_ISREG(status.st_mode):
                yield path, status


def _paths_under(folder: str) -> Iterator[str]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, PermissionError):
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in SKIPPED_FOLDERS:
                yield from _paths_under(entry.path)
        elif entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith("._"):  # macOS' side files
            yield os.path.realpath(entry.path) if entry.is_symlink() else entry.path


def has_files(path: Path) -> bool:
    """Return whether this is a file, or a folder with a file of notes."""
    return any(_files(str(path)))
