"""The copy of the plugin that hosts run, and the `zmem` command that runs it. Both outlive the clone or the wheel."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from zmem.hosts.catalog import all_hosts
from zmem.model.errors import Refused
from zmem.resources import COMMAND_RECORD, PACKAGE, plugin_root
from zmem.setup import ownership
from zmem.system.config import Config
from zmem.system.files import private_dir, read_json, write_text

COMMON_FILES = ("store.py", "plugin.json", "hooks", "skills", "templates")  # each host adds its own
MARK = "written by zmem setup"


def installation(config: Config) -> Config:
    """Return the configuration whose data directory holds what setup installs.

    A setting or a host's option moves the store, but not that directory.
    """
    if config.env.get("ZMEM_DATA") or config.env.get("ZMEM_STORE"):
        return Config(config.env, follow_move=False)
    return Config(config.env | {"ZMEM_DATA": str(config.machine_file.parent)}, follow_move=False)


def folder_of(config: Config) -> Path:
    """Return the folder of the plugin's copy."""
    return config.data / "plugin"


def stage(config: Config) -> Path:
    """Copy the plugin into the data directory, in place of any earlier copy, and return its folder."""
    target, source = folder_of(config), plugin_root()
    if not source.is_dir():
        raise Refused("a bundle has no plugin files; run setup from a clone or an installed package")
    if target.exists() and target.samefile(source):
        return target
    ownership.check_free(target)
    fresh, old = private_dir(config.data) / ".plugin.new", config.data / ".plugin.old"
    for leftover in (fresh, old):
        shutil.rmtree(leftover, ignore_errors=True)
    skip = shutil.ignore_patterns("__pycache__", "plugin")
    ownership.claim(fresh)
    shutil.copytree(PACKAGE, fresh / "zmem", ignore=skip)
    plugins = [host.plugin for host in all_hosts()]
    for part in (*COMMON_FILES, *(name for plugin in plugins for name in plugin.files)):
        if (source / part).is_dir():
            shutil.copytree(source / part, fresh / part, ignore=skip)
        else:
            shutil.copy(source / part, fresh / part)
    if os.name == "nt" or not shutil.which("python3", path=config.env.get("PATH")):
        for servers in (fresh / plugin.mcp_file for plugin in plugins if plugin.mcp_file):
            # It names one program, where a hook tries several.
            servers.write_text(servers.read_text().replace('"python3"', json.dumps(sys.executable)))
    if target.exists():
        target.rename(old)
    fresh.rename(target)
    shutil.rmtree(old, ignore_errors=True)
    return target


def declare_servers(config: Config, python: str) -> None:
    """Add zmem's MCP server to the copy's manifests, for the hosts whose bare plugin has no packages to run one."""
    for plugin in (host.plugin for host in all_hosts()):
        if plugin.server:
            manifest = folder_of(config) / plugin.server.manifest
            root = f"${{{plugin.root_variable}}}" if plugin.root_variable else folder_of(config).as_posix()
            entry = {
                "command": python if os.path.isfile(python) else sys.executable,
                "args": [f"{root}/store.py", "mcp"],
            }
            servers = {"zmem": entry | dict(plugin.server.options)}
            write_text(manifest, json.dumps(read_json(manifest) | {"mcpServers": servers}, indent=2) + "\n")


def shim_of(config: Config) -> Path:
    """Return the path of the small script that is the `zmem` command."""
    return config.home / ".local" / "bin" / ("zmem.cmd" if os.name == "nt" else "zmem")


def is_our_shim(path: Path) -> bool:
    """Return whether setup wrote this script."""
    return path.is_file() and MARK.encode() in path.read_bytes()[:200]


def _record_command(config: Config, command: Path) -> None:
    """Note in the plugin's copy which `zmem` command is the same zmem, so that sessions can call it by that name."""
    (folder_of(config) / COMMAND_RECORD).write_bytes(os.fsencode(command))


def write_shim(config: Config) -> str:
    """Write the `zmem` command, unless there is another such as pip's, and return what to tell the user."""
    shim, existing = shim_of(config), shutil.which("zmem", path=config.env.get("PATH"))
    for other in (existing and Path(existing), shim):
        if other and other.exists() and not is_our_shim(other):
            if plugin_root() != PACKAGE.parent and PACKAGE.resolve().is_relative_to(other.resolve().parent.parent):
                _record_command(config, other)  # it came with this package
            return f"the command is {other}"
    python, script = config.text("python") or sys.executable, str(folder_of(config) / "store.py")
    shim.parent.mkdir(parents=True, exist_ok=True)
    if os.name == "nt":
        shim.write_text(f'@rem {MARK}\n@"{python}" "{script}" %*\n', "oem", "replace")  # what cmd reads
    else:
        choose = f'python={shlex.quote(python)}\n[ -x "$python" ] || python=python3'
        gone = f"[zmem] error: {script} is gone; run `python3 store.py setup` in a clone of zmem"
        check = f"[ -f {shlex.quote(script)} ] || {{ printf '%s\\n' {shlex.quote(gone)} >&2; exit 1; }}"
        shim.write_text(f'#!/bin/sh\n# {MARK}\n{check}\n{choose}\nexec "$python" {shlex.quote(script)} "$@"\n', "utf-8")
        shim.chmod(0o755)
        _record_command(config, shim)  # not on Windows, where an agent's shell does not run a .cmd by its bare name
    if str(shim.parent) in config.env.get("PATH", "").split(os.pathsep):
        return f"the command is {shim}"
    return f"the command is {shim}; add {shim.parent} to your PATH"
