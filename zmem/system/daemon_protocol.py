"""Finds the daemon and exchanges one request with it. hooks/client.py and hooks/zmem-launch.js do the same.

A request is a line of JSON, then `size` bytes of input. The reply is a line of ASCII JSON; without `out` in it,
the daemon has declined, and the caller does the work itself.

A caller that gives up does the work itself too, so the daemon lets nothing count without a byte from the caller. It
asks for that byte with an empty line before it runs a command. After a hook's reply it waits for it, and only then
records what the hook did to its session. The caller need not wait for that: the next hook does.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.resources import PACKAGE
from zmem.system.config import Config

MAX_INPUT = 32 << 20  # bytes of a hook's payload; hooks/zmem-launch.js has the same limit
HOOK_SECONDS = 1.5  # for a hook's reply, and for a command to be taken up
START_SECONDS = 60
AF_UNIX = 1  # which Windows' Python does not name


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
    """Return what a daemon's address file or record holds, or nothing if it cannot be read."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}


def exchange(
    config: Config, address: dict[str, Any], argv: list[str], body: bytes = b"", timeout: float = 30
) -> dict[str, Any]:
    """Send one request to the daemon and return its reply.

    The reply is empty if nothing listens at the address, and has the key `late` if time ran out.
    """
    if "token" not in address:
        return {}
    import _socket  # `socket` would add 6 ms to a command that takes 40

    begun = False
    with suppress(OSError, ValueError, KeyError):
        if "port" in address:
            family, place = _socket.AF_INET, ("127.0.0.1", address["port"])
        else:
            family, place = AF_UNIX, address["path"]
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
