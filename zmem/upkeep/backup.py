"""Backing the store up, and restoring it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from zmem import clock
from zmem.config import Config
from zmem.errors import NotFound, Refused, StoreCorrupt, StoreError, ZmemError
from zmem.exchange.jsonl import every
from zmem.files import locked, replacing
from zmem.model import Filter
from zmem.storage import readable, recovery, snapshots
from zmem.storage.database import Database
from zmem.store import Store


def is_due(store: Store, folder: Path | None = None) -> bool:
    with store.reading() as tables:
        last = tables.meta("last_backup")
    waited = not last or clock.age_in_days(last) >= store.config.number("backup_interval_days")
    return (
        store.database.backend == "sqlite"
        and store.database.exists()
        and (waited or not recovery.backups_of(store.config, folder))
    )


def _check_is_file(store: Store) -> None:
    if not isinstance(store.database, Database):
        raise Refused("this store is on PostgreSQL; use pg_dump and pg_restore, or `zmem migrate --to FILE`")


def back_up(store: Store, folder: Path | None = None, retention: int | None = None) -> tuple[Path, list[Path]]:
    """Returns the new backup, and the old ones that were removed. None goes before the new one is verified."""
    config = store.config
    _check_is_file(store)
    keep = int(config.number("backup_retention")) if retention is None else retention
    with store.reading():
        if not store.database.exists():
            raise NotFound(f"there is no store at {config.store} to back up yet")
    with locked(config.lock("backup"), store.wait):
        backup = snapshots.take(config.store, folder or config.backups, config.store.stem)
        with closing(Database(backup, None)) as copy:  # a long read of the store itself would keep writers waiting
            write_readable(config, copy)
        foreign = _of_other_stores(store, backup)
        others = [path for path in recovery.backups_of(config, folder) if path not in (backup, *foreign)]
        expired = others[keep - 1 :] if keep else []
        for path in expired:
            path.unlink()
    with store.writing() as tables:
        tables.set_meta("last_backup", clock.now())
    return backup, expired


def _of_other_stores(store: Store, backup: Path) -> list[Path]:
    """After a lost disk, they may be the only copies of years of memories, beside those of a store of one."""
    own, beside = snapshots.origin(backup), recovery.backups_of(store.config, backup.parent)
    foreign = [path for path in beside if snapshots.origin(path) not in (own, None)]
    if foreign and own:
        store.notices.append(f"{foreign[0]} is a backup of another store, and is kept; `zmem restore --from` takes it")
    return foreign


def write_readable(config: Config, database: Database, without: Collection[str] = ()) -> None:
    with database.read(snapshots.WAIT) as tables:
        names = sorted(shelf.namespace for shelf in tables.index.shelves(Filter()))
        memories = (memory for name in names for memory in every(tables, Filter((name,), held=True)))
        readable.write(recovery.snapshot_of(config), (memory for memory in memories if memory.id not in without))


def restore(store: Store, source: Path | None, *, force: bool, keep_in: Path | None = None) -> tuple[Path, Path | None]:
    """Returns what was restored, by default the newest sound backup, and where what it replaced is kept."""
    config = store.config
    _check_is_file(store)
    folder = source if source and source.is_dir() else None
    sources = recovery.backups_of(config, folder) if folder else [source] if source else recovery.sources_of(config)
    if not sources or not sources[0].is_file() or not sources[0].stat().st_size:
        raise NotFound(f"there is no backup at {source or config.backups}; name one with --from")
    if store.database.exists() and not force:
        raise ZmemError(f"{config.store} exists; --force replaces it, and keeps a copy of it")
    with locked(config.lock("restore"), store.wait):
        if not store.database.exists():
            return _prepare_first_sound(store, sources, config.store), None
        ready = config.store.with_name(f".{config.store.name}.restoring.tmp")
        try:
            source = _prepare_first_sound(store, sources, ready)
            _carry_tokens(store, ready)
            return source, _swap(config, ready, keep_in or config.backups)
        finally:
            ready.unlink(missing_ok=True)


def _prepare_first_sound(store: Store, sources: list[Path], target: Path) -> Path:
    purged: set[str] = set()
    with suppress(ZmemError), store.database.read(store.wait) as tables:  # a damaged store cannot say
        purged = tables.memories.purged()
    store.close()
    for source in sources:
        try:
            recovery.prepare(source, target, store.config, purged)
        except StoreCorrupt:
            store.notices.append(f"{source} is damaged, or is not a backup")
            continue
        if len(sources) > 1:
            _of_other_stores(store, source)
        if purged and snapshots.holds(source, list(purged), ()):
            store.notices.append("memories that were purged since this backup stay erased")
        return source
    raise StoreError("nothing was restored; name a sound backup with --from")


def _carry_tokens(store: Store, ready: Path) -> None:
    """A restore must not bring a revoked token back."""
    tokens = []
    with suppress(StoreError), closing(store), store.database.read(store.wait) as current:
        tokens = current.tokens.all()
    with closing(Database(ready, None)) as database, database.write(0) as tables:
        for token in tokens:
            tables.tokens.put(token)


def _swap(config: Config, ready: Path, keep_in: Path) -> Path:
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
