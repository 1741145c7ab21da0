"""The episodes' files as they are kept beside the backups: one copy of each, which all of a store's backups share."""

from __future__ import annotations

import os
import shutil
from collections.abc import Container, Sequence
from pathlib import Path

from zmem.episodes import erasing
from zmem.episodes.library import Library
from zmem.files import replacing
from zmem.model import Progress

COARSEST_TIME = 2  # seconds, to which FAT rounds a file's time


def folder_of(backups: Path, store_id: str) -> Path:
    return backups / f"episodes-{store_id}"


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("?" * 12 + ".jsonl"))


def update(library: Library, folder: Path, progress: Progress) -> None:
    """Copy the episodes that are new or have changed."""
    changed = [path for path in files_in(library.folder) if not _is_copy(path, folder / path.name)]
    for done, path in enumerate(changed, 1):
        _copy(path, folder / path.name)
        progress(done, len(changed))


def _is_copy(source: Path, target: Path) -> bool:
    if not target.exists():
        return False
    ours, theirs = source.stat(), target.stat()
    return ours.st_size == theirs.st_size and abs(ours.st_mtime - theirs.st_mtime) <= COARSEST_TIME


def _copy(source: Path, target: Path) -> None:
    facts = source.stat()
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)
        os.utime(scratch, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def bring_back(
    library: Library, folders: Sequence[Path], holds: erasing.Test, purged: Container[str], progress: Progress
) -> int:
    """Copy back the episodes that this machine lacks in whole or part, less what was purged. Return how many."""
    found = {path.name: path for folder in reversed(folders) for path in files_in(folder)}
    lacking = [path for path in found.values() if _is_lacking(library.path(path.stem), path)]
    if not lacking:
        return 0
    with library.locked():
        for done, path in enumerate(lacking, 1):
            with replacing(library.path(path.stem)) as scratch:
                shutil.copyfile(path, scratch)
                erasing.erase_in_file(scratch, holds, whole=path.stem in purged)
            progress(done, len(lacking))
        library.follow_all(progress)
    return len(lacking)


def _is_lacking(own: Path, copy: Path) -> bool:
    if not own.exists():
        return True
    return own.stat().st_size < copy.stat().st_size and copy.read_bytes().startswith(own.read_bytes())
