"""Reads the settings and finds the store. The environment wins over `config.json`, which wins over the defaults.

`project` is imported where it is needed: a command that the daemon answers reads the settings, and needs no project.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zmem.model.errors import Refused, ZmemError
from zmem.system.files import locked, read_json, read_text, write_text
from zmem.system.settings import SETTINGS, convert, setting_name

if TYPE_CHECKING:
    from zmem.system.project import Project

PLUGIN_OPTION = "CLAUDE_PLUGIN_OPTION_STOREDIRECTORY"
TRUSTED = "trusted_records"
STORE_NAME = "store.sqlite"
SWITCH_KEYS = ("projects", "folders")
OTHER_KEYS = (*SWITCH_KEYS, TRUSTED)  # what config.json may hold beside the settings
_BY_LETTERS = {name.replace("_", ""): name for name in (*SETTINGS, *OTHER_KEYS)}
# These describe the machine, so every store takes them from ~/.zmem/config.json.
MACHINE_SETTINGS = ("data", "store", "python", "models_dir")


class Config:
    """The settings of one process, and the places of the store and the files beside it."""

    _ignored: tuple[str, ...] = ()

    def __init__(
        self, env: Mapping[str, str] | None = None, cwd: Path | None = None, *, follow_move: bool = True
    ) -> None:
        """Read the configuration for an environment, by default this process's.

        With `follow_move`, a variable that names the place from which the store was moved leads to the new place.
        """
        self._cwd, self._follow_move = cwd or Path(), follow_move
        self.env = dict(os.environ if env is None else env)
        self.home = Path(self.env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())
        self.machine_file = self.home / ".zmem" / "config.json"
        for variable in [each for each in self.env if each.startswith("ZMEM_")]:
            if meant_key(variable) in SETTINGS:
                self.env.setdefault(f"ZMEM_{meant_key(variable).upper()}", self.env[variable])
        machine = read_config(self.machine_file)
        self.recorded_store = self._recorded_store(machine)  # the one in use where no variable names another
        self.store = self._find_store()
        self.data = self.store.parent
        self.file = self.data / "config.json"
        recorded_file = self.recorded_store.with_name("config.json")
        self._files = {self.machine_file: machine}
        self._files |= {path: read_config(path) for path in (recorded_file, self.file) if path != self.machine_file}
        inherited = {name: machine[name] for name in MACHINE_SETTINGS if name in machine}
        if "opt_in" in self._files[recorded_file]:  # another data directory switches no project on
            inherited["opt_in"] = self._files[recorded_file]["opt_in"]
        self.saved = inherited | self._files[self.file]

    def _find_store(self) -> Path:
        """Return the store to use: that of a variable, of the plugin's option, or the recorded one."""
        named = self.store_at(self.env.get("ZMEM_STORE"), self.env.get("ZMEM_DATA"))
        if named:
            if self._follow_move and not os.path.exists(named) and os.path.isfile(moved_marker(named)):
                return self.recorded_store
            return named
        option = self.store_at(None, self.env.get(PLUGIN_OPTION))
        if option and (os.path.exists(option) or not os.path.exists(self.recorded_store)):
            return option
        return self.recorded_store  # until the memories are moved, an option would open sessions empty

    def store_at(self, file: object, folder: object) -> Path | None:
        """Return the store that a value of `store`, or else one of `data`, names."""
        if file and isinstance(file, str):
            return self.expand(file)
        return self.expand(folder) / STORE_NAME if folder and isinstance(folder, str) else None

    def _recorded_store(self, machine: Mapping[str, Any]) -> Path:
        """Return the store that `~/.zmem/config.json` names, or else the first usual place that has one."""
        env = self.env
        if recorded := self.store_at(machine.get("store"), machine.get("data")):
            return recorded
        usual = self.machine_file.with_name(STORE_NAME)
        if usual.exists() or usual.with_name("backups").exists():
            return usual
        # ZMem 0.8 kept stores in these places. None is ever made there: hosts delete a plugin's data with it.
        earlier = [Path(env[name], STORE_NAME) for name in ("CLAUDE_PLUGIN_DATA", "ZCODE_PLUGIN_DATA") if env.get(name)]
        earlier.append(self.home / ".zcode/memory" / STORE_NAME)
        earlier += sorted(self.home.glob(f".zcode/cli/plugins/data/*zmem*/{STORE_NAME}"), key=os.path.getmtime)[::-1]
        return next((path for path in earlier if path.exists()), usual)

    def fresh(self) -> Config:
        """Return this configuration with its files read again."""
        return Config(self.env, self._cwd, follow_move=self._follow_move).without(*self._ignored)

    def with_settings(self, **values: str | float | bool) -> Config:
        """Return a copy with these settings changed. They outlast `fresh()`, and reach the processes that it starts."""
        other = self.without()
        for name, value in values.items():
            convert(name, value)  # refuses a bad value now, not when it is first read
            other.env[f"ZMEM_{name.upper()}"] = str(value)
        other._ignored = tuple(name for name in self._ignored if name not in values)
        return other

    def without(self, *names: str) -> Config:
        """Return a copy in which these settings have their defaults, wherever they are set."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, env=dict(self.env), _ignored=(*self._ignored, *names))
        return other

    def expand(self, path: str) -> Path:
        """Return a path from a setting as an absolute one, with `~` expanded."""
        if path == "~" or path.startswith(("~/", "~\\")):
            return self.home / path[2:]
        return Path(path if path.startswith(("\\\\", "//")) else os.path.abspath(self._cwd / path))

    def get(self, name: str) -> str | float | bool:
        """Return a setting's value, as the type of its default. Raises `Refused` for a bad value."""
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
        """The server's token from the setting `mcp_token`, or else from the file that `mcp_token_file` names."""
        if self.text("mcp_token") or not self.text("mcp_token_file"):
            return self.text("mcp_token")
        return read_text(self.expand(self.text("mcp_token_file")), 4096).strip()

    def lock(self, name: str) -> Path:
        """Return the path of the lock file with this name."""
        return self.data / "run" / f"{name}.lock"

    def project(self, directory: Path) -> Project:
        """Return the project that a directory belongs to."""
        from zmem.system.project import find_project

        return find_project(directory, self.text("proxy_forge_host"), self.env)

    def migration_aliases(self) -> dict[str, str]:
        """Return the setting `ns_migration_map` as old namespace to new. A folder stands for its project."""
        from zmem.system.project import is_folder_name, migration_map

        aliases = {}
        for old, new in migration_map(self.text("ns_migration_map")).items():
            if not is_folder_name(new):
                aliases[old] = new
            elif os.path.isdir(folder := self.expand(new)):
                # zmem 1.0 took the path for a namespace, and filed memories under it.
                aliases[old] = aliases[new] = self.project(folder).namespace
        return aliases

    @cached_property
    def projects(self) -> dict[str, bool]:
        """The namespaces that the user has switched on or off. Where two files disagree, off wins."""
        switches: dict[str, bool] = {}
        for given in self._objects("projects"):
            for name, value in given.items():
                switches[name] = switches.get(name, True) and bool(_as_switch(value))
        return switches

    @cached_property
    def switch_keys(self) -> dict[str, list[str]]:
        """The keys of `projects`, by the namespace that they mean. A user may spell one project in several ways."""
        from zmem.system.project import canonical_namespace

        keys: dict[str, list[str]] = {}
        for key in self.projects:
            name = str(self.expand(key)) if key.startswith("~") else key
            keys.setdefault(canonical_namespace(name), []).append(key)
        return keys

    @cached_property
    def folders(self) -> dict[str, str]:
        """The folders in which a switch was set, each with the namespace of that switch."""
        return {path: str(name) for given in self._objects("folders")[::-1] for path, name in given.items()}

    def _objects(self, key: str) -> list[dict[str, Any]]:
        """Return the JSON object that each configuration file has under a key."""
        return [values[key] for values in self._files.values() if isinstance(values.get(key), dict)]

    def save_switches(self, projects: Mapping[str, bool], folders: Mapping[str, str | None]) -> None:
        """Record switches beside the store and in ~/.zmem, so that they outlast a change or a loss of either."""
        for path in sorted(self._files, key=lambda path: path != self.file):
            try:
                with locked(path.parent / "run" / "config.lock", wait=2):
                    values = read_config(path)
                    for key, changes in zip(SWITCH_KEYS, (projects, folders)):
                        before = values.get(key) or {}
                        if not isinstance(before, dict):
                            raise Refused(f'{path}: "{key}" must be an object; correct it, or remove it')
                        values[key] = _without_none(before | dict(changes)) or None
                    self._write(path, values)
            except OSError:
                if path == self.file:  # the home may be read-only, as in a container
                    raise

    def faults(self) -> list[str]:
        """Return a sentence for each thing in the configuration that cannot be understood."""
        faults = []
        for path, values in self._files.items():
            read = [key for key in values if path == self.file or key in (*MACHINE_SETTINGS, *SWITCH_KEYS)]
            faults += [f"{path}: {fault}" for key in read if (fault := _fault(key, values[key]))]
        for name in SETTINGS:
            if value := self.env.get(f"ZMEM_{name.upper()}"):
                faults += filter(None, [_fault(name, value)])
        return faults

    def check(self) -> None:
        """Refuse a configuration that cannot be understood: it may have been meant to switch capture off."""
        if faults := self.faults():
            raise Refused(f"{'; '.join(faults[:3])}. Nothing is captured until that is corrected")

    @property
    def trusted(self) -> dict[str, str]:
        """The folders whose records the user trusts, each with the project that it then held."""
        folders = self.saved.get(TRUSTED, {})
        if not isinstance(folders, dict):
            raise Refused(f'{self.file}: "{TRUSTED}" must be an object of folder to namespace')
        return folders

    def save(self, name: str, value: object) -> None:
        """Record a setting for every host, whatever environment it passes on. None removes it."""
        self.save_in(self.machine_file if name in ("data", "store") else self.file, {name: value})
        self.saved = _without_none(self.saved | {name: value})

    def save_in(self, path: Path, changes: Mapping[str, object]) -> None:
        """Change some keys of one configuration file in one step. None removes a key."""
        with locked(path.parent / "run" / "config.lock", wait=2):
            self._write(path, read_config(path) | dict(changes))

    def _write(self, path: Path, values: Mapping[str, Any]) -> None:
        values = _without_none(values)
        write_text(path, json.dumps(values, indent=2) + "\n")
        if path in self._files:
            self._files = self._files | {path: values}
        for cached in (*SWITCH_KEYS, "switch_keys"):
            self.__dict__.pop(cached, None)


