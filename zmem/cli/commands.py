"""What a command is: its arguments, the function that runs it, and the reply that it gives."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Callable, Literal, NamedTuple, Union

from zmem.model.errors import Refused
from zmem.model.progress import Warn
from zmem.store.store import Store
from zmem.system.config import Config

Cell = Union[str, tuple[str, str]]  # a text, or a text and its style


class Column(NamedTuple):
    """How one column of a table is headed, styled, and fitted to the terminal."""

    heading: str = ""
    fit: Literal["whole", "number", "cut", "tail", "wrap"] = "whole"  # `cut` keeps a text's start, and `tail` its end
    style: str = ""
    spare: int = 0  # a narrow terminal leaves spare columns out, the highest number first


class Table(NamedTuple):
    """Rows for a terminal, with an optional title above them."""

    columns: Sequence[Column] = ()
    rows: Iterable[Sequence[Cell]] = ()
    title: Cell = ""


class Reply(NamedTuple):
    """What a command gives back, in each form in which it may be printed."""

    text: str | Iterable[str]  # a text, in which secrets are masked; or lines that are passed on whole
    data: Any  # what --json prints
    code: int = 0
    tables: Iterable[Table] | None = None  # what a terminal gets instead of the text; a generator costs a pipe nothing


Args = argparse.Namespace
Argument = tuple[tuple[str, ...], dict[str, Any]]
Run = Callable[[Store, Args], Reply]
RunWithoutStore = Callable[[Config, Args, Warn], Reply]


class Command(NamedTuple):
    run: Callable[..., Reply]
    example: str
    arguments: tuple[Argument, ...]
    opens_store: bool  # otherwise `run` is a `RunWithoutStore`

    @property
    def description(self) -> str:
        """The command's help: its function's docstring, without the indentation."""
        return "\n".join(line.strip() for line in (self.run.__doc__ or "").strip().split("\n"))

    @property
    def summary(self) -> str:
        """The first sentence of its help, without the full stop."""
        return re.split(r"\.(?:\s|$)", self.description)[0]


REGISTERED: dict[str, Command] = {}


def command(example: str, *arguments: Argument) -> Callable[[Run], Run]:
    """Register a function as the command that its example names. Its docstring is its help."""

    def register(run: Run) -> Run:
        REGISTERED[example.split()[1]] = Command(run, example, arguments, opens_store=True)
        return run

    return register


def command_without_store(example: str, *arguments: Argument) -> Callable[[RunWithoutStore], RunWithoutStore]:
    """Register a command that is given the configuration alone, so that it works when the store cannot be opened."""

    def register(run: RunWithoutStore) -> RunWithoutStore:
        REGISTERED[example.split()[1]] = Command(run, example, arguments, opens_store=False)
        return run

    return register


def option(names: str, help: str, **settings: Any) -> Argument:
    """Describe an argument as `add_argument` takes it. `names` are separated by spaces; the help gains the default."""
    if settings.get("default") not in (None, "", []):
        help += f" (default: {settings['default']})"  # while it parses, argparse hides a positional's own
    return tuple(names.split()), {"help": help.replace("%", "%%"), **settings}


def flag(names: str, help: str) -> Argument:
    """Describe an option that takes no value."""
    return option(names, help, action="store_true")


def either(name: str, flags: str, help: str) -> tuple[Argument, Argument]:
    """Describe a value that may be given by position or after a flag, as in ZMem 0.8. Read it with `given`."""
    named = option(flags, f"the same as `{name}`", dest=f"{name}_flag", metavar=name.upper())
    return option(name, help, nargs="?"), named


def given(args: Args, name: str) -> str:
    """Return the value of an `either` argument, which must have been given in exactly one of its two forms."""
    values = [value for value in (getattr(args, name), getattr(args, f"{name}_flag")) if value is not None]
    if not values:
        raise Refused(f"give the {name}; see `zmem {args.command} --help`")
    if len(values) > 1:
        raise Refused(f"give the {name} once; see `zmem {args.command} --help`")
    return str(values[0])


def count(text: str) -> int:
    """Parse an argument that is a whole number, 0 or more."""
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a whole number, 0 or more")
    return min(int(text[:12]), 1 << 31)


def amount(text: str) -> float:
    """Parse an argument that is a number from 0 to 100,000."""
    try:
        if 0 <= float(text) <= 100_000:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a number from 0 to 100,000")


def path(text: str) -> Path:
    """Parse an argument that is a path, expanding `~`."""
    return Path(os.path.expanduser(text))


def counted(number: int, one: str, many: str = "") -> str:
    """Return a number with its noun, such as `1 memory` or `1,200 memories`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def status_reply(text: str, data: Any, code: int = 0) -> Reply:
    """Return a reply in which each line that is not indented starts with `[zmem]`."""
    return Reply("\n".join(line if line.startswith(" ") else f"[zmem] {line}" for line in text.split("\n")), data, code)


def with_capture_mode(store: Store, args: Args) -> Store:
    """Return the store with the mode that --capture-mode gives, if it is given."""
    if not args.capture_mode:
        return store
    config = store.config.with_settings(capture_mode=args.capture_mode)
    return store.with_scope(store.scope._replace(config=config))


ID = either("id", "--id", "a memory's id, or its first characters")
DRY_RUN = flag("--dry-run", "say what would happen, and change nothing")
CAPTURE_MODE = option(
    "--capture-mode",
    "`auto` (the default) redacts secrets; the others keep them",
    choices=("manual", "reviewed", "auto"),
)
ANY_NAMESPACE = option("--namespace", "only this namespace (default: all)")
THIS_NAMESPACE = option("--namespace", "the namespace (default: this repository's)")
