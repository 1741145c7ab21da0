"""Making Hermes load the provider and its hooks. Its config.yaml is changed through its own commands."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from zmem.hosts.homes import hermes_home
from zmem.model.errors import Refused, ZmemError
from zmem.setup.running import run_host
from zmem.system.config import Config
from zmem.system.files import read_text

NAME = "zmem"


def folder_of(config: Config) -> Path:
    return hermes_home(config) / "plugins" / NAME


def register(plugin: Path, config: Config) -> str:
    """Returns what to tell the user."""
    provider = _provider(config)
    settings = hermes_home(config) / "config.yaml"
    kept = settings.with_name("config.yaml.before-zmem")
    try:
        _place(plugin / "hermes-plugin", folder_of(config))
        commented = settings.is_file() and b"#" in settings.read_bytes() and not kept.exists()
        if commented:
            shutil.copy(settings, kept)
    except OSError as error:
        raise ZmemError(f"the provider could not be put in {folder_of(config)}: {error}") from error
    _hermes(config, "plugins", "enable", NAME, "--no-allow-tool-override")
    if not provider:
        _hermes(config, "config", "set", "memory.provider", NAME)
    note = f" Hermes drops comments when it saves its settings; the earlier file is {kept}." * commented
    if provider not in ("", NAME):
        switch = f"`hermes config set memory.provider {NAME}`"
        return f"Hermes has one memory provider at a time, and still uses {provider}; to switch, run {switch}.{note}"
    return f"It takes effect in new sessions.{note}"


def unregister(plugin: Path, config: Config) -> list[str]:
    """Returns the steps that failed."""
    folder, failures = folder_of(config), []
    if not _is_ours(folder):
        return []
    try:
        if _provider(config) == NAME:
            _hermes(config, "config", "unset", "memory.provider")
        if folder.exists():
            _hermes(config, "plugins", "disable", NAME)
    except ZmemError as error:
        failures.append(str(error))
    try:
        _remove(folder)
    except OSError as error:
        failures.append(f"{folder} could not be removed: {error}")
    return failures


def _is_ours(folder: Path) -> bool:
    """ZMem 0.8's provider counts, and so does a link to a clone that is gone."""
    manifest = folder / "plugin.yaml"
    if manifest.is_file():
        return bool(re.search(rf"^name:\W*{NAME}\W*$", read_text(manifest), re.MULTILINE))
    return folder.is_symlink() and not folder.exists()


def _remove(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder)


def _place(source: Path, folder: Path) -> None:
    if _is_ours(folder):
        _remove(folder)
    elif os.path.lexists(folder):
        raise Refused(f"{folder} is not zmem's provider; move it away, and run setup again")
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.symlink_to(source, target_is_directory=True)
    except OSError:  # on Windows, links need a privilege
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))


def _provider(config: Config) -> str:
    done = _hermes(config, "config", "get", "memory.provider")
    if "Failed to parse" in done.stderr:  # asked to save a setting now, Hermes would start the file afresh
        raise Refused(f"{hermes_home(config) / 'config.yaml'} is not valid YAML; mend it, and run this again")
    name = done.stdout.strip().rpartition("\n")[2]
    return "" if name.lower() in ("null", "none") else name


def _hermes(config: Config, *arguments: str) -> subprocess.CompletedProcess[str]:
    return run_host("hermes", arguments, config.env | {"HERMES_HOME": str(hermes_home(config))})
