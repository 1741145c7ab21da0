"""How the hosts differ. Nothing else asks which host it is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from zmem.model.errors import Refused

BY_COMMAND = """zmem is your memory across sessions. Its command line, `zmem` below, is: {command}
When the user corrects you, or a hard failure is fixed: zmem add "the rule, and why" --signal user|test --cue "..."
Give 3 to 5 cues: short things that a developer might type when the memory would matter, in other words than its own.
Add --replaces ID when a note is out of date. To look something up: zmem recall "query". The memory skill has more."""
BY_TOOL = """zmem is your memory across sessions. When the user corrects you, or a hard failure is fixed, call {saver}
with the rule and why, an honest signal (user, or test if you ran one), and 3 to 5 cues: short things that a developer
might type when the memory would matter, in other words than its own. Pass `replaces` when a note is out of date."""


class Host(NamedTuple):
    name: str
    title: str
    marker: str = ""  # a variable that only this host gives to hooks
    project_variable: str = ""
    max_context: int = 9_900  # bytes; beyond it, the host cuts a hook's text or swaps it for a preview
    saver: str = "`zmem add`"  # how its model saves a memory
    usage: str = BY_COMMAND
    reports_failures: bool = True  # else a failed command looks like any other, and only the transcript knows
    announces_subagents: bool = True  # else their memories have to ride in their task
    embedded: bool = False  # zmem runs inside it, and it names the namespace


CLAUDE = Host("claude", "Claude Code", project_variable="CLAUDE_PROJECT_DIR")
CODEX = Host(
    "codex", "Codex", "PLUGIN_ROOT", saver="zmem's MCP tool `add`", reports_failures=False,
    usage=BY_TOOL + "\nGive the project's folder as `directory`. Sandboxed, its command line only reads: {command}",
)  # fmt: skip
ZCODE = Host("zcode", "ZCode", "ZCODE_PLUGIN_ROOT", "ZCODE_PROJECT_DIR", announces_subagents=False)
HERMES = Host("hermes", "Hermes", saver="the tool `zmem_add`", usage=BY_TOOL, embedded=True)
HOSTS = {host.name: host for host in (CLAUDE, CODEX, ZCODE, HERMES)}


def find_host(name: str, env: Mapping[str, str]) -> Host:
    if name and name not in HOSTS:
        raise Refused(f"{name[:40]!r} is not a host; use one of {', '.join(HOSTS)}")
    return HOSTS.get(name) or next((host for host in HOSTS.values() if env.get(host.marker)), CLAUDE)
