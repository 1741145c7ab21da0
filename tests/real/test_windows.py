"""zmem in Windows' own Python, under Wine. CONTRIBUTING.md says what that does not prove."""

import json
from contextlib import closing

import pytest

from support.machine import wait_for
from support.parts import ROOT
from support.windows import Windows, windows_path
from zmem.hosts.catalog import host_named
from zmem.setup.hook_files import hook_commands

pytestmark = pytest.mark.real

LESSON = "Run make migrate before starting the API, or the café's orders are lost ✓"
PROMPT = "run make migrate and start the API"
OUTLIVED_BY_ITS_CHILD = """
import sys
sys.path.insert(0, sys.argv[1])
from zmem.system.processes import ProgramFailed, run_program
child = [sys.executable, "-c", "import time; time.sleep(3000)"]
start_child = f"import subprocess; subprocess.Popen({child}, stdout=1)"
try:
    run_program([sys.executable, "-c", start_child], timeout=5)
except ProgramFailed as error:
    print(error)
"""


@pytest.fixture
def windows(tmp_path):
    with closing(Windows(tmp_path)) as windows:
        yield windows


def answer(windows, command, session, **options):
    """Return what a hook says to the prompt, as one text."""
    payload = {"session_id": session, "cwd": windows.path(windows.cwd), "prompt": PROMPT}
    return str(json.loads(windows.execute(command, stdin=json.dumps(payload), **options).stdout))


def check_hooks(windows, session, **options):
    """Check the prompt's hook as setup wrote it for the hosts that need no PowerShell, and the bare launcher."""
    plugin = windows.data / "plugin"
    commands = {
        name: hook_commands(plugin, host_named(name), {}, windows=True)["recall"] for name in ("claude", "zcode")
    }
    commands["bare"] = ["node", windows_path(ROOT / "hooks/zmem-launch.js"), "recall", "codex"]
    for name, command in commands.items():
        assert "the café" in answer(windows, command, f"{session}-{name}", **options), name


def test_from_setup_to_uninstall(windows):
    """It is one test because setup takes most of the time."""
    said = windows.set_up()
    assert "recall is by keywords and meaning" in said and "the hooks work" in said
    windows.run("add", LESSON, "--signal", "user", env={"ZMEM_DAEMON": "0"})

    check_hooks(windows, "alone", env={"ZMEM_DAEMON": "0"})

    windows.run("daemon", "start")
    requests = windows.json("daemon", "status")["requests"]
    check_hooks(windows, "served")
    assert windows.json("daemon", "status")["requests"] == requests + 3

    windows.run("backup")
    windows.run("add", "The queue is NATS", "--signal", "user")
    windows.run("restore", "--force")  # while the daemon runs
    assert [row["content"] for row in windows.json("list")] == [LESSON]

    assert [check for check in windows.json("doctor", code=None)["checks"] if check["status"] == "fail"] == []

    windows.run("uninstall")
    assert not (windows.data / "env").exists() and not (windows.data / "plugin").exists()
    wait_for(lambda: not [*windows.data.glob(".removed-*"), *(windows.home / ".local/bin").iterdir()])
    kept = windows.execute([windows.python, windows_path(ROOT / "store.py"), "list", "--json"]).stdout
    assert [row["content"] for row in json.loads(kept)] == [LESSON]


def test_a_time_limit_holds_while_a_programs_child_keeps_its_pipes(windows):
    said = windows.execute([windows.python, "-B", "-c", OUTLIVED_BY_ITS_CHILD, windows_path(ROOT)]).stdout

    assert said.strip() == "no answer in 5 seconds"
