"""The command line: find the command, parse, run, print. Only the one command's module is imported."""

from __future__ import annotations

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, TextIO

from zmem import __version__
from zmem.cli.commands import REGISTERED, Args, Command
from zmem.cli.terminal import displayed, spelt_out
from zmem.model.errors import Refused, ZmemError
from zmem.model.redaction import redact
from zmem.model.text import one_line
from zmem.sources.refresh import refresh
from zmem.store.store import Store, open_store
from zmem.system.config import Config

# Each module's commands.
MODULES = {
    "writing": "add edit supersede",
    "reading": "recall search recent list get history",
    "steering": "why feedback cues eval off on",
    "reviewing": "review queue-list queue-clear",
    "backups": "backup restore",
    "purging": "purge",
    "maintenance": "consolidate session-cadence sweep namespaces rekey-namespace rebuild-fts reembed",
    "transfer": "import import-store export-jsonl ingest-jsonl export-pack ingest-harvest sync bundle",
    "learning": "failures corrections mine-history promote",
    "episodes": "episodes",
    "dreaming": "dream redream backfill-entities dream-log profile",
    "llm": "usage",
    "code": "scan code",
    "records": "records",
    "asking": "ask brief",
    "doctor": "doctor",
    "serving": "mcp serve token",
    "connecting": "connect",
    "ui": "ui",
    "completion": "completion",
    "migrating": "migrate",
    "machine": "setup uninstall init path stats config model daemon",
}
HOMES = {name: module for module, names in MODULES.items() for name in names.split()}
# The commands that do not follow the url setting to a server.
LOCAL_ONLY = (
    "backup restore purge consolidate namespaces rekey-namespace rebuild-fts reembed stats token "
    "import-store export-jsonl ingest-jsonl sync"
)
# Words that people try first. The closest spelling would mislead: `get` for "forget", `reembed` for "remember".
MEANT = {
    "`add`": "remember save new",
    "`supersede`, which keeps history, or `purge`, which erases": "forget delete remove rm",
    "`supersede ID --undo`": "undo",
    "`doctor` or `stats`": "status",
    "`--version`": "version",
}
HELP = """usage: zmem COMMAND [options]        Memory for coding agents.

Every day
  add, edit, supersede         save a memory, change it, retire it
  recall, search               find memories by keywords and meaning
  list, recent, get, history   look at them, and at their earlier versions
  review                       accept or drop what was queued (also queue-list, queue-clear)
  why, feedback                see what prompts got; say what was useful or wrong
  ui                           open the dashboard in a browser

Set up          setup, doctor, config, completion, model, daemon, init, path, uninstall
Tune recall     cues, eval, off, on
Past sessions   history import, episodes, failures, corrections, mine-history, promote
Learn by LLM    dream, redream, dream-log, backfill-entities, profile, usage
The repository  ask, brief, records, scan, code
Keep safe       backup, restore, purge
Keep tidy       stats, consolidate, namespaces, rekey-namespace, reembed, rebuild-fts, sweep,
                session-cadence
Move memories   import, import-store, sync, migrate, export-jsonl, ingest-jsonl, export-pack,
                ingest-harvest, bundle
Share           connect, mcp, serve, token

`zmem COMMAND --help` has the options and an example. Every command takes --json. `zmem --version`."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = redact(message)
        if message.startswith("unrecognized arguments") and ": -" not in message:
            message = f"{message[:200]}; put quotes around a text that has spaces"
        message = message.replace("\\x00", "").replace("\0", "")  # see `_parsed`
        raise Refused(f"{message[:300]}; see `{self.prog} --help`")


def find_command(name: str) -> Command:
    if name not in HOMES:
        from difflib import get_close_matches

        meant = [commands for commands, words in MEANT.items() if name in words.split()]
        meant += [f"`{near}`" for near in get_close_matches(name[:40], HOMES, 1)]
        guess = f"did you mean {meant[0]}? " if meant else ""
        raise Refused(f"{name[:40]!r} is not a command; {guess}see `zmem --help`")
    import_module(f"zmem.cli.{HOMES[name]}")
    return REGISTERED[name]


def parser_of(name: str) -> Parser:
    command = find_command(name)
    parser = Parser(
        prog=f"zmem {name}",
        description="\n".join(line.strip() for line in (command.run.__doc__ or "").strip().split("\n")),
        epilog=f"example:\n  {command.example}".replace("%", "%%"),
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100),
    )
    for names, settings in command.arguments:
        parser.add_argument(*names, **settings)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(command=name)
    return parser


def _parsed(argv: Sequence[str]) -> Args:
    """argparse loses track of `--` among intermixed arguments, so what follows it is hidden behind a NUL meanwhile."""
    end = argv.index("--") if "--" in argv else len(argv)
    args = parser_of(argv[0]).parse_intermixed_args([*argv[1:end], *(_hidden(word) for word in argv[end + 1 :])])
    vars(args).update({name: _revealed(value) for name, value in vars(args).items()})
    return args


def _hidden(word: str) -> str:
    return "\0" * word.startswith("-") + word


def _revealed(value: object) -> object:
    if isinstance(value, list):
        return list(map(_revealed, value))
    return type(value)(str(value)[1:]) if isinstance(value, (str, Path)) and str(value).startswith("\0") else value


def run(argv: Sequence[str], store: Store | Config, out: TextIO, err: TextIO) -> int:
    notices: list[str] = []
    try:
        args = _parsed(argv)
        store = (store if isinstance(store, Store) else open_store(store)).warning_to(notices.append)
        if HOMES[argv[0]] not in ("machine", "backups", "serving", "ui", "migrating", "completion", "doctor"):
            store = refresh(store)
        if argv[0] in LOCAL_ONLY.split() and store.config.text("url"):
            notices.append(f"`{argv[0]}` acts only on this machine's store; for the server's memories, run it there")
        reply = REGISTERED[argv[0]].run(store, args)
        if args.json and reply.data is not None:
            print(spelt_out(json.dumps(reply.data, indent=2, ensure_ascii=False)), file=out)
        elif reply.tables and out.isatty():
            from zmem.cli.tables import show

            show(reply.tables, out, store.config.env)
        elif not isinstance(reply.text, str):
            out.writelines(map(spelt_out, reply.text))
        elif reply.text:
            print(displayed(reply.text), file=out)
        out.flush()
        return reply.code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())  # or the interpreter's last flush fails aloud
        return 0
    except OSError as error:
        notices.append(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except UnicodeError:
        notices.append("error: an argument is not valid UTF-8")
        return 1
    except ZmemError as error:
        notices.append(f"error: {error}")
        return error.exit_code
    finally:
        err.writelines(f"[zmem] {one_line(displayed(notice))}\n" for notice in dict.fromkeys(notices))


def captured(argv: Sequence[str], store: Store) -> dict[str, Any]:
    """Run a command for a client of the daemon."""
    out, err = io.StringIO(), io.StringIO()
    code = run(argv, store, out, err)
    return {"out": out.getvalue(), "err": err.getvalue(), "code": code}


def introduce(argv: list[str]) -> int:
    print(f"zmem {__version__}" if argv == ["--version"] else HELP)
    return 0 if argv else 2


def main(argv: list[str], config: Config) -> int:
    if argv[0] in ("help", "--help", "-h"):
        argv = [argv[1], "--help"]
    try:
        return run(argv, config, sys.stdout, sys.stderr)
    except KeyboardInterrupt:
        print("\n[zmem] interrupted", file=sys.stderr)
        return 130
