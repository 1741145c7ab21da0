"""Asks, starts and stops the daemon, and starts background commands.

`daemon_stop` and `subprocess` are imported where they are needed, because every hook loads this module.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.model.errors import ZmemError
from zmem.resources import program
from zmem.system.config import Config
from zmem.system.daemon_protocol import HOOK_SECONDS as HOOK_SECONDS
from zmem.system.daemon_protocol import MAX_INPUT as MAX_INPUT
from zmem.system.daemon_protocol import START_SECONDS, exchange, older_daemons, read_address
from zmem.system.daemon_protocol import address_file as address_file
from zmem.system.daemon_protocol import record_file as record_file
from zmem.system.files import private_dir

RETRY_SECONDS = 60  # between starts on demand, so that a daemon that cannot run is no restart loop


def ask(config: Config, argv: list[str], body: bytes = b"", timeout: float = 30) -> dict[str, Any]:
    """Return the daemon's reply to a hook or command. It is empty if the caller must do the work itself."""
    reply = exchange(config, read_address(address_file(config)), argv, body, timeout)
    if not reply.get("late"):
        return reply
    if reply["begun"]:  # or it could wake up, and run the command a second time
        from zmem.system.daemon_stop import kill

        kill(record_file(config))
    withdraw(config)
    return {}


def withdraw(config: Config) -> None:
    """Remove the address of a daemon that did not answer, so that later callers do not wait for it.

    If it was only slow, it puts its address back.
    """
    with suppress(OSError):
        address_file(config).unlink()


def status(config: Config) -> dict[str, Any]:
    """Return what the daemon says of itself, which is nothing if none runs.

    A daemon that is frozen or runs other code is ended, and the result then has only `ended`.
    """
    from zmem.system import daemon_stop

    older = daemon_stop.end_older(config)
    return daemon_stop.check(config) or ({"ended": True} if older else {})


def spawn(config: Config, *argv: str) -> Any:
    """Start a zmem command that outlives its caller, and return its process.

    It gets no pipes, because a host waits for a child that keeps them open.
    """
    import subprocess

    python = config.text("python")
    command = [*program(python if os.path.exists(python) else ""), *argv]
    null = subprocess.DEVNULL
    places = {"ZMEM_STORE": str(config.store), "ZMEM_MODELS_DIR": str(config.models)}
    return subprocess.Popen(
        command,
        stdin=null,
        stdout=null,
        stderr=null,
        cwd=private_dir(config.data),
        start_new_session=True,
        env=config.env | places | {"ZMEM_DETACHED": "1"},
        creationflags=0x08000200 if sys.platform == "win32" else 0,  # no window, and a process group of its own
    )


def wanted_file(config: Config) -> Path:
    """Return the file that a start makes and a stop removes. Without it, `daemon run` exits before it serves."""
    return address_file(config).with_suffix(".wanted")


def _spawn_daemon(config: Config) -> Any:
    """Start `daemon run` in the background, and return its process."""
    wanted = wanted_file(config)
    private_dir(wanted.parent)
    wanted.touch(0o600)
    return spawn(config, "daemon", "run")


def start_on_demand(config: Config, has_model: bool) -> None:
    """Start a daemon in the background if there is a model to keep warm, and end one that is frozen or outdated."""
    attempt = address_file(config).with_suffix(".started")
    with suppress(OSError):  # the daemon is only an accelerator
        if attempt.exists() and abs(time.time() - attempt.stat().st_mtime) < RETRY_SECONDS:
            return
        wanted = config.store.exists() and has_model
        if wanted or older_daemons(config) or record_file(config).exists():
            private_dir(attempt.parent)
            attempt.touch(0o600)
            if wanted:
                _spawn_daemon(config)
            else:
                spawn(config, "daemon", "status")


def start(config: Config) -> dict[str, Any]:
    """Start the daemon if none runs, wait until it answers, and return its status."""
    deadline, process = time.monotonic() + START_SECONDS, None
    while time.monotonic() < deadline:
        running = status(config)
        if "pid" in running:
            return running
        if process and process.poll():
            break
        if not process or process.poll() == 0:  # another one held the lock, and may since have left
            process = _spawn_daemon(config)
        time.sleep(0.03)
    raise ZmemError(f"the daemon did not start; see {config.log}")


def stop(config: Config) -> bool:
    """End this store's daemons, wait until they are gone, and return whether any was running.

    A daemon that is still starting holds no lock and has no address yet, so it is called off instead.
    """
    from zmem.system import daemon_stop

    with suppress(OSError):
        wanted_file(config).unlink()
    older = daemon_stop.end_older(config)
    return daemon_stop.end(config, record_file(config)) or older
