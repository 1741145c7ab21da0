"""Finding purged text in backups, and erasing it there."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from zmem.config import Config
from zmem.errors import StoreError
from zmem.storage import snapshots
from zmem.storage.database import Database
from zmem.upkeep import purge, traces


def backups_holding(config: Config, ids: Sequence[str], texts: Sequence[str]) -> list[Path]:
    """The default folder still counts once `backup_dir` names another."""
    folders = {config.backups, config.without("backup_dir").backups}
    files = sorted(path for folder in folders for path in folder.glob("[!.]*") if path.is_file())
    return [path for path in files if snapshots.holds(path, ids, texts) or traces.has_bytes(path, texts)]


def scrub(backup: Path, ids: Sequence[str], text: str | None, texts: Sequence[str]) -> bool:
    """False for a file that cannot be opened as a store. One of ZMem 0.8 becomes one of zmem."""
    try:
        with closing(Database(backup, None)) as database:
            with database.write(5) as tables:
                holding, trimmed = purge.with_text(tables, text) if text else ([], [])
                purge.erase_rows(tables, [*ids, *(memory.id for memory in holding)], texts, trimmed)
            database.vacuum(5)
    except StoreError:
        return False
    return True
