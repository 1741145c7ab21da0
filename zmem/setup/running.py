"""Running a host's own command line."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Mapping, Sequence

from zmem.model.errors import ZmemError
from zmem.model.text import one_line


def run_host(host: str, arguments: Sequence[str], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    program, step = shutil.which(host, path=env.get("PATH")), f"`{host} {' '.join(arguments)}`"
    if not program:
        raise ZmemError(f"{step} did not run: {host} is not on the PATH")
    try:
        done = subprocess.run(
            [program, *arguments], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace",
            timeout=120,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ZmemError(f"{step} did not run: {error}") from error
    if done.returncode:
        raise ZmemError(f"{step} failed: {one_line(done.stderr or done.stdout)[:300]}")
    return done
