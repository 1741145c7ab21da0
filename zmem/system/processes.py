"""Running another program to its end, within a time limit."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence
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
) -> subprocess.CompletedProcess[str]:
    """Run a program, and return its exit code and its output, read as UTF-8.

    Raises `ProgramFailed` with the cause alone, for the caller to say what it was doing. An exit code other than 0 is
    no error here. The program reads `stdin`, and never this process's own input.
    """
    try:
        return subprocess.run(
            command,
            input=stdin,
            env=env,
            cwd=cwd,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except OSError as error:
        raise ProgramFailed(error.strerror or str(error)) from error
    except subprocess.TimeoutExpired as error:
        raise ProgramFailed(f"no answer in {timeout:g} seconds") from error
