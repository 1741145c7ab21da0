"""What the READMEs of zeromem and ZMem 0.8 show works against this server."""

import asyncio
import sys

import pytest

from support.machine import ROOT
from support.server import Server, call
from zmem import AsyncMemoryClient, MemoryClient
from zmem.errors import Forbidden

SCRIPT = [sys.executable, str(ROOT / "hermes-plugin" / "server" / "mcp_server.py")]


def test_zeromems_client_needs_only_the_address_and_its_entries_have_attributes(site, monkeypatch):
    with pytest.raises(Forbidden):
        MemoryClient(site.url).count()
    monkeypatch.setenv("ZMEM_TOKEN", site.token_for("zeromem", namespaces=("zeromem",)))

    with MemoryClient(site.url) as client:
        client.store("language", "Prefers Rust", "core")
        [found] = client.recall("rust", limit=5)
        assert (found.key, found.content, found.category) == ("language", "Prefers Rust", "core")
        assert found["key"] == client.get("language").key == client.list()[0].key and not hasattr(found, "colour")

    async def later():
        async with AsyncMemoryClient(site.url) as client:
            return [each.key for each in await client.recall("rust")], await client.forget("language")

    assert asyncio.run(later()) == (["language"], True)
    assert site.http("GET", "/health").json() == {"ok": True, "backend": "sqlite"}


def test_the_script_of_0_8_serves_its_five_tools(machine):
    def as_script(python, program, serve, *options):
        return [*SCRIPT, "--host", "127.0.0.1", *options]

    async def session(server):
        async with server.mcp() as client:
            added = await call(client, "add", type="lesson", content="Use pnpm", tags="js", signal="user")
            assert added["result"] == "stored" and added["raw"].startswith("[zmem] added memory")
            for name, arguments in (("recall", {"query": "pnpm"}), ("search", {"query": "pnpm"}), ("recent", {})):
                found = await call(client, name, limit=5, **arguments)
                [row] = found["results"]
                assert (found["count"], row["content"], row["namespace"]) == (1, "Use pnpm", "user:global")
            retired = await call(client, "supersede", id=row["id"], reason="moved to bun")
            assert (retired["result"], retired["id"]) == ("superseded", row["id"])
            assert (await call(client, "recent"))["count"] == 0

    with Server(machine, wrap=as_script) as server:
        asyncio.run(session(server))


@pytest.mark.parametrize(("options", "on_the_network"), [([], True), (["--host=127.0.0.1"], False)])
def test_the_script_of_0_8_serves_the_network_unless_a_host_is_given(machine, options, on_the_network):
    definition = machine.execute([*SCRIPT, "--port", "8765", *options, "--print-service", "systemd"]).stdout

    assert ("--lan" in definition) == on_the_network


def test_a_memory_that_rest_found_is_not_pruned_as_unused(site):
    client, store = site.client(), site.machine.store()
    ids = [client.add(text, namespace="project:hunches")["id"] for text in ("Perhaps DNS", "Maybe the cache is slow")]
    with store.writing() as tables:
        for id in ids:
            tables.memories.put(tables.memories.get(id)._replace(ingestion_ts="2020-01-01T00:00:00Z"))

    assert len(client.search("DNS", namespaces=["project:hunches"])) == 1
    site.machine.run("consolidate", "--prune", "--force", "--namespace", "project:hunches")

    assert [store.get(id).live for id in ids] == [True, False]
