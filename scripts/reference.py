#!/usr/bin/env python3
"""Write docs/cli.md and docs/settings.md from the code. A test fails when they are out of date."""

import inspect
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from zmem.cli.main import HOMES, find_command
from zmem.system.settings import SETTINGS

NOTE = "<!-- Written by scripts/reference.py. -->"
CLI = f"""# Commands

{NOTE}

`zmem` is `python3 store.py` in a clone. Every command takes `--json`. An id may be a unique prefix.
Results go to standard output, and notices and errors to standard error. The exit code is 0 for success, finding nothing
included; 1 for bad input, an unknown id or a failure; 2 for wrong usage, a refused request or a store that is too new.
"""
SETTINGS_PAGE = f"""# Settings

{NOTE}

`zmem config NAME VALUE` records a setting in `config.json` in the data directory, where it holds for every host. The
variable `ZMEM_NAME` wins over that, but hosts pass different environments to hooks, shells and MCP servers, so prefer
the file. `data` and `store` are recorded in `~/.zmem/config.json`.

| Setting | Default | Meaning |
|---|---|---|
"""


def option_row(names, settings):
    choices = settings.get("choices")
    vector_search = settings["help"] % settings + (f" ({', '.join(f'`{c}`' for c in choices)})" if choices else "")
    return f"| {', '.join(f'`{name}`' for name in names)} | {vector_search.replace('|', '&#124;')} |"


def cli_page():
    lines = [CLI]
    for name in HOMES:
        command = find_command(name)
        lines += [f"## {name}\n", inspect.getdoc(command.run), f"\n```sh\n{command.example}\n```\n"]
        if command.arguments:
            lines += ["| Argument | Meaning |\n|---|---|", *(option_row(*each) for each in command.arguments), ""]
    return "\n".join(lines)


def settings_page():
    def shown(default):
        return f"`{str(default).lower() if isinstance(default, bool) else default}`" if default != "" else ""

    return SETTINGS_PAGE + "".join(f"| `{name}` | {shown(s.default)} | {s.help} |\n" for name, s in SETTINGS.items())


PAGES = {"cli.md": cli_page, "settings.md": settings_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        (ROOT / "docs" / page).write_bytes(text().encode())
