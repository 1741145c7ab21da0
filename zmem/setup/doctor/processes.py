"""Running other programs so that they leave nothing in the user's home."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from zmem.model.errors import ZmemError
from zmem.system.processes import run_program

SECONDS = 30


@contextmanager
def caches_aside(env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yield an environment in which programs write no cache outside a temporary folder.

    Python would write bytecode in the plugin's folder, and onnxruntime its telemetry in ~/.cache.
    """
    with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
        yield {**env, "PYTHONPYCACHEPREFIX": folder, "ORT_DISABLE_TELEMETRY": "1"}


def output(env: Mapping[str, str], *command: str, cwd: str | None = None) -> str:
    """Return what a program prints. If it fails or prints nothing, raise an error with its last line of stderr."""
    done = run_program(command, timeout=SECONDS, env=env, cwd=cwd)
    if done.returncode or not done.stdout.strip():
        raise ZmemError(done.stderr.strip().rpartition("\n")[2][:300] or f"exit code {done.returncode}, and no output")
    return done.stdout.strip()
