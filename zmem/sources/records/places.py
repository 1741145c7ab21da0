"""Where the store and the data directory keep what belongs to a checkout's records, and to its repository's."""

from __future__ import annotations

import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.model.memory import RECORDS

if TYPE_CHECKING:
    from zmem.store.store import LocalStore
    from zmem.system.config import Config


def digest(raw: bytes) -> str:
    """Return a short checksum for use in names. It is not a secure hash."""
    return f"{zlib.crc32(raw):08x}{zlib.crc32(raw[::-1]):08x}"  # hashlib would cost every prompt its import


def checkout_namespace(root: Path) -> str:
    """Return the namespace that holds the records of the checkout at this path."""
    return RECORDS + digest(os.fsencode(root))


def unmerged_namespace(repository: Path) -> str:
    """Return the namespace of the records that the user wrote, and that the default branch does not have yet."""
    return f"{checkout_namespace(repository)}-unmerged"


def repository_key(store: LocalStore, subject: str) -> str:
    """Return the key, among the store's own values, of one that all worktrees of the repository share."""
    return f"{checkout_namespace(store.project.repository)} {subject}"


def cache_folder(config: Config) -> Path:
    return config.data / "run" / "records"


def cache_file(config: Config, namespace: str) -> Path:
    return cache_folder(config) / f"{namespace.removeprefix(RECORDS)}.json"
