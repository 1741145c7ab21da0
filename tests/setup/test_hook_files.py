"""The hooks that setup writes, which start a small Python client with no shell."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from zmem.hosts.catalog import all_hosts, host_named
from zmem.setup.hook_files import hook_commands, hook_file, write_hook_files
from zmem.setup.staging import stage
from zmem.setup.trial import try_plugin
from zmem.system.config import Config

pytestmark = pytest.mark.slow

LESSON, PROMPT = "Run make migrate before starting the API", "run make migrate and start the API"
CLAUDE = host_named("claude")


@pytest.fixture
def plugin(machine):
    """Setup's copy, in a folder whose name a shell would take apart."""
    copy = stage(Config(machine.env | {"ZMEM_DATA": str(machine.home / "it's $here (now)")}))
    write_hook_files(copy, sys.executable)
    return copy


def run(machine, plugin, verb, code=0, **payload):
    command = hook_commands(plugin, CLAUDE, machine.env)[verb]
    return machine.execute(
        command, code=code, stdin=json.dumps({"session_id": "one", "cwd": str(machine.cwd)} | payload)
    )


def test_every_hook_of_every_host_runs_as_that_host_would_run_it(machine, plugin):
    for host in all_hosts():
        if hook_file(plugin, host).exists():
            try_plugin(Config(machine.env | {"PATH": ""}), plugin, host)  # it raises unless the memory is recalled
            assert not any(part in hook_file(plugin, host).read_text() for part in ("||", "&&", "2>", "node"))


def test_a_hook_writes_nothing_in_the_plugin(machine, plugin):
    files = {path: path.stat().st_mtime_ns for path in plugin.rglob("*")}

    assert "zmem is your memory" in run(machine, plugin, "session-start").stdout

    assert {path: path.stat().st_mtime_ns for path in plugin.rglob("*")} == files


def test_writing_them_again_changes_nothing(plugin):
    before = hook_file(plugin, CLAUDE).read_text()

    write_hook_files(plugin, sys.executable)

    assert hook_file(plugin, CLAUDE).read_text() == before


def test_the_client_asks_the_daemon_and_the_next_hook_knows_what_was_given(machine, plugin):
    machine.with_model().with_daemon().add(LESSON)
    requests = machine.json("daemon", "status")["requests"]

    assert LESSON in run(machine, plugin, "recall", prompt=f"{PROMPT} \u2713").stdout
    assert LESSON not in run(machine, plugin, "recall", prompt=PROMPT).stdout
    assert machine.json("daemon", "status")["requests"] == requests + 2


@pytest.mark.skipif(os.name == "nt", reason="it links to the interpreter")
def test_if_the_interpreter_is_gone_the_user_is_told(machine, plugin):
    python = machine.home / "python"
    python.symlink_to(sys.executable)
    write_hook_files(plugin, str(python))
    check = json.loads(hook_file(plugin, CLAUDE).read_text())["hooks"]["SessionStart"][0]["hooks"][-1]
    assert machine.execute([check["command"], *check["args"]]).stdout == ""

    python.unlink()

    told = json.loads(machine.execute([check["command"], *check["args"]]).stdout)["systemMessage"]
    assert "is gone" in told and str(plugin) in told


def test_a_session_that_outlives_the_plugin_keeps_its_prompts(machine, plugin):
    command = hook_commands(plugin, CLAUDE, machine.env)["recall"]
    shutil.rmtree(plugin)

    assert subprocess.run(command, input=b"{}", capture_output=True).returncode == 1  # 2 would discard the prompt
