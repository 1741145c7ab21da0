"""Where things are and what is set: the environment, over `config.json`, over the defaults."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zmem.errors import Refused
from zmem.files import locked, read_json, read_text, write_text
from zmem.settings import SETTINGS, convert, setting_name

PLUGIN_OPTION = "CLAUDE_PLUGIN_OPTION_STOREDIRECTORY"
TRUSTED = "trusted_records"
STORE_NAME = "store.sqlite"
# These describe the machine, so every store takes them from ~/.zmem/config.json.
MACHINE_SETTINGS = ("data", "store", "python", "models_dir")


class Config:
    _ignored: tuple[str, ...] = ()

    def __init__(self, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> None:
        self._cwd = cwd or Path()
        self.env = dict(os.environ if env is None else env)
        self.home = Path(self.env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())
        self.machine_file = self.home / ".zmem" / "config.json"
        machine = _read(self.machine_file)
        self.store = self._find_store(machine)
        self.data = self.store.parent
        self.file = self.data / "config.json"
        inherited = {name: machine[name] for name in MACHINE_SETTINGS if name in machine}
        self.saved = machine if self.file == self.machine_file else inherited | _read(self.file)

    def _find_store(self, machine: Mapping[str, Any]) -> Path:
        env = self.env
        for file, folder in (
            (env.get("ZMEM_STORE"), env.get("ZMEM_DATA") or env.get(PLUGIN_OPTION)),
            (machine.get("store"), machine.get("data")),
        ):
            if file or folder:
                return self.expand(str(file)) if file else self.expand(str(folder)) / STORE_NAME
        usual = self.machine_file.with_name(STORE_NAME)
        if usual.exists() or usual.with_name("backups").exists():
            return usual
        # ZMem 0.8 kept stores in these places. None is ever made there: hosts delete a plugin's data with it.
        earlier = [Path(env[name], STORE_NAME) for name in ("CLAUDE_PLUGIN_DATA", "ZCODE_PLUGIN_DATA") if env.get(name)]
        earlier.append(self.home / ".zcode/memory" / STORE_NAME)
        earlier += sorted(self.home.glob(f".zcode/cli/plugins/data/*zmem*/{STORE_NAME}"), key=os.path.getmtime)[::-1]
        return next((path for path in earlier if path.exists()), usual)

    def fresh(self) -> Config:
        """With what `config.json` says now."""
        return Config(self.env, self._cwd).without(*self._ignored)

    def without(self, *names: str) -> Config:
        """With these settings at their defaults, wherever they are set."""
        other = object.__new__(Config)
        other.__dict__.update(self.__dict__, env=dict(self.env), _ignored=(*self._ignored, *names))
        return other

    def expand(self, path: str) -> Path:
        if path == "~" or path.startswith(("~/", "~\\")):
            return self.home / path[2:]
        return Path(path if path.startswith(("\\\\", "//")) else os.path.abspath(self._cwd / path))

    def get(self, name: str) -> str | float | bool:
        raw: object = self.env.get(f"ZMEM_{name.upper()}")
        if raw is None or (raw == "" and name != "proxy_forge_host"):
            raw = self.saved.get(name)
        if raw is None or name in self._ignored:
            return SETTINGS[name].default
        return convert(name, json.dumps(raw) if isinstance(raw, dict) else raw)

    def text(self, name: str) -> str:
        return str(self.get(name))

    def number(self, name: str) -> float:
        return float(self.get(name))

    def flag(self, name: str) -> bool:
        return bool(self.get(name))

    def _path(self, name: str, default: str) -> Path:
        return self.expand(self.text(name)) if self.text(name) else self.data / default

    @property
    def core(self) -> Path:
        return self._path("core_md", "core.md")

    @property
    def models(self) -> Path:
        return self._path("models_dir", "models")

    @property
    def backups(self) -> Path:
        return self._path("backup_dir", "backups")

    @property
    def log(self) -> Path:
        return self.data / "zmem-bg.log"

    @property
    def fixed_token(self) -> str:
        if self.text("mcp_token") or not self.text("mcp_token_file"):
            return self.text("mcp_token")
        return read_text(self.expand(self.text("mcp_token_file")), 4096).strip()

    def lock(self, name: str) -> Path:
        return self.data / "run" / f"{name}.lock"

    @property
    def projects(self) -> dict[str, bool]:
        """The namespaces that the user has switched on or off."""
        switches = self.saved.get("projects", {})
        if not isinstance(switches, dict):
            raise Refused(f'{self.file}: "projects" must be an object of namespace to true or false')
        return switches

    @property
    def trusted(self) -> dict[str, str]:
        """The folders whose records the user trusts, each with the project that it then held."""
        folders = self.saved.get(TRUSTED, {})
        if not isinstance(folders, dict):
            raise Refused(f'{self.file}: "{TRUSTED}" must be an object of folder to namespace')
        return folders

    def enabled(self, namespace: str) -> bool:
        return bool(self.projects.get(namespace, not self.flag("opt_in")))

    def save(self, name: str, value: object) -> None:
        """Record a setting for every host, whatever environment it passes on. None removes it."""
        path = self.machine_file if name in ("data", "store") else self.file
        with locked(path.parent / "run" / "config.lock", wait=2):
            values = {key: kept for key, kept in (_read(path) | {name: value}).items() if kept is not None}
            write_text(path, json.dumps(values, indent=2) + "\n")
        self.saved = {key: kept for key, kept in (self.saved | {name: value}).items() if kept is not None}


def _read(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):
        return {}
    values = read_json(path, {})
    if not isinstance(values, dict):
        raise Refused(f'{path} must hold a JSON object, such as {{"daemon": false}}')
    return {setting_name(key): value for key, value in values.items()}
