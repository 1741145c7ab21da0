"""The tools, through the SDK's own client."""

import asyncio
import ssl

import pytest
import trustme
from mcp import Client, StdioServerParameters

from support.machine import SHOP
from support.server import Server, call

TEXT = "Deploy from Đà Nẵng with ışık 🚀"
READING, WRITING = {"recall", "search", "recent", "get", "core", "episodes"}, {"add", "supersede", "feedback"}


def stdio(machine, *args, cwd=None, **env):
    program, *words = machine.command("mcp", *args)
    return Client(
        StdioServerParameters(command=program, args=words, env=machine.env | env, cwd=str(cwd or machine.cwd))
    )


async def life_of_a_memory(client, also=(), **place):
    listed = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
    assert listed == dict.fromkeys(READING, True) | dict.fromkeys(WRITING, False) | dict(also)
    first = await call(client, "add", content=TEXT, type="fact", signal="user", cues=["ship it"], **place)
    assert first["result"] == "stored" and first["raw"].startswith("[zmem] ")
    [row] = (await call(client, "recall", query="ship it", **place))["results"]
    assert (row["content"], row["namespace"]) == (TEXT, SHOP)
    second = (await call(client, "add", content="Deploy from Hanoi", replaces=first["id"]))["id"]
    assert [row["content"] for row in (await call(client, "get", id=second))["history"]] == [TEXT, "Deploy from Hanoi"]
    assert (await call(client, "feedback", id=second, verdict="useful", prompt="ship it"))["id"] == second
    assert await call(client, "supersede", id=second) == {"result": "superseded", "id": second}
    assert await call(client, "recent", **place) == {"results": [], "count": 0}
    assert "error" in await call(client, "supersede", id="ffffffff")


def test_stdio_finds_the_project_from_a_subfolder_whatever_the_code_page(machine):
    deep = machine.cwd / "src" / "deep"
    deep.mkdir(parents=True)
    other = machine.repo("blog", "git@github.com:acme/blog.git")

    async def session():
        async with stdio(machine, cwd=deep, PYTHONIOENCODING="cp1252") as client:
            await life_of_a_memory(client, also={"handoff": True, "add_to_handoff": False})
            await call(client, "add", content="Posts are in Markdown", directory=str(other))
            assert "not a folder" in (await call(client, "recent", directory="nowhere"))["error"]

    asyncio.run(session())
    assert machine.json("list", cwd=other)[0]["namespace"] == "project:github.com/acme/blog"


def test_the_handoff_is_that_of_the_session_before_the_callers(claude, machine):
    claude.prompt("Add refunds to the billing service", session_id="one")
    claude.prompt("Look at the ledger and tell me about it", session_id="two")
    claude.before("mcp__plugin_zmem_zmem__handoff", {"session_id": "two"})

    async def note():
        async with stdio(machine) as client:
            return (await call(client, "handoff"))["note"]

    assert 'goal:\n- "Add refunds' in asyncio.run(note())


def test_read_only_offers_no_tool_that_writes(machine):
    async def names():
        async with stdio(machine, "--read-only", "--tools", "admin") as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    assert asyncio.run(names()) == READING | {"handoff", "namespaces", "review"}


def test_both_generations_of_the_protocol_work_over_tls(machine):
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    authority.cert_pem.write_to_path(machine.home / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(machine.home / "both.pem")

    async def session(mode):
        async with server.mcp(verify=trust, mode=mode) as client:
            await life_of_a_memory(client, namespace=SHOP)

    with Server(machine, "--tls-keyfile", "both.pem", "--tls-certfile", "both.pem") as server:
        for mode in ("auto", "legacy"):
            asyncio.run(session(mode))
        assert server.client(ca_file=str(machine.home / "ca.pem")).health_check()
        assert not server.client().health_check()


def test_no_client_can_hold_a_slot_with_an_idle_stream(site):
    reply = site.http("GET", "/mcp", headers={"Accept": "text/event-stream"}, timeout=3)
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST")


@pytest.mark.parametrize(("limit", "count"), [(-3, 1), (999, 50)])
def test_limits_are_clamped(site, limit, count):
    with site.machine.store() as store:
        for number in range(51):
            store.add(f"Gadget {number}", namespace="project:many", signal="user")
    found = site.tool("recall", query="gadget", namespace="project:many", limit=limit)
    assert found["count"] + int(found.get("more", "0").split()[0]) == count


def test_an_add_with_no_namespace_is_global_and_redacted(site):
    secret = "ghp_" + "a1B2" * 9
    added = site.tool("add", content=f"The walrus key is {secret}", signal="user")
    [row] = site.tool("recall", query="walrus", namespace="project:any")["results"]
    assert row["namespace"] == "user:global" and secret not in site.machine.store().get(added["id"]).content
    assert added["warnings"]


def test_a_candidate_is_reviewed_and_accepted(site):
    candidate = {"namespace": "project:queue", "message": "no, use uv"}
    site.http("POST", "/api/v1/review", json={"candidates": [candidate]})
    [item] = site.tool("review", namespace="project:queue")["items"]
    saved = site.tool("decide", id=item["id"], accept=True, text="Use uv")
    assert site.client().memory(saved["id"])["content"] == "Use uv"


def test_a_caller_cannot_have_a_local_path_read(site):
    path = site.machine.home / "notes.txt"
    path.write_text("private")
    assert "reads no directory" in site.tool("recent", directory=str(site.machine.cwd))["error"]
    fields = {"namespace": "project:paths", "source_ref": f"file:{path}"}
    ids = [site.tool("add", content="One", **fields)["id"], site.client().add("Two", **fields)["id"]]
    ids.append(site.client().edit(site.client().add("Three", namespace="project:paths")["id"], **fields)["id"])
    assert [site.machine.store().get(each).source_hash for each in ids] == [""] * 3
