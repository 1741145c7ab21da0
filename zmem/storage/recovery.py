"""Rebuilding a store that has gone missing."""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from zmem import clock
from zmem.config import Config
from zmem.errors import StoreCorrupt
from zmem.files import locked, replacing
from zmem.storage import readable, snapshots
from zmem.storage.database import Database
from zmem.storage.tokens import Token


def backups_of(config: Config, folder: Path | None = None) -> list[Path]:
    """Newest first. One that the user has renamed is theirs, and no longer counts."""
    name = re.escape(config.store.stem) + r"-\d{8}T\d{6}Z(?:[_-]\d+)?\.sqlite"
    found = (folder or config.backups).glob("*.sqlite")
    return sorted((path for path in found if re.fullmatch(name, path.name)), reverse=True)


def sources_of(config: Config) -> list[Path]:
    """What the store can be rebuilt from, best first."""
    return [path for path in (*backups_of(config), snapshot_of(config)) if path.is_file() and path.stat().st_size]


def leftovers(config: Config) -> list[Path]:
    """The scratch files and folders of copies that are under way, or were killed."""
    name = r"\..+\.(?:[0-9a-f]{8}|restoring)\.tmp(?:-journal|-wal|-shm)?|\.copy-\w{8}"
    found = {path for folder in (config.data, config.backups) for path in folder.glob(".*")}
    return [path for path in found if re.fullmatch(name, path.name)]


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def snapshot_of(config: Config) -> Path:
    return config.data / (readable.NAME if config.store.stem == "store" else f"{config.store.stem}-{readable.NAME}")


def revocation_of(config: Config, token: Token) -> Path:
    """An empty file. It outlives a damaged store, so that no backup brings a revoked token back."""
    return config.data / "revoked" / token.hash


def rebuild_missing(config: Config, wait: float) -> list[str]:
    """From the newest sound backup, else from the readable snapshot. Returns the notice, if there was either."""
    sources = sources_of(config)
    if not sources:
        return []
    with locked(config.lock("restore"), wait):
        if Database(config.store, config.backups).exists():
            return []
        for source in sources:
            try:
                prepare(source, config.store, config)
            except StoreCorrupt:  # a full disk or a newer format is no reason to settle for an older backup
                continue
            return [f"the store {config.store} was missing; it has been rebuilt from {source}"]
    return [f"the store {config.store} is missing, and no backup of it can be read; it starts empty"]


def prepare(source: Path, target: Path, config: Config, purged: Collection[str] = ()) -> None:
    """Make `target` a store of the current format, from a backup or a readable snapshot less `purged`, in one step."""
    with replacing(target) as scratch:
        if source.suffix.lower() != ".md":
            snapshots.copy_untouched(source, scratch)
        database = Database(scratch, None)
        try:
            with database.write(0) as tables:
                for memory in readable.read(source) if source.suffix.lower() == ".md" else ():
                    tables.memories.put(memory)
                for memory_id in purged:
                    tables.memories.erase(memory_id)
                if purged:
                    tables.index.compact()
                for token in tables.tokens.all():
                    if not token.revoked_at and revocation_of(config, token).exists():
                        tables.tokens.put(token._replace(revoked_at=clock.now()))
                tables.new_epoch()
            if purged:
                database.vacuum(0)
        finally:
            database.close()
        if target == config.store:  # a journal left by the old file would be played into the new one
            for suffix in ("-journal", "-wal", "-shm"):
                Path(f"{target}{suffix}").unlink(missing_ok=True)
    if database.legacy_usage:
        from zmem.storage.state import State, state_path

        State(state_path(config.store)).load_usage(database.legacy_usage)
