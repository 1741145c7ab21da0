"""The private Python environment that holds the optional packages."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

from zmem import resources
from zmem.model.errors import ZmemError
from zmem.search.embedders.embedder import RUNTIME
from zmem.setup import ownership
from zmem.system.config import Config
from zmem.system.processes import ProgramFailed, run_program

REQUIREMENTS = "setup/requirements.txt"
GRAMMARS = "setup/grammars.txt"  # some have no wheel for some platforms, so setup goes on without them
# Many machines have tokenizers 0.x, which imports but cannot run the model.
PROBE = (
    f"import {', '.join(RUNTIME)}, fastapi, uvicorn, ruamel.yaml, pathspec, networkx, "
    "prometheus_client, tree_sitter_python, mcp.server.mcpserver; "
    "assert hasattr(tokenizers.Tokenizer, 'compile')"
)


def folder_of(config: Config) -> Path:
    """Return the folder of the private environment."""
    return config.data / "env"


def _runs(python: str | Path, code: str) -> bool:
    """Return whether an interpreter runs some code without error. It ignores PYTHONPATH, as under the launcher."""
    try:
        done = run_program(
            [str(python), "-E", "-c", code], timeout=120, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        )
    except ProgramFailed:
        return False
    return done.returncode == 0


def ensure(config: Config, tell: Callable[[str], None]) -> str:
    """Return an interpreter that has the packages: this one if it does, or else the private environment's.

    The environment is created, and the packages are installed, if that is needed.
    """
    folder, pins, grammars = folder_of(config), resources.data(REQUIREMENTS), resources.data(GRAMMARS)
    python, stamp = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"), folder / "requirements.txt"
    for own in (config.env.get("ZMEM_PYTHON"), sys.executable):
        if own and Path(own) != python and _runs(own, PROBE):
            return own
    if stamp.exists() and stamp.read_text() == pins + grammars and _runs(python, PROBE):
        return str(python)
    ownership.check_free(folder)
    if not _runs(python, "import pip"):
        base = _recent_python()
        tell(f"making a private environment in {folder}")
        shutil.rmtree(folder, ignore_errors=True)
        ownership.claim(folder)
        _step("making the environment", [base, "-m", "venv", str(folder)], tell)
    tell("installing the packages")
    install = [str(python), "-I", "-m", "pip", "install", "--disable-pip-version-check", "--retries=1"]
    _step("installing the packages", [*install, "--only-binary=:all:", *pins.split()], tell)
    install_grammars([*install, "--only-binary=:all:"], grammars.split(), tell)
    stamp.write_text(pins + grammars)
    return str(python)


def install_grammars(install: list[str], pins: list[str], tell: Callable[[str], None]) -> None:
    """Install each grammar that pip can find, and name those that it cannot."""
    try:
        _step("installing the grammars", [*install, *pins], tell)
    except ZmemError:
        for pin in pins:
            try:
                _step(f"installing {pin}", [*install, pin], tell)
            except ZmemError as error:
                tell(f"{error}; that language is searched as plain text")


def _recent_python() -> str:
    """Return an interpreter that is new enough for the packages and can create an environment."""
    others = (shutil.which(name) for name in ("python3.13", "python3.12", "python3.11", "python3.14", "python3"))
    for python in (sys.executable, *others):
        if python and _runs(python, "import sys, venv, ensurepip; assert sys.version_info >= (3, 11)"):
            return python
    raise ZmemError("the packages need Python 3.11 or later, with its venv module, and none was found")


def _step(doing: str, command: list[str], tell: Callable[[str], None]) -> None:
    """Run venv or pip, and report each package as it is fetched. `run_program` would report only at the end."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        last, offline = "", False
        for line in process.stdout or ():
            last, offline = line.strip() or last, offline or "Retrying" in line
            if line.startswith("Collecting") and "(from" not in line:
                tell(f"  {last.lower()}")
    if process.returncode:
        # Offline, pip's last line blames the package: "No matching distribution found".
        cause = "pip cannot reach its package index" if offline and "No matching" in last else last[:200]
        raise ZmemError(f"{doing} failed ({cause})")
