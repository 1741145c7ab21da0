"""The memory loop in real Claude Code."""

import json
import re
import shlex
import sys

import pytest

from support import actions
from support.claude import bash
from support.machine import SHOP, wait_for
from support.parts import model_folder
from support.scripted_model import call, say, text_in

pytestmark = pytest.mark.real

LESSON = "Run the integration tests with TZ=UTC, or the invoice date assertions fail"
HEADLINE = "Mind the time zone in tests"
CUES = ("invoice tests fail on my machine", "run the integration tests", "dates are off by one day in the tests")
RELATED = "the invoice integration tests fail on my machine, can you look?"
STANDING = (
    "Write commit subjects in the imperative",
    "Prefer small pull requests with one purpose",
    "Name React components in PascalCase",
    "Keep SQL keywords in upper case",
    "Use British spelling in the documentation",
)


def save_lesson(claude):
    """The model calls the command line as the session's opening told it to."""
    first = claude.turn("hello")
    command = re.search(r"The command `zmem` is: (.+)", first.seen)[1]
    arguments = [
        "add",
        LESSON,
        "--headline",
        HEADLINE,
        "--type",
        "lesson",
        "--signal",
        "test",
        *(f"--cue={cue}" for cue in CUES),
    ]
    claude.turn("remember what fixed that", bash(f"{command} {shlex.join(arguments)}"), resume=first)


def test_the_plugin_passes_strict_validation(claude, clone):
    claude.run("plugin", "validate", clone, "--strict")
    claude.run("plugin", "validate", clone / ".claude-plugin" / "plugin.json", "--strict")


@pytest.mark.parametrize("node", ["node", "no node"])
@pytest.mark.parametrize("recall", ["keywords", "meaning"])
def test_a_lesson_saved_in_one_session_arrives_with_the_prompt_that_needs_it(machine, claude, clone, recall, node):
    if node == "no node":
        (machine.home / "programs" / "node").unlink(missing_ok=True)
    if recall == "meaning":
        machine.run("config", "python", sys.executable)
        machine.run("model", "download", "--from", model_folder())
    claude.install(clone)

    save_lesson(claude)
    assert machine.contents() == [LESSON]
    for rule in STANDING:
        machine.add(rule, "--type", "convention")
    if recall == "meaning":
        assert machine.json("stats")["with_embedding"] == 6
        claude.turn("hello")  # its hooks start the daemon
        wait_for(lambda: machine.json("daemon", "status", code=None)["running"], seconds=30)

    idle = claude.turn("thanks, go on")
    assert all(rule in idle.seen for rule in STANDING)
    assert LESSON not in idle.seen
    assert claude.turn(RELATED, resume=idle).seen.count(LESSON) == 1
    assert machine.git("status", "--porcelain", cwd=clone).stdout == machine.git("status", "--porcelain").stdout == ""


def test_a_subagent_gets_what_is_relevant_to_its_task_and_its_report_is_unchanged(machine, claude, clone):
    claude.install(clone)
    machine.add(LESSON, "--headline", HEADLINE, "--type", "lesson", cues=CUES)
    for rule in STANDING:
        machine.add(rule, "--type", "convention")
    task = {"description": "look", "prompt": RELATED, "subagent_type": "general-purpose", "run_in_background": False}

    turn = claude.turn("go on", call("Agent", **task), say("The subagent's report"), say("Finished"))

    before, subagent, after = (text_in(request) for request in turn.requests if request.get("tools"))
    assert subagent.count(LESSON) == 1 and not any(rule in subagent for rule in STANDING)
    assert LESSON not in before + after
    assert "The subagent's report" in after and turn.answer == "Finished"


