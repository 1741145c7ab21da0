"""What a command is: its arguments, the function that runs it, and the reply that it gives."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Callable, Literal, NamedTuple, Union

from zmem.model.errors import Refused
from zmem.store.store import Store

Cell = Union[str, tuple[str, str]]  # a text, or a text and its style


class Column(NamedTuple):
    heading: str = ""
    fit: Literal["whole", "number", "cut", "tail", "wrap"] = "whole"  # `cut` keeps a text's start, and `tail` its end
    style: str = ""
    spare: int = 0  # a narrow terminal leaves spare columns out, the highest number first


class Table(NamedTuple):
    columns: Sequence[Column] = ()
    rows: Iterable[Sequence[Cell]] = ()
    title: Cell = ""


class Reply(NamedTuple):
    text: str | Iterable[str]  # a text, in which secrets are masked; or lines that are passed on whole
    data: Any  # what --json prints
    code: int = 0
    tables: Iterable[Table] | None = None  # what a terminal gets instead of the text; a generator costs a pipe nothing


Args = argparse.Namespace
Argument = tuple[tuple[str, ...], dict[str, Any]]
Run = Callable[[Store, Args], Reply]


class Command(NamedTuple):
    run: Run
    example: str
    arguments: tuple[Argument, ...]


REGISTERED: dict[str, Command] = {}


def command(example: str, *arguments: Argument) -> Callable[[Run], Run]:
    """Register a function as the command that its example names. Its docstring is its help."""

    def register(run: Run) -> Run:
        REGISTERED[example.split()[1]] = Command(run, example, arguments)
        return run

    return register


def option(names: str, help: str, **settings: Any) -> Argument:
    if settings.get("default") not in (None, "", []):
        help += f" (default: {settings['default']})"  # while it parses, argparse hides a positional's own
    return tuple(names.split()), {"help": help.replace("%", "%%"), **settings}


def flag(names: str, help: str) -> Argument:
    return option(names, help, action="store_true")


def either(name: str, flags: str, help: str) -> tuple[Argument, Argument]:
    """A value that stands first, or after the flag that ZMem 0.8 had for it. Read it with `given`."""
    return option(name, help, nargs="?"), option(
        flags, f"the same as `{name}`", dest=f"{name}_flag", metavar=name.upper()
    )


def given(args: Args, name: str) -> str:
    values = [value for value in (getattr(args, name), getattr(args, f"{name}_flag")) if value is not None]
    if len(values) != 1:
        raise Refused(f"give the {name}{' once' * bool(values)}; see `zmem {args.command} --help`")
    return str(values[0])


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a whole number, 0 or more")
    return min(int(text[:12]), 1 << 31)


def amount(text: str) -> float:
    try:
        if 0 <= float(text) <= 100_000:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a number from 0 to 100,000")


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def status_reply(text: str, data: Any, code: int = 0) -> Reply:
    """A reply of status lines."""
    return Reply("\n".join(line if line.startswith(" ") else f"[zmem] {line}" for line in text.split("\n")), data, code)


ID = either("id", "--id", "a memory's id, or its first characters")
DRY_RUN = flag("--dry-run", "say what would happen, and change nothing")
CAPTURE_MODE = option(
    "--capture-mode",
    "`auto` (the default) redacts secrets; the others keep them",
    choices=("manual", "reviewed", "auto"),
)
ANY_NAMESPACE = option("--namespace", "only this namespace (default: all)")
THIS_NAMESPACE = option("--namespace", "the namespace (default: this repository's)")
