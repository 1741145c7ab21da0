"""Servers on one real PostgreSQL, and moving a store there and back."""

import itertools
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from benchmarks.cases import judge, read_set
from support.machine import SHOP, wait_for
from support.postgres import PASSWORD, Postgres
from support.quality import answers
from support.server import Server
from zmem import ZmemError
from zmem.model.memory import Embedding, Filter, Memory, new_id
from zmem.storage.postgres import vectors
from zmem.storage.tables import Feedback
from zmem.system import http
from zmem.transfer import migrate

pytestmark = pytest.mark.real


def status(server, path):
    return http.call("GET", server.url + path, token=server.token, timeout=20).status


def test_killing_a_server_and_restarting_the_database_loses_and_leaks_nothing(machine, tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres(tmp_path / "postgres")))
        url, pool = postgres.new_database(), stack.enter_context(ThreadPoolExecutor(32))
        servers = list(pool.map(lambda _: Server(machine, "--database", url, "--workers", 1), "ab"))  # both migrate
        for server in servers:
            stack.enter_context(closing(server))
        limits = [(f"team{n}", "--namespace", f"project:{n}") for n in range(4)]
        secrets = [machine.json("token", "create", *each, "--database", url)["token"] for each in limits]
        acknowledged, numbers, stop = {}, itertools.count(), threading.Event()

        def work(client):
            home = f"project:{client % 4}"
            while not stop.is_set():
                n = next(numbers)
                zmem = servers[n % 2].client(secrets[client % 4])
                try:
                    acknowledged[zmem.add(f"Shard {n} of the ledger is on host{n}", signal="user")["id"]] = home
                    assert {row["namespace"] for row in zmem.search("ledger")} == {home}
                except ZmemError:
                    stop.wait(0.1)

        def after_more_writes():
            goal = len(acknowledged) + 60
            wait_for(lambda: len(acknowledged) > goal)

        jobs = [pool.submit(work, client) for client in range(32)]
        try:
            after_more_writes()
            servers[0].process.kill()
            after_more_writes()
            postgres.stop("immediate")
            assert [status(servers[1], path) for path in ("/ready", "/api/v1/stats", "/health")] == [503, 503, 200]
            postgres.start()
            after_more_writes()
        finally:
            stop.set()
        for job in jobs:
            job.result()

        stored = {row["id"]: row["namespace"] for row in servers[1].client().recent(limit=5000, superseded=True)}
        assert acknowledged.items() <= stored.items()
        assert status(servers[1], "/ready") == 200
        asked = urllib.request.Request(servers[1].url + "/metrics", headers={"Authorization": f"Bearer {secrets[0]}"})
        assert 'zmem_request_seconds_count{route="add",status="200"}' in urllib.request.urlopen(asked).read().decode()
    logs = "".join(path.read_text() for path in machine.home.rglob("*.log"))
    assert "not available" in logs and PASSWORD not in logs and str(postgres.port) not in logs


@pytest.mark.parametrize("address", ["{url}x", "{wrong}", "postgresql://zmem:{password}@[oops"])
def test_a_bad_address_is_explained_and_not_repeated(machine, postgres, address):
    url = postgres.url("postgres")
    address = address.format(url=url, wrong=url.replace("@", "x@"), password=PASSWORD)

    said = machine.run("list", env={"ZMEM_DATABASE": address}, code=None)

    assert (
        said.returncode and said.stderr.count("\n") == 1 and "database" in said.stderr and PASSWORD not in said.stderr
    )


def test_the_gate_does_as_well_as_on_sqlite(new_machine, postgres):
    local, team = new_machine("local").with_model(), new_machine("team").with_model()
    team.env["ZMEM_DATABASE"] = postgres.new_database()

    figures = [judge(answers(each.store(), *read_set("coding"))) for each in (local, team)]

    assert figures[1] == pytest.approx(figures[0], abs=0.03)


def test_a_small_namespace_in_a_large_table_still_fills_its_results(machine, postgres, monkeypatch):
    machine.env["ZMEM_DATABASE"] = postgres.new_database()
    store, rng = machine.store(), np.random.default_rng(1)
    wholes = [rng.integers(-127, 128, 384, np.int8).tobytes() for _ in range(600)]
    with store.writing() as tables:
        for n, whole in enumerate(wholes):
            tables.memories.put(memory := Memory(new_id(), "project:small" if n < 12 else "project:big", "fact", "x"))
            tables.vectors.put(memory.id, Embedding("model", whole, b""))
    monkeypatch.setattr(vectors, "SCANNED_ROWS", 0)  # so that the graph is asked

    with store.reading() as tables:
        small, big = (tables.index.partitions(Filter((name,))) for name in ("project:small", "project:big"))
        assert sorted(tables.vectors.nearest(small, "model", [wholes[99]], 20)) == list(range(1, 13))
        assert tables.vectors.nearest(big, "model", [wholes[99]], 5)[0] == 100


def test_a_store_moves_there_and_back_whole_after_an_interruption(machine, postgres, monkeypatch):
    url, back = postgres.new_database(), machine.home / "back" / "store.sqlite"
    key = machine.with_model().add("The queue is RabbitMQ.", cues=["which broker"])
    source = machine.store()
    source.add_feedback(Feedback(source.edit(key, "The queue is NATS.").id, "add a consumer", True))
    source.add("Answer briefly.", namespace="user:global")
    machine.prompt("no, use uv instead of pip")
    machine.run("token", "create", "ci")

    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(migrate, "BATCH", 2)
    machine.env["ZMEM_DATABASE"] = url
    with pytest.raises(KeyboardInterrupt):
        migrate.migrate(source, machine.store(), (), interrupt)
    del machine.env["ZMEM_DATABASE"]
    assert machine.json("migrate", "--to", url) == {"memories": 3, "copied": 1, "candidates": 1, "tokens": 1}
    machine.run("migrate", "--from", url, "--to", back)

    for command in ("export-jsonl --include-superseded", "token list", "queue-list", "reembed"):
        assert (
            machine.run(*command.split(), env={"ZMEM_STORE": str(back)}).stdout == machine.run(*command.split()).stdout
        )
    assert machine.json("migrate", "--to", postgres.new_database(), "--namespace", SHOP)["memories"] == 2


def test_one_prompt_draws_on_the_team_and_on_this_machine(machine, new_machine, postgres):
    office, url = new_machine("office"), postgres.new_database()
    with closing(Server(office, "--database", url)) as server:
        secret = office.json("token", "create", "dev", "--database", url, "--namespace", SHOP)["token"]
        machine.env |= {"ZMEM_URL": server.url, "ZMEM_TOKEN": secret, "ZMEM_URL_NAMESPACES": SHOP}
        machine.env["ZMEM_URL_DEADLINE"] = "8"
        machine.add("Run make migrate before starting the API", cues=["start the api"])
        machine.add("Start an API server in tmux", "--global", cues=["start the api"])

        both = machine.prompt("start the api server in tmux after make migrate")

        assert "; by dev] Run make migrate" in both and "tmux" in both
        assert [row["namespace"] for row in server.client().recent()] == [SHOP]
    alone = machine.prompt("start the api server in tmux after make migrate", session_id="two")
    assert "tmux" in alone and "migrate" not in alone
