"""The daemon is an accelerator: one for a store, up to date, and gone when it is not needed."""

import os
import signal
import subprocess

import pytest

from support.machine import wait_for

LESSON = "Run make migrate before starting the API"
PROMPT = "run the migrations and start the API"


def status(machine):
    return machine.json("daemon", "status", code=None)


def test_the_first_prompt_is_answered_while_the_daemon_starts_and_embeds(machine):
    machine.add(LESSON, cues=["start the api"])
    machine.with_model().env["ZMEM_DAEMON"] = "1"

    assert LESSON in machine.prompt(PROMPT)
    assert wait_for(lambda: status(machine).get("embeddings"))
    assert wait_for(lambda: machine.json("stats", env={"ZMEM_EMBEDDINGS": "0"})["with_embedding"]) == 1


def test_it_serves_hooks_and_commands_and_sees_other_writers_at_once(machine):
    machine.with_model().with_daemon()
    assert machine.prompt(PROMPT) == ""

    key = machine.add(LESSON, cues=["start the api"], env={"ZMEM_DAEMON": "0"})
    assert LESSON in machine.prompt(PROMPT)
    machine.run("supersede", key)

    assert machine.contents("recall", PROMPT) == []
    assert status(machine)["requests"] == 3


def test_many_starts_leave_one_daemon_and_stop_ends_it(machine):
    machine.run("init")
    machine.env["ZMEM_DAEMON"] = "1"
    command = machine.command("daemon", "start")
    starts = [subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE, text=True) for _ in range(4)]

    assert len({start.communicate()[0].partition("pid=")[2].partition(",")[0] for start in starts}) == 1
    machine.run("daemon", "stop")
    assert machine.run("daemon", "status", code=1).stdout == "[zmem] daemon is not running\n"


@pytest.mark.parametrize("cause", ["idle", "store gone"])
def test_it_exits_by_itself(machine, cause):
    machine.env["ZMEM_DAEMON_IDLE_SECONDS"] = "1" if cause == "idle" else "600"
    machine.with_daemon()
    if cause == "store gone":
        (machine.data / "store.sqlite").unlink()

    assert wait_for(lambda: not status(machine)["running"])


def test_a_killed_daemon_costs_no_prompt_its_memory(machine):
    machine.with_daemon().add(LESSON, cues=["start the api"])

    os.kill(status(machine)["pid"], getattr(signal, "SIGKILL", signal.SIGTERM))

    assert LESSON in machine.prompt(PROMPT)


def test_bulk_embedding_does_only_what_is_left(machine):
    machine.add(LESSON)
    machine.with_model().add("Squash commits when merging.")

    assert [machine.json("reembed")["embedded"] for _ in range(2)] == [1, 0]


def test_the_model_leaves_no_telemetry(machine):
    assert machine.with_model().json("add", LESSON)["embedded"]
    assert {path.name for path in machine.home.iterdir()} == {".zmem", "shop"}
