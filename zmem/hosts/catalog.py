"""Finding a host by its name. Every other module of this folder is a host, and is loaded only when asked for."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module

from zmem.hosts.common.host import Host
from zmem.model.errors import Refused
from zmem.model.json_values import Record
from zmem.resources import module_names

DEFAULT = "claude"
_MODULES = module_names("hosts")
NAMES = tuple(sorted(_MODULES - {"__init__", "catalog"}))


def host_named(name: str) -> Host:
    """Return the host of this name, or raise `Refused`."""
    if name not in NAMES:
        raise Refused(f"{name[:40]!r} is not a host; use one of {', '.join(NAMES)}")
    host: Host = import_module(f"zmem.hosts.{name}").HOST
    return host


def all_hosts() -> list[Host]:
    return [host_named(name) for name in NAMES]


def sandboxing_host(env: Mapping[str, str]) -> Host | None:
    """Return the host in whose sandbox a command with this environment runs, if any."""
    return next((host for host in all_hosts() if any(map(env.get, host.sandbox_markers))), None)


def calling_agent(env: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the host and session of the agent that started a process with this environment, if one did.

    Where one agent runs inside another, both leave their marks, and the first with a session is taken.
    """
    hosts = all_hosts()
    for host in hosts:
        if session := next(filter(None, map(env.get, host.session_variables)), ""):
            return host.name, session
    for host in hosts:
        if any(map(env.get, (*host.shell_markers, *host.sandbox_markers))):
            return host.name, ""
    return None


def find_host(name: str, env: Mapping[str, str]) -> Host:
    """Return the named host or, given no name, the one whose variable is in the environment."""
    if name:
        return host_named(name)
    return next((host for host in all_hosts() if env.get(host.marker)), host_named(DEFAULT))


def sender_of(payload: Record, env: Mapping[str, str], named: Host) -> Host:
    """Return the host that sent a hook's payload. That is the one which the hook names, unless another has run it."""
    prefixes = {variable.partition("_")[0] for variable in env}
    present = (host_named(name) for name in NAMES if name.upper() in prefixes)  # a hook loads no module in vain
    return next((host for host in present if host.is_sender(payload, env)), named)
