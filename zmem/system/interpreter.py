"""Hands a command over to the Python that has the optional packages."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from zmem.resources import program
from zmem.system.config import Config

SWITCHED = "ZMEM_SWITCHED"


def switch_to_recorded(config: Config, argv: list[str]) -> None:
    """Replace this process with the same command under the Python that setup recorded.

    It returns if this is that Python already, or if that one is gone: keyword recall needs no packages.
    """
    python = config.text("python")
    config.env.pop(SWITCHED, None)
    if os.environ.pop(SWITCHED, None) or not os.path.isfile(python):
        return
    if os.path.dirname(os.path.abspath(python)) == os.path.dirname(sys.executable) and os.path.samefile(
        python, sys.executable
    ):
        return
    command, env = [*program(python), *argv], {**os.environ, SWITCHED: "1"}
    with suppress(OSError):
        if os.name == "nt":  # there, exec returns to the shell before the command has finished
            import subprocess

            sys.exit(subprocess.call(command, env=env))
        os.execve(python, command, env)
