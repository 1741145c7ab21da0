"""A server on SQLite that is killed while it commits many adds."""

import itertools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from support.machine import SHOP, wait_for
from support.server import Server
from zmem.model.errors import ZmemError

pytestmark = pytest.mark.slow

CLIENTS = 16


def test_every_acknowledged_add_outlives_a_kill(machine):
    acknowledged, numbers = [], itertools.count()

    def add_until_it_fails(server):
        with suppress(ZmemError):
            for n in numbers:
                text = f"Shard {n} of the ledger is on host{n}"
                acknowledged.append(server.client().add(text, signal="user", namespace=SHOP)["id"])

    for goal in (60, 120):
        with Server(machine, "--workers", 1) as server, ThreadPoolExecutor(CLIENTS) as pool:
            jobs = [pool.submit(add_until_it_fails, server) for _ in range(CLIENTS)]
            try:
                wait_for(lambda goal=goal: len(acknowledged) > goal)
            finally:
                server.process.kill()
        for job in jobs:
            job.result()

    assert set(acknowledged) <= {row["id"] for row in machine.json("list", "--limit", 5000)}
    with closing(sqlite3.connect(machine.data / "store.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
