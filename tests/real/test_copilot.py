"""What real Copilot CLI does beyond the suite that all hosts share."""

import json
import sys

import pytest

from support.copilot import Copilot, bash
from support.histories import write
from support.machine import SHOP
from support.scripted_model import call, filling, say, text_in

pytestmark = pytest.mark.real

PIN = "Run make migrate before starting the API"


@pytest.fixture
def copilot(machine, network, model):
    return Copilot(machine, network, model)


def test_the_bare_plugin_serves_a_session_and_its_subagent_and_setup_takes_over(machine, network, clone, copilot):
    settings = write(copilot.folder / "settings.json", json.dumps({"banner": "never"}))
    machine.store().add(PIN, signal="user", namespace=SHOP, pinned=True)
    machine.run("config", "reflect_turn", "true")
    copilot.install(clone)
    task = call("task", agent_type="general-purpose", prompt="No, always use tabs", description="Look", name="helper")
    save = bash(f"python3 '{clone}/store.py' add 'Always use pnpm here' --signal user")
    steps = [task, say("Found."), bash("sh build.sh"), say("Done."), say("Done again.")]

    turn = copilot.turn("how do I run make migrate and start the API?", *steps)

    texts = [text_in(request) for request in turn.requests]
    assert [text.count(PIN) for text in texts] == [1] * 5
    assert "No, always use tabs" in texts[1] and "how do I run" not in texts[1]
    assert "`sh build.sh` failed in this session" in texts[-1]
    copilot.turn("No, always use pnpm here", save, flags=["--add-dir", clone])  # else it asks about that path
    assert {row["content"]: row["checked"] for row in machine.json("list")}["Always use pnpm here"] == "verified"
    assert machine.store().candidates(None) == []
    machine.run("history", "import")
    [episode] = [each for each in machine.json("episodes") if each["session"] == turn.session]
    assert "failed in this session" not in str(machine.json("episodes", episode["id"]))
    checks = {check["id"]: check for check in machine.json("doctor", code=None)["checks"]}
    assert [checks[name]["status"] for name in ("copilot-hook", "host-formats")] == ["pass", "pass"]

    machine.run("config", "python", sys.executable)
    machine.execute(network.inside("python3", clone / "store.py", "setup", "--host", "copilot", "--keywords-only"))
    assert json.dumps(str(machine.data / "plugin"), ensure_ascii=False) in settings.read_text("utf-8")
    machine.execute(network.inside("zmem", "uninstall"))
    assert {key: value for key, value in json.loads(settings.read_text()).items() if value} == {"banner": "never"}
    assert not (copilot.folder / "mcp-config.json").exists()


def test_after_a_compaction_the_pins_and_the_note_with_the_to_do_list_come_once(machine, clone, copilot):
    machine.store().add(PIN, signal="user", namespace=SHOP, pinned=True)
    copilot.install(clone)
    rows = "('a', 'Write the model', 'done'), ('b', 'Wire up the webhook', 'pending')"
    plan = call("sql", description="Plan", query=f"INSERT INTO todos (id, title, status) VALUES {rows}")
    work = [plan, bash("echo 1"), filling(165_000, bash("echo 2")), *[bash("echo 3")] * 4]

    last = text_in(copilot.turn("Add refunds to the billing service", *work).requests[-1])

    assert "has been summarized" in last and rows not in last
    assert (last.count(PIN), last.count("Wire up the webhook")) == (1, 1)
