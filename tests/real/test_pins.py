"""Setup's pins on other machines: resolved for each system, and installed on a Python that is too new for the model."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.parts import ROOT, conda_program, model_folder, need

pytestmark = pytest.mark.real

ALL = ("3.11", "3.12", "3.13", "3.14")
# As docs/install.md has them: the system, the version of macOS, and the Pythons.
MACHINES = [
    ("x86_64-manylinux_2_28", "", ALL),
    ("aarch64-manylinux_2_28", "", ALL),
    ("x86_64-pc-windows-msvc", "", ALL),
    ("aarch64-pc-windows-msvc", "", ALL[1:]),
    ("aarch64-apple-darwin", "14.0", ALL),
    ("aarch64-apple-darwin", "13.0", ALL[:-1]),
    ("x86_64-apple-darwin", "13.0", ALL[:-1]),
]


def test_the_pins_have_wheels_for_each_system_and_python(tmp_path):
    """It is uv that resolves them, since pip judges markers by the system that it runs on."""
    uv = need(shutil.which("uv", path=Path(sys.executable).parent), "uv")

    def problem(system, macos, python):
        target = ["--python-platform", system, "--python-version", python, "--python", sys.executable]
        command = [uv, "pip", "compile", "--quiet", "--only-binary=:all:", *target, "zmem/setup/requirements.txt"]
        env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos, "UV_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
        return f"{system} {macos}, Python {python}: {done.stderr}" if done.returncode else ""

    cases = [(system, macos, python) for system, macos, pythons in MACHINES for python in pythons]
    with ThreadPoolExecutor(8) as pool:  # it mostly waits for the index
        assert list(filter(None, pool.map(problem, *zip(*cases)))) == []


def test_a_python_too_new_for_the_model_gets_the_server_until_an_older_one_is_there(machine, pip_settings):
    python3 = machine.home / "programs/python3"
    python3.unlink()
    python3.symlink_to(conda_program("python3.15", "python3.15"))
    machine.env |= pip_settings | {"PIP_COMPILE": "0"}
    setup = ["setup", "--host", "none", "--model-from", model_folder()]

    said = machine.execute(["python3", ROOT / "store.py", *setup]).stdout

    assert "keywords only" in said and "they need Python 3.11 to 3.14" in said
    machine.execute([machine.data / "env/bin/python", "-c", "import mcp.server.mcpserver, fastapi"])

    python3.with_name("python3.11").symlink_to(Path(sys.executable).resolve())

    assert "recall is by keywords and meaning\n" in machine.execute(["zmem", *setup]).stdout
