"""Making hosts load the plugin, through their own commands."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import ZmemError
from zmem.setup.running import run_host
from zmem.system.config import Config


class Registration(NamedTuple):
    add: tuple[str, ...]  # arguments of the host's program; {} is the plugin's folder
    remove: tuple[str, ...]
    afterwards: str = ""


REGISTRATIONS = {
    "claude": Registration(
        ("plugin marketplace add {}", "plugin install zmem@zmem"),
        ("plugin uninstall zmem@zmem", "plugin marketplace remove zmem"),
        "It takes effect in new sessions.",
    ),
    "codex": Registration(
        ("plugin marketplace add {}", "plugin add zmem@zmem"),
        ("plugin remove zmem@zmem", "plugin marketplace remove zmem"),
        "Start `codex` and trust zmem's hooks when it asks, now and after each upgrade: until then it skips them, "
        "and `codex exec` does so silently.",
    ),
    "zcode": Registration(
        ("plugins marketplace add {}", "plugins install zmem@zmem --scope user"),
        ("plugins uninstall zmem@zmem", "plugins marketplace remove zmem"),
        "It takes effect in new sessions.",
    ),
}
HOSTS = (*REGISTRATIONS, "hermes")  # Hermes has no command for it
ALREADY_GONE = ("not found", "not configured", "not installed")


def program_of(host: str, config: Config) -> str | None:
    return shutil.which(host, path=config.env.get("PATH"))


def _run(host: str, step: str, plugin: Path, config: Config) -> None:
    run_host(host, [str(plugin) if word == "{}" else word for word in step.split()], config.env)


def register(host: str, plugin: Path, config: Config) -> str:
    """Returns what to tell the user."""
    if host not in REGISTRATIONS:
        from zmem.setup import hermes

        return hermes.register(plugin, config)
    for step in REGISTRATIONS[host].add:
        try:
            _run(host, step, plugin, config)
        except ZmemError as error:
            if "already added" not in str(error):  # by hand, from a clone: setup's copy takes over
                raise
            _run(host, REGISTRATIONS[host].remove[-1], plugin, config)
            _run(host, step, plugin, config)
    return REGISTRATIONS[host].afterwards


def unregister(host: str, plugin: Path, config: Config) -> list[str]:
    """Returns the steps that failed. One that the user has already done by hand is no failure."""
    if host not in REGISTRATIONS:
        from zmem.setup import hermes

        return hermes.unregister(plugin, config)
    failures = []
    for step in REGISTRATIONS[host].remove:
        try:
            _run(host, step, plugin, config)
        except ZmemError as error:
            if not any(sign in str(error) for sign in ALREADY_GONE):
                failures.append(str(error))
    return failures
