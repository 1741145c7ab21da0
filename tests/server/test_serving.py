"""Starting, who gets in, limits and stopping."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress

import pytest

from support.machine import wait_for
from support.network import Network
from support.parts import ROOT, need
from support.server import Server
from zmem.model.errors import Unreachable

pytestmark = pytest.mark.slow

COUNT, ADD = "/api/v1/store/count", "/api/v1/store/memories"


def test_it_does_not_start_without_a_token_or_with_half_of_tls(machine):
    assert "zmem token create" in machine.run("serve", "--port", 0, code=2).stderr
    assert "both" in machine.run("serve", "--port", 0, "--tls-keyfile", "key.pem", code=2).stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 421),
        ({"Host": "memory.example:8765"}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
def test_host_and_origin_are_checked(site, headers, status):
    assert site.http("GET", COUNT, headers=headers).status_code == status


def test_a_large_body_is_refused_with_or_without_a_length(site):
    for content in (b" " * 1_100_000, iter([b" " * 110_000] * 10)):
        assert site.http("POST", ADD, content=content).status_code == 413


def test_a_token_is_kept_hashed_and_its_revocation_outlives_a_restore(machine):
    (machine.home / "token").write_text("from-a-file\r\n")
    machine.env["ZMEM_MCP_TOKEN_FILE"] = str(machine.home / "token")
    machine.add("Something to back up")
    token = machine.json("token", "create", "laptop")["token"]
    machine.run("backup")
    assert not any(token.encode() in path.read_bytes() for path in machine.data.rglob("*") if path.is_file())
    with Server(machine, "--read-only", token="") as server:
        assert server.http("GET", COUNT, "from-a-file").status_code == 200
        assert server.http("GET", COUNT, token).status_code == 200
        assert server.http("POST", ADD, token, json={"content": "x"}).status_code == 403
        machine.run("token", "revoke", "laptop")
        assert server.http("GET", COUNT, token).status_code == 401
        machine.run("restore", "--force")
        assert server.http("GET", COUNT, token).status_code == 401


@pytest.mark.skipif(os.name == "nt", reason="it needs SIGTERM")
def test_overload_is_turned_away_and_a_shutdown_loses_nothing_acknowledged(machine):
    machine.env |= {"ZMEM_MCP_MAX_CONCURRENT": "1", "ZMEM_MCP_MAX_WAITING": "2", "ZMEM_MCP_QUEUE_TIMEOUT_S": "1"}
    acknowledged = []

    def keep_adding(writer):
        with suppress(Unreachable):
            while True:
                acknowledged.append(server.client().add(f"Note {writer} {len(acknowledged)}")["id"])

    with ThreadPoolExecutor(4) as pool, Server(machine) as server:
        with machine.store().writing():  # whoever gets the slot now keeps it
            replies = as_completed([pool.submit(server.http, "POST", ADD, json={"content": "x"}) for _ in range(4)])
            assert sorted(next(replies).result().status_code for _ in range(3)) == [429, 503, 503]
            assert server.client().health_check()
        assert next(replies).result().status_code == 200
        writers = [pool.submit(keep_adding, writer) for writer in "ab"]
        wait_for(lambda: len(acknowledged) > 20)
    assert [writer.result() for writer in writers] == [None, None]
    assert set(acknowledged) <= {memory.id for memory in machine.store().list(limit=10_000)}


@pytest.mark.skipif(sys.platform != "linux", reason="network namespaces are Linux's")
def test_another_network_reaches_it_only_with_lan(machine, new_machine):
    ip = need(shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin"), "ip")
    with closing(Network()) as here:
        if not here.isolated:
            pytest.skip("this system allows no network namespace")
        with closing(Network(beside=here)) as there:
            need(here.link(there, ip, ("10.9.0.1", "10.9.0.2")), "a virtual cable")
            laptop = new_machine("laptop")

            def add_from_there(server, **options):
                env = {"ZMEM_URL": f"http://10.9.0.1:{server.url.rpartition(':')[2]}", "ZMEM_TOKEN": server.token}
                return laptop.execute(there.inside(*laptop.command("add", "From afar", "--json")), env=env, **options)

            old_name = [sys.executable, ROOT / "hermes-plugin" / "server" / "mcp_server.py"]
            refused = machine.execute(here.inside(*old_name, "--host", "0.0.0.0"), env={"ZMEM_MCP_TOKEN": "t"}, code=2)
            assert "ZMEM_MCP_ALLOW_INSECURE_BIND" in refused.stderr
            with Server(machine, wrap=here.inside) as server:
                assert "cannot reach" in add_from_there(server, code=1).stderr
            with Server(machine, "--lan", wrap=here.inside) as server:
                assert server.url.startswith("http://10.9.0.1:") and "in the clear" in server.log.read_text()
                assert machine.store().get(json.loads(add_from_there(server).stdout)["id"]).author == "mcp_token"


@pytest.mark.real  # it waits out the lock
def test_a_failing_store_is_reported_without_this_machines_paths(site):
    add = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add", "arguments": {"content": "x"}}}
    with site.machine.store().writing(), ThreadPoolExecutor() as pool:
        rest = pool.submit(site.http, "POST", ADD, json={"content": "x"}, timeout=60)
        reply = site.http("POST", "/mcp", json=add, headers={"Accept": "application/json"}, timeout=60)
        tool = json.loads(reply.json()["result"]["content"][0]["text"])
        assert (rest.result().status_code, rest.result().json()) == (503, tool)
    assert "server's log" in tool["error"]


def test_a_body_that_is_not_json_is_named_as_such(site):
    form = site.http("POST", "/api/v1/recall", data={"query": "a"})
    torn = site.http("POST", "/api/v1/recall", content='{"query"', headers={"Content-Type": "application/json"})

    assert "Content-Type" in form.json()["error"] and "not valid JSON" in torn.json()["error"]


def test_a_candidate_from_the_network_names_no_file_for_the_server_to_read(site):
    home, file = "project:example.com/a/sourced", site.machine.cwd / "private.txt"
    file.write_text("only for this machine")
    candidate = {"namespace": home, "message": "Ship on Mondays", "proposed": {"source_ref": f"file:{file}"}}
    site.http("POST", "/api/v1/review", json={"candidates": [candidate]})

    (item,) = site.machine.json("review", "--namespace", home)["items"][:1]
    saved = site.machine.json("review", "--accept", item["id"])["saved"]

    assert (saved["content"], saved["source_ref"]) == ("Ship on Mondays", "")
