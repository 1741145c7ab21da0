"""The hook files in setup's copy of the plugin, and running one of their hooks as its host would.

A bare plugin's hooks have to find a Python, through Node or a shell. Setup knows the interpreter, so its hooks start
that directly, with hooks/client.py.
"""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from zmem.hosts.catalog import all_hosts
from zmem.hosts.common.commands import HookCommand
from zmem.hosts.common.host import Host
from zmem.hosts.common.protocol import VERBS
from zmem.model.json_values import Record
from zmem.system.files import read_json, write_text
from zmem.system.processes import ProgramFailed, run_program

WINDOWS = os.name == "nt"
GONE = "zmem is not working: the Python that it was set up with is gone. Run `python3 store.py setup` in {folder}"
# An import, and not a script: that is compiled once, and for a missing script Python exits with 2, on which hosts
# discard the user's prompt.
START_CLIENT = "import sys; sys.path.insert(0, sys.argv.pop(1)); import client"
_VERB = rf"(?<=[ '])({'|'.join(VERBS)})[ ']"


def hook_file(plugin: Path, host: Host) -> Path:
    return plugin / "hooks" / f"{host.name}.json"


def write_hook_files(plugin: Path, python: str, *, windows: bool = WINDOWS) -> None:
    """Make every host's hooks in a copy of the plugin start this interpreter, with no shell syntax."""
    client = [python, "-I", "-S", "-B", "-c", START_CLIENT, str(plugin / "hooks")]
    with suppress(ProgramFailed):  # the trial says what is wrong with the interpreter
        run_program([python, "-I", "-S", "-m", "py_compile", str(plugin / "hooks" / "client.py")], timeout=30)
    check = _write_check(plugin, python, windows)
    for host in all_hosts():
        if hook_file(plugin, host).is_file():
            hooks = read_json(hook_file(plugin, host))
            for entries in _entry_lists(hooks):
                entries[:] = _rewritten(entries, host, client, check, windows)
            write_text(hook_file(plugin, host), json.dumps(hooks, indent=2) + "\n")


def _rewritten(entries: list[Record], host: Host, client: list[str], check: list[str], windows: bool) -> list[Record]:
    """Return a list of a hook file with setup's commands. An entry keeps the matcher that it may have itself."""
    rewritten = []
    for entry in filter(verb_of, entries):
        matcher = {"matcher": entry["matcher"]} if "matcher" in entry else {}
        rewritten.append(matcher | host.plugin.hook_entry(HookCommand([*client, verb_of(entry), host.name], windows)))
    if "session-start" in map(verb_of, entries):
        rewritten.append(host.plugin.hook_entry(HookCommand(check, windows)))
    return rewritten


def _write_check(plugin: Path, python: str, windows: bool) -> list[str]:
    """Write the script that tells the user at session start if the interpreter is gone, and return its command.

    It needs nothing but the system's own shell. The other hooks then fail to start, which stops no session.
    """
    message = json.dumps({"systemMessage": GONE.format(folder=plugin)})
    if windows:
        script = plugin / "hooks" / "check.cmd"
        escaped = (each.replace("%", "%%") for each in (python, message))
        script.write_bytes('@chcp 65001 >nul\r\n@if not exist "{}" echo {}\r\n@exit /b 0\r\n'.format(*escaped).encode())
        return ["cmd.exe", "/d", "/c", str(script)]
    script = plugin / "hooks" / "check.sh"
    write_text(script, f"#!/bin/sh\n[ -x {shlex.quote(python)} ] || printf '%s\\n' {shlex.quote(message)}\n")
    script.chmod(0o700)
    return [str(script)]  # not `sh SCRIPT`: a host that runs this hook without its arguments would run the payload


def verb_of(entry: Record) -> str:
    """Return the verb that an entry of a hook file runs, or an empty string if it runs none of zmem's."""
    words = [*(value for value in entry.values() if isinstance(value, str)), *entry.get("args", ())]
    found = re.findall(_VERB, " ".join(words))
    return found[-1] if found else ""  # an earlier one is part of a folder's name


def _entry_lists(node: Any) -> Iterator[list[Record]]:
    """Yield each list of a hook file that holds zmem's commands, however its host nests them."""
    if isinstance(node, list) and any(isinstance(each, dict) and verb_of(each) for each in node):
        yield node
    elif isinstance(node, (list, dict)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _entry_lists(child)


def hook_commands(plugin: Path, host: Host, env: Mapping[str, str], *, windows: bool = WINDOWS) -> dict[str, list[str]]:
    """Return, for each verb of a host's hook file, the command with which that host would run it."""
    commands = {}
    for entry in (each for entries in _entry_lists(read_json(hook_file(plugin, host))) for each in entries):
        if "args" in entry:
            argv = [entry["command"], *entry["args"]]
        elif windows:
            line = entry.get("commandWindows") or entry.get("powershell") or entry["command"]
            argv = [*host.plugin.windows_shell(env), line]
        else:
            argv = ["/bin/sh", "-c", entry.get("bash") or entry["command"]]
        if windows or "args" in entry:  # a POSIX shell expands the variable itself
            argv = [word.replace(f"${{{host.plugin.root_variable}}}", plugin.as_posix()) for word in argv]
        commands[verb_of(entry)] = argv
    commands.pop("", None)
    return commands
