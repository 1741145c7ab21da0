"""Finding purged text in backups, and erasing it from those that are the store's own."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from zmem.episodes import copies, erasing
from zmem.episodes.files import files_in
from zmem.maintenance import backup_extras
from zmem.maintenance.purge_derived import TextMatcher
from zmem.model.errors import NotFound, ZmemError
from zmem.model.memory import EVERYTHING
from zmem.model.progress import Progress, no_progress
from zmem.storage import identity, purge_record, recovery, snapshots
from zmem.storage.database import Database
from zmem.storage.purge_record import PurgeRecord
from zmem.storage.purged import PurgedTexts
from zmem.store.store import LocalStore
from zmem.system.files import locked


class Copies(NamedTuple):
    """The files that held something purged, by what became of them."""

    scrubbed: list[Path]
    left: list[Path]  # the store's own, which still hold it
    foreign: list[Path]  # other stores', which are not touched
    unreached: list[Path]  # folders and files that cannot be read now


class Scrubber:
    """Finds and erases purged text in every folder that the store has put backups in.

    `record` has what to erase, and `fresh` the digests of the purge under way. Without `texts`, a file is searched for
    the digests that it does not know yet. `named` are further backups that the user wants scrubbed.
    """

    def __init__(
        self,
        store: LocalStore,
        record: PurgeRecord,
        texts: Sequence[str] = (),
        fresh: Collection[str] = (),
        named: Sequence[Path] = (),
    ) -> None:
        self._store, self._config, self._record = store, store.config, record
        self._texts, self._fresh = texts, frozenset(fresh)
        self._own = recovery.known_identity(store.config)
        self._named = [Path(os.path.abspath(path)) for path in named]
        for path in self._named:
            if not path.exists():
                raise NotFound(f"there is no backup at {path}")

    def run(self, *, scrub: bool, progress: Progress = no_progress) -> Copies:
        """Find the copies, and with `scrub` erase the text from the store's own and from those that the user named."""
        if not scrub:
            return self._run(False, progress)
        with locked(self._config.lock("backup"), self._store.scope.timeout):
            return self._run(True, progress)

    def _run(self, scrub: bool, progress: Progress) -> Copies:
        found = Copies([], [], [], [])
        files = list(dict.fromkeys(self._files(found.unreached)))
        for done, path in enumerate(files, 1):
            try:
                holds = self._holds(path)
            except (OSError, ZmemError):
                found.unreached.append(path)
                continue
            if holds and not self._is_own(path):
                found.foreign.append(path)
            elif holds:
                scrubbed = scrub and self._scrub(path)
                if scrubbed:
                    found.scrubbed.append(path)
                if not scrubbed or (path.exists() and self._holds(path)):
                    found.left.append(path)
            progress(done, len(files))
        return found

    def _files(self, unreached: list[Path]) -> Iterator[Path]:
        """Yield every file that may be a backup or an episode's copy. Folders that cannot be read go to `unreached`."""
        yield from (path for path in self._named if path.is_file())
        for folder in dict.fromkeys([*identity.folders_of(self._config, self._own), *filter(Path.is_dir, self._named)]):
            try:
                paths = sorted(folder.iterdir())
            except OSError as error:
                if str(folder) in self._own.folders or not isinstance(error, FileNotFoundError):
                    unreached.append(folder)
                continue
            for path in paths:
                if path.name.startswith("episodes-") and path.is_dir():
                    yield from files_in(path)
                    yield from path.glob(".*.tmp")
                elif path.is_file() and self._may_be_backup(path):
                    yield path

    def _may_be_backup(self, path: Path) -> bool:
        """Return whether a file may be a copy of a store. A folder that the user chose can hold anything else too."""
        if path.name.startswith((".", "purged-")) or path == self._config.store:
            return False
        if identity.is_private(self._config, path.parent) or ".sqlite" in path.name or ".damaged" in path.name:
            return True
        return bool(identity.label_of(path).store)

    def _is_own(self, path: Path) -> bool:
        """Return whether a file may be scrubbed: it is this store's, or the user named it."""
        if any(named == path or named in path.parents for named in self._named):
            return True
        if _is_episode(path):
            return path.parent.name in (copies.folder_of(path, id).name for id in self._own.ids())
        label = identity.label_of(path)
        if label.store:
            return self._own.owns(path, label)
        # ZMem 0.8 gave a store no id, so the copy from before its upgrade is known by its memories.
        theirs = snapshots.memory_ids(path)
        if identity.is_private(self._config, path.parent) or not theirs:
            return True
        return theirs <= self._live_ids | self._record.ids

    @cached_property
    def _live_ids(self) -> set[str]:
        with self._store.reading() as tables:
            return {memory.id for memory in tables.every_memory(EVERYTHING)}

    def _matcher(self, path: Path) -> TextMatcher:
        """Return what to look for in a file: the texts if they are known, or else the digests that it lacks."""
        if self._texts:
            return TextMatcher(self._texts)
        return TextMatcher(digests=self._record.digests - snapshots.purged_digests(path))

    def _holds(self, path: Path) -> bool:
        """Return whether a file holds anything purged."""
        if _is_episode(path):
            whole = path.stem in self._record.episodes and erasing.has_turns(path)
            return whole or erasing.file_holds(path, self._matcher(path).is_in)
        return bool(self._record.ids & snapshots.memory_ids(path)) or self._matcher(path).is_in_file(path)

    def _scrub(self, path: Path) -> bool:
        """Erase what was purged from a file, and return whether that worked. An older format is upgraded."""
        try:
            if path.name.startswith("."):
                path.unlink()
            elif _is_episode(path):
                erasing.erase_in_file(path, self._matcher(path).is_in, whole=path.stem in self._record.episodes)
            else:
                self._scrub_store(path)
        except (OSError, ZmemError):
            return False
        return True

    def _scrub_store(self, path: Path) -> None:
        with closing(Database(path, None)) as database:
            with database.write(5) as tables:
                unseen = PurgedTexts((self._record.digests - tables.purged.digests()) | self._fresh)
                tables.attachments.replace(backup_extras.without_purged(tables.attachments.all(), unseen, self._config))
                purge_record.catch_up(tables, self._record, self._live_ids, self._fresh)
            database.vacuum(5)


def _is_episode(path: Path) -> bool:
    return path.parent.name.startswith("episodes-") and path.suffix in (".jsonl", ".tmp")
