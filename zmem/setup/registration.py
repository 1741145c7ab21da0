"""Registers the plugin with a host, and unregisters it, through the host's own commands."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess

from zmem.hosts.common.host import Host
from zmem.model.errors import ZmemError
from zmem.model.text import one_line
from zmem.setup import host_settings
from zmem.system.config import Config
from zmem.system.processes import ProgramFailed, run_program

TIMEOUT = 120
ALREADY_GONE = ("not found", "not configured", "not installed", "not registered")
ALREADY_THERE = ("already added", "already registered")


def is_installed(host: Host, config: Config) -> bool:
    """Return whether the host's program is on the PATH or, where setup needs no program, whether its folder exists."""
    if host.plugin.hooks_file and host.home(config).is_dir():
        return True
    return bool(shutil.which(host.name, path=config.env.get("PATH")))


def register(host: Host, plugin: Path, config: Config) -> str:
    """Make a host load the plugin from a folder, and return what to tell the user."""
    if host.plugin.register:
        return host.plugin.register(config, plugin, partial(_run_host, host))
    for step in host.plugin.add:
        try:
            _run_step(host, step, plugin, config)
        except ZmemError as error:
            if not any(sign in str(error) for sign in ALREADY_THERE):
                raise
            # It was added by hand from a clone, or by an earlier setup. This copy takes over.
            _run_step(host, host.plugin.remove[-1], plugin, config)
            _run_step(host, step, plugin, config)
    host_settings.add_hooks(host, plugin, config)
    return host.plugin.afterwards


def unregister(host: Host, plugin: Path, config: Config) -> list[str]:
    """Undo `register`, and return the steps that failed. One that the user has done by hand is no failure."""
    if host.plugin.unregister:
        return host.plugin.unregister(config, partial(_run_host, host)) + host_settings.remove(host, config)
    failures = []
    for step in host.plugin.remove:
        try:
            _run_step(host, step, plugin, config)
        except ZmemError as error:
            if not any(sign in str(error) for sign in ALREADY_GONE):
                failures.append(str(error))
    return failures + host_settings.remove(host, config)


def _run_step(host: Host, step: str, plugin: Path, config: Config) -> None:
    _run_host(host, [str(plugin) if word == "{}" else word for word in step.split()], config.env)


def _run_host(
    host: Host, arguments: Sequence[str], env: Mapping[str, str], cwd: Path | None = None
) -> CompletedProcess[str]:
    """Run a host's program. If it fails, raise an error that names the command."""
    program, step = shutil.which(host.name, path=env.get("PATH")), f"`{host.name} {' '.join(arguments)}`"
    if not program:
        raise ZmemError(f"{step} did not run: {host.name} is not on the PATH")
    try:
        done = run_program([program, *arguments], timeout=TIMEOUT, env=env, cwd=cwd)
    except ProgramFailed as error:
        raise ZmemError(f"{step} did not run: {error}") from error
    if done.returncode:
        raise ZmemError(f"{step} failed: {one_line(done.stderr or done.stdout)[:300]}")
    return done
