"""The private Python environment that holds the optional packages."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

from zmem import packaged
from zmem.config import Config
from zmem.errors import ZmemError
from zmem.providers.embedder import RUNTIME

REQUIREMENTS = "install/requirements.txt"
NEEDED = RUNTIME


def folder_of(config: Config) -> Path:
    return config.data / "env"


def _runs(python: str | Path, code: str) -> bool:
    try:
        return not subprocess.run([python, "-c", code], capture_output=True, timeout=120).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


def ensure(config: Config, tell: Callable[[str], None]) -> str:
    """An interpreter that has the packages: the one in use if it does, else that of the private environment."""
    folder, pins, imports = folder_of(config), packaged.data(REQUIREMENTS), f"import {', '.join(NEEDED)}"
    python, stamp = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"), folder / "requirements.txt"
    for own in (config.env.get("ZMEM_PYTHON"), sys.executable):
        if own and Path(own) != python and _runs(own, imports):
            return own
    if stamp.exists() and stamp.read_text() == pins and _runs(python, imports):
        return str(python)
    if not _runs(python, "import pip"):
        tell(f"making a private environment in {folder}")
        _step("making the environment", [_recent_python(), "-m", "venv", "--clear", str(folder)], tell)
    tell("installing the packages")
    install = [
        str(python),
        "-m",
        "pip",
        "install",
        "--disable-pip-version-check",
        "--retries",
        "1",
        "--only-binary",
        ":all:",
    ]
    _step("installing the packages", [*install, *pins.split()], tell)
    stamp.write_text(pins)
    return str(python)


def _recent_python() -> str:
    others = (shutil.which(name) for name in ("python3.13", "python3.12", "python3.11", "python3.14", "python3"))
    for python in (sys.executable, *others):
        if python and _runs(python, "import sys, venv, ensurepip; assert sys.version_info >= (3, 11)"):
            return python
    raise ZmemError("the packages need Python 3.11 or later, with its venv module, and none was found")


def _step(doing: str, command: list[str], tell: Callable[[str], None]) -> None:
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        last = ""
        for line in process.stdout or ():
            last = line.strip() or last
            if line.startswith("Collecting") and "(from" not in line:
                tell(f"  {last.lower()}")
    if process.returncode:
        raise ZmemError(f"{doing} failed ({last[:200]})")
