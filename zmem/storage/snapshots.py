"""Verified copies of a store, and putting one in its place."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from zmem.model import clock
from zmem.model.errors import Busy, StoreCorrupt
from zmem.storage.connections import connect, translated
from zmem.storage.purged import Purged, words_of
from zmem.system.files import replacing

WAIT = 15.0


def new_path(folder: Path, kind: str, suffix: str = ".sqlite") -> Path:
    """Return an unused path such as `kind-20260331T140000Z.sqlite`, which sorts after others from that second."""
    name = f"{kind}-{clock.now().replace('-', '').replace(':', '')}"
    counts = (path.stem[len(name) + 1 :] or "0" for path in folder.glob(f"{name}*{suffix}"))
    taken = [int(count) for count in counts if count.isdecimal()]
    return folder / (f"{name}_{max(taken) + 1:03}{suffix}" if taken else name + suffix)


def take(store: Path, folder: Path, kind: str) -> Path:
    """Copy a store to a new file of this kind in the folder, and return its path."""
    path = new_path(folder, kind)
    copy(store, path)
    return path


def copy(source: Path, target: Path) -> None:
    """Copy a database that may be in use. The copy appears only once it has passed an integrity check."""
    with replacing(target) as scratch:
        with translated(source), closing(connect(source, WAIT)) as origin, closing(connect(scratch)) as db:
            db.execute("PRAGMA journal_mode = OFF")
            _backup(origin, db)
            db.execute("PRAGMA journal_mode = DELETE")
        verify(scratch, named=source)


def _backup(origin: sqlite3.Connection, target: sqlite3.Connection) -> None:
    def give_up_if_locked(status: int, remaining: int, total: int) -> None:
        if status in (5, 6):  # SQLITE_BUSY and SQLITE_LOCKED, after the busy timeout; Python would retry for ever
            raise Busy("the store is locked by another process; nothing was changed, try again")

    origin.backup(target, progress=give_up_if_locked)


def verify(path: Path, named: Path | None = None) -> None:
    """Raise `StoreCorrupt` if a database fails its integrity check. The message calls it `named`, if that is given."""
    with translated(named or path), closing(connect(path, WAIT)) as db:
        verdict = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    if verdict != "ok":
        raise StoreCorrupt(f"{named or path} is damaged ({' '.join(verdict.split())[:80]})")


def memory_ids(path: Path, *, live: bool = False) -> set[str]:
    """Return the ids in a backup, of zmem or of ZMem 0.8; none if it cannot be read."""
    query = "SELECT id FROM memory WHERE superseded_at IS NULL" if live else "SELECT id FROM memory"
    with suppress(sqlite3.Error), closing(connect(path, WAIT, "ro")) as db:
        return {each for (each,) in db.execute(query)}
    return set()


def purged_digests(path: Path) -> set[str]:
    """Return the digests that a backup knows as purged; none if it is of an earlier format."""
    with suppress(sqlite3.Error), closing(connect(path, WAIT, "ro")) as db:
        return Purged(db).digests()
    return set()


def texts_in(path: Path) -> Iterator[str]:
    """Yield every text in a SQLite file of any layout, as far as it can be read, with JSON unpacked."""
    with suppress(sqlite3.Error), closing(connect(path, WAIT, "ro")) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0").fetchall()
        for (table,) in tables:
            for row in db.execute('SELECT * FROM "{}"'.format(table.replace('"', '""'))):
                yield from (_unpacked(value) for value in row if isinstance(value, str))


def _unpacked(value: str) -> str:
    """Return a stored text, followed by the words in it if it is JSON with escapes."""
    if value.startswith(("[", "{")) and "\\" in value:
        with suppress(ValueError, RecursionError):
            return f"{value} {words_of(json.loads(value))}"
    return value


def copy_untouched(source: Path, target: Path) -> None:
    """Copy a database without opening it, since even a reader leaves files beside one in WAL mode."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".copy-") as folder:
        raw = Path(folder, source.name)
        for suffix in ("", "-wal", "-journal"):
            if not suffix or os.path.exists(f"{source}{suffix}"):
                shutil.copyfile(f"{source}{suffix}", f"{raw}{suffix}")
        verify(raw, named=source)
        copy(raw, target)


def overwrite(store: Path, replacement: Path, keep_in: Path) -> Path:
    """Replace a sound store in one transaction, and return the copy of what it held.

    The write lock is held from before that copy until the end, so no acknowledged write falls between the two.
    """
    with translated(store), closing(connect(store, WAIT)) as db, closing(connect(replacement)) as origin:
        db.execute("PRAGMA journal_mode = DELETE")
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("BEGIN EXCLUSIVE")
        db.execute("COMMIT")
        kept = new_path(keep_in, "prerestore")
        with replacing(kept) as scratch:
            with closing(connect(scratch)) as saved:
                saved.execute("PRAGMA journal_mode = OFF")
                _backup(db, saved)
            verify(scratch, named=store)
        _backup(origin, db)
    return kept
