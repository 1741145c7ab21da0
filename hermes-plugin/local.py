"""The zmem on this machine, reached through its hook command."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from .place import Json, Place, Unavailable

HOOK_SECONDS = 6  # Hermes drops a prefetch after 8
TOOL_SECONDS = 30


def _data_folders(env: dict[str, str]) -> list[Path]:
    """Return the folders in which `zmem setup` may have put its copy of the plugin."""
    usual, recorded = Path.home() / ".zmem", {}
    with suppress(OSError, ValueError, TypeError):
        recorded = dict(json.loads((usual / "config.json").read_bytes()))
    stores = (env.get("ZMEM_STORE"), recorded.get("store"))
    folders = (env.get("ZMEM_DATA"), recorded.get("data"))
    named = [*(os.path.dirname(str(store)) for store in stores if store), *(str(each) for each in folders if each)]
    return [*(Path(os.path.expanduser(each)) for each in named), usual]


def find_command(env: dict[str, str]) -> list[str]:
    """Return the command that runs this machine's zmem, or an empty list if it has none."""
    named = [Path(os.path.expanduser(env["ZMEM_HOME"]))] if env.get("ZMEM_HOME") else []
    for root in (*named, Path(__file__).resolve().parents[1], *(data / "plugin" for data in _data_folders(env))):
        if os.path.isfile(root / "store.py") and os.path.isfile(root / "zmem" / "entry.py"):
            return [sys.executable, "-S", "-E", str(root / "store.py")]
    program = shutil.which("zmem")
    return [program] if program else []


def is_switched_off(place: Place) -> bool:
    """Return whether this machine has a zmem that is off in the place, or that cannot say that it is on."""
    command = find_command(place.env)
    if not command:
        return False
    try:
        done = subprocess.run(
            [*command, "path", "--json"],
            cwd=place.directory,
            env=place.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=HOOK_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        return not json.loads(done.stdout).get("enabled", True)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return True


class Local:
    """Calls this machine's zmem, one process for each call."""

    def hook(self, verb: str, place: Place, payload: Json, seconds: float = HOOK_SECONDS) -> Json:
        """Run a hook, and return its output. Raises `Unavailable` if there is none."""
        command = find_command(place.env)
        if not command:
            raise Unavailable("zmem is not installed here; run `zmem setup`, or set ZMEM_URL and ZMEM_TOKEN")
        payload = payload | {"session_id": place.session, "cwd": str(place.directory)}
        if place.namespace:
            payload |= {"namespace": place.namespace, "guest": bool(place.guest)}
        try:
            done = subprocess.run(
                [*command, "hook", verb, "hermes"],
                env=place.env,
                input=json.dumps(payload).encode(),
                capture_output=True,
                timeout=seconds,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            return dict(json.loads(done.stdout))
        except subprocess.TimeoutExpired as error:
            raise Unavailable(f"zmem did not answer in {seconds:g} seconds") from error
        except (OSError, ValueError, TypeError) as error:
            raise Unavailable("zmem could not be run; see `zmem doctor`") from error

    def tool(self, name: str, place: Place, arguments: Json) -> Json:
        """Run one of zmem's tools, and return its result."""
        reply = self.hook("tool", place, {"tool": name, "arguments": arguments}, TOOL_SECONDS)
        return dict(reply.get("result") or {"error": "zmem is switched off here, or not working; see `zmem doctor`"})
