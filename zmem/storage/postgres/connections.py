"""Pooled connections that take the SQL of the SQLite backend, and errors that never quote the connection string."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from zmem.model.errors import Busy, InvalidInput, Refused, StoreError, Unreachable

POOL_WAIT = 2.0
MOST_CONNECTIONS = 12
DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "20", "application_name": "zmem"}
SETTINGS = (
    "SET search_path = zmem, public, extensions; SET jit = off; SET random_page_cost = 1.1; "
    "SET lock_timeout = '5s'; SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = '60s'; "
    # Whatever the database's defaults. Above READ COMMITTED, a writer would not see the write that it waited for.
    "SET client_encoding = 'UTF8'; SET default_transaction_isolation = 'read committed'"
)
FIND_PGVECTOR = (  # in whichever schema it was installed
    "SELECT set_config('search_path', current_setting('search_path') || ', ' || extnamespace::regnamespace, false) "
    "FROM pg_extension WHERE extname = 'vector'"
)
_CAUSES = {
    "authentication failed": "it refuses the user or the password",
    "no password": "it wants a password",
    "does not exist": "it has no such database or user",
    "pg_hba": "it does not let this host in",
    "SSL": "TLS failed",
    "too many": "it has too many connections",
    "No space": "its disk is full",
}

# Its warnings quote the host and the user. A level lasts, while `disabled` is undone when uvicorn sets up its logging.
logging.getLogger("psycopg").setLevel(logging.CRITICAL)


class Connection:
    """A connection with `sqlite3`'s two methods and its `?` for a parameter."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection

    def execute(self, query: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        return self.connection.execute(query.replace("?", "%s").encode(), _plain(values) or None)

    def executemany(self, query: str, rows: Iterable[Sequence[object]]) -> psycopg.Cursor[Any]:
        cursor = self.connection.cursor()
        cursor.executemany(query.replace("?", "%s").encode(), list(map(_plain, rows)))
        return cursor


def _plain(values: Sequence[object]) -> list[object]:
    """Return the values with booleans as integers, which is how the tables hold them."""
    return [int(value) if isinstance(value, bool) else value for value in values]


class Connections:
    """The pool of connections to one database."""

    def __init__(self, url: str) -> None:
        try:
            self._facts: dict[str, Any] = DEFAULTS | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            raise Refused("the database's address should look like postgresql://USER:PASSWORD@HOST/NAME") from None
        self._pool: ConnectionPool[Any] | None = None
        self._lock = threading.Lock()

    def _opened(self) -> ConnectionPool[Any]:
        """Return the pool. It is not opened before it is needed, since a server forks."""
        with self._lock:
            if not self._pool:
                psycopg.connect(**self._facts).close()  # a pool would hide why it cannot connect
                self._pool = ConnectionPool(
                    kwargs=self._facts | {"autocommit": True},
                    min_size=1,
                    max_size=MOST_CONNECTIONS,
                    open=True,
                    timeout=POOL_WAIT,
                    reconnect_timeout=1,
                    configure=_configure,
                    reconnect_failed=self._retire,
                )
            return self._pool

    def _retire(self, pool: ConnectionPool[Any]) -> None:
        """Close a pool after an outage, which kills all its connections. The next request makes a new one."""
        with self._lock:
            if self._pool is pool:
                self._pool = None
        threading.Thread(target=pool.close, args=(0,), daemon=True).start()

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        """Lend a connection, and turn the driver's errors within the block into a `ZmemError`."""
        pool = None
        try:
            pool = self._opened()
            with pool.connection() as connection:
                yield Connection(connection)
        except (
            psycopg.errors.LockNotAvailable,
            psycopg.errors.QueryCanceled,
            psycopg.errors.DeadlockDetected,
            PoolTimeout,
        ):
            raise Busy("the database is busy; nothing was changed, try again") from None
        except (psycopg.DataError, psycopg.errors.ProgramLimitExceeded):
            raise InvalidInput("a text has a NUL character, or a value is too large for the database") from None
        except psycopg.OperationalError as error:
            if pool:
                self._retire(pool)
            cause = next((said for sign, said in _CAUSES.items() if sign in str(error)), "it does not answer")
            raise Unreachable(f"the database is not available: {cause}") from None
        except psycopg.Error as error:
            raise StoreError(f"the database says: {error.diag.message_primary or type(error).__name__}") from None

    @contextmanager
    def transaction(self, begin: str = "BEGIN") -> Iterator[Connection]:
        """Yield a connection in a transaction. The pool rolls back one that is left by an exception."""
        with self.borrow() as db:
            db.execute(begin)
            yield db
            db.execute("COMMIT")

    def close(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()


def _configure(connection: psycopg.Connection[Any]) -> None:
    connection.execute(SETTINGS)
    connection.execute(FIND_PGVECTOR)
