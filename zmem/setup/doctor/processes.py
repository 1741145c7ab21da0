"""Running other programs so that they leave nothing in the user's home."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from zmem.model.errors import ZmemError

SECONDS = 30


@contextmanager
def caches_aside(env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Python would write bytecode in the plugin's folder, and onnxruntime its telemetry in ~/.cache."""
    with tempfile.TemporaryDirectory(prefix="zmem-") as folder:
        yield {**env, "PYTHONPYCACHEPREFIX": folder, "ORT_DISABLE_TELEMETRY": "1"}


def output(env: Mapping[str, str], *command: str, cwd: str | None = None) -> str:
    """What a program prints. Where it fails or prints nothing, the error is its last complaint."""
    try:
        done = subprocess.run(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8",
            errors="replace", timeout=SECONDS,
        )  # fmt: skip
    except OSError as error:
        raise ZmemError(error.strerror) from error
    except subprocess.TimeoutExpired as error:
        raise ZmemError(f"no answer in {SECONDS} seconds") from error
    if done.returncode or not done.stdout.strip():
        raise ZmemError(done.stderr.strip().rpartition("\n")[2][:300] or f"exit code {done.returncode}, and no output")
    return done.stdout.strip()
