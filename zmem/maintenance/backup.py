"""Backing the store up, and restoring it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from zmem.episodes import copies
from zmem.episodes.episode_store import EpisodeStore
from zmem.maintenance import backup_extras
from zmem.model import clock
from zmem.model.errors import NotFound, Refused, StoreCorrupt, StoreError, ZmemError
from zmem.model.memory import Filter
from zmem.model.progress import Progress, no_progress
from zmem.storage import identity, markdown_snapshot, purge_record, recovery, snapshots
from zmem.storage.database import Database
from zmem.storage.identity import Identity
from zmem.storage.purged import PurgedTexts
from zmem.store.store import LocalStore
from zmem.system.config import Config
from zmem.system.files import locked, replacing


class Restored(NamedTuple):
    source: Path
    kept: Path | None  # where the store that it replaced is
    besides: list[str]  # what became of core.md, the settings, the queue and the episodes


def is_due(store: LocalStore, folder: Path | None = None) -> bool:
    """Return whether a SQLite store has no backup in the folder, or its last one is older than the interval."""
    with store.reading() as tables:
        last = tables.meta("last_backup")
    waited = clock.is_due(last, store.config.number("backup_interval_days"))
    return (
        store.database.backend == "sqlite"
        and store.database.exists()
        and (waited or not recovery.backups_of(store.config, folder))
    )


def _check_is_file(store: LocalStore) -> None:
    """Refuse a store on PostgreSQL, which has its own tools for backups."""
    if not isinstance(store.database, Database):
        raise Refused("this store is on PostgreSQL; use pg_dump and pg_restore, or `zmem migrate --to FILE`")


def back_up(
    store: LocalStore, folder: Path | None = None, retention: int | None = None, progress: Progress = no_progress
) -> tuple[Path, list[Path]]:
    """Make a backup and remove those past the retention. Return the new one, and the removed ones.

    Nothing is removed before the new backup is verified.
    """
    config = store.config
    _check_is_file(store)
    folder = folder or config.backups
    keep = int(config.number("backup_retention")) if retention is None else retention
    with store.reading():
        if not store.database.exists():
            raise NotFound(f"there is no store at {config.store} to back up yet")
    with locked(config.lock("backup"), store.scope.timeout):
        backup = _take(store, folder)
        label = identity.label_of(backup)
        own = identity.identity_of(config)._replace(id=label.store, inherited=label.inherited)
        identity.remember(config, own, folder)
        with closing(Database(backup, None)) as copy:  # a long read of the store itself would keep writers waiting
            write_readable(config, copy)
        copies.update(EpisodeStore(store), copies.folder_of(folder, own.id), progress)
        purge_record.extend(purge_record.beside_backups(folder, own.id), recovery.recorded_purges(config, own))
        # Inherited backups never expire: the store that made them may turn out to be alive.
        earlier = [path for path in recovery.backups_of(config, folder) if path != backup]
        earlier = [path for path in earlier if identity.label_of(path).store in ("", own.id)]
        expired = earlier[keep - 1 :] if keep else []
        for path in expired:
            path.unlink()
        _mention_other_stores(store, folder)
    for problem in store.queue.problems():
        store.warn(f"the backup lacks a part of the review queue that cannot be read: {problem}")
    with store.writing() as tables:
        tables.set_meta("last_backup", clock.now())
    return backup, expired


def _take(store: LocalStore, folder: Path) -> Path:
    """Copy the store, with core.md, the settings and the queue, into one new backup file, and return its path."""
    config = store.config
    number = 1 + max((identity.label_of(path).number for path in recovery.backups_of(config, folder)), default=0)
    scratch = folder / f".{config.store.stem}.{os.urandom(4).hex()}.tmp"
    try:
        snapshots.copy(config.store, scratch)
        with closing(Database(scratch, None)) as copy, copy.write(0) as tables:
            tables.set_meta(identity.NUMBER, number)
            tables.attachments.replace(backup_extras.gather(store))
        backup = snapshots.new_path(folder, config.store.stem)  # only now: another store may have taken the name
        with replacing(backup) as durable:
            os.replace(scratch, durable)
    finally:
        scratch.unlink(missing_ok=True)
    return backup


def _mention_other_stores(store: LocalStore, folder: Path) -> None:
    """Warn of each other store that has backups in the folder. After a lost disk, they may be the user's real ones."""
    for path in recovery.other_stores(store.config, folder):
        store.warn(f"{path} is a backup of another store, and is kept; `zmem restore --from` takes it")


