"""The provider and its hooks, loaded by the real Hermes."""

import json
import sys
from pathlib import Path

import pytest

from support import actions
from support.hermes import Hermes, terminal
from support.machine import SHOP
from support.parts import ROOT
from support.scripted_model import call, say, text_in
from support.server import Server

pytestmark = pytest.mark.real

PNPM = "Install dependencies with pnpm, never npm"
LESSON = "When the build says frobnicator lockfile is stale, delete frobnicator.lock and build again"
BUILD = "[ -e fixed ] || { echo 'Error: frobnicator lockfile is stale' >&2; exit 1; }\n"
CORRECTION = "No, don't use npm here, always install dependencies with pnpm instead"
INSTALLER = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[2])
from zmem.system.config import Config
from zmem.model.errors import ZmemError
from zmem.hosts.catalog import host_named
from zmem.setup import registration
try:
    print(getattr(registration, sys.argv[1])(host_named("hermes"), Path(sys.argv[2]), Config()))
except ZmemError as error:
    print(error)
"""
GATEWAY = """
import sys
from hermes_state import SessionDB
from run_agent import AIAgent
for user in ("1", "2"):
    agent = AIAgent(
        base_url=sys.argv[1], api_key="made-up", provider="custom", model="scripted", quiet_mode=True,
        platform="telegram", user_id=user, session_db=SessionDB(),
    )
    agent.run_conversation("install dependencies with pnpm or npm?")
