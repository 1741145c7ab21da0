"""Which project an MCP call is about, and the shapes and sizes of what goes in and out."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters, types

from support.machine import SHOP
from support.server import call
from zmem.store.destination import known_project
from zmem.tools.calls import BUDGET, result_of
from zmem.tools.definitions import Tool

pytestmark = pytest.mark.slow

BLOG = "project:github.com/acme/blog"


def stdio(machine, cwd, roots=None, mode="auto", **env):
    async def list_roots(_):
        if roots == "broken":
            return types.ErrorData(code=-32603, message="no roots today")
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    program, *words = machine.command("mcp")
    server = StdioServerParameters(command=program, args=words, env=machine.env | env, cwd=str(cwd))
    return Client(server, mode=mode, list_roots_callback=None if roots is None else list_roots)


def contents(result):
    return [row["content"] for row in result["results"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_roots_name_the_project_for_writes_reads_and_the_switch(machine, mode):
    blog = machine.repo("my blög", "git@github.com:acme/blog.git")
    machine.add("Deploy the shop on Fridays")
    roots = [blog]

    async def session():
        async with stdio(machine, machine.home, roots, mode, WORKSPACE_FOLDER_PATHS=str(machine.cwd)) as client:
            added = await call(client, "add", content="Deploy the blog with rsync", signal="user")
            assert machine.store().get(added["id"]).namespace == BLOG
            assert contents(await call(client, "recall", query="deploy")) == ["Deploy the blog with rsync"]
            roots.append(machine.cwd)
            assert "several projects" in (await call(client, "add", content="Use tabs"))["error"]
            assert str(machine.cwd) in (await call(client, "recent"))["note"]
            roots.pop()
            machine.run("off", cwd=blog)
            for tool, arguments in (("add", {"content": "Use tabs"}), ("recall", {"query": "deploy"})):
                assert "switched off" in (await call(client, tool, **arguments))["error"]
            roots[:] = [machine.cwd]
            assert "switched off" in (await call(client, "add", content="Use tabs", namespace=BLOG))["error"]

    asyncio.run(session())


def test_cursors_variable_names_the_project_when_roots_fail(machine):
    async def session():
        async with stdio(machine, machine.home, "broken", "legacy", WORKSPACE_FOLDER_PATHS=str(machine.cwd)) as client:
            return await call(client, "add", content="Use tabs")

    assert machine.store().get(asyncio.run(session())["id"]).namespace == SHOP


def test_an_add_goes_to_the_folders_project_or_is_refused(machine):
    plain = machine.home / "plain"
    plain.mkdir()

    async def session():
        async with stdio(machine, machine.home) as client:
            for place in ({}, {"namespace": "*"}, {"namespace": ""}, {"directory": "/"}):
                assert "user:global if" in (await call(client, "add", content="Use tabs", **place))["error"]
            await call(client, "add", content="Answer briefly", namespace="user:global")
        async with stdio(machine, plain) as client:
            await call(client, "add", content="Use tabs")
            await call(client, "add", content="Wrap at 80", namespace="*")

    asyncio.run(session())
    own = machine.store(plain).project.namespace
    found = {memory.content: memory.namespace for memory in machine.store().list()}
    assert found == {"Answer briefly": "user:global", "Use tabs": own, "Wrap at 80": own}


def test_the_folders_in_which_programs_start_are_no_project(machine):
    machine.data.mkdir()
    for folder in (machine.home, machine.home.parent, machine.data):
        assert known_project(machine.store(folder)) is None


def test_usual_shapes_are_accepted_and_others_get_an_ordinary_error(site):
    async def session():
        async with site.mcp() as client:
            for tags in (["js", "deps"], '["js", "deps"]', "js,deps"):
                added = await call(client, "add", content="Use uv", tags=tags, cues="add it", namespace="project:shape")
                memory = site.machine.store().get(added["id"])
                assert (memory.tags, memory.cues) == ("js,deps", ("add it",))
            return [
                (await call(client, "recall"))["error"],
                (await call(client, "recall", query="uv", limit="many"))["error"],
                (await call(client, "recall", query="uv", depth="all"))["error"],
                (await call(client, "add", content="Use uv", cues=[1]))["error"],
            ]

    assert asyncio.run(session()) == [
        "query is required",
        "limit must be a whole number",
        "depth must be one of fast, deep, verbatim",
        "cues must be a list of texts",
    ]


def test_a_long_result_has_whole_memories_and_says_where_to_go_on(site):
    texts = [f"Widget {number} " + "ö" * 600 for number in range(20)]
    with site.machine.store() as store:
        ids = {store.add(text, namespace="project:long", signal="user").short_id for text in texts}
    pages, first = [], 1
    while first:
        pages.append(site.tool("recent", namespace="project:long", limit=50, first=first))
        first = pages[-1].get("next")
    assert [text for page in pages for text in contents(page)] == texts[::-1]
    found = site.tool("recall", query="widget", namespace="project:long", limit=50)
    assert {row["id"][:8] for row in found["results"]} | set(found["more"].partition("get: ")[2].split()) == ids
    assert all(len(json.dumps(each, ensure_ascii=False).encode()) <= BUDGET for each in (*pages, found))


def test_long_turns_come_whole_and_one_at_a_time(store):
    turns = [{"text": letter * 12_000} for letter in "abc"]
    tool = Tool(
        lambda _, first: {"verbatim": turns[first - 1 :]}, "memory", writes=False, placed=False, local_only=False
    )
    page = result_of(tool, store, {"first": 2})
    assert (page["verbatim"], page["next"]) == ([turns[1]], 3)
