#!/usr/bin/env python3
"""Write the table of what works where into docs/hosts.md, from the hosts' records. A test fails when it is stale."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from zmem.hosts.catalog import all_hosts
from zmem.hosts.common.host import Host
from zmem.setup.hook_files import hook_commands, hook_file

PAGE = ROOT / "docs" / "hosts.md"
MARK = "<!-- The table is written by scripts/abilities.py. -->"
# By its name in `Host.limits`: each row's title, the hooks of which it needs one, and what an MCP client gets.
ABILITIES = {
    "start": ("Rules, pins and the index at the start", {"session-start"}, "on request"),
    "prompts": ("Recall with a prompt", {"recall"}, "on request"),
    "corrections": ("Notices your corrections", {"recall"}, "no"),
    "failures": ("The lesson when a command fails", {"after-tool", "capture-failure"}, "no"),
    "commands": ("Memories tied to a command", {"after-tool"}, "no"),
    "files": ("Memories tied to a file", {"after-tool"}, "no"),
    "guards": ("Guards stop a call", {"before-tool"}, "no"),
    "subagents": ("Memories for subagents", {"subagent-task", "subagent-recall"}, "no"),
    "handoffs": ("Hand-off notes", {"reflect"}, "on request"),
    "compaction": ("The index and the note after a compaction", {"session-start"}, "on request"),
    "episodes": ("Past sessions as episodes", set(), "no"),
}


def ability_of(host: Host, name: str) -> str:
    """Return a host's cell in an ability's row. Without a hook file, only its record can say what it lacks."""
    if name in host.limits:
        return host.limits[name]
    _, verbs, _ = ABILITIES[name]
    lacks_hook = verbs and hook_file(ROOT, host).is_file() and not verbs & set(hook_commands(ROOT, host, {}))
    return "no" if lacks_hook or (name == "guards" and not host.can_deny) else "yes"


def saving_of(host: Host) -> str:
    """Return how a host's agent saves a memory after setup."""
    plugin = host.plugin
    has_tools = plugin.server or plugin.mcp_file or plugin.tools_file or "tool" in host.saver
    return host.limits.get("saving", "tools" if has_tools else "a command")


def table() -> str:
    """Return the table as Markdown, with a column for each host."""
    hosts = all_hosts()
    rows = [
        ["", *(host.title for host in hosts), "MCP clients"],
        ["---"] * (len(hosts) + 2),
        ["Name for `--host`", *(f"`{host.name}`" for host in hosts), ""],
    ]
    for name, (title, _, for_clients) in ABILITIES.items():
        rows.append([title, *(ability_of(host, name) for host in hosts), for_clients])
    rows.append(["The agent saves with", *map(saving_of, hosts), "tools"])
    rows.append(["Tested on Linux with", *(host.tested_with or "not run" for host in hosts), ""])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def page() -> str:
    """Return the text of the page with the current table."""
    before, _, after = PAGE.read_text("utf-8").partition(MARK)
    rest = re.sub(r"\A\s*(?:\|.*\n)*", "", after)
    return f"{before}{MARK}\n\n{table()}{rest}"


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
