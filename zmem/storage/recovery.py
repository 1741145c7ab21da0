"""Rebuilding a store that has gone missing."""

from __future__ import annotations

from pathlib import Path

from zmem.config import Config
from zmem.errors import StoreError
from zmem.files import locked, replacing
from zmem.storage import readable, snapshots
from zmem.storage.database import Database


def backups_of(config: Config, folder: Path | None = None) -> list[Path]:
    """Newest first."""
    return sorted((folder or config.backups).glob(f"{config.store.stem}-[0-9]*Z*.sqlite"), reverse=True)


def snapshot_of(config: Config) -> Path:
    return config.data / (readable.NAME if config.store.stem == "store" else f"{config.store.stem}-{readable.NAME}")


def rebuild_missing(config: Config, wait: float) -> list[str]:
    """From the newest sound backup, else from the readable snapshot. Returns the notice, if there was either."""
    sources = [*backups_of(config), *filter(Path.is_file, [snapshot_of(config)])]
    if not sources:
        return []
    with locked(config.lock("restore"), wait):
        if Database(config.store, config.backups).exists():
            return []
        for source in sources:
            try:
                prepare(source, config.store, config)
            except StoreError:
                continue
            return [f"the store {config.store} was missing; it has been rebuilt from {source}"]
    return [f"the store {config.store} is missing, and no backup of it can be read; it starts empty"]


def prepare(source: Path, target: Path, config: Config) -> None:
    """Make `target` a store of the current format, from a backup or a readable snapshot, in one step."""
    with replacing(target) as scratch:
        if source.suffix.lower() != ".md":
            snapshots.copy_untouched(source, scratch)
        database = Database(scratch, None)
        try:
            with database.write(0) as tables:
                for memory in readable.read(source) if source.suffix.lower() == ".md" else ():
                    tables.memories.put(memory)
                tables.new_epoch()
        finally:
            database.close()
        if target == config.store:  # a journal left by the old file would be played into the new one
            for suffix in ("-journal", "-wal", "-shm"):
                Path(f"{target}{suffix}").unlink(missing_ok=True)
    if database.legacy_usage:
        from zmem.storage.state import State, state_path

        State(state_path(config.store)).load_usage(database.legacy_usage)
