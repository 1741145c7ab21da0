"""How the hosts differ. Nothing else asks which host it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from zmem.errors import Refused


class Host(NamedTuple):
    name: str
    title: str
    marker: str = ""  # a variable that only this host gives to hooks
    project_variable: str = ""
    max_context: int = 9_900  # bytes; beyond it, the host cuts a hook's text or swaps it for a preview


CLAUDE = Host("claude", "Claude Code", project_variable="CLAUDE_PROJECT_DIR")
HOSTS = {host.name: host for host in (CLAUDE,)}


def find_host(name: str, env: Mapping[str, str]) -> Host:
    if name and name not in HOSTS:
        raise Refused(f"{name[:40]!r} is not a host; use one of {', '.join(HOSTS)}")
    return HOSTS.get(name) or next((host for host in HOSTS.values() if env.get(host.marker)), CLAUDE)
