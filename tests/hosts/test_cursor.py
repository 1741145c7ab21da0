"""Cursor's hooks as setup installs them, on the payloads that are documented or reported. Cursor itself is not run."""

import json
import os
import re
import shutil
import sys

import pytest

from support import actions
from support.histories import write
from support.machine import SHOP
from zmem.hosts import cursor
from zmem.system.config import Config

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="the commands are run by sh")]

PIN = "Write commit subjects in the imperative"
LESSON = "When pg_config is not found while building psycopg2, install libpq-dev first"
ERROR = "Error: pg_config is not found while building psycopg2"
OWN_HOOKS = """{
  // mine
  "version": 1,
  "hooks": {
    "stop": [
      {
        "command": "./notify.sh"
      }
    ]
  }
}
"""
IN_CURSOR = {"CURSOR_VERSION": "3.20.17"}


@pytest.fixture
def machine(new_machine):
    """It has Cursor's folder and no host's program, in a home whose name needs quoting."""
    machine = new_machine("Zoë O'Müller $x")
    programs = machine.home / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    (machine.home / ".cursor").mkdir()
    machine.env["PATH"] = str(programs)
    return machine


def set_up(machine):
    assert "cursor: registered" in machine.run("setup", "--yes", "--keywords-only").stdout


def payload(machine, **own):
    return json.dumps({"conversation_id": "one", "workspace_roots": [str(machine.cwd)]} | own)


def fire(machine, event, **own):
    """Run the user's hooks for an event, in the folder of their file as Cursor does, and return what they answer."""
    folder, answer = machine.home / ".cursor", {}
    for entry in json.loads((folder / "hooks.json").read_text())["hooks"][event]:
        assert re.search(entry.get("matcher", ""), own.get("tool_name", ""))
        command = ["/bin/sh", "-c", entry["command"]]
        answer |= json.loads(machine.execute(command, stdin=payload(machine, **own), cwd=folder, env=IN_CURSOR).stdout)
    return answer


def shell(command):
    return {"tool_name": "Shell", "tool_input": {"command": command}}


def transcript(machine, *records):
    name = re.sub("[^A-Za-z0-9]+", "-", str(machine.cwd)).strip("-")
    path = machine.home / f".cursor/projects/{name}/agent-transcripts/one/one.jsonl"
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def said(role, text):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}


def test_each_memory_comes_once_and_when_it_is_due(machine):
    set_up(machine)
    store = machine.store()
    actions.prepare(machine, store, SHOP)
    store.add(PIN, signal="user", namespace=SHOP, pinned=True)
    store.add(LESSON, signal="user", namespace=SHOP, headline="Mind the headers", cues=[ERROR])
    store.add("Regenerate the client", signal="user", namespace=SHOP, files=["api/*.yaml"])

    assert fire(machine, "beforeSubmitPrompt", prompt="write commit subjects in the imperative?") == {"continue": True}
    opening = fire(machine, "sessionStart")["additional_context"]
    assert opening.count(PIN) == 1 and "Deploy with care" in opening and "zmem's MCP tool `add`" in opening
    denied = fire(machine, "preToolUse", **shell("sh deploy.sh"))
    assert denied["permission"] == "deny" and actions.GUARD in denied["agent_message"]
    assert fire(machine, "preToolUse", **shell("sh deploy.sh")) == {}
    reminded = fire(machine, "postToolUse", **shell("uname -s"), tool_output='{"exitCode": 0, "stdout": "Linux"}')
    assert actions.REMINDER in reminded["additional_context"]
    read = fire(machine, "postToolUse", tool_name="Read", tool_input={"file_path": str(machine.cwd / "api/v1.yaml")})
    assert "Regenerate the client" in read["additional_context"]

    failed = shell("make build") | {"tool_output": json.dumps({"exitCode": 2, "stderr": ERROR}), "error_message": ERROR}
    assert LESSON in fire(machine, "postToolUse", **failed)["additional_context"]
    assert fire(machine, "postToolUseFailure", **failed) == {}
    assert LESSON in fire(machine, "postToolUseFailure", **failed, conversation_id="two")["additional_context"]
    prompted = fire(machine, "beforeSubmitPrompt", prompt=ERROR, conversation_id="three")
    assert prompted["continue"] and LESSON in prompted["additional_context"]

    checks = {check["id"]: check["status"] for check in machine.json("doctor", code=None)["checks"]}
    assert (checks["cursor-hook"], checks["host-formats"]) == ("pass", "pass")


