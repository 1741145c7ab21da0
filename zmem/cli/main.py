"""The command line: find the command, parse its arguments, run it, and print its reply or its error."""

from __future__ import annotations

import argparse
import io
import json
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn, TextIO

from zmem import __version__
from zmem.cli.commands import Args, Reply
from zmem.cli.groups import HELP, MODULE_OF, find_command, full_help
from zmem.cli.terminal import displayed, escape_controls
from zmem.model.errors import Refused, ZmemError
from zmem.model.progress import Warn
from zmem.model.redaction import redact
from zmem.model.text import one_line
from zmem.sources.refresh import refresh
from zmem.store.store import Store, open_store
from zmem.system.config import Config
from zmem.tools.callers import for_environment

# The commands that do not follow the url setting to a server.
LOCAL_ONLY = (
    "backup restore purge consolidate namespaces rekey-namespace rebuild-fts reembed stats token "
    "import-store export-jsonl ingest-jsonl sync"
)
# These write on their caller's word, so it matters whether that is an agent.
WRITING = {"writing", "review", "steering", "episodes", "import", "ingest-jsonl"}
# These groups and commands run without refreshing the records, which would write to a store that may be damaged.
# `import` shows what has changed in its files before it writes.
WITHOUT_REFRESH = {"backups", "server", "setup", "migrate", "stats", "import"}


class Parser(argparse.ArgumentParser):
    """A parser that raises `Refused` for wrong usage, where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        message = redact(message)
        if message.startswith("unrecognized arguments") and ": -" not in message:
            message = f"{message[:200]}; put quotes around a text that has spaces"
        message = message.replace("\\x00", "").replace("\0", "")  # see `_parse`
        raise Refused(f"{message[:300]}; see `{self.prog} --help`")


def parser_of(name: str) -> Parser:
    """Return the parser of one command's arguments."""
    command = find_command(name)
    parser = Parser(
        prog=f"zmem {name}",
        description=command.description,
        epilog=f"example:\n  {command.example}".replace("%", "%%"),
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100),
    )
    for names, settings in command.arguments:
        parser.add_argument(*names, **settings)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(command=name)
    return parser


def _parse(argv: Sequence[str]) -> Args:
    """Parse a command line, in which options and values may come in any order.

    argparse loses track of `--` among intermixed arguments, so each word after it that starts with a dash is given a
    leading NUL while it is parsed.
    """
    end = argv.index("--") if "--" in argv else len(argv)
    literal = [f"\0{word}" if word.startswith("-") else word for word in argv[end + 1 :]]
    args = parser_of(argv[0]).parse_intermixed_args([*argv[1:end], *literal])
    vars(args).update({name: _without_nul(value) for name, value in vars(args).items()})
    return args


def _without_nul(value: object) -> object:
    """Return a parsed value without the NUL that `_parse` put before it."""
    if isinstance(value, list):
        return list(map(_without_nul, value))
    if isinstance(value, (str, Path)) and str(value).startswith("\0"):
        return type(value)(str(value)[1:])
    return value


def _execute(args: Args, source: Store | Config, warn: Warn) -> Reply:
    """Call a command's function, opening the store only if the command needs it."""
    command = find_command(args.command)
    if not command.opens_store:
        return command.run(source.config if isinstance(source, Store) else source, args, warn)
    store = source.warning_to(warn) if isinstance(source, Store) else open_store(source, warn=warn)
    if WITHOUT_REFRESH.isdisjoint((MODULE_OF[args.command], args.command)):
        store = refresh(store)
    if not WRITING.isdisjoint((MODULE_OF[args.command], args.command)):
        store = for_environment(store)
    if args.command in LOCAL_ONLY.split() and store.config.text("url"):
        warn(f"`{args.command}` acts only on this machine's store; for the server's memories, run it there")
    return command.run(store, args)


def _print(reply: Reply, out: TextIO, env: Mapping[str, str], *, as_json: bool) -> None:
    """Print a reply as JSON, as tables if this is a terminal and rich is installed, or else as plain lines."""
    if as_json and reply.data is not None:
        print(escape_controls(json.dumps(reply.data, indent=2, ensure_ascii=False)), file=out)
    elif reply.tables and out.isatty() and find_spec("rich"):
        from zmem.cli.tables import show

        show(reply.tables, out, env)
    elif not isinstance(reply.text, str):
        out.writelines(map(escape_controls, reply.text))
    elif reply.text:
        print(displayed(reply.text), file=out)
    out.flush()


def run(argv: Sequence[str], source: Store | Config, out: TextIO, err: TextIO) -> int:
    """Run a command on an open store or a configuration, and return its exit code. Every error becomes one line."""
    notices: list[str] = []
    try:
        args = _parse(argv)
        reply = _execute(args, source, notices.append)
        config = source.config if isinstance(source, Store) else source
        _print(reply, out, config.env, as_json=args.json)
        return reply.code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())  # or the interpreter's last flush prints an error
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
    """Run a command, and return its output, its notices and its exit code, for a client of the daemon."""
    out, err = io.StringIO(), io.StringIO()
    code = run(argv, store, out, err)
    return {"out": out.getvalue(), "err": err.getvalue(), "code": code}


def print_help_or_version(argv: list[str]) -> int:
    """Print the version, the short help or the full help, and return the exit code: 2 if no command was given."""
    if argv == ["--version"]:
        print(f"zmem {__version__}")
    else:
        print(full_help() if "--all" in argv else HELP)
    return 0 if argv else 2


def main(argv: list[str], config: Config) -> int:
    """Run a command line on this process's own streams, and return its exit code."""
    if argv[0] in ("help", "--help", "-h"):
        argv = [argv[1], "--help"]
    try:
        return run(argv, config, sys.stdout, sys.stderr)
    except KeyboardInterrupt:
        print("\n[zmem] interrupted", file=sys.stderr)
        return 130
