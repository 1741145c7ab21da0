"""Shell completion, written out from the registered commands, so that a Tab never starts Python."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from shlex import quote
from typing import NamedTuple

from zmem.cli.commands import Args, Reply, command, flag, option
from zmem.cli.main import HOMES, find_command
from zmem.store.store import Store
from zmem.system.settings import SETTINGS

# First words that a parser cannot list as choices, because it takes others too.
ALSO_FIRST: dict[str, Iterable[str]] = {"history": ["import"], "config": SETTINGS}
EVERYWHERE = (flag("--json", "print JSON"), flag("--help", "show the options and an example"))


class Flag(NamedTuple):
    name: str
    help: str
    choices: list[str] | None  # None where it takes no value, and empty where it takes any


class Entry(NamedTuple):
    help: str
    words: list[str]  # what may stand first
    flags: list[Flag]


def _gist(help: str) -> str:
    """The first clause, without the characters that mean something to a shell's completion."""
    return re.sub(r"[`'\\\[\]$]", "", re.split(r"[.:;](?: |$)| \(default", " ".join(help.split()))[0])


def _entry(name: str) -> Entry:
    found = find_command(name)
    words, flags = list(ALSO_FIRST.get(name, ())), []
    for names, settings in (*found.arguments, *EVERYWHERE):
        choices = [str(choice) for choice in settings.get("choices") or ()]
        if names[0].startswith("-"):
            valued = settings.get("action", "store") in ("store", "append", "extend")
            flags += [Flag(each, _gist(settings["help"]), choices if valued else None) for each in names]
        else:
            words += choices
    return Entry(_gist(found.run.__doc__ or ""), words, flags)


def _bash(entries: dict[str, Entry]) -> str:
    cases = []
    for name, entry in entries.items():
        cases += [
            f"    {name}:{each.name}) words={quote(' '.join(each.choices))} ;;"
            for each in entry.flags
            if each.choices is not None
        ]
        flags = quote(" ".join(each.name for each in entry.flags))
        cases.append(f"    {name}:*) first={quote(' '.join(entry.words))} flags={flags} ;;")
    body = "\n".join(cases)
    return f"""_zmem() {{
  local now=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} words= first= flags=
  # bash splits --type=fact into three words
  if [[ $now == = ]]; then now=; elif [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD-2]}}; fi
  case ${{COMP_WORDS[1]}}:$before in
{body}
  esac
  if ((COMP_CWORD == 1)); then words={quote(" ".join(entries) + " --help --version")}
  elif [[ $now == -* ]]; then words=$flags
  elif ((COMP_CWORD == 2)); then words=$first
  fi
  COMPREPLY=($(compgen -W "$words" -- "$now"))
}}
complete -o default -F _zmem zmem"""


def _zsh(entries: dict[str, Entry]) -> str:
    def spec(each: Flag) -> str:
        if each.choices is None:
            return f"{each.name}[{each.help}]"
        values = f"({' '.join(each.choices)})" if each.choices else "_files"
        return f"*{each.name}{'=' if each.name.startswith('--') else '+'}[{each.help}]:value:{values}"

    cases = []
    for name, entry in entries.items():
        first = [f"1:first:({' '.join(entry.words)})"] if entry.words else []
        specs = [*map(spec, entry.flags), *first, "*:file:_files"]
        cases.append(f"    {name}) _arguments {' '.join(map(quote, specs))} ;;")
    body, names = "\n".join(cases), " ".join(quote(f"{name}:{entry.help}") for name, entry in entries.items())
    return f"""#compdef zmem
_zmem() {{
  if ((CURRENT == 2)); then
    local -a names=({names})
    _describe command names
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{body}
  esac
}}
if [[ $funcstack[1] == _zmem ]]; then _zmem "$@"; else compdef _zmem zmem; fi"""


def _fish(entries: dict[str, Entry]) -> str:
    lines = [
        'function __zmem_in\n    set -l words (commandline -opc)\n    test "$words[2]" = "$argv[1]"\nend',
        'function __zmem_after\n    set -l words (commandline -opc)\n    test "$words[2..-1]" = "$argv"\nend',
        "complete -c zmem -e",
    ]
    for name, entry in entries.items():
        lines.append(f"complete -c zmem -n __zmem_after -f -a {name} -d {quote(entry.help)}")
        if entry.words:
            lines.append(f"complete -c zmem -n '__zmem_after {name}' -f -a {quote(' '.join(entry.words))}")
        for each in entry.flags:
            spelling = f"-l {each.name[2:]}" if each.name.startswith("--") else f"-s {each.name[1:]}"
            value = f" -x -a {quote(' '.join(each.choices))}" if each.choices else " -r" * (each.choices is not None)
            lines.append(f"complete -c zmem -n '__zmem_in {name}' {spelling}{value} -d {quote(each.help)}")
    return "\n".join(lines)


def _powershell(entries: dict[str, Entry]) -> str:
    known = {"": list(entries)}
    for name, entry in entries.items():
        known |= {name: entry.words, f"{name} -": [each.name for each in entry.flags]}
        known |= {f"{name} {each.name}": each.choices for each in entry.flags if each.choices}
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


SHELLS = {"bash": _bash, "zsh": _zsh, "fish": _fish, "powershell": _powershell}


@command("zmem completion bash", option("shell", "the shell to write for", choices=SHELLS))
def completion(store: Store, args: Args) -> Reply:
    """Print a script that completes commands, flags and choices. Load it from the shell's start-up file.

    bash: eval "$(zmem completion bash)"
    zsh, after compinit: eval "$(zmem completion zsh)"
    fish: zmem completion fish | source
    PowerShell: zmem completion powershell | Out-String | Invoke-Expression
    """
    script = SHELLS[args.shell]({name: _entry(name) for name in sorted(HOMES)})
    return Reply(script, {"shell": args.shell, "script": script})
