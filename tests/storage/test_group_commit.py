"""Writes that share a commit: each is undone alone, and none returns before the commit."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.machine import wait_for
from zmem.model.errors import Busy, Refused, StoreError
from zmem.storage.database import Database

KEYS = ["key0", "key1", "key2"]


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "store.sqlite", None)) as database:
        database.take_turns()
        with database.write(5):
            pass
        yield database


def commits(database):
    """SQLite's own count, from the file's header."""
    return int.from_bytes(database.path.read_bytes()[24:28], "big")


def stored(database):
    with closing(sqlite3.connect(database.path)) as other:
        return [key for (key,) in other.execute("SELECT key FROM meta WHERE key LIKE 'key_' ORDER BY key")]


def write_together(database, finish=lambda key, tables: None, wait=30):
    """Write each key from a thread of its own, in order. Return what each then saw on the disk, or its error."""

    def write(key):
        with database.write(wait) as tables:
            tables.set_meta(key, "set")
            if key == KEYS[0]:
                for number, later in enumerate(KEYS[1:], 1):
                    jobs.append(pool.submit(write, later))
                    wait_for(lambda number=number: database._group_commit._waiting == number)
            finish(key, tables)
        return stored(database)

    with ThreadPoolExecutor(len(KEYS)) as pool:
        jobs = []
        first = pool.submit(write, KEYS[0])
        first.exception()
    return [job.exception() or job.result() for job in (first, *jobs)]


def test_writers_in_line_share_one_commit_and_none_returns_before_it(database):
    before = commits(database)

    assert write_together(database) == [KEYS] * 3
    assert commits(database) == before + 1


@pytest.mark.parametrize("refused", KEYS)
def test_a_refused_write_is_undone_and_the_others_are_kept(database, refused):
    def refuse(key, tables):
        if key == refused:
            raise Refused("no")

    results = dict(zip(KEYS, write_together(database, refuse)))

    assert isinstance(results.pop(refused), Refused)
    assert list(results.values()) == [list(results)] * 2


def test_a_full_disk_fails_the_writes_that_were_not_yet_committed(database):
    def fill(key, tables):
        if key == KEYS[1]:
            tables._db.execute("PRAGMA max_page_count = 1")
            tables.set_meta("large", "x" * 1_000_000)

    first, second, third = write_together(database, fill)

    assert isinstance(first, StoreError) and isinstance(second, StoreError) and "full" in str(first)
    assert third == stored(database) == KEYS[2:]


def test_a_commit_that_fails_is_an_error_for_every_writer(database):
    with closing(sqlite3.connect(database.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM meta").fetchall()

        results = write_together(database, wait=2)

    assert [type(each) for each in results] == [Busy] * 3
    assert stored(database) == []
