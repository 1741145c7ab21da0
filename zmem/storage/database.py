"""The store's file: transactions, and bringing the file up to the current format."""

from __future__ import annotations

import errno
import os
import sqlite3
import stat
from _thread import RLock, allocate_lock
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.model.access import Grant
from zmem.model.errors import Busy, StoreCorrupt, StoreError
from zmem.storage import migrations
from zmem.storage.connections import IN_A_SANDBOX, Pool, connect, translated
from zmem.storage.state import State
from zmem.storage.tables import Tables
from zmem.system.files import locked, touch_private

if TYPE_CHECKING:
    from zmem.storage.group_commit import GroupCommit

# secure_delete: a purge has erased its text once it commits, even if there is then no room to vacuum.
PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON"


class CannotUpgrade(StoreError):
    """A store of an earlier format is read-only, or its disk is full. It can still be read."""


class Database:
    """A store's SQLite file. A transaction first upgrades it, if it is of an earlier format."""

    backend = "sqlite"

    def __init__(self, path: Path, backups: Path | None, state: State | None = None, core: Path | None = None) -> None:
        """An upgrade copies the file to `backups`, puts ZMem 0.8's use counts in `state`, and makes `core` UTF-8."""
        self.path, self._backups, self._state, self._core = path, backups, state, core
        self._pool = Pool(path, PRAGMAS)
        self._writer = allocate_lock()  # threads queue here, which is fairer than SQLite's polling
        self._group_commit: GroupCommit | None = None
        self.turns: AbstractContextManager[object] = nullcontext()

    @contextmanager
    def read(self, wait: float, grant: Grant | None = None) -> Iterator[Tables]:
        """Yield a consistent view of the tables. It needs no write access, and a missing store reads as empty."""
        with self.turns, ExitStack() as stack:  # the turn comes first, so that readers reuse one connection's cache
            try:
                db = stack.enter_context(self._transaction("BEGIN", wait) if self.exists() else self._in_memory(wait))
            except CannotUpgrade:
                db = stack.enter_context(self._in_memory(wait))
            yield Tables(db, grant)

    @contextmanager
    def _in_memory(self, wait: float) -> Iterator[sqlite3.Connection]:
        """Yield a copy of the store in the current format, for a file that is missing or cannot be upgraded."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db, translated(self.path):
            if self.exists():
                with closing(connect(self.path, wait)) as stored:
                    stored.backup(db)
            migrations.apply_steps(db, migrations.current_format(db, self.path))
            yield db

    @contextmanager
    def write(self, wait: float, grant: Grant | None = None) -> Iterator[Tables]:
        """Yield the tables in a transaction, which commits if the block completes. A missing file is created."""
        try:
            touch_private(self.path)
        except OSError as error:
            advice = f". {IN_A_SANDBOX}" if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM) else ""
            raise StoreError(f"cannot create {self.path}: {error.strerror}{advice}") from error
        if self._group_commit:
            with translated(self.path), self._group_commit.write(wait) as db, self.turns:
                yield Tables(db, grant)
            return
        if not self._writer.acquire(timeout=wait):
            raise Busy(f"{self.path} is busy; nothing was changed, try again")
        try:
            with self._transaction("BEGIN IMMEDIATE", wait) as db:
                yield Tables(db, grant)
        finally:
            self._writer.release()

    def exists(self) -> bool:
        try:
            facts = os.stat(self.path)
        except (OSError, ValueError):
            return False
        return stat.S_ISREG(facts.st_mode) and facts.st_size > 0

    @contextmanager
    def _transaction(self, begin: str, wait: float) -> Iterator[sqlite3.Connection]:
        with translated(self.path), self._pool.borrow(wait) as db:
            db.execute(begin)  # a writer waits for its lock here, while readers go on
            with self.turns:
                done = migrations.current_format(db, self.path)
                if done < len(migrations.STEPS):
                    db.execute("ROLLBACK")
                    try:
                        with translated(self.path):
                            self._upgrade(db)
                    except (StoreError, OSError) as error:
                        if not done or isinstance(error, StoreCorrupt):
                            raise
                        raise CannotUpgrade(f"{self.path} cannot be brought up to date: {error}") from error
                    db.execute(begin)
            yield db
            with self.turns:
                db.execute("COMMIT")

    def lock(self, name: str, wait: float = 0) -> AbstractContextManager[None]:
        """Return a lock, by name, for maintenance that one process does at a time."""
        return locked(self.path.parent / "run" / f"{name}.lock", wait)

    def take_turns(self) -> None:
        """Make this process's threads run their transactions one at a time, and commit their writes together.

        A server does this: threads that share one core stretch each other's reads, and a commit waits for them all.
        """
        from zmem.storage.group_commit import GroupCommit

        self.turns = RLock()
        self._group_commit = GroupCommit(lambda wait: self._transaction("BEGIN IMMEDIATE", wait), str(self.path))

    def _upgrade(self, db: sqlite3.Connection) -> None:
        """Back the file up, and bring it from an earlier format or from ZMem 0.8's to the current one."""
        from zmem.storage import core_upgrade, legacy, snapshots

        if not migrations.current_format(db, self.path):
            legacy.is_legacy(db, self.path)  # refuses a foreign file before anything is changed
        if db.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
            db.execute("PRAGMA journal_mode = DELETE")
        db.execute("BEGIN IMMEDIATE")
        done = migrations.current_format(db, self.path)  # again: another process may have got here first
        if done < len(migrations.STEPS):
            old = legacy.read(db) if not done and legacy.is_legacy(db, self.path) else None
            if self._backups and (done or old):
                snapshots.take(self.path, self._backups, "preupgrade")
            if old:
                legacy.drop_tables(db)
            migrations.apply_steps(db, done)
            if done == 1:
                Tables(db).memories.reindex_marked_scripts()
            if self._core and (done == 1 or old):
                with suppress(OSError):  # session start names a file that is still not UTF-8
                    core_upgrade.convert_to_utf8(self._core)
            if old:
                tables = Tables(db)
                for memory in old.memories:
                    tables.memories.put(memory)
                for name, namespace in old.aliases.items():
                    tables.set_alias(name, namespace)
                if self._state:
                    self._state.load_usage(old.usage)
        db.execute("COMMIT")
        with suppress(OSError):  # the file may be another user's, or on a file system without modes
            self.path.chmod(0o600)

    def vacuum(self, wait: float) -> None:
        """Rewrite the file without its free pages, and so without the text that was on them."""
        with translated(self.path), closing(connect(self.path, wait)) as db:
            db.execute("VACUUM")

    def close(self) -> None:
        self._pool.close()