"""


@pytest.fixture
def hermes(machine, network, model):
    machine.env["ZMEM_DAEMON"] = "0"
    return Hermes(machine, network, model)


def installer(hermes, step):
    return hermes.machine.execute(hermes.network.inside(sys.executable, "-c", INSTALLER, step, ROOT)).stdout


def remember(machine):
    """The index has only their headlines, so the text of these two can come only by recall."""
    store = machine.store()
    store.add(PNPM, signal="user", namespace=SHOP, headline="Which package manager", cues=["install dependencies"])
    store.add(LESSON, signal="user", namespace=SHOP, headline="A stale lock")
    (machine.data / "core.md").write_text("Answer in plain words.")
    return store


def test_a_local_hermes_recalls_at_a_prompt_and_a_failure_and_is_uninstalled(hermes, machine):
    store = remember(machine)
    (machine.cwd / "build.sh").write_text(BUILD)
    store.add("Build scripts must stay POSIX", signal="user", namespace=SHOP, files=["*.sh"], headline="Shell")
    assert installer(hermes, "register") == "\n"  # nothing is left for the user to do

    turn = hermes.turn(
        CORRECTION,
        terminal("sh build.sh"),
        call("write_file", path="fixed", content="yes"),
        terminal("sh build.sh"),
        call("read_file", path="build.sh"),
        call("zmem_search", query="pnpm"),
        say("It builds."),
    )

    system, prompt = turn.requests[0]["messages"]
    assert "Answer in plain words." in text_in(system) and "zmem_add" in text_in(system)
    assert PNPM in text_in(prompt) and LESSON not in text_in(turn.requests[0])
    failed, _, passed, read, searched = map(json.loads, turn.results)
    assert failed["exit_code"] == 1 and LESSON in failed["zmem"]
    assert "zmem" not in passed  # its lesson is stored already
    assert "must stay POSIX" in read["zmem"]
    assert searched["results"][0]["content"] == PNPM
    assert (turn.answer, len(turn.requests)) == ("It builds.", 6)
    assert "has had to repeat" in text_in(prompt) and store.candidates((SHOP,)) == []

    assert installer(hermes, "unregister") == installer(hermes, "unregister") == "[]\n"
    settings = (hermes.folder / "config.yaml").read_text()
    assert "provider: zmem" not in settings and "tirith_enabled: false" in settings
    assert list((hermes.folder / "plugins").iterdir()) == []


def test_a_remote_hermes_needs_no_zmem_of_its_own(hermes, machine, new_machine, network):
    home = new_machine("server")
    store = remember(home)
    (machine.cwd / "build.sh").write_text(BUILD)
    with Server(home, wrap=network.inside) as server:
        hermes.install(url=server.url, token=server.token)
        turn = hermes.turn(CORRECTION, terminal("sh build.sh"), call("zmem_add", content="Deploy on Mondays"))

    assert "Answer in plain words." in turn.seen and PNPM in text_in(turn.requests[0]["messages"][-1])
    assert LESSON in turn.results[0]
    assert store.get(json.loads(turn.results[1])["id"]).namespace == SHOP
    assert [item["message"] for item in store.candidates((SHOP,))] == [CORRECTION]
    assert not machine.data.exists()


def test_the_index_a_reminder_and_a_guard_come_from_a_server(hermes, machine, new_machine, network):
    home = new_machine("server")
    actions.prepare(machine, home.store(), SHOP)
    with Server(home, wrap=network.inside) as server:
        hermes.install(url=server.url, token=server.token)
        turn = hermes.turn("go on", *map(terminal, actions.COMMANDS))

    actions.check(machine, home.store(), turn)


def test_a_subagent_gets_what_its_task_needs_and_its_task_is_no_correction(hermes, machine):
    store = remember(machine)
    hermes.install()
    turn = hermes.turn("Hand this over", call("delegate_task", goal=CORRECTION))

    assert PNPM not in text_in(turn.requests[0])
    assert PNPM in text_in(turn.requests[1]["messages"][-1])
    assert store.candidates((SHOP,)) == []


def test_one_more_turn_is_asked_for_only_by_the_setting(hermes, machine):
    hermes.install()
    (machine.cwd / "build.sh").write_text(BUILD)
    steps = (call("write_file", path="app.py", content="x = 1\n"), terminal("sh build.sh"), say("It fails."))

    hermes.model.script(*steps)
    assert hermes.run("chat", "-Q", "-q", "Build it").stdout.strip().endswith("It fails.")
    assert "final answer again" not in text_in(hermes.model.requests)
    assert "final answer again" in hermes.turn("Build it", *steps, env={"ZMEM_REFLECT_TURN": "1"}).seen


def test_the_hooks_give_a_gateway_user_nothing_of_anyone_else(hermes, machine, model):
    store = machine.store()
    store.add(LESSON, signal="user", namespace="user:global")
    store.add(PNPM, signal="user", namespace="user:telegram:1")
    (machine.cwd / "build.sh").write_text(BUILD)
    hermes.install()
    model.script(say("One."), *map(terminal, ("sh build.sh", "touch fixed", "sh build.sh")), say("Two."))
    python = Path(hermes.program).with_name("python")
    machine.execute(hermes.network.inside(python, "-c", GATEWAY, f"{model.url}/v1"))

    first, *_, last = [text_in(request) for request in model.requests if request.get("tools")]
    assert PNPM in first and LESSON not in first
    assert "lockfile is stale" in last and PNPM not in last and LESSON not in last
    assert any("frobnicator" in str(item) for item in store.candidates(("user:telegram:2",)))


def test_setup_keeps_another_provider_and_a_broken_file(hermes):
    settings = hermes.folder / "config.yaml"
    settings.write_text("model: [unclosed\n")
    assert "not valid YAML" in installer(hermes, "register")
    assert settings.read_text() == "model: [unclosed\n"

    before = "# mine\nmemory:\n  provider: holographic\nplugins:\n  enabled: [disk-cleanup]\n"
    settings.write_text(before)
    assert "still uses holographic" in installer(hermes, "register")
    assert "provider: holographic" in settings.read_text() and "disk-cleanup" in settings.read_text()
    once = settings.read_text()
    assert "still uses holographic" in installer(hermes, "register")
    assert settings.read_text() == once
    assert (hermes.folder / "config.yaml.before-zmem").read_text() == before
