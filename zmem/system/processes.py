"""Running another program to its end, within a time limit."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from zmem.model.errors import ZmemError


class ProgramFailed(ZmemError):
    """A program could not be started, or did not end in time."""


def run_program(
    command: Sequence[str],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: str | Path | None = None,
    stdin: str = "",
    own_group: bool = False,
) -> subprocess.CompletedProcess[str]:
    """Run a program, and return its exit code and its output, read as UTF-8.

    Raises `ProgramFailed` with the cause alone, for the caller to say what it was doing. An exit code other than 0 is
    no error here. The program reads `stdin`, and never this process's own input. With `own_group`, its children are
    ended with it, which matters for a wrapper such as those that npm installs; it then cannot prompt at the terminal.
    """
    try:
        process = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=own_group,
        )
        # On Windows, closing a pipe waits for every process that holds it, which a child of the program may.
        with nullcontext() if sys.platform == "win32" else process:
            try:
                output, errors = process.communicate(stdin, timeout)
            except BaseException:
                if own_group:
                    _kill_group(process.pid)
                process.kill()
                raise
        return subprocess.CompletedProcess(command, process.returncode, output, errors)
    except OSError as error:
        raise ProgramFailed(error.strerror or str(error)) from error
    except subprocess.TimeoutExpired as error:
        raise ProgramFailed(f"no answer in {timeout:g} seconds") from error


def _kill_group(pid: int) -> None:
    """End a process that leads a group, with its children."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
        else:
            os.killpg(pid, signal.SIGKILL)
