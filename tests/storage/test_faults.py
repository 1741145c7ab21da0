"""Kills, full and read-only disks, held locks and many writers."""

import io
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.machine import SHOP, wait_for
from support.parts import ROOT, need
from zmem.cli.main import run
from zmem.model.memory import new_id
from zmem.store.store import open_store
from zmem.system.config import Config

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
LESSON = "The Quokkafjord gateway needs a restart after each deploy"
QUESTION = "restart the Quokkafjord gateway after the deploy"
TABS, SPACES = "Indent with tabs.", "Indent with spaces."
EFFECTS = {"execute", "backup", "replace", "rename", "unlink", "fsync", "sendfile"}


def is_sound(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def here(machine, *argv):
    """Run a command in this process."""
    errors = io.StringIO()
    with open_store(Config(machine.env), machine.cwd) as store:
        assert run(list(map(str, argv)), store, io.StringIO(), errors) == 0, errors.getvalue()
        return {memory.content for memory in store.list()}


def dies(machine, argv, arm):
    """Run a command in a child that `arm` has doomed. False if it got to its end."""
    child = os.fork()
    if not child:
        code = 1
        try:
            arm()
            code = run(argv, Config(machine.env), io.StringIO(), io.StringIO())
        finally:
            os._exit(code)
    status = os.waitpid(child, 0)[1]
    assert os.WIFSIGNALED(status) or status == 0
    return os.WIFSIGNALED(status)


def at_call(number):
    """SIGKILL before a call to SQLite or the file system."""
    calls = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in EFFECTS and next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    return lambda: sys.setprofile(watch)


def at_byte(number):
    """Death inside a write, so in the middle of a commit too: the kernel ends a process that passes its size limit."""
    import resource

    def arm():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (number, number))

    return arm


@posix
@pytest.mark.parametrize("command", ["replace", "ingest", "backup", "restore", "purge", "merge"])
def test_a_kill_at_any_point_leaves_the_old_state_or_the_new(machine, monkeypatch, command):
    monkeypatch.chdir(machine.cwd)
    here(machine, "add", LESSON)
    here(machine, "backup")
    with open_store(Config(machine.env), machine.cwd) as store:
        tabs = store.add(TABS).id
    rows = machine.home / "rows.jsonl"
    rows.write_text(json.dumps({"id": new_id(), "namespace": SHOP, "type": "fact", "content": SPACES}))
    argv, after = {
        "replace": (["add", SPACES, "--replaces", tabs], {LESSON, SPACES}),
        "ingest": (["ingest-jsonl", "--in", str(rows)], {LESSON, TABS, SPACES}),
        "backup": (["backup", "--retention", "1"], {LESSON, TABS}),
        "restore": (["restore", "--force"], {LESSON}),
        "purge": (["purge", "--text", "quokkafjord", "--yes"], {TABS}),
        "merge": (["rekey-namespace", "--from", SHOP, "--confirm"], {LESSON, TABS}),
    }[command]
    start = shutil.copytree(machine.data, machine.home / "start")

    for arms in (map(at_call, itertools.count(0, 3)), map(at_byte, itertools.count(2_000, 20_000))):
        for kills, arm in enumerate(arms):
            shutil.rmtree(machine.data)
            shutil.copytree(start, machine.data)
            if not dies(machine, argv, arm):
                assert kills >= 3 and here(machine, "list") == after
                break
            left = here(machine, "list")
            assert left in ({LESSON, TABS}, after)
            assert all(map(is_sound, [machine.data / "store.sqlite", *machine.data.glob("backups/*.sqlite")]))
            if left != after or command != "replace":
                assert here(machine, *argv) == after


@posix
def test_a_daemon_killed_amid_writes_loses_and_doubles_nothing(machine):
    machine.with_model().with_daemon()
    store, texts = machine.store(), [f"Service {n} listens on port {7000 + n}" for n in range(4)]
    pid = machine.json("daemon", "status")["pid"]
    with ThreadPoolExecutor(2) as pool:
        adds = [pool.submit(machine.add, text) for text in texts]
        wait_for(store.list)
        os.kill(pid, signal.SIGKILL)

    assert sorted(store.get(add.result()).content for add in adds) == texts == sorted(machine.contents())
    machine.run("daemon", "start")
    assert texts[2] in machine.contents("recall", "service 2 port")


def test_many_writers_are_all_kept_while_backups_run(any_machine):
    script = (
        "import io, sys; from zmem.cli.main import run; from zmem.system.config import Config\n"
        "from zmem.system import daemon_client\n"
        "for n in range(25):\n"
        "    argv = ['add', f'Worker {sys.argv[1]} owns shard {int(sys.argv[1]) * 100 + n}']\n"
        "    reply = daemon_client.ask(Config(), argv) or {'code': run(argv, Config(), io.StringIO(), sys.stderr)}\n"
        "    assert reply['code'] == 0, reply\n"
    )
    machine, root = any_machine, os.path.dirname(any_machine.command()[1])
    with ThreadPoolExecutor(12) as pool:
        jobs = [
            pool.submit(machine.execute, [sys.executable, "-c", script, str(n)], env={"PYTHONPATH": root})
            for n in range(8)
        ]
        jobs += [pool.submit(machine.hook, "recall", prompt=f"remember: rule {n}") for n in range(4)]
        wait_for(machine.store().list)
        backup = machine.json("backup")["snapshot"]
    for job in jobs:
        job.result()

    assert len(set(machine.contents("list", "--limit", 999))) == 200
    assert machine.json("queue-list", "--namespace", SHOP)["count"] == 4
    assert is_sound(backup) and is_sound(machine.data / "store.sqlite")


