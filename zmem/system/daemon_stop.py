"""Ends a daemon: by asking it, and by force if it does not answer."""

from __future__ import annotations

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.model.errors import Busy, ZmemError
from zmem.system.config import Config
from zmem.system.daemon_protocol import START_SECONDS, exchange, older_daemons, read_address, record_file
from zmem.system.files import locked
from zmem.system.processes import ProgramFailed, run_program

ANSWER_SECONDS = 3
LEAVE_SECONDS = 20  # it finishes the requests that it has, and a command may wait 15 s for a lock


def start_time(pid: int) -> str:
    """Return when a process started, which tells it from a later one with the same id. Empty if that is unknown."""
    with suppress(OSError, ProgramFailed):
        if sys.platform == "linux":
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19].decode()
        if sys.platform != "win32":
            command = ["/bin/ps", "-o", "lstart=", "-p", str(pid)]
            return run_program(command, env={"TZ": "UTC"}, timeout=ANSWER_SECONDS).stdout.strip()
    return ""


def end(config: Config, record: Path) -> bool:
    """End the daemon that wrote this record, wait until it is gone, and return whether it was running."""
    running = not _has_left(record, 0)
    if running:
        address = read_address(record)
        answered = exchange(config, address, ["stop"], timeout=ANSWER_SECONDS).get("pid")
        if not _has_left(record, LEAVE_SECONDS if answered else 0.2):
            kill(record)
    _tidy(record)
    return running


def _tidy(record: Path) -> None:
    """Remove the files of a daemon that is gone, unless a successor has started."""
    if record.exists():
        with suppress(OSError, Busy), locked(record.with_suffix(".lock")):
            for suffix in (".json", ".pid", ".sock", ".started"):
                record.with_suffix(suffix).unlink(missing_ok=True)


def end_older(config: Config) -> bool:
    """End the daemons that zmem 1.0 started for this store, and return whether any was running."""
    ended = [end(config, record) for record in older_daemons(config)]
    return any(ended)


def check(config: Config) -> dict[str, Any]:
    """Return what the daemon says of itself, or nothing. One that is frozen or runs other code is ended instead."""
    record = record_file(config)
    address = read_address(record)
    if not address:
        return {}
    if _has_left(record, 0):
        _tidy(record)
        return {}
    if "token" not in address and abs(time.time() - address.get("since", 0)) < START_SECONDS:
        return {}  # it is loading the model
    reply = exchange(config, address, ["status"], timeout=ANSWER_SECONDS)
    if reply.get("pid"):
        return reply
    if not _has_left(record, 0.2 if reply.get("late") else LEAVE_SECONDS, address):
        kill(record)
    _tidy(record)
    return {"ended": True}


def _has_left(record: Path, wait: float, address: dict[str, Any] | None = None) -> bool:
    """Return whether the daemon's lock, which it holds for life, is free or has passed to a successor."""
    lock, deadline = record.with_suffix(".lock"), time.monotonic() + wait
    pid = (address or read_address(record)).get("pid")
    while lock.exists() and read_address(record).get("pid") in (pid, None):
        try:
            with locked(lock):
                return True
        except Busy:
            if time.monotonic() >= deadline:
                return False
        except OSError:  # on a read-only disk the lock cannot be tried
            return not _listener(read_address(record))
        time.sleep(0.02)
    return True


def kill(record: Path) -> None:
    """End the daemon by force. No process gets a signal unless it is known to be that daemon."""
    address = read_address(record)
    pid = address.get("pid")
    if not isinstance(pid, int) or start_time(pid) != address.get("started"):
        pid = _listener(address)
    if pid > 0:
        with suppress(OSError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))  # a stopped process acts on no other signal
    if not _has_left(record, ANSWER_SECONDS):
        raise ZmemError(
            "a zmem daemon does not answer and could not be ended; "
            f"end the `daemon run` process that holds {record.with_suffix('.lock')}"
        )


def _listener(address: dict[str, Any]) -> int:
    """Return the id of the process behind a socket, where the system tells; otherwise 0. zmem 1.0 recorded none."""
    if sys.platform != "win32":
        with suppress(OSError, KeyError), socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            probe.connect(address["path"])
            if sys.platform == "linux":
                return int.from_bytes(probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)[:4], sys.byteorder)
            if sys.platform == "darwin":
                return probe.getsockopt(0, 2)  # SOL_LOCAL and LOCAL_PEERPID, which Python does not name
    return 0