def write_readable(
    config: Config, database: Database, without: Collection[str] = (), purging: Collection[str] = ()
) -> None:
    """Write the Markdown snapshot of the live memories, leaving out the ids in `without`.

    `purging` has the digests of a purge under way, which the store does not have yet.
    """
    with database.read(snapshots.WAIT) as tables:
        names = sorted(partition.namespace for partition in tables.index.partitions(Filter()))
        memories = (memory for name in names for memory in tables.every_memory(Filter((name,), held=True)))
        kept = (memory for memory in memories if memory.id not in without)
        markdown_snapshot.write(recovery.snapshot_of(config), kept, tables.purged.digests().union(purging))


def restore(
    store: LocalStore,
    source: Path | None,
    *,
    force: bool,
    keep_in: Path | None = None,
    progress: Progress = no_progress,
) -> Restored:
    """Replace the store by a backup, by default its own last sound one, and bring back what else is missing."""
    config = store.config
    _check_is_file(store)
    sources = _sources(config, source)
    if store.database.exists() and not force:
        raise ZmemError(f"{config.store} exists; --force replaces it, and keeps a copy of it")
    with locked(config.lock("restore"), store.scope.timeout):
        before = recovery.known_identity(config)
        kept = None
        ready = config.store.with_name(f".{config.store.name}.restoring.tmp")
        target = ready if store.database.exists() else config.store
        try:
            chosen, after, prepared = _prepare_first_sound(store, sources, target, before)
            if target == ready:
                _carry_tokens(store, ready)
                kept = _swap(config, ready, keep_in or config.backups)
        finally:
            ready.unlink(missing_ok=True)
        identity.remember(config, after, keep_in)
        purge_record.extend(purge_record.beside_store(config), prepared.purged)
        label = identity.label_of(chosen)
        files = backup_extras.without_purged(prepared.attachments, PurgedTexts(prepared.unseen), config)
        besides = backup_extras.bring_back(store, files, own=label.store == before.id)
        folders = [copies.folder_of(chosen.parent, id) for id in Identity(label.store, label.inherited).ids()]
        holds = PurgedTexts(prepared.purged.digests).is_quoted_in
        if count := copies.bring_back(EpisodeStore(store), folders, holds, prepared.purged.episodes, progress):
            besides.append(f"episodes back: {count}")
    for folder in dict.fromkeys((config.backups, chosen.parent)):
        if _has_only_blank_backups(config, folder) and not _is_blank(config.store):
            back_up(store, folder, retention=0)  # or the next restore or rebuild would take the blank one
    if label.store and label.store != after.id and chosen != source:
        store.warn(f"{chosen.parent} has no backup of this store's memories, so that of another store was taken")
    elif label.store and chosen != source:
        _mention_other_stores(store, chosen.parent)
    return Restored(chosen, kept, besides)


def _sources(config: Config, named: Path | None) -> list[Path]:
    """Return the files to restore from, best first.

    Another store's backups count only where the user names them or their folder. After a lost disk, the new store may
    have been backed up before the user restores, so its own backups do not always come first.
    """
    if named and not named.is_dir():
        sources = [named]
    else:
        folder = named or config.backups
        sources = recovery.backups_of(config, folder) if named else recovery.sources_of(config)
        others = [path for path in recovery.other_stores(config, folder) if not _is_blank(path)]
        if others and (not sources or _has_only_blank_backups(config, folder)):
            if not named or len(others) > 1:
                raise NotFound(f"{folder} has backups of other stores only; {_choices(others)}")
            wanted = identity.label_of(others[0]).store
            labels = recovery.labelled_backups(config, folder)
            sources = [path for path, label in labels.items() if label.store == wanted]
        elif named and any(_live_count(path) > _live_count(sources[0]) for path in others):
            raise NotFound(f"{folder} also has a backup of a larger store; {_choices([sources[0], *others])}")
    sources = [path for path in sources if path.is_file() and path.stat().st_size]
    if not sources:
        raise NotFound(f"there is no backup at {named or config.backups}; name one with --from")
    return sources


def _live_count(backup: Path) -> int:
    return len(snapshots.memory_ids(backup, live=True))


