"""Which module holds each command, and the help that lists them. Only the module of the command that runs is loaded."""

from __future__ import annotations

from importlib import import_module

from zmem.cli.commands import REGISTERED, Command
from zmem.model.errors import Refused

# Each module of this package, with its heading in `zmem help --all` and its commands.
GROUPS = {
    "writing": ("Save and change memories", "add edit supersede"),
    "reading": ("Find memories", "recall search recent list get history"),
    "review": ("Review what was captured", "review queue-list queue-clear"),
    "steering": ("Steer what prompts get", "why feedback cues eval off on"),
    "report": ("See whether it helps", "report"),
    "sessions": ("Past sessions", "episodes failures corrections mine-history promote"),
    "llm": ("Learn with an LLM", "dream redream backfill-entities dream-log profile usage"),
    "repository": ("The repository", "ask brief scan code records"),
    "backups": ("Back up and erase", "backup restore purge"),
    "maintenance": (
        "Keep the store tidy",
        "stats consolidate namespaces rekey-namespace reembed rebuild-fts sweep session-cadence",
    ),
    "transfer": (
        "Move memories",
        "import share import-store sync migrate export-jsonl ingest-jsonl export-pack ingest-harvest bundle",
    ),
    "server": ("Other agents and machines", "ui connect mcp serve token"),
    "setup": ("Set up", "setup doctor config model daemon init path uninstall"),
    "completion": ("The shell", "completion"),
}
MODULE_OF = {name: module for module, (_, names) in GROUPS.items() for name in names.split()}
# Words that people try first. The closest spelling would mislead: `get` for "forget", `reembed` for "remember".
SUGGESTIONS = {
    "`add`": "remember save new",
    "`supersede`, which keeps history, or `purge`, which erases": "forget delete remove rm",
    "`supersede ID --undo`": "undo",
    "`doctor` or `stats`": "status",
    "`--version`": "version",
    "`get`": "show",
    "`setup`": "install upgrade",
}
USAGE = "usage: zmem COMMAND [options]        Memory for coding agents."
MORE_HELP = "`zmem COMMAND --help` has the options and an example. Every command takes --json."
HELP = f"""{USAGE}

Memories
  add        save a memory
  edit       change one; the earlier version stays in its history
  supersede  retire one that no longer holds
  recall     find memories by keywords and meaning
  list       list them, newest first
  history    show the versions of one
Steering
  review     accept or drop what was captured from your sessions
  why        show what the last prompts got, and why
  report     show what was learned, given and stopped lately
  feedback   say that a memory was useful, wrong or missed
  off        switch memory off for this project; `on` switches it on again
  ui         open the dashboard in a browser
Setting up
  setup      install the model, and register with your agents; `uninstall` undoes it
  import     turn the notes that you already have into memories
  doctor     check that everything works, and say how to fix what does not
  config     show or change the settings

`zmem help --all` lists every command, and `zmem --version` prints the version.
{MORE_HELP}"""


def find_command(name: str) -> Command:
    """Import and return a command. An unknown name is refused, with the command that was probably meant."""
    if name not in MODULE_OF:
        from difflib import get_close_matches

        meant = [commands for commands, words in SUGGESTIONS.items() if name in words.split()]
        meant += [f"`{near}`" for near in get_close_matches(name[:40], MODULE_OF, 1)]
        guess = f"did you mean {meant[0]}? " if meant else ""
        raise Refused(f"{name[:40]!r} is not a command; {guess}see `zmem help --all`")
    import_module(f"zmem.cli.{MODULE_OF[name]}")
    return REGISTERED[name]


def full_help() -> str:
    """Return the text of `zmem help --all`: every command with its summary, by task."""
    import textwrap

    lines = [USAGE]
    for heading, names in GROUPS.values():
        lines += ["", heading]
        for name in names.split():
            summary = find_command(name).summary
            lines += textwrap.wrap(summary, 100, initial_indent=f"  {name:<19}", subsequent_indent=" " * 21)
    return "\n".join([*lines, "", MORE_HELP])
