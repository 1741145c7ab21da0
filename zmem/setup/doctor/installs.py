"""Which copy of zmem each host really runs, from the host's own files."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zmem.hosts.history import field, text_of
from zmem.hosts.homes import claude_home, codex_home, hermes_home, zcode_home
from zmem.model.errors import ZmemError
from zmem.system.config import Config
from zmem.system.files import read_json, read_text


class Install(NamedTuple):
    folder: Path
    switch_on: str = ""  # how, if the host has it switched off

    @property
    def version(self) -> str:
        return version_of(self.folder)


def json_at(path: Path, *keys: str) -> Any:
    with suppress(OSError, ZmemError):
        return field(read_json(path), *keys)
    return None


def object_at(path: Path, *keys: str) -> dict[str, Any]:
    value = json_at(path, *keys)
    return value if isinstance(value, dict) else {}


def text_at(path: Path) -> str:
    with suppress(OSError, ZmemError):
        return read_text(path)
    return ""


def version_of(folder: Path) -> str:
    stated = re.search(r"(?m)^version:\s*['\"]?([\w.+-]+)", text_at(folder / "plugin.yaml"))
    manifests = (text_of(json_at(folder / name, "version")) for name in ("plugin.json", ".claude-plugin/plugin.json"))
    return stated[1] if stated else next(filter(None, manifests), "")


def codex_tables(config: Config) -> dict[str, str]:
    """The tables of config.toml as Codex writes them, by their names without quotes. Python 3.9 has no TOML reader."""
    parts = re.split(r"(?m)^[ \t]*\[(.+?)\][ \t]*(?:#.*)?\r?$", text_at(codex_home(config) / "config.toml"))
    return {re.sub("[\"']", "", name).strip(): body for name, body in zip(parts[1::2], parts[2::2])}


def is_disabled(table: str) -> bool:
    return bool(re.search(r"(?m)^\s*enabled\s*=\s*false", table))


def _claude(config: Config) -> Install | None:
    home = claude_home(config)
    for name, entries in object_at(home / "plugins/installed_plugins.json", "plugins").items():
        if name.startswith("zmem@") and entries:
            catalog = json_at(home / "plugins/known_marketplaces.json", name.partition("@")[2])
            folder = field(entries[0] if isinstance(entries, list) else entries, "installPath")
            if field(catalog, "source", "source") == "directory":  # it then runs from there, not from its cache
                folder = field(catalog, "source", "path")
            off = json_at(home / "settings.json", "enabledPlugins", name) is False
            return Install(Path(text_of(folder)), f"run `claude plugin enable {name}`" * off)
    return None


def _codex(config: Config) -> Install | None:
    home = codex_home(config)
    folder = max(home.glob("plugins/cache/*/zmem/*/"), key=os.path.getmtime, default=None)
    if not folder:
        return None
    name = f"zmem@{folder.parents[1].name}"
    off = is_disabled(codex_tables(config).get(f"plugins.{name}", ""))
    return Install(folder, f'set enabled = true under [plugins."{name}"] in {home / "config.toml"}' * off)


def _zcode(config: Config) -> Install | None:
    home = zcode_home(config) / "cli"
    listed = json_at(home / "config.json", "plugins", "dirs")
    folders = [config.expand(text_of(each)) for each in listed] if isinstance(listed, list) else []
    copies = [path for depth in range(1, 5) for path in home.glob(f"plugins/{'*/' * depth}.zcode-plugin")]
    folders += [path.parent for path in sorted(copies, key=os.path.getmtime, reverse=True)]
    ours = (folder for folder in folders if json_at(folder / ".zcode-plugin/plugin.json", "name") == "zmem")
    return next(map(Install, ours), None)


def _hermes(config: Config) -> Install | None:
    home = hermes_home(config)
    folder = home / "plugins/zmem"
    if not os.path.lexists(folder):
        earlier = home / "plugins/memory/zmem"
        return (
            Install(earlier, "Hermes does not look there; run `zmem setup --host hermes`") if earlier.exists() else None
        )
    memory = re.search(r"(?m)^memory:.*(?:\n(?:[ \t#].*|\r?)$)*", text_at(home / "config.yaml"))
    chosen = memory and re.search(r"(?m)^[^#\n]*\bprovider:\s*['\"]?zmem(?![\w-])", memory[0])
    return Install(folder, "" if chosen else "run `hermes config set memory.provider zmem`")


FINDERS = {"claude": _claude, "codex": _codex, "zcode": _zcode, "hermes": _hermes}
