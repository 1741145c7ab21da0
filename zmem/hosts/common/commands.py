"""Writing a hook's command so that its host can start it on this system, and starting it as that host would."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zmem.model.json_values import Record

TIMEOUT = 15  # seconds


class HookCommand(NamedTuple):
    """A program and its arguments, for a hook file."""

    argv: Sequence[str]
    windows: bool


def without_shell(command: HookCommand) -> Record:
    """Return a hook entry in Claude Code's form that no shell reads."""
    return {"type": "command", "command": command.argv[0], "args": list(command.argv[1:]), "timeout": TIMEOUT}


def shell_line(command: HookCommand) -> str:
    """Return a line that does nothing but start a program: for any POSIX shell, or on Windows for PowerShell.

    A Windows program whose path needs no quotes is left bare, and then cmd.exe reads the line too.
    """
    if not command.windows:
        import shlex

        return shlex.join(command.argv)
    program, *arguments = command.argv
    if _is_plain(program) and not re.search(r'[$`%"]', "".join(arguments)):
        return " ".join((program, *(each if _is_plain(each) else f'"{each}"' for each in arguments)))
    return "& " + " ".join("'" + re.sub("(['\u2018\u2019])", r"\1\1", word) + "'" for word in command.argv)


def _is_plain(word: str) -> bool:
    return bool(re.fullmatch(r"[\w:./\\~-]+", word))


def posix_shell(env: Mapping[str, str]) -> list[str]:
    """Return the start of the command that runs a line in the POSIX shell. On Windows that is Git's, if it is there."""
    import shutil

    if os.name != "nt":
        return ["/bin/sh", "-c"]
    git = shutil.which("git", path=env.get("PATH"))
    bash = git and os.path.join(os.path.dirname(os.path.dirname(git)), "bin", "bash.exe")
    return [bash, "-c"] if bash and os.path.isfile(bash) else powershell(env)


def powershell(env: Mapping[str, str]) -> list[str]:
    """Return the start of the command that runs a line in PowerShell or, where there is none, in cmd.exe."""
    import shutil

    program = shutil.which("pwsh", path=env.get("PATH")) or shutil.which("powershell", path=env.get("PATH"))
    return [program, "-NoProfile", "-Command"] if program else command_prompt(env)


def command_prompt(env: Mapping[str, str]) -> list[str]:
    return [env.get("COMSPEC", "cmd.exe"), "/d", "/s", "/c"]
