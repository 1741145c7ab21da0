"""`zmem serve --print-service`."""

import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the folder's name is not allowed on Windows")
AWKWARD = "a b %h% $HOME & <é> it's"


def printed(machine, kind, *flags):
    env = {"ZMEM_DATA": str(machine.home / AWKWARD), "ZMEM_MCP_TOKEN": "hush-hush"}
    done = machine.run("serve", "--print-service", kind, "--port", 9000, "--read-only", *flags, env=env)
    assert "hush-hush" not in done.stdout and "ZMEM_MCP_TOKEN is secret" in done.stderr
    return done.stdout


def test_systemd_accepts_the_unit(machine):
    unit = machine.home / "zmem.service"
    unit.write_text(printed(machine, "systemd", "--tls-keyfile", AWKWARD, "--tls-certfile", "cert.pem"), "utf-8")

    assert '/a b %%h%% $$HOME & <é> it\'s" "--tls-certfile=/' in unit.read_text("utf-8")
    assert "/a b %%h%% $HOME & <é> it's/store.sqlite\"" in unit.read_text("utf-8")
    if not shutil.which("systemd-analyze"):
        pytest.skip("no systemd here")
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "zmem.service" not in done.stderr, done.stderr


def test_the_launchd_job_carries_the_flags_and_the_store(machine):
    job = plistlib.loads(printed(machine, "launchd", "--lan", "--tools", "admin").encode())

    assert job["ProgramArguments"][2:] == ["serve", "--lan", "--port=9000", "--tools=admin", "--read-only"]
    assert job["EnvironmentVariables"]["ZMEM_STORE"] == str(machine.home / AWKWARD / "store.sqlite")


def test_the_windows_task_runs_serve_on_the_same_store(machine):
    task = ElementTree.fromstring(printed(machine, "windows"))
    arguments = task.findtext(".//{*}Arguments")
    (machine.home / AWKWARD).mkdir(exist_ok=True)
    (machine.home / AWKWARD / "config.json").write_text("[]")

    assert "%" not in arguments and task.findtext(".//{*}Command") == sys.executable
    said = machine.execute([sys.executable, *shlex.split(arguments)], code=2).stderr
    assert f"{AWKWARD}/config.json must hold" in said
