"""Reaching the daemon, and starting background processes. hooks/zmem-launch.js speaks the same protocol.

A request is a line of JSON, then `size` bytes of input. The reply is a line of ASCII JSON; without `out` in it,
the daemon has declined, and the caller does the work itself.

A caller that gives up does the work itself too, so the daemon lets nothing count without a byte from the caller. It
asks for that byte with an empty line before it runs a command. After a hook's reply it waits for it, records the
memories as given, and hangs up.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.model.errors import ZmemError
from zmem.resources import PACKAGE, program
from zmem.system.config import Config
from zmem.system.files import private_dir

MAX_INPUT = 32 << 20  # bytes of a hook's payload; hooks/zmem-launch.js has the same limit
HOOK_SECONDS = 1.5  # for a hook's reply, and for a command to be taken up
START_SECONDS = 60
RETRY_SECONDS = 60  # between starts on demand, so that a daemon that cannot run is no restart loop


def address_file(config: Config) -> Path:
    """Return the file in which callers find the daemon. One that gets no answer removes it."""
    return config.data / "run" / f"{config.store.name}-daemon.json"


def record_file(config: Config) -> Path:
    """Return the file with the daemon's process id and address, which stays for as long as it runs."""
    return address_file(config).with_suffix(".pid")


def older_daemons(config: Config) -> list[Path]:
    """Return the address files of zmem 1.0's daemons, which are named for their version."""
    file = config.data / "run" / f"{config.store.name}-1.0.0.json"
    return [file] if os.path.exists(file) else []


def read_address(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}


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
    """Spare later callers the wait for a daemon that did not answer. If it was only slow, it puts its address back."""
    with suppress(OSError):
        address_file(config).unlink()


def exchange(
    config: Config, address: dict[str, Any], argv: list[str], body: bytes = b"", timeout: float = 30
) -> dict[str, Any]:
    """Send one request. The reply is empty if nothing listens at the address, and has `late` if time ran out."""
    if "token" not in address:
        return {}
    import _socket  # `socket` would add 6 ms to a command that takes 40

    begun = False
    with suppress(OSError, ValueError, KeyError):
        family, place = (_socket.AF_INET, ("127.0.0.1", address["port"])) if "port" in address else (1, address["path"])
        header = {"token": address["token"], "argv": argv, "env": config.env, "cwd": os.getcwd(), "size": len(body)}
        connection = _socket.socket(family)
        try:
            connection.settimeout(timeout if argv[0] in ("hook", "status", "stop") else min(timeout, HOOK_SECONDS))
            connection.connect(place)
            connection.sendall(json.dumps(header | {"package": str(PACKAGE)}).encode() + b"\n" + body)
            line = _read_line(connection)
            if line == b"\n":
                begun = True
                connection.settimeout(timeout)
                connection.sendall(b"\n")
                line = _read_line(connection)
            reply: dict[str, Any] = json.loads(line)
            if argv[0] == "hook":
                with suppress(OSError):
                    connection.sendall(b"\n")
                    connection.recv(1)
            return reply
        except (_socket.timeout, BlockingIOError):  # the second, once too many wait to be accepted
            return {"late": True, "begun": begun}
        finally:
            connection.close()
    return {}


def _read_line(connection: Any) -> bytes:
    line = bytearray()
    while not line.endswith(b"\n") and (chunk := connection.recv(1 << 16)):
        line += chunk
    return bytes(line)


def status(config: Config) -> dict[str, Any]:
    """Return what the daemon says of itself, which is nothing if none runs.

    A daemon that is frozen or runs other code is ended, and the result then has only `ended`.
    """
    from zmem.system import daemon_stop

    older = daemon_stop.end_older(config)
    return daemon_stop.check(config) or ({"ended": True} if older else {})


def spawn(config: Config, *argv: str) -> Any:
    """Run a zmem command that outlives its caller. A host waits for a child that keeps its pipes."""
    import subprocess

    python = config.text("python")
    command = [*program(python if os.path.exists(python) else ""), *argv]
    null = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=null, stdout=null, stderr=null, cwd=private_dir(config.data), start_new_session=True,
        env=config.env | {"ZMEM_STORE": str(config.store), "ZMEM_MODELS_DIR": str(config.models), "ZMEM_DETACHED": "1"},
        creationflags=0x08000200 if sys.platform == "win32" else 0,  # no window, and a process group of its own
    )  # fmt: skip


def start_on_demand(config: Config) -> None:
    """Start a daemon in the background, in place of one that is frozen or outdated."""
    from zmem.search.embedders.embedder import is_configured

    attempt = address_file(config).with_suffix(".started")
    with suppress(OSError):  # the daemon is only an accelerator
        if attempt.exists() and abs(time.time() - attempt.stat().st_mtime) < RETRY_SECONDS:
            return
        wanted = config.store.exists() and is_configured(config)
        if wanted or older_daemons(config) or record_file(config).exists():
            private_dir(attempt.parent)
            attempt.touch(0o600)
            spawn(config, "daemon", "run" if wanted else "status")


def start(config: Config) -> dict[str, Any]:
    """Returns once the daemon answers."""
    deadline, process = time.monotonic() + START_SECONDS, None
    while time.monotonic() < deadline:
        running = status(config)
        if "pid" in running:
            return running
        if process and process.poll():
            break
        if not process or process.poll() == 0:  # another one held the lock, and may since have left
            process = spawn(config, "daemon", "run")
        time.sleep(0.03)
    raise ZmemError(f"the daemon did not start; see {config.log}")


def stop(config: Config) -> bool:
    """End this store's daemons, and return once they are gone. False if none was running."""
    from zmem.system import daemon_stop

    older = daemon_stop.end_older(config)
    return daemon_stop.end(config, record_file(config)) or older