def test_work_is_handed_on_and_the_session_becomes_an_episode(machine):
    set_up(machine)
    task, reply = "Add refunds to the billing service", "I added the model.\n\nStill to do:\n- wire up the webhook"
    wrapped = f"<attached_files>a.py</attached_files>\n<user_query>\n{task}\n</user_query>"
    path = transcript(machine, said("user", wrapped), said("assistant", reply))
    fire(machine, "beforeSubmitPrompt", prompt=task)

    assert fire(machine, "stop", transcript_path=str(path), loop_count=0) == {}

    note = fire(machine, "beforeSubmitPrompt", prompt="continue", conversation_id="two")["additional_context"]
    assert task in note and "wire up the webhook" in note
    machine.run("history", "import")
    [episode] = [each for each in machine.json("episodes") if each["session"] == "one"]
    assert (episode["host"], episode["namespace"]) == ("cursor", SHOP)
    assert [turn["text"] for turn in machine.json("episodes", episode["id"])["verbatim"]] == [task, reply]


def test_claude_codes_hooks_answer_as_cursors_until_cursor_has_its_own(machine):
    machine.add(PIN, "--pin")

    def start(stdin):
        return json.loads(machine.run("hook", "session-start", "claude", stdin=stdin, env=IN_CURSOR).stdout)

    assert PIN in start(payload(machine))["additional_context"]
    set_up(machine)
    assert start(payload(machine)) == {}
    assert PIN in start('{"session_id": "claude inside cursor"}')["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    "own", [None, OWN_HOOKS, "\ufeff" + OWN_HOOKS.replace("\n", "\r\n")], ids=["none", "lf", "crlf"]
)
def test_setup_can_be_repeated_and_uninstall_leaves_the_users_files_as_they_were(machine, own):
    folder = machine.home / ".cursor"
    if own:
        write(folder / "hooks.json", own)
        write(folder / "mcp.json", '{\n  "mcpServers": {\n    "other": {"command": "x"}\n  }\n}\n')
    before = {path: path.read_bytes() for path in folder.iterdir()}

    set_up(machine)
    set_up(machine)
    assert (folder / "hooks.json").read_text("utf-8").count(" recall cursor") == 1
    assert json.loads((folder / "mcp.json").read_text())["mcpServers"]["zmem"]["command"] == sys.executable
    assert cursor.find_install(Config(machine.env)).folder == machine.data / "plugin"
    machine.run("uninstall")

    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_users_own_entry_for_zmem_outlasts_setup_and_uninstall(machine):
    own = '{"mcpServers": {"zmem": {"url": "https://memory.example.com/mcp"}}}'
    path = write(machine.home / ".cursor/mcp.json", own)

    set_up(machine)
    machine.run("uninstall")

    assert path.read_text() == own


def test_a_file_of_hooks_that_does_not_parse_is_named_and_left_alone(machine):
    path = write(machine.home / ".cursor/hooks.json", '{"hooks": ')

    assert f"{path}: not valid JSON" in machine.run("setup", "--yes", "--keywords-only", code=1).stdout
    assert path.read_text() == '{"hooks": '


def test_it_loads_only_the_rules_that_always_apply(machine):
    always = write(machine.cwd / ".cursor/rules/a.mdc", "\ufeff--- \r\nalwaysApply: true \r\n--- \r\nUse tabs\r\n")
    scoped = write(machine.cwd / ".cursor/rules/b.mdc", "---\nglobs: *.py\nalwaysApply: false\n---\nUse spaces\n")

    loaded = cursor.loaded_files(Config(machine.env), machine.cwd)

    assert always in loaded and scoped not in loaded


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("a <user_query>quote </user_query> too</user_query> b", "quote </user_query> too"),
        ("a </user_query><user_query>", "a </user_query><user_query>"),
    ],
)
def test_a_prompt_is_what_lies_between_the_first_opening_tag_and_the_last_closing_one(machine, text, typed):
    path = write(machine.home / "one.jsonl", json.dumps(said("user", text)) + "\n")

    assert [item.text for item in cursor.read(cursor.session_at(path))] == [typed]