def moved_marker(store: Path) -> Path:
    """Return the file left where a store was, which sends a caller that still names that place to the new one."""
    return store.with_name(f"{store.name}.moved")


def meant_key(key: str) -> str:
    """Return the key of config.json that is meant, however its words are joined: `optIn` is `opt_in`."""
    name = setting_name(key)
    return _BY_LETTERS.get("".join(filter(str.isalnum, name)), name) if name[:1].isalpha() else key


def read_config(path: Path) -> dict[str, Any]:
    """Return what one configuration file holds, under the keys that are meant."""
    if not os.path.isfile(path):
        return {}
    values = read_json(path, {})
    if not isinstance(values, dict):
        raise Refused(f'{path} must hold a JSON object, such as {{"daemon": false}}')
    read: dict[str, Any] = {}
    for key, value in values.items():
        if read.setdefault(meant_key(key), value) != value:
            raise Refused(f"{path} gives {meant_key(key)[:40]} twice, with different values; remove one")
    return read


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _as_switch(value: object) -> bool | None:
    """Return a switch's value, read as any flag is, or None if it is neither on nor off."""
    with suppress(Refused):
        return bool(convert("opt_in", value))
    return None


def _fault(key: str, value: Any) -> str:
    """Return what is wrong with one entry, or nothing. A key such as `//` or `_comment` is a comment."""
    if value is None or not key[:1].isalpha():
        return ""
    if key in SETTINGS:
        wants_text = isinstance(SETTINGS[key].default, str)
        is_object = isinstance(value, dict) and key in ("ns_migration_map", "llm_prices")
        is_text = isinstance(value, str) or (SETTINGS[key].secret and type(value) is int)
        if wants_text and not (is_text or is_object):
            return f"the setting {key} must be a text in quotes"
        try:
            converted = convert(key, json.dumps(value) if is_object else value)
            if key == "ns_migration_map":
                from zmem.system.project import migration_map

                migration_map(str(converted))
        except ZmemError as error:
            return str(error)
    elif key not in OTHER_KEYS:
        from difflib import get_close_matches

        near = get_close_matches(key[:40], _BY_LETTERS.values(), 1)
        guess = f"rename it to {near[0]}, or " if near else ""
        return f"{key[:40]!r} is not a setting ({guess}remove it with `zmem config {key[:40]} --unset`)"
    elif not isinstance(value, dict):
        return f'"{key}" must be an object'
    elif key == "projects":
        for name, state in value.items():
            if _as_switch(state) is None:
                return f"{name[:200]} must be true or false"
    elif key == "folders" and not all(isinstance(name, str) for name in value.values()):
        return '"folders" must give a namespace for each folder; `zmem off` in a folder writes it'
    return ""
