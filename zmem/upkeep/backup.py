"""Backing the store up, and restoring it."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from zmem import clock
from zmem.config import Config
from zmem.errors import NotFound, StoreCorrupt, StoreError, ZmemError
from zmem.exchange.jsonl import every
from zmem.files import locked, replacing
from zmem.model import Filter
from zmem.storage import readable, recovery, snapshots
from zmem.store import Store


def is_due(store: Store, folder: Path | None = None) -> bool:
    with store.reading() as tables:
        last = tables.meta("last_backup")
    waited = not last or clock.age_in_days(last) >= store.config.number("backup_interval_days")
    return store.database.exists() and (waited or not recovery.backups_of(store.config, folder))


def back_up(store: Store, folder: Path | None = None, retention: int | None = None) -> tuple[Path, list[Path]]:
    """Returns the new backup, and the old ones that were removed. None goes before the new one is verified."""
    config = store.config
    keep = int(config.number("backup_retention")) if retention is None else retention
    with store.reading():
        if not store.database.exists():
            raise NotFound(f"there is no store at {config.store} to back up yet")
    with locked(config.lock("backup"), store.wait):
        backup = snapshots.take(config.store, folder or config.backups, config.store.stem)
        write_readable(store)
        others = [path for path in recovery.backups_of(config, folder) if path != backup]
        expired = others[keep - 1 :] if keep else []
        for path in expired:
            path.unlink()
    with store.writing() as tables:
        tables.set_meta("last_backup", clock.now())
    return backup, expired


def write_readable(store: Store) -> None:
    with store.reading() as tables:
        names = sorted(shelf.namespace for shelf in tables.index.shelves(Filter()))
        memories = (memory for name in names for memory in every(tables, Filter((name,), held=True)))
        readable.write(recovery.snapshot_of(store.config), memories)


def restore(store: Store, source: Path | None, *, force: bool, keep_in: Path | None = None) -> tuple[Path, Path | None]:
    """Returns what was restored, and where what it replaced is kept."""
    config = store.config
    source = source or next(iter([*recovery.backups_of(config), recovery.snapshot_of(config)]))
    if not source.is_file() or not source.stat().st_size:
        raise NotFound(f"there is no backup at {source}; name one with --from")
    if store.database.exists() and not force:
        raise ZmemError(f"{config.store} exists; --force replaces it, and keeps a copy of it")
    store.close()
    with locked(config.lock("restore"), store.wait):
        if not store.database.exists():
            recovery.prepare(source, config.store, config)
            return source, None
        ready = config.store.with_name(f".{config.store.name}.restoring.tmp")
        try:
            recovery.prepare(source, ready, config)
            return source, _swap(config, ready, keep_in or config.backups)
        finally:
            ready.unlink(missing_ok=True)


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
