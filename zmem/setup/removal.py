"""Deleting what setup installed, including files that the running command needs on Windows."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

# Its input ends when the command does. A path that has changed by then belongs to a new setup, and stays.
DELETE_LATER = """
import os, shutil, sys, time
path, changed = sys.argv[1:]
sys.stdin.read()
time.sleep(1)
if os.path.isdir(path):
    shutil.rmtree(path, ignore_errors=True)
elif os.stat(path).st_mtime_ns == int(changed):
    os.remove(path)
"""
_waiting: list[subprocess.Popen[bytes]] = []  # keeps their input open until this process ends


def base_python() -> str:
    """Return this interpreter, or the one that it was made from if it is a virtual environment's."""
    return getattr(sys, "_base_executable", sys.executable)


def remove_folder(folder: Path) -> None:
    """Delete as much of a folder as can be deleted.

    Windows lets a running program be moved but not deleted, so it is moved aside, and deleted when this process ends.
    """
    shutil.rmtree(folder, ignore_errors=True)
    if os.name == "nt" and folder.exists():
        aside = Path(tempfile.mkdtemp(prefix=".removed-", dir=folder.parent))
        for number, file in enumerate([path for path in folder.rglob("*") if path.is_file()]):
            with suppress(OSError):
                file.rename(aside / str(number))
        shutil.rmtree(folder, ignore_errors=True)
        _delete_later(aside)


def remove_script(script: Path) -> None:
    """Delete the script that may have started this process. cmd.exe reads it again afterwards, so that has to wait."""
    if os.name == "nt":
        _delete_later(script)
    else:
        script.unlink()


def _delete_later(path: Path) -> None:
    process = subprocess.Popen(
        [base_python(), "-I", "-S", "-c", DELETE_LATER, str(path), str(path.stat().st_mtime_ns)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=path.anchor,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    _waiting.append(process)
