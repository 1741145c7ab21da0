"""Opening the storage that a configuration names: a SQLite file with its queue and state beside it, or PostgreSQL."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from zmem.model.errors import Refused
from zmem.resources import enable_site_packages
from zmem.storage.database import Database
from zmem.storage.location import check_location
from zmem.storage.queue import Queue
from zmem.storage.state import State, state_path
from zmem.system.config import Config

if TYPE_CHECKING:
    from zmem.storage.postgres.database import PostgresDatabase


class Storage(NamedTuple):
    """All that one store keeps. Nothing is opened before it is first used."""

    database: Database | PostgresDatabase
    state: State
    queue: Queue
    local_state: State  # the same as `state`, unless that is in PostgreSQL

    def close(self) -> None:
        self.database.close()
        self.state.close()
        self.local_state.close()


def open_storage(config: Config) -> Storage:
    """Return the PostgreSQL storage if the `database` setting names one, and else the SQLite storage."""
    if not config.text("database"):
        check_location(config.store, config.env)
        state = State(state_path(config.store))
        database = Database(config.store, config.backups, state, config.core)
        return Storage(database, state, Queue(config.data / "queue"), state)
    enable_site_packages()
    try:
        from zmem.storage.postgres.database import PostgresDatabase
        from zmem.storage.postgres.sessions import PostgresQueue, PostgresState
    except ImportError as error:
        raise Refused(
            "PostgreSQL needs psycopg and its pool; run `zmem setup`, or install the `postgres` extra"
        ) from error
    postgres = PostgresDatabase(config.text("database"))
    return Storage(postgres, PostgresState(postgres), PostgresQueue(postgres), State(state_path(config.store)))
