"""The episodes' files as they are kept beside the backups: one copy of each, which all of a store's backups share."""

from __future__ import annotations

import os
import shutil
from collections.abc import Container, Sequence
from pathlib import Path

from zmem.episodes import erasing
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import files_in
from zmem.model.progress import Progress
from zmem.system.files import replacing

COARSEST_TIME = 2  # seconds, to which FAT rounds a file's time


def folder_of(backups: Path, store_id: str) -> Path:
    """Return the folder, among the backups, that holds the copies of one store's episodes."""
    return backups / f"episodes-{store_id}"


def update(episode_store: EpisodeStore, folder: Path, progress: Progress) -> None:
    """Copy the episodes that are new or have changed."""
    changed = [path for path in files_in(episode_store.folder) if not _is_copy(path, folder / path.name)]
    for done, path in enumerate(changed, 1):
        _copy(path, folder / path.name)
        progress(done, len(changed))


def _is_copy(source: Path, target: Path) -> bool:
    """Return whether the target has the source's size and modification time."""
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
    episode_store: EpisodeStore,
    folders: Sequence[Path],
    holds: erasing.Test,
    purged: Container[str],
    progress: Progress,
) -> int:
    """Copy back the episodes that this machine lacks in whole or part, less what was purged. Return how many."""
    found = {path.name: path for folder in reversed(folders) for path in files_in(folder)}
    lacking = [path for path in found.values() if _is_lacking(episode_store.path(path.stem), path)]
    if not lacking:
        return 0
    with episode_store.locked():
        for done, path in enumerate(lacking, 1):
            with replacing(episode_store.path(path.stem)) as scratch:
                shutil.copyfile(path, scratch)
                erasing.erase_in_file(scratch, holds, whole=path.stem in purged)
            progress(done, len(lacking))
        episode_store.reindex_all(progress)
    return len(lacking)


def _is_lacking(own: Path, copy: Path) -> bool:
    """Return whether this machine's file is missing, or is only the start of the copy."""
    if not own.exists():
        return True
    return own.stat().st_size < copy.stat().st_size and copy.read_bytes().startswith(own.read_bytes())
