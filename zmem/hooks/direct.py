"""A hook that runs in a process of its own: `store.py hook VERB [HOST]`."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from zmem.model.errors import ZmemError
from zmem.system import daemon_client
from zmem.system.config import Config

DRAIN_SECONDS = 1


def hook(argv: list[str], already_read: bytes = b"") -> None:
    """Print the answer to the hook on standard input: the daemon's if it gives one, and otherwise this process's."""
    try:
        os.getcwd()
    except OSError:  # a worktree that was removed under the session; the payload still names the project
        os.chdir(os.path.abspath(os.sep))
    with suppress(ZmemError, OSError):  # `run` meets the same error, and reports it
        config = Config()
        if not config.flag("daemon") and "ZMEM_LAUNCHED" not in os.environ:
            from zmem.system.interpreter import switch_to_recorded

            switch_to_recorded(config, ["hook", *argv])
    raw = _read_input(already_read)
    launched = os.environ.pop("ZMEM_LAUNCHED", None)  # "asked" or "late" if the launcher has tried the daemon
    with suppress(ZmemError, OSError):
        config = Config()
        if launched == "late":
            daemon_client.withdraw(config)
        elif launched != "asked" and config.flag("daemon") and len(raw) <= daemon_client.MAX_INPUT:
            reply = daemon_client.ask(config, ["hook", *argv], raw, timeout=daemon_client.HOOK_SECONDS)
            if "out" in reply:
                print(reply["out"], end="", flush=True)
                return
    from zmem.hooks.boundary import run

    print(run(argv, raw, os.environ, Path.cwd()), flush=True)


def _read_input(start: bytes) -> bytes:
    """Return the payload, cut one byte past the limit. The rest is skipped for a second, for the host's sake."""
    raw = start + sys.stdin.buffer.read(daemon_client.MAX_INPUT + 1 - len(start))
    deadline = time.monotonic() + DRAIN_SECONDS
    while len(raw) > daemon_client.MAX_INPUT and time.monotonic() < deadline and sys.stdin.buffer.read(1 << 16):
        pass
    return raw
