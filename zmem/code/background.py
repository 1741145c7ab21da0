"""A scan in a process of its own, for a caller that cannot wait."""

from __future__ import annotations

import subprocess
import threading
from contextlib import suppress
from typing import Any

from zmem.code.brief_file import require_project
from zmem.code.index import CodeIndex
from zmem.model.errors import ZmemError
from zmem.system.daemon_client import spawn

WAIT = 1.0  # seconds; a rescan usually ends within it
_started: dict[str, subprocess.Popen[bytes]] = {}  # those whose end has not been reported
_lock = threading.Lock()


def start_or_report(index: CodeIndex) -> dict[str, Any]:
    """Start a scan in the background unless one is running, wait briefly, and return the index's state."""
    require_project(index.store)
    with _lock:
        if index.key not in _started:
            if (status := index.status())["scanning"]:
                return {"state": "scanning"} | status
            _started[index.key] = spawn(index.store.config, "scan", str(index.root))
        with suppress(subprocess.TimeoutExpired):
            _started[index.key].wait(WAIT)
        if _started[index.key].returncode is None:
            return {"state": "scanning"} | index.status()
        if _started.pop(index.key).returncode:
            raise ZmemError(f"the scan failed; `zmem scan` in {index.root} says why")
    return {"state": "done"} | index.status()