def test_a_memory_tied_to_a_file_arrives_when_it_is_first_read(machine, claude, clone):
    claude.install(clone)
    machine.add(LESSON, "--headline", HEADLINE, "--type", "lesson", "--file", "billing/*.py")
    for rule in STANDING:
        machine.add(rule, "--type", "convention")
    (machine.cwd / "billing").mkdir()
    files = [machine.cwd / name for name in ("main.py", "billing/tax.py", "billing/pdf.py")]
    for file in files:
        file.write_text("pass\n")

    turn = claude.turn("go on", *(call("Read", file_path=str(file)) for file in files))

    assert [text_in(request).count(LESSON) for request in turn.requests if request.get("tools")] == [0, 0, 1, 1]


def test_an_index_with_no_room_comes_in_the_second_hook_and_a_trigger_works_in_a_subagent(machine, claude, clone):
    claude.install(clone)
    store = machine.store()
    actions.prepare(machine, store, SHOP)
    for number in range(60):
        store.add(f"Service {number} is owned by team {number}, who review each change to it", signal="user")
    (machine.data / "core.md").write_text("Answer in plain words, and keep it short.\n" * 120 + "The last rule.")
    task = {"description": "look", "prompt": "look", "subagent_type": "general-purpose", "run_in_background": False}

    turn = claude.turn("go on", call("Agent", **task), bash("uname -s"), say("Looked"), say("Finished"))

    first, subagent, reminded, last = (text_in(request) for request in turn.requests if request.get("tools"))
    assert "The last rule." in first and first.count("</zmem-index>") == 1
    assert all(f"Service {number} is owned" in first for number in range(60))
    assert "The last rule." in subagent and actions.REMINDER in reminded
    assert actions.REMINDER not in first + subagent + last


def test_the_model_is_offered_the_memory_skill(claude, clone):
    claude.install(clone)

    assert "zmem:memory" in claude.turn("hello").seen


def test_the_store_directory_option_holds_for_hooks_the_agents_shell_and_the_users(machine, claude, clone):
    claude.install(clone, storeDirectory="~/mis recuerdos")

    save_lesson(claude)

    assert machine.json("path")["store"] == str(machine.home / "mis recuerdos" / "store.sqlite")
    assert machine.contents() == [LESSON]
    assert not (machine.data / "store.sqlite").exists()
    assert LESSON in claude.turn(RELATED).seen


def test_setup_registers_a_copy_that_outlives_the_clone_and_uninstall_removes_it(machine, claude, clone):
    def run(*command):
        return machine.execute(claude.network.inside(*command)).stdout

    setup = ("python3", clone / "store.py", "setup", "--keywords-only")
    assert "claude: not registered" in run(*setup)
    assert claude.plugins() == []
    assert "claude: registered" in run(*setup, "--yes")
    assert "claude: registered" in run(*setup)  # it does not ask twice
    clone.rename(machine.home / "elsewhere")

    save_lesson(claude)
    assert LESSON in claude.turn(RELATED).seen

    assert "claude: unregistered" in run("zmem", "uninstall")
    assert claude.plugins() == json.loads(claude.run("plugin", "marketplace", "list", "--json").stdout) == []
    assert machine.contents() == [LESSON]


def test_setup_takes_over_from_a_plugin_installed_by_hand(machine, claude, clone):
    claude.install(clone, storeDirectory="~/mis recuerdos")

    machine.execute(claude.network.inside("python3", clone / "store.py", "setup", "--keywords-only", "--yes"))

    assert "The command `zmem` is: zmem" in claude.turn("hello").seen  # only setup's copy says that
    assert machine.json("path")["store"] == str(machine.home / "mis recuerdos" / "store.sqlite")


def test_uninstall_succeeds_after_the_plugin_was_removed_by_hand(machine, claude, clone):
    machine.execute(claude.network.inside("python3", clone / "store.py", "setup", "--keywords-only", "--yes"))
    claude.run("plugin", "marketplace", "remove", "zmem")

    said = machine.execute(claude.network.inside("zmem", "uninstall")).stdout

    assert "claude: unregistered" in said, said
