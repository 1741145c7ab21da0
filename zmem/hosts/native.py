"""Whether a host's own memory is on. zmem says so, and never switches it off."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from zmem.config import Config
from zmem.errors import ZmemError
from zmem.files import read_json
from zmem.history.events import field
from zmem.homes import claude_home


def _setting(path: Path, *keys: str) -> object:
    with suppress(OSError, ZmemError):  # the host itself reports a settings file that it cannot read
        return field(read_json(path), *keys)
    return None


def _claude(config: Config, project: Path) -> str:
    files = (
        project / ".claude/settings.local.json",
        project / ".claude/settings.json",
        claude_home(config) / "settings.json",
    )
    chosen = next(
        (value for value in (_setting(path, "autoMemoryEnabled") for path in files) if value is not None), True
    )
    if chosen and config.env.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "").lower() not in ("1", "true"):
        return f'set "autoMemoryEnabled": false in {files[-1]}'
    return ""


def how_to_switch_off(host: str, config: Config, project: Path) -> str:
    """Empty if it is off already."""
    checks = {"claude": _claude}
    return checks[host](config, project) if host in checks else ""
