"""Shell completion, written out from the registered commands, so that a Tab never starts Python."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterable

from zmem.cli.commands import Args, Argument, Reply, command_without_store, flag, option, path
from zmem.cli.groups import MODULE_OF, find_command
from zmem.model.errors import Refused
from zmem.model.progress import Warn
from zmem.system.config import Config
from zmem.system.settings import SETTINGS

# Values that a command's parser cannot list as choices, because it takes others too.
SUGGESTED: dict[tuple[str, str], Iterable[str]] = {("history", "id"): ["import"], ("config", "name"): SETTINGS}
# Arguments that name a file, though their commands read them as text.
FILES = {("ingest-jsonl", "file"), ("ingest-jsonl", "--in"), ("add", "--file"), ("edit", "--file"), ("model", "--from")}


def _arguments(name: str) -> list[Argument]:
    """Return a command's arguments as they are completed: with --json, and with the suggested values as choices."""
    arguments = []
    for names, settings in (*find_command(name).arguments, flag("--json", "print JSON")):
        if (name, names[0]) in SUGGESTED:
            settings = settings | {"choices": list(SUGGESTED[name, names[0]])}
        arguments.append((names, settings))
    return arguments


def _first_clause(help: str) -> str:
    """Return the first clause of a help text, without the characters that mean something to a shell's completion."""
    return re.sub(r"[`'\"\\\[\]$]", "", re.split(r"[.:;](?: |$)| \(default", help)[0])


def _with_shtab(shell: str) -> str:
    """Return the script for bash, zsh or fish, which shtab writes from one parser of all the commands."""
    try:
        import shtab
    except ModuleNotFoundError as error:
        raise Refused("this Python lacks shtab; run `zmem setup`, with Python 3.11 or later") from error
    parser = argparse.ArgumentParser(prog="zmem")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers()
    for name in sorted(MODULE_OF):
        summary = _first_clause(find_command(name).summary)
        command = commands.add_parser(name, help=summary, description=summary)
        for names, settings in _arguments(name):
            action = command.add_argument(*names, **settings)
            action.help = _first_clause(settings["help"])
            if settings.get("type") is path or (name, names[0]) in FILES:
                vars(action)["complete"] = shtab.FILE
    return shtab.complete(parser, shell)


def _powershell() -> str:
    """Return the script for PowerShell. shtab's fails on a positional argument that has choices."""
    known = {"": sorted(MODULE_OF)}  # what may follow each command, each of its flags, and a dash
    for name in sorted(MODULE_OF):
        known[name], known[f"{name} -"] = [], ["--help"]
        for names, settings in _arguments(name):
            choices = [str(choice) for choice in settings.get("choices") or ()]
            if names[0].startswith("-"):
                known[f"{name} -"] += names
                known |= {f"{name} {each}": choices for each in names}
            else:
                known[name] += choices
    body = "\n".join(f"    {json.dumps(key)} = {json.dumps(' '.join(words))}" for key, words in known.items() if words)
    return f"""Register-ArgumentCompleter -Native -CommandName zmem -ScriptBlock {{
  param($now, $line, $cursor)
  $known = @{{
{body}
  }}
  $words = @($line.CommandElements | Where-Object {{ $_.Extent.EndOffset -lt $cursor }} | ForEach-Object {{ "$_" }})
  $key = if ($words.Count -lt 2) {{ "" }}
    elseif ($now.StartsWith("-")) {{ "$($words[1]) -" }}
    elseif ($words.Count -eq 2) {{ $words[1] }}
    else {{ "$($words[1]) $($words[-1])" }}
  "$($known[$key])".Split(" ") | Where-Object {{ $_ -and $_.StartsWith($now) }} | ForEach-Object {{
    [System.Management.Automation.CompletionResult]::new($_, $_, "ParameterValue", $_)
  }}
}}"""


@command_without_store(
    "zmem completion bash", option("shell", "the shell to write for", choices=("bash", "zsh", "fish", "powershell"))
)
def completion(config: Config, args: Args, warn: Warn) -> Reply:
    """Print a script that completes commands, flags and choices. Load it from the shell's start-up file.

    - bash: `eval "$(zmem completion bash)"`
    - zsh, after compinit: `eval "$(zmem completion zsh)"`
    - fish: `zmem completion fish | source`
    - PowerShell: `zmem completion powershell | Out-String | Invoke-Expression`
    """
    script = _powershell() if args.shell == "powershell" else _with_shtab(args.shell)
    return Reply([script, "\n"], {"shell": args.shell, "script": script})
