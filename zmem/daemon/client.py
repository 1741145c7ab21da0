"""Reaching the daemon, and starting background processes. hooks/zmem-launch.js speaks the same protocol.

A request is a line of JSON, then `size` bytes of input. The reply is a line of ASCII JSON; without `out` in it,
the daemon has declined, and the caller does the work itself.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem import __version__
from zmem.config import Config
from zmem.errors import ZmemError
from zmem.files import private_dir

START_SECONDS = 60
RETRY_SECONDS = 60  # between starts on demand, so that a daemon that cannot run is no restart loop


def address_file(config: Config) -> Path:
    return config.data / "run" / f"{config.store.name}-{__version__}.json"


def ask(config: Config, argv: list[str], body: bytes = b"", timeout: float = 30) -> dict[str, Any]:
    """The daemon's reply, which is empty if there is no daemon."""
    with suppress(OSError, ValueError, KeyError):
        address = json.loads(address_file(config).read_bytes())
        import _socket  # `socket` would add 6 ms to a command that takes 40

        family, place = (_socket.AF_INET, ("127.0.0.1", address["port"])) if "port" in address else (1, address["path"])
        header = {"token": address["token"], "argv": argv, "env": config.env, "cwd": os.getcwd(), "size": len(body)}
        connection = _socket.socket(family)
        try:
            connection.settimeout(timeout)
            connection.connect(place)
            connection.sendall(json.dumps(header).encode() + b"\n" + body)
            reply: dict[str, Any] = json.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
            return reply
        finally:
            connection.close()
    return {}


def status(config: Config) -> dict[str, Any]:
    return ask(config, ["status"], timeout=5)


def spawn(config: Config, *argv: str) -> Any:
    """Run a zmem command that outlives its caller. A host waits for a child that keeps its pipes."""
    import subprocess

    from zmem.packaged import program

    python = config.text("python")
    command = [*program(python if os.path.exists(python) else ""), *argv]
    null = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=null, stdout=null, stderr=null, cwd=private_dir(config.data), start_new_session=True,
        env=config.env | {"ZMEM_STORE": str(config.store), "ZMEM_MODELS_DIR": str(config.models), "ZMEM_DETACHED": "1"},
        creationflags=0x08000200 if sys.platform == "win32" else 0,  # no window, and a process group of its own
    )  # fmt: skip


def start_on_demand(config: Config) -> None:
    from zmem.providers.embedder import is_configured

    attempt = address_file(config).with_suffix(".started")
    with suppress(OSError):  # the daemon is only an accelerator
        recent = attempt.exists() and abs(time.time() - attempt.stat().st_mtime) < RETRY_SECONDS
        if not recent and config.store.exists() and is_configured(config):
            private_dir(attempt.parent)
            attempt.touch(0o600)
            spawn(config, "daemon", "run")


def start(config: Config) -> dict[str, Any]:
    """Returns once the daemon answers."""
    deadline, process = time.monotonic() + START_SECONDS, None
    while time.monotonic() < deadline:
        running = status(config)
        if running:
            return running
        if process and process.poll():
            break
        if not process or process.poll() == 0:  # another one held the lock, and may since have left
            process = spawn(config, "daemon", "run")
        time.sleep(0.03)
    raise ZmemError(f"the daemon did not start; see {config.log}")


def stop(config: Config) -> bool:
    """Returns once it is gone; False if none was running."""
    from zmem.files import locked

    if not ask(config, ["stop"], timeout=5):
        return False
    with locked(address_file(config).with_suffix(".lock"), wait=30):
        address_file(config).with_suffix(".started").unlink(missing_ok=True)
    return True
