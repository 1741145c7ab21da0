"""Real Codex: its sandbox, the bundled MCP server, and setup."""

import shlex
import sys

import pytest

from support.codex import mcp, outputs, shell
from support.machine import SHOP
from support.scripted_model import call, text_in

pytestmark = pytest.mark.real

RULE = "Regenerate the API client with make client after editing openapi.yaml"
OTHER = "Deploy with make ship"


def test_in_the_sandbox_the_tools_save_and_the_command_line_only_reads(machine, codex, clone):
    machine.run("config", "python", sys.executable)
    codex.install(clone)
    codex.trust()
    [plugin] = codex.folder.glob("plugins/cache/zmem/zmem/*")
    files, zmem = set(plugin.rglob("*")), shlex.join(["python3", str(plugin / "store.py")])
    add = f"{zmem} add '{OTHER}' --signal user"

    turn = codex.turn(
        "hello",
        shell(add),
        mcp("add", content=RULE, signal="user", cues=["change an endpoint"]),
        mcp("recall", query="openapi.yaml"),
        shell(f"{zmem} recall openapi.yaml"),
        shell(add),
        shell(f"ZMEM_DATA=.zmem {add}"),
    )

    no_store_yet, saved, recalled, read, refused, elsewhere = outputs(turn)
    assert "stored" in saved and RULE in recalled and RULE in read
    for output in (no_store_yet, refused, elsewhere):
        assert "MCP tools" in output and "exited with code 0" not in output
    assert [(row["content"], row["namespace"]) for row in machine.json("list")] == [(RULE, SHOP)]
    assert not (machine.cwd / ".zmem").exists()
    assert "shared-store" in turn.seen
    assert set(plugin.rglob("*")) == files


def test_setup_registers_hooks_that_run_once_trusted_and_uninstall_removes_them(machine, codex, clone):
    def run(*command):
        return machine.execute(codex.network.inside(*command)).stdout

    codex.install(clone)  # setup takes over from it
    setup = ("python3", clone / "store.py", "setup", "--keywords-only", "--host", "codex")
    assert "trust zmem's hooks" in run(*setup)
    machine.add(RULE)
    assert {hook["trustStatus"] for hook in codex.hooks()} == {"untrusted"}
    codex.trust()
    run(*setup)
    clone.rename(machine.home / "elsewhere")

    assert RULE in codex.turn("I edited openapi.yaml, regenerate the API client", sandbox="read-only").seen
    assert [hook["trustStatus"] for hook in codex.hooks()] == ["trusted"] * 12  # the plugin's, and setup's check

    assert "codex: unregistered" in run("zmem", "uninstall")
    assert codex.hooks() == []
    (machine.home / "elsewhere").rename(clone)
    run(*setup)
    codex.run("plugin", "remove", "zmem@zmem")
    codex.run("plugin", "marketplace", "remove", "zmem")
    assert "codex: unregistered" in run("zmem", "uninstall")


def test_memories_arrive_with_a_subagents_task(machine, codex, clone):
    codex.install(clone)
    codex.trust()
    machine.add(RULE, "--headline", "The client is generated", "--type", "lesson")

    spawn = call("multi_agent_v1.spawn_agent", message="I edited openapi.yaml, regenerate the API client")
    record = shlex.quote(str(codex.model.record))  # the parent's turn lasts until the subagent has asked the model
    wait = shell(f"until [ $(grep -c . {record}) -ge 3 ]; do :; done")
    requests = codex.turn("go on", spawn, wait, wait).requests
    subagents = [request for request in requests if "go on" not in text_in(request["input"]).split("\n")]
    assert {text_in(request).count(RULE) for request in subagents} == {1}