def _choices(backups: list[Path]) -> str:
    return "name one with --from: " + "; ".join(f"{path} ({_live_count(path)} live)" for path in backups)


def _is_blank(path: Path) -> bool:
    """Return whether a store's file, or a backup, can be read and has never held a memory."""
    return bool(identity.label_of(path).store) and not (snapshots.memory_ids(path) or snapshots.purged_digests(path))


def _has_used_backups(config: Config, folder: Path) -> bool:
    """Return whether the folder has a backup of this store that is not blank."""
    return not all(map(_is_blank, recovery.backups_of(config, folder)))


def _has_only_blank_backups(config: Config, folder: Path) -> bool:
    """Return whether this store has itself made backups in the folder, and all of them are blank."""
    own = recovery.known_identity(config).id
    made = [path for path, label in recovery.labelled_backups(config, folder).items() if own and label.store == own]
    return bool(made) and all(map(_is_blank, made))


def _prepare_first_sound(
    store: LocalStore, sources: list[Path], target: Path, own: Identity
) -> tuple[Path, Identity, recovery.Prepared]:
    """Build a store at `target` from the first source that is not damaged, without what was purged.

    Returns that source, the identity of the new store, and what else the source held.
    """
    config, spared = store.config, None
    purged = recovery.recorded_purges(config, own)
    with suppress(ZmemError), store.database.read(store.scope.timeout) as tables:  # a damaged store cannot say
        current = purge_record.in_store(tables)
        purged = purged.plus(current)
        if current.digests:
            spared = snapshots.memory_ids(config.store)
    store.close()
    for source in sources:
        after = _identity_after(config, own, source)
        theirs = purge_record.read(purge_record.beside_backups(source.parent, identity.label_of(source).store))
        try:
            known = spared if theirs.digests <= purged.digests else None  # we cannot say what their purges spared
            prepared = recovery.prepare(source, target, config, after, purged.plus(theirs), known)
        except StoreCorrupt:
            store.warn(f"{source} is damaged, or is not a backup")
            continue
        if prepared.held_purged:
            store.warn("memories that were purged since this backup stay erased")
        return source, after, prepared
    raise StoreError("nothing was restored; name a sound backup with --from")


def _identity_after(config: Config, own: Identity, source: Path) -> Identity:
    """Return the identity that the store has once it is restored.

    It never takes the id of another store, which may still be in use. A store with no used backups in that folder
    replaces a lost one, and inherits the backups made so far.
    """
    own, label = own._replace(id=own.id or identity.new_store_id()), identity.label_of(source)
    if not label.store or own.owns(source, label) or _has_used_backups(config, source.parent):
        return own
    labels = recovery.labelled_backups(config, source.parent)
    if source not in labels:  # a file of the user's own, or another store itself
        return own
    labels |= {path: identity.label_of(path) for path in source.parent.glob("pre*-*Z*.sqlite")}
    keys = [identity.key_of(path, each) for path, each in labels.items() if each.store == label.store]
    return own._replace(
        inherited=tuple(dict.fromkeys((*own.inherited, *keys, *label.inherited))),
        folders=tuple(dict.fromkeys((*own.folders, os.path.abspath(source.parent)))),
    )


def _carry_tokens(store: LocalStore, ready: Path) -> None:
    """Copy the current tokens into the restored file, so that a restore brings no revoked token back."""
    tokens = []
    with suppress(StoreError), closing(store), store.database.read(store.scope.timeout) as current:
        tokens = current.tokens.all()
    with closing(Database(ready, None)) as database, database.write(0) as tables:
        for token in tokens:
            tables.tokens.put(token)


def _swap(config: Config, ready: Path, keep_in: Path) -> Path:
    """Put the file `ready` in the store's place, and return where the replaced store is kept."""
    try:
        return snapshots.overwrite(config.store, ready, keep_in)
    except StoreCorrupt:
        kept = snapshots.new_path(keep_in, "prerestore", ".damaged")
    with replacing(kept) as scratch:
        shutil.copyfile(config.store, scratch)
    for suffix in ("-journal", "-wal", "-shm"):
        if os.path.exists(f"{config.store}{suffix}"):
            shutil.move(f"{config.store}{suffix}", f"{kept}{suffix}")
    try:
        os.replace(ready, config.store)
    except PermissionError as error:
        raise StoreError(f"{config.store} is open in another program; close it and try again") from error
    return kept
