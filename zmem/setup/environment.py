"""The private Python environment that holds the optional packages."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Callable, NamedTuple

from zmem import resources
from zmem.model.errors import Unreachable, ZmemError
from zmem.search.embedders.embedder import RUNTIME
from zmem.setup import ownership, removal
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
CAN_MAKE_ONE = "import sys, venv, ensurepip; assert sys.version_info >= (3, 11)"
# The model's packages have no wheels for later Pythons. Each interpreter is asked, since one may run under Rosetta.
HAS_WHEELS = """
import platform, sys
release, _, processor = platform.mac_ver()
is_older_mac = release and (processor == "x86_64" or int(release.split(".")[0]) < 14)
assert sys.version_info[:2] <= ((3, 13) if is_older_mac else (3, 14))
"""
VERSIONS = ("3.13", "3.12", "3.11", "3.14")
TOO_NEW = "they need Python 3.11 to 3.14, or to 3.13 on an Intel Mac or macOS 13, so install one of those"


class Installed(NamedTuple):
    """The interpreter that has the packages, and why any are missing."""

    python: str
    obstacle: str = ""


def folder_of(config: Config) -> Path:
    """Return the folder of the private environment."""
    return config.data / "env"


def parts_of(pins: str) -> dict[str, list[str]]:
    """Return the requirements by what they are for. In the file, each part is a paragraph under a comment."""
    paragraphs = [paragraph.splitlines() for paragraph in pins.replace("\r\n", "\n").strip().split("\n\n")]
    return {title.removeprefix("# "): [line.split()[0] for line in lines] for title, *lines in paragraphs}


def _runs(python: Sequence[str], code: str) -> bool:
    """Return whether an interpreter runs some code without error. It ignores PYTHONPATH, as under the launcher."""
    try:
        done = run_program([*python, "-E", "-c", code], timeout=120, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    except ProgramFailed:
        return False
    return done.returncode == 0


def ensure(config: Config, tell: Callable[[str], None]) -> Installed:
    """Return an interpreter that has the packages: this one if it does, or else the private environment's.

    The environment is created, and the packages are installed, if that is needed. Each part is installed by itself,
    so a machine that cannot have the model still gets the server. Raises `ZmemError` if no part can be installed.
    """
    folder, pins, grammars = folder_of(config), resources.data(REQUIREMENTS), resources.data(GRAMMARS)
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    stamp = folder / "requirements.txt"
    for own in (config.env.get("ZMEM_PYTHON"), sys.executable):
        if own and Path(own) != Path(python) and _runs([own], PROBE):
            return Installed(own)
    if stamp.exists() and stamp.read_text() == pins + grammars and _runs([python], PROBE):
        return Installed(python)
    ownership.check_free(folder)
    if base := _base_for_new_environment(python):
        tell(f"making a private environment in {folder}")
        removal.remove_folder(folder)
        ownership.claim(folder)
        _step("making the environment", [*base, "-m", "venv", str(folder)])
    install = [
        python,
        "-I",
        "-m",
        "pip",
        "install",
        "--disable-pip-version-check",
        "--retries=1",
        "--only-binary=:all:",
    ]
    parts, failures = parts_of(pins), []
    for number, (part, requirements) in enumerate(parts.items(), 1):
        doing = f"installing the packages for {part}"
        tell(f"{doing} ({number} of {len(parts)})")
        try:
            _step(doing, [*install, *requirements])
        except Unreachable:
            raise
        except ZmemError as error:
            failures.append(str(error))
    if len(failures) < len(parts):
        install_grammars(install, grammars.split(), tell)
    if not failures:
        stamp.write_text(pins + grammars)
        return Installed(python)
    obstacle = "; ".join(failures if _runs([python], HAS_WHEELS) else [*failures, TOO_NEW])
    if len(failures) == len(parts):
        raise ZmemError(obstacle)
    return Installed(python, obstacle)


def install_grammars(install: list[str], pins: list[str], tell: Callable[[str], None]) -> None:
    """Install each grammar that pip can find, and name those that it cannot."""
    try:
        _step("installing the grammars", [*install, *pins])
    except ZmemError:
        for pin in pins:
            try:
                _step(f"installing {pin}", [*install, pin])
            except ZmemError as error:
                tell(f"{error}; that language is searched as plain text")


def _base_for_new_environment(existing: str) -> list[str] | None:
    """Return the interpreter from which to make the environment anew, or None if the existing one should be kept.

    One that has the server's packages is kept, unless it is too new for the model's and a better Python is at hand.
    """
    works = _runs([existing], "import pip, mcp")
    if works and _runs([existing], HAS_WHEELS):
        return None
    too_new = None
    for python in _interpreters():
        if _runs(python, CAN_MAKE_ONE):
            if _runs(python, HAS_WHEELS):
                return python
            too_new = too_new or python
    if not (works or too_new):
        raise ZmemError("the packages need Python 3.11 or later, with its venv module, and none was found")
    return None if works else too_new


def _interpreters() -> list[list[str]]:
    """Return the commands that may start a Python on this machine, this process's own first."""
    named = [shutil.which(f"python{version}") for version in (*VERSIONS, "3", "")]
    commands = [[python] for python in (removal.base_python(), *named) if python]
    if launcher := shutil.which("py"):  # Windows has no python3.N
        commands += [[launcher, f"-{version}"] for version in VERSIONS]
    return commands


def _step(doing: str, command: list[str]) -> None:
    """Run venv or pip, however long it takes. If it fails, raise an error that names the cause."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        last, offline, trouble = "", False, "pip cannot reach its package index"
        for line in process.stdout or ():
            last, offline = line.strip() or last, offline or "Retrying" in line
            if "CERTIFICATE_VERIFY_FAILED" in line:
                trouble = "pip does not trust its package index; set PIP_CERT to your network's certificate"
    if process.returncode:
        # Offline, pip's last line blames the package: "No matching distribution found".
        if offline and "No matching" in last:
            raise Unreachable(f"{doing} failed ({trouble})")
        raise ZmemError(f"{doing} failed ({last[:200]})")
