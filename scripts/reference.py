#!/usr/bin/env python3
"""Write docs/reference.md from the commands and the settings. A test fails when it is out of date."""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from zmem.cli.groups import MODULE_OF, find_command
from zmem.system.settings import SETTINGS

PAGE = ROOT / "docs" / "reference.md"
WIDTH = 100
INTRODUCTION = """# Reference

<!-- Written by scripts/reference.py. -->

## Commands

`zmem COMMAND --help` explains each option and gives an example, and `zmem help --all` lists the commands by task. In a
clone, `zmem` is `python3 store.py`. Every command takes `--json`, and an id may be a unique prefix.

Results go to standard output, and notices and errors to standard error. The exit code is 0 for success, even when
nothing is found. It is 1 for bad input, an unknown id or a failure, and 2 for wrong usage, a refused request or a store
that is too new.
"""
SETTINGS_INTRODUCTION = """## Settings

`zmem config NAME VALUE` records a setting, `zmem config NAME --unset` removes it, and `zmem config --all` shows them
all. The variable `ZMEM_NAME` wins over a recorded setting, but prefer the command: hosts pass different environments to
hooks, shells and MCP servers.

Settings are kept in `config.json` in the data directory, except that `data` and `store` are in `~/.zmem/config.json`.
The file may have 16 MB. A key that does not start with a letter, such as `//`, is a comment.

| Setting | Default | Meaning |
|---|---|---|
"""


def usage_of(action: argparse.Action) -> str:
    """Return how one argument is written in a command's usage. argparse's own form differs between Pythons."""
    if action.choices:
        value = "{" + ",".join(action.choices) + "}"
    else:
        value = action.metavar or (action.dest.upper() if action.option_strings else action.dest)
    forms = {None: value, "?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} [{value} ...]", 0: ""}
    if not action.option_strings:
        return forms[action.nargs]
    option = f"{action.option_strings[0]} {forms[action.nargs]}".rstrip()
    return option if action.required else f"[{option}]"


def command_section(name: str) -> str:
    """Return a command's heading, its help, and its usage with the options first."""
    command, parser = find_command(name), argparse.ArgumentParser()
    actions = [parser.add_argument(*names, **settings) for names, settings in command.arguments]
    lines = [f"zmem {name}"]
    for part in map(usage_of, sorted(actions, key=lambda action: not action.option_strings)):
        if len(lines[-1]) + len(part) >= WIDTH:
            lines.append("   ")
        lines[-1] += f" {part}"
    usage = "\n".join(lines)
    return f"### {name}\n\n{command.description}\n\n```text\n{usage}\n```\n"


def setting_row(name: str) -> str:
    """Return a setting's row in the table."""
    setting = SETTINGS[name]
    default = str(setting.default).lower() if isinstance(setting.default, bool) else str(setting.default)
    shown = f"`{default}`" if default else ""
    choices = f" One of {', '.join(f'`{each}`' for each in setting.choices)}." if setting.choices else ""
    return f"| `{name}` | {shown} | {setting.help}{choices} |\n"


def page() -> str:
    """Return the text of the whole page."""
    settings = SETTINGS_INTRODUCTION + "".join(map(setting_row, SETTINGS))
    return "\n".join([INTRODUCTION, *map(command_section, sorted(MODULE_OF)), settings])


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
