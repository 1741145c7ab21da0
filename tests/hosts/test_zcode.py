"""The commands of ZCode's hook file, on the payloads that it documents. ZCode itself is not run."""

import json
import os
import shutil
import sys

import pytest

from support.parts import ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the commands are run by sh")

HOOKS = json.loads((ROOT / "hooks" / "zcode.json").read_text())["hooks"]
LESSON = "When pg_config is not found while building psycopg2, install libpq-dev first"
TASK = "building psycopg2 fails, pg_config is not found"
BUILD = {"tool_name": "Bash", "tool_input": {"command": "make build"}}


def fire(machine, event, session="one", **own):
    """The reply's part for the model. ZCode fails a hook that names another event, and blocks on a decision."""
    [entry] = HOOKS[event]
    assert "tool_name" not in own or own["tool_name"] in entry["matcher"].split("|")
    payload = {
        "session_id": session,
        "transcript_path": str(machine.home / "gone.jsonl"),
        "cwd": str(machine.cwd),
        "permission_mode": "default",
        "hook_event_name": event,
        "turnId": "t1",
        "timestamp": "2026-01-01T00:00:00Z",
    }
    env = dict.fromkeys(("ZCODE_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), str(ROOT))
    env |= dict.fromkeys(("ZCODE_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), str(machine.cwd))
    done = machine.execute(["/bin/sh", "-c", entry["hooks"][0]["command"]], stdin=json.dumps(payload | own), env=env)
    reply = json.loads(done.stdout)
    output = reply.get("hookSpecificOutput", {"hookEventName": event})
    assert output.pop("hookEventName") == event and "decision" not in reply
    return output


@pytest.mark.parametrize("programs", [("git", "node"), ("git",)])
def test_a_lesson_arrives_with_a_prompt_a_failure_and_a_subagents_task(machine, programs):
    machine.add(LESSON, "--type", "lesson", cues=["psycopg2 will not build"])
    folder = machine.home / "programs"
    folder.mkdir()
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    for found in filter(None, map(shutil.which, programs)):
        (folder / os.path.basename(found)).symlink_to(found)
    machine.env["PATH"] = str(folder)
    error = "Exit code 1\nError: pg_config executable not found while building psycopg2"
    task = {"description": "build", "prompt": TASK}

    prompted = fire(machine, "UserPromptSubmit", prompt=TASK)
    failed = fire(machine, "PostToolUseFailure", "two", **BUILD, tool_use_id="a", error=error, is_interrupt=False)
    delegated = fire(machine, "PreToolUse", "three", tool_name="Agent", tool_input=task, tool_use_id="b")

    assert LESSON in prompted["additionalContext"] and LESSON in failed["additionalContext"]
    longer = delegated["updatedInput"]
    assert longer["description"] == "build" and longer["prompt"].startswith(TASK) and LESSON in longer["prompt"]


def test_a_fixed_failure_is_queued_and_stop_forces_no_turn(machine):
    machine.run("init")
    fire(machine, "PostToolUseFailure", **BUILD, tool_use_id="a", error="Exit code 2\nError: no libpq-fe.h")
    fire(machine, "PostToolUse", tool_name="Edit", tool_input={"file_path": "Makefile"}, tool_use_id="b")

    passed = fire(machine, "PostToolUse", **BUILD, tool_use_id="c", tool_response={"stdout": "ok"})

    assert "lesson" in passed["additionalContext"]
    assert fire(machine, "Stop", stop_hook_active=False, last_assistant_message="Built", toolCallCount=3) == {}
    assert "make build" in machine.run("review").stdout


def test_agents_md_is_injected_only_on_request(machine):
    (machine.cwd / "AGENTS.md").write_text("Indent with tabs")

    assert "Indent with tabs" not in fire(machine, "SessionStart", source="startup")["additionalContext"]
    machine.env["ZMEM_TIER0"] = "zmem"
    assert "Indent with tabs" in fire(machine, "SessionStart", "two", source="startup")["additionalContext"]
