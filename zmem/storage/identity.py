"""Which backups are a store's own, and in which order they were made.

Every backup carries its store's id and a running number. The id is also kept in a file beside the store, so that it
is still known when the store is lost or damaged.
"""

from __future__ import annotations

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import ZmemError
from zmem.storage.connections import connect
from zmem.storage.tables import Tables
from zmem.system.config import Config
from zmem.system.files import read_json, write_text

STORE_ID, NUMBER, INHERITED = "store_id", "backup_number", "inherited_backups"
WAIT = 15.0


class Label(NamedTuple):
    """What a store's file, or a copy of it, says about itself."""

    store: str = ""  # empty if it cannot be read, or is of ZMem 0.8
    number: int = 0  # 0 in a backup of zmem 1.0
    inherited: tuple[str, ...] = ()


class Identity(NamedTuple):
    """Which store a data directory has, and which backups are its own."""

    id: str = ""  # empty if nothing says which store this directory had
    inherited: tuple[str, ...] = ()  # the backups of a lost store that this one was restored from, by `key_of`
    folders: tuple[str, ...] = ()  # where it has put backups

    def owns(self, path: Path, label: Label) -> bool:
        """Return whether a backup is of this store, or of a lost one that it was restored from."""
        return bool(label.store) and (label.store == self.id or key_of(path, label) in self.inherited)

    def ids(self) -> list[str]:
        """Return its own id, and those of the stores that it has succeeded."""
        return list(filter(None, dict.fromkeys([self.id, *(key.partition("/")[0] for key in self.inherited)])))

    def stamp(self, tables: Tables) -> None:
        """Write this identity into a store's tables."""
        tables.set_meta(STORE_ID, self.id)
        tables.set_meta(INHERITED, " ".join(self.inherited))


def new_store_id() -> str:
    return os.urandom(8).hex().upper()


def key_of(path: Path, label: Label) -> str:
    """Return the name by which a store lists a backup that it has inherited."""
    return f"{label.store}/{path.name.replace(' ', '_')}"


def label_of(path: Path) -> Label:
    """Return the file's label, and leave no file beside it, as an ordinary reader of ZMem 0.8's WAL mode would."""
    label = _read_label(path, "ro&immutable=1")
    if not label.store and os.path.exists(f"{path}-journal"):  # a writer was half way; wait for it
        return _read_label(path, "ro")
    return label


def _read_label(path: Path, mode: str) -> Label:
    with suppress(sqlite3.Error, ValueError), closing(connect(path, WAIT, mode)) as db:
        meta = dict(db.execute("SELECT key, value FROM meta WHERE key IN (?, ?, ?)", (STORE_ID, NUMBER, INHERITED)))
        if str(meta.get(STORE_ID, "")).isalnum():  # it becomes part of file names
            return Label(meta[STORE_ID], int(meta.get(NUMBER, 0)), tuple(meta.get(INHERITED, "").split()))
    return Label()


def _file(config: Config) -> Path:
    return config.store.with_name(f"{config.store.stem}.identity")


def identity_of(config: Config) -> Identity:
    """Return the identity that the store has, or last had if its file cannot be read."""
    saved = _saved(config)
    label = label_of(config.store)
    return saved._replace(id=label.store, inherited=label.inherited) if label.store else saved


def _saved(config: Config) -> Identity:
    """Return the identity in the file beside the store, or an empty one if that cannot be read."""
    with suppress(OSError, ZmemError, TypeError, KeyError):
        values = read_json(_file(config))
        return Identity(str(values["id"]), tuple(values["inherited"]), tuple(values["folders"]))
    return Identity()


def remember(config: Config, identity: Identity, folder: Path | None = None) -> None:
    """Keep the identity outside the store's file, with one more folder that holds its backups."""
    if folder and folder != config.without("backup_dir").backups:
        identity = identity._replace(folders=tuple(dict.fromkeys((*identity.folders, os.path.abspath(folder)))))
    if identity.id and identity != _saved(config):
        write_text(_file(config), json.dumps(identity._asdict(), indent=2) + "\n")


def folders_of(config: Config, identity: Identity) -> list[Path]:
    """Return every folder that may hold this store's backups."""
    return list(dict.fromkeys([config.backups, config.without("backup_dir").backups, *map(Path, identity.folders)]))


def is_private(config: Config, folder: Path) -> bool:
    """Return whether the folder is the data directory's own, where a file that names no store is this store's."""
    return folder == config.without("backup_dir").backups
