"""Whether a host's own memory is on. zmem says so, and never switches it off."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from zmem.hosts.history import field
from zmem.hosts.homes import claude_home, codex_home, hermes_home, zcode_home
from zmem.model.errors import ZmemError
from zmem.system.config import Config
from zmem.system.files import read_json, read_text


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


def _text(path: Path) -> str:
    """Without comments. The standard library of Python 3.9 reads neither TOML nor YAML, and one switch needs little."""
    with suppress(OSError, ZmemError):
        return re.sub(r"(?m)(^|[ \t])#.*", "", read_text(path))
    return ""


def _codex(config: Config, project: Path) -> str:
    file, table = codex_home(config) / "config.toml", ""
    for line in re.sub(r"""[ \t"']""", "", _text(file)).split("\n"):
        if line.startswith("["):
            table = line.strip("[]") + "."
        elif re.match(r"features(\.|=\{(.*,)?)memories=true", table + line):
            return f"set memories = false under [features] in {file}"
    return ""


def _zcode(config: Config, project: Path) -> str:
    file = zcode_home(config) / "cli" / "config.json"
    if _setting(file, "features", "memory") is False and _setting(file, "memory", "use") is False:
        return ""
    return f'set "features": {{"memory": false}} and "memory": {{"use": false}} in {file}'


def _hermes(config: Config, project: Path) -> str:
    file = hermes_home(config) / "config.yaml"
    section = "".join(re.findall(r"(?m)^memory:.*(?:\n(?:[ \t].*)?$)*", _text(file)))
    keys = ("memory_enabled", "user_profile_enabled")
    on = [key for key in keys if not re.search(rf"(?i)\b{key}: +(false|no|off)\b", section)]
    return f"set {' and '.join(f'memory.{key}' for key in on)} to false in {file}" if on else ""


def how_to_switch_off(host: str, config: Config, project: Path) -> str:
    """Empty if it is off already."""
    checks = {"claude": _claude, "codex": _codex, "zcode": _zcode, "hermes": _hermes}
    return checks[host](config, project) if host in checks else ""
