"""A hook that fails says nothing to the model, and logs the cause."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from support.parts import ROOT, need

LAUNCHER = str(ROOT / "hooks" / "zmem-launch.js")


def log(machine):
    return (machine.data / "zmem-bg.log").read_text("utf-8")


@pytest.mark.parametrize(
    ("verb", "payload", "cause"),
    [("recall", b"\xff{", "not a JSON object"), ("recall", b"[]", "not a JSON object"), ("nap", b"{}", "not a hook")],
)
def test_a_bad_call_gets_an_empty_reply(machine, verb, payload, cause):
    done = machine.execute([need(shutil.which("node"), "node"), LAUNCHER, verb], stdin=payload)
    assert (done.stdout.strip(), done.stderr) == ("{}", "")
    assert cause in log(machine)


def test_a_broken_store_is_reported_at_session_start_and_costs_neither_rules_nor_corrections(machine):
    machine.data.mkdir()
    (machine.data / "store.sqlite").write_bytes(b"not a database" * 100)
    (machine.data / "core.md").write_text("Be brief.")

    reply = machine.hook("session-start")
    context = reply["hookSpecificOutput"]["additionalContext"]
    assert "is damaged" in reply["systemMessage"] and "damaged" not in context and "Be brief." in context
    assert "Save it now" in machine.prompt("remember: use uv")
    assert "error in hook recall: StoreCorrupt" in log(machine)
    assert len(machine.store().queue.items()) == 1


def test_a_locked_store_costs_a_prompt_its_memories_and_nothing_else(claude, machine, store):
    with closing(sqlite3.connect(store.config.store, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert "Save it now" in machine.prompt("remember: use uv")
    assert "Busy" in log(machine)
    assert len(store.queue.items()) == 1


def test_a_refused_place_is_reported_and_gets_no_log(machine):
    drive = machine.home / "OneDrive"
    reply = machine.hook("session-start", env={"OneDrive": str(drive), "ZMEM_STORE": str(drive / "store.sqlite")})
    assert list(reply) == ["systemMessage"] and "OneDrive" in reply["systemMessage"]
    assert "OneDrive" in log(machine) and not drive.exists()


def test_with_no_python_the_user_is_told_at_session_start(machine):
    env = {"PATH": str(machine.home), "ZMEM_PYTHON": str(machine.home / "gone")}
    assert "no Python" in machine.hook("session-start", env=env)["systemMessage"]
    assert machine.hook("recall", prompt="hello", env=env) == {}
    assert "no Python" in log(machine)


def test_a_recorded_python_that_is_gone_gives_way_to_the_one_on_the_path(machine):
    env = {"PATH": os.path.dirname(sys.executable), "ZMEM_PYTHON": str(machine.home / "gone")}
    assert "zmem add" in machine.context("session-start", env=env)


@pytest.mark.skipif(os.name == "nt", reason="Windows does not remove a working directory")
def test_a_working_directory_that_was_removed_does_not_stop_the_hook(machine):
    gone = machine.cwd / "build"
    gone.mkdir()
    command = ["sh", "-c", 'rmdir "$PWD" && exec "$@"', "sh", need(shutil.which("node"), "node"), LAUNCHER, "recall"]
    machine.execute(command, cwd=gone, stdin=json.dumps({"cwd": str(gone), "prompt": "remember: use uv"}))
    assert machine.json("queue-list")["count"] == 1