def test_a_held_lock_stops_neither_recall_nor_capture(any_machine):
    machine = any_machine
    machine.add(LESSON)
    with closing(sqlite3.connect(machine.data / "store.sqlite", isolation_level=None, timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert LESSON in machine.prompt(QUESTION)
        assert machine.contents("recall", "gateway") == [LESSON]
        db.execute("ROLLBACK")
        db.execute("BEGIN EXCLUSIVE")
        assert "Save it now" in machine.prompt("remember: indent with spaces")

    assert machine.json("queue-list", "--namespace", SHOP)["count"] == 1
    machine.add(SPACES)


def run_through(machine, prefix):
    """From now on every process of this machine, a daemon too, starts through `prefix`."""
    plain = machine.execute
    machine.execute = lambda command, **options: plain([*prefix, *command], **options)


def obey_modes(machine):
    if os.geteuid() == 0:  # root ignores modes until it gives up this capability
        drop = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        run_through(machine, [need(shutil.which("setpriv"), "setpriv"), *drop])


@linux
def test_a_store_that_was_opened_read_only_is_written_once_it_may_be(machine):
    obey_modes(machine)
    machine.add(LESSON)
    script = """
import os, sys, zmem
os.chmod(sys.argv[1], 0o400)
with zmem.Store() as store:
    assert store.recall("gateway")
    os.chmod(sys.argv[1], 0o600)
    store.add(sys.argv[2], signal="user")
"""
    command = [sys.executable, "-c", script, machine.data / "store.sqlite", SPACES]

    machine.execute(command, env={"PYTHONPATH": str(ROOT)})

    assert set(machine.contents()) == {LESSON, SPACES}


@linux
@pytest.mark.parametrize("daemon", [False, True])
def test_a_read_only_directory_still_recalls_and_refuses_writes_in_words(machine, daemon):
    obey_modes(machine)
    if daemon:
        machine.with_model().with_daemon()
    machine.add(LESSON)
    paths = [path for path in (machine.data, *machine.data.rglob("*")) if not path.is_socket()]
    for path in paths:
        path.chmod(0o500 if path.is_dir() else 0o400)
    try:
        machine.execute(["touch", machine.data / "proof"], code=1)
        assert machine.contents("recall", "gateway") == [LESSON]
        reply = machine.hook("recall", prompt=f"remember: {QUESTION}")
        assert LESSON in str(reply) and "was not kept: [Errno 13]" in reply["systemMessage"]
        assert LESSON in machine.context("session-start", session_id="two")
        assert "read-only" in machine.run("add", SPACES, code=1).stderr
        assert "error" in machine.run("backup", code=1).stderr
    finally:
        for path in paths:
            path.chmod(0o700 if path.is_dir() else 0o600)

    machine.add(SPACES)
    assert machine.contents() == [SPACES, LESSON]


@pytest.fixture
def small_disk(machine):
    """The data directory on 2 MB of its own, in a mount namespace that the machine's processes enter."""
    machine.data.mkdir()
    script = 'mount -t tmpfs -o size=2m,mode=700 none "$0" && echo ready && cat'
    command = [need(shutil.which("unshare"), "unshare"), "-rm", "sh", "-c", script, machine.data]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no mount namespace; the test with a size limit stands in")
        enter = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        run_through(machine, [*enter, "sh", "-c", 'cd "$0" && exec "$@"', machine.cwd])
        yield
        machine.run("daemon", "stop", code=None)


@linux
@pytest.mark.parametrize("daemon", [False, True])
def test_a_full_disk_loses_nothing_and_recovers(machine, small_disk, daemon):
    if daemon:
        machine.with_model().with_daemon()
    machine.add(LESSON)
    backup = machine.json("backup")["snapshot"]
    machine.execute(["dd", "if=/dev/zero", f"of={machine.data}/filler", "bs=4k", "count=1000"], code=1)

    for argv in (["add", SPACES], ["backup", "--retention", "1"], ["restore", "--force"]):
        assert "space" in machine.run(*argv, code=1).stderr
    reply = machine.hook("recall", prompt=f"remember: {QUESTION}")
    assert LESSON in str(reply) and "was not kept: [Errno 28] No space" in reply["systemMessage"]
    machine.execute(["rm", machine.data / "filler"])
    machine.add(SPACES)
    assert machine.contents() == [SPACES, LESSON]
    assert machine.execute(["ls", "-A", os.path.dirname(backup)]).stdout.split() == [os.path.basename(backup)]


@linux
def test_a_missing_store_that_cannot_be_rebuilt_yet_does_not_start_empty(machine, store):
    store.add(LESSON)
    machine.run("backup")
    (machine.data / "store.sqlite").unlink()
    limited = [need(shutil.which("prlimit"), "prlimit"), "--fsize=20000"]

    assert "error" in machine.execute([*limited, *machine.command("add", SPACES)], code=1).stderr
    assert machine.contents() == [LESSON]


def test_a_store_of_a_newer_format_is_refused_and_unchanged(machine, store):
    store.add(LESSON)
    path = machine.data / "store.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")
    before = path.read_bytes()

    assert "Upgrade zmem" in machine.run("add", SPACES, code=2).stderr
    assert machine.hook("recall", prompt=QUESTION) == {}
    assert path.read_bytes() == before
