"""A database as its operator may have set it up, and other servers at work on it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.machine import SHOP, wait_for
from zmem.maintenance import purge
from zmem.model.errors import StoreTooNew
from zmem.model.memory import Memory, new_id
from zmem.session.decision_log import decisions_for
from zmem.session.recall import inject
from zmem.storage.state import Decision

pytestmark = pytest.mark.real


@pytest.fixture
def operator(machine, postgres):
    """A connection of its own to the machine's database."""
    machine.env["ZMEM_DATABASE"] = postgres.new_database()
    with psycopg.connect(machine.env["ZMEM_DATABASE"], autocommit=True) as connection:
        yield connection


def test_a_writer_sees_what_it_waited_for_whatever_the_default_isolation(machine, operator):
    operator.execute(f"ALTER DATABASE {operator.info.dbname} SET default_transaction_isolation = 'repeatable read'")
    first, second = machine.store(), machine.store()
    second.list()

    with ThreadPoolExecutor(1) as pool, first.writing() as tables:
        tables.memories.put(memory := Memory(new_id(), SHOP, "lesson", "Indent with tabs."))
        waiting = pool.submit(second.add, memory.content)
        wait_for(lambda: operator.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())

    assert [each.id for each in first.list()] == [waiting.result().id] == [memory.id]


def test_a_database_made_without_a_locale_holds_any_text(machine, postgres, operator):
    operator.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0")
    machine.env["ZMEM_DATABASE"] = postgres.url("plain")

    machine.add("Größe der 缓存 prüfen")

    assert machine.contents("search", "缓存") == ["Größe der 缓存 prüfen"]


def test_a_format_that_is_too_new_is_refused_even_by_a_server_that_was_running(machine, operator):
    running = machine.store()
    running.add("Indent with tabs.")

    operator.execute("UPDATE zmem.meta SET value = '99' WHERE key IN ('format', 'oldest_format')")

    with pytest.raises(StoreTooNew):
        machine.store().list()
    with pytest.raises(StoreTooNew):
        running.add("Squash commits.")


def test_a_purge_succeeds_while_other_servers_log_prompts(machine, operator):
    store, other, stop = machine.store(), machine.store(), threading.Event()
    doomed = [store.add(f"The client is Zanzibar {n}") for n in range(10)]
    inject(store, "who is zanzibar", "one", store.recall_filter())

    def log_prompts():
        while not stop.is_set():
            other.state.record_injection("two", {}, Decision("", "two", SHOP, "hello", 0, []))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(log_prompts)
        try:
            for memory in doomed:
                purge.apply(store, purge.select(store, [memory.id], None))
        finally:
            stop.set()

    assert store.list() == [] and "zanzibar" not in str(decisions_for(store))


def test_a_role_that_only_owns_the_schema_finds_pgvector_anywhere(machine, operator):
    operator.execute("DROP EXTENSION IF EXISTS vector; CREATE SCHEMA addons; CREATE EXTENSION vector SCHEMA addons")
    operator.execute("CREATE ROLE tenant LOGIN PASSWORD 'tenant'; GRANT USAGE ON SCHEMA addons TO tenant")
    operator.execute("CREATE SCHEMA zmem AUTHORIZATION tenant")
    info = operator.info
    machine.env["ZMEM_DATABASE"] = f"postgresql://tenant:tenant@/{info.dbname}?host={info.host}&port={info.port}"

    machine.add("Indent with tabs.")

    assert [each.content for each in machine.store().list()] == ["Indent with tabs."]
