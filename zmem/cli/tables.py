"""Drawing a reply's tables on a terminal, with rich. A pipe never imports this."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TextIO

import rich.table
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.text import Text

from zmem.cli.commands import Cell, Column, Table
from zmem.model.redaction import redact

GAP = 2
WIDEST_SPARE = 24
NARROWEST_TEXT = 28  # spare columns are left out before a text gets narrower than this
# Control characters, and those that turn the direction of the text after them.
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


class _Tail:
    """A text that loses its start when it does not fit. Namespaces differ at their ends."""

    def __init__(self, text: Text) -> None:
        self.text = text

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, self.text.cell_len)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        shown = self.text.plain
        if cell_len(shown) > options.max_width:
            while shown and cell_len(shown) >= options.max_width:
                shown = shown[1:]
            shown = f"…{shown}"
        yield Text(shown, self.text.style)


def _text(cell: Cell) -> Text:
    """Return a cell as one line, without secrets or control characters. A `Text` is never read as rich's markup."""
    text, style = (cell, "") if isinstance(cell, str) else cell
    return Text(" ".join(redact(_CONTROLS.sub("", text)).split()), style)


def _fitted(text: Text, column: Column) -> RenderableType:
    """Return a cell that is wrapped or shortened as its column asks."""
    if column.fit == "tail":
        return _Tail(text)
    text.no_wrap = column.fit != "wrap"
    text.overflow = "fold" if column.fit == "wrap" else "ellipsis"
    return text


def _shown_columns(columns: Sequence[Column], rows: Sequence[Sequence[Text]], room: int) -> list[int]:
    """Return the positions of the columns to show: none that is empty, and only the spare ones that fit."""
    widths = {}
    for position, column in enumerate(columns):
        if width := max((row[position].cell_len for row in rows), default=0):
            enough = WIDEST_SPARE if column.spare else max(NARROWEST_TEXT, room * 2 // 5)
            widths[position] = min(max(width, len(column.heading)), enough) + GAP
    for position in sorted(widths, key=lambda position: -columns[position].spare):
        if columns[position].spare and sum(widths.values()) - GAP > room:
            del widths[position]
    return list(widths)


def _rich_table(table: Table, room: int) -> rich.table.Table:
    rows = [[_text(cell) for cell in row] for row in table.rows]
    shown = {position: table.columns[position] for position in _shown_columns(table.columns, rows, room)}
    headed = any(column.heading for column in shown.values())
    drawn = rich.table.Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False, show_header=headed, header_style="bold")
    for column in shown.values():
        drawn.add_column(
            column.heading.upper(),
            style=column.style,
            justify="right" if column.fit == "number" else "left",
            no_wrap=column.fit in ("whole", "number") or bool(column.spare),  # rich narrows the other columns first
            max_width=WIDEST_SPARE if column.spare else None,
        )
    for row in rows:
        drawn.add_row(*(_fitted(row[position], column) for position, column in shown.items()))
    return drawn


def _width(out: TextIO, env: Mapping[str, str]) -> int | None:
    """Return the width that COLUMNS or the output's own terminal gives. rich would ask standard input's first."""
    with suppress(ValueError):
        if int(env.get("COLUMNS", "")) > 0:
            return int(env["COLUMNS"])
    with suppress(OSError):
        return os.get_terminal_size(out.fileno()).columns or None
    return None


def show(tables: Iterable[Table], out: TextIO, env: Mapping[str, str]) -> None:
    """Print tables at the terminal's width, in colour unless NO_COLOR is set or TERM is `dumb`."""
    plain = env.get("NO_COLOR") or env.get("TERM") == "dumb"
    console = Console(file=out, color_system=None if plain else "auto")
    if width := _width(out, env):
        console.size = (width, console.height)
    for number, table in enumerate(tables):
        if number:
            console.print()
        if table.title:
            console.print(_text(table.title), overflow="fold")
        if table.columns:
            console.print(_rich_table(table, console.width))
