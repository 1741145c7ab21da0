"""The daemon is an accelerator: one for a store, up to date, and gone when it is not needed."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from support.machine import SHOP, wait_for
from support.parts import ROOT
from zmem.model.errors import Busy
from zmem.session.decision_log import decisions_for
from zmem.storage.queue import LIVE_CAPTURE, new_candidate
from zmem.system import daemon_client
from zmem.system.config import Config
from zmem.system.files import locked

pytestmark = pytest.mark.slow

posix = pytest.mark.skipif(os.name == "nt", reason="needs SIGSTOP and Unix sockets")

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


def test_a_command_that_it_answers_loads_nothing_about_memories(machine):
    machine.with_daemon().add(LESSON)
    script = "import sys; from zmem.entry import main; main(); print(*sys.modules, file=sys.stderr)"

    done = machine.execute([sys.executable, "-c", script, "recall", PROMPT], env={"PYTHONPATH": str(ROOT)})

    assert LESSON in done.stdout
    assert {"zmem.model.memory", "sqlite3", "argparse"}.isdisjoint(done.stderr.split())


def test_many_starts_leave_one_daemon_and_stop_ends_it(machine):
    machine.run("init")
    machine.env["ZMEM_DAEMON"] = "1"
    command = machine.command("daemon", "start")
    starts = [subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE, text=True) for _ in range(4)]

    assert len({start.communicate()[0].partition("pid=")[2].partition(",")[0] for start in starts}) == 1
    machine.run("daemon", "stop")
    assert machine.run("daemon", "status", code=1).stdout == "[zmem] daemon is not running\n"


def test_a_stop_calls_off_a_daemon_that_is_still_starting(machine, monkeypatch):
    machine.run("init")
    machine.env["ZMEM_DAEMON"] = "1"
    held_back = []
    monkeypatch.setattr(daemon_client, "spawn", lambda config, *argv: held_back.append(argv))
    daemon_client.start_on_demand(Config(machine.env), has_model=True)

    machine.run("daemon", "stop")

    assert held_back == [("daemon", "run")]
    with subprocess.Popen(machine.command("daemon", "run"), env=machine.env) as late:
        try:
            assert late.wait(timeout=60) == 0
        finally:
            late.kill()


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


def copy_of_zmem(folder):
    shutil.copytree(ROOT / "zmem", folder / "zmem", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "store.py", folder)
    return folder


def is_free(lock):
    with suppress(Busy), locked(lock):
        return True
    return False


def is_gone(machine):
    return is_free(machine.data / "run" / "store.sqlite-daemon.lock")


@contextmanager
def frozen(machine):
    pid = status(machine)["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        yield pid
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("fate", ["deleted", "upgraded", "differs", "equal"])
def test_it_serves_only_clients_of_the_code_that_it_runs(machine, fate):
    other = copy_of_zmem(machine.home / "other")
    machine.add(LESSON, cues=["start the api"])
    machine.env["ZMEM_DAEMON"] = "1"
    source = other / "zmem" / "session" / "prompt.py"
    if fate == "differs":
        source.write_text(source.read_text("utf-8") + "# changed\n", "utf-8")
    machine.execute([sys.executable, other / "store.py", "daemon", "start"])
    if fate == "upgraded":
        source.write_text(source.read_text("utf-8") + "# changed\n", "utf-8")
    elif fate == "deleted":
        shutil.rmtree(other)

    assert LESSON in machine.prompt(f"from now on always use a fresh staging container, then {PROMPT}")
    assert len(machine.store().queue.items()) == 1
    if fate == "equal":
        assert status(machine)["requests"] == 1
    else:
        assert wait_for(lambda: is_gone(machine))


@posix
def test_a_late_daemon_costs_no_memory_and_does_nothing_twice(machine, store):
    machine.with_daemon().add(LESSON, cues=["start the api"])
    address = daemon_client.address_file(store.config)
    address.with_suffix(".started").touch()  # so that no hook has it replaced
    with frozen(machine) as pid:
        kept = address.read_bytes()
        assert LESSON in machine.prompt(f"from now on always use a fresh staging container, then {PROMPT}")
        assert not address.exists()  # so the next hook does not wait
        address.write_bytes(kept)
        added = machine.add("Squash commits when merging")
        store.dismiss(store.queue.items())
        store.supersede(added)

    assert wait_for(address.exists) and status(machine)["pid"] == pid
    machine.run("daemon", "stop")
    assert machine.contents() == [LESSON] and store.queue.items() == []
    assert len(decisions_for(store)) == 1


@posix
def test_a_reply_that_is_not_taken_gives_no_memory_and_its_notice_comes_later(machine, store):
    machine.with_daemon().add(LESSON, cues=["start the api"])
    store.queue.add(*(new_candidate(SHOP, "auto", f"typed {n}", LIVE_CAPTURE) for n in range(100)))
    address = daemon_client.read_address(daemon_client.address_file(store.config))
    prompt = f"from now on always use a fresh staging container, then {PROMPT}"
    body = json.dumps({"session_id": "one", "prompt": prompt}).encode()
    header = {"token": address["token"], "argv": ["hook", "recall"], "env": machine.env, "cwd": str(machine.cwd)}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.connect(address["path"])
        connection.sendall(json.dumps(header | {"size": len(body), "package": str(ROOT / "zmem")}).encode() + b"\n")
        connection.sendall(body)
        untaken = stream.readline().decode()
        assert LESSON in untaken and "dropped its oldest" in untaken
        connection.shutdown(socket.SHUT_WR)
        stream.read()

    reply = machine.hook("recall", prompt=PROMPT)
    assert LESSON in str(reply) and "dropped its oldest" in reply["systemMessage"]
    assert machine.prompt(PROMPT) == ""


@posix
@pytest.mark.parametrize("way", ["daemon stop", "daemon status", "uninstall", "a prompt"])
def test_a_frozen_daemon_is_ended(machine, way):
    with frozen(machine.with_daemon()):
        if way == "a prompt":
            machine.prompt(PROMPT)
            wait_for(lambda: is_gone(machine))
        else:
            said = machine.run(*way.split(), code=None).stdout
            assert {"daemon stop": "stopped", "daemon status": "ended", "uninstall": "uninstalled"}[way] in said
        assert is_gone(machine)


@posix
def test_a_process_that_has_only_the_recorded_id_is_left_alone(machine, store):
    record = daemon_client.record_file(store.config)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other, locked(record.with_suffix(".lock")):
        record.write_text(json.dumps({"pid": other.pid, "started": "long ago"}))

        assert "could not be ended" in machine.run("daemon", "stop", code=1).stderr
        assert other.poll() is None


@posix
@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_daemon_of_the_first_release_answers_no_hook_and_is_ended(machine, is_frozen):
    archive = subprocess.run(["git", "archive", "4b6b4cd", "zmem", "store.py"], cwd=ROOT, capture_output=True)
    if not archive.stdout:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this copy of the repository has no history")
    subprocess.run(["tar", "-xC", machine.home], input=archive.stdout, check=True)
    machine.env["ZMEM_DAEMON"] = "1"
    started = machine.execute([sys.executable, machine.home / "store.py", "daemon", "start", "--json"])
    pid = json.loads(started.stdout)["pid"]
    try:
        if is_frozen:
            os.kill(pid, signal.SIGSTOP)
        machine.add(LESSON, cues=["start the api"])

        assert LESSON in machine.prompt(PROMPT)
        assert wait_for(lambda: is_free(machine.data / "run" / "store.sqlite-1.0.0.lock"))
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("words", [["-"], ["--content", "-"], ["--content=-"]])
def test_a_text_on_standard_input_is_saved_while_a_daemon_runs(machine, words):
    machine.with_daemon().run("add", *words, stdin=LESSON)

    assert machine.contents() == [LESSON]


@posix
def test_the_launcher_reaches_the_daemon_in_a_node_without_the_pipe_binding(machine):
    machine.add(LESSON, cues=["start the api"])
    machine.with_daemon()
    preload, asked = machine.home / "no-binding.js", machine.home / "asked"
    preload.write_text(
        f"process.binding = (name) => {{ require('fs').writeFileSync({json.dumps(str(asked))}, name); throw Error(); }}"
    )
    env = {"NODE_OPTIONS": f"--require {json.dumps(str(preload))}"}

    assert LESSON in machine.prompt(PROMPT, env=env)
    assert (asked.read_text(), status(machine)["requests"]) == ("pipe_wrap", 1)
    assert machine.prompt(PROMPT, env=env) == ""  # the daemon was told that its reply had arrived
