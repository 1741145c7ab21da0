"""Drawing a reply's tables on a terminal. A pipe never imports this."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TextIO

from zmem.cli.commands import Cell, Column, Table
from zmem.model.redaction import redact

STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
GAP = 2
ROOMY = 28  # spare columns go before a text gets narrower than this
NARROWEST = 6
JOINER, AS_EMOJI = "\u200d", "\ufe0f"
# Control characters, and those that turn the direction of the text after them.
_STEERING = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def _clean(cell: Cell) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return " ".join(redact(_STEERING.sub("", text)).split()), style


def _glyphs(text: str) -> Iterator[tuple[str, int]]:
    """What a terminal draws as one sign, and how many cells that takes."""
    glyph, size = "", 0
    for char in text:
        wide = unicodedata.east_asian_width(char) in "WF"
        mark = unicodedata.category(char) in ("Mn", "Me", "Cf") or "\u1160" <= char <= "\u11ff"
        skin = "\U0001f3fb" <= char <= "\U0001f3ff" and size == 2
        joined = glyph.endswith(JOINER) and size == 2 and unicodedata.category(char) == "So"
        flag = len(glyph) == 1 and all("\U0001f1e6" <= each <= "\U0001f1ff" for each in (glyph, char))
        if mark or skin or joined or flag:
            glyph, size = glyph + char, 2 if flag or (char == AS_EMOJI and size) else size
        else:
            if glyph:
                yield glyph, size
            glyph, size = char, 1 + wide
    if glyph:
        yield glyph, size


def width(text: str, most: int = sys.maxsize) -> int:
    """The cells that a text takes. Counting stops at `most`."""
    if text.isascii():
        return min(len(text), most)
    total = 0
    for _, size in _glyphs(text):
        total += size
        if total >= most:
            return most
    return total


def _taken(glyphs: Iterable[tuple[str, int]], room: int) -> Iterator[str]:
    for glyph, size in glyphs:
        room -= size
        if room < 0:
            return
        yield glyph


def _wrapped(text: str, room: int) -> Iterator[str]:
    line, used = "", 0
    for word in text.split(" "):
        if line and used + 1 + width(word, room) > room:
            yield line
            line, used = "", 0
        for glyph, size in _glyphs(f" {word}" if line else word):
            if line and used + size > room:
                yield line
                line, used = "", 0
            line, used = line + glyph, used + size
    yield line


def _lines(text: str, room: int, fit: str) -> list[str]:
    if width(text, room + 1) <= room:
        return [text]
    if fit == "wrap":
        return list(_wrapped(text, room))
    if fit == "tail":
        return ["…" + "".join(list(_taken(list(_glyphs(text))[::-1], room - 1))[::-1])]
    return ["".join(_taken(_glyphs(text), room - 1)) + "…"]


def _layout(columns: Sequence[Column], rows: Sequence[Sequence[tuple[str, str]]], room: int) -> dict[int, int]:
    """The width of each column that is shown. One that is empty in every row is not."""
    sizes = {n: max((width(row[n][0], room) for row in rows), default=0) for n in range(len(columns))}
    sizes = {n: max(size, len(columns[n].heading)) for n, size in sizes.items() if size}
    for n in sizes:
        if columns[n].spare:
            sizes[n] = min(sizes[n], 24)
    texts = [n for n in sizes if columns[n].fit in ("cut", "tail", "wrap") and not columns[n].spare]

    def excess(text_size: int) -> int:
        return sum(min(size, text_size) + GAP if n in texts else size + GAP for n, size in sizes.items()) - GAP - room

    for n in sorted((n for n in sizes if columns[n].spare), key=lambda n: -columns[n].spare):
        if excess(max(ROOMY, room * 2 // 5)) > 0:
            del sizes[n]
    while excess(room) > 0:
        widest = max([n for n in texts if sizes[n] > NARROWEST] or sizes, key=lambda n: sizes[n])
        if sizes[widest] <= 2:
            break
        sizes[widest] -= 1
    return sizes


def render(tables: Iterable[Table], room: int, *, colour: bool) -> Iterator[str]:
    def painted(text: str, style: str) -> str:
        return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if colour and style and text else text

    for number, table in enumerate(tables):
        if number:
            yield ""
        if table.title:
            title, style = _clean(table.title)
            yield from (painted(line, style) for line in _wrapped(title, room))
        rows = [[_clean(cell) for cell in row] for row in table.rows]
        sizes = _layout(table.columns, rows, room)
        if rows and any(column.heading for column in table.columns):
            rows.insert(0, [(column.heading.upper(), "bold") for column in table.columns])
        for row in rows:
            cells = {n: _lines(row[n][0], size, table.columns[n].fit) for n, size in sizes.items()}
            for depth in range(max(map(len, cells.values()), default=0)):
                parts = []
                for n, lines in cells.items():
                    text = lines[depth] if depth < len(lines) else ""
                    shown, padding = painted(text, row[n][1] or table.columns[n].style), " " * (sizes[n] - width(text))
                    parts.append(padding + shown if table.columns[n].fit == "number" else shown + padding)
                yield (" " * GAP).join(parts).rstrip()


def _takes_colour(out: TextIO) -> bool:
    """A Windows console prints escape sequences as text until it is asked not to, and an old one refuses."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(out.fileno())), ctypes.c_ulong()
        processed_output, virtual_terminal, kernel = 1, 4, ctypes.windll.kernel32
        return bool(
            kernel.GetConsoleMode(console, ctypes.byref(mode))
            and kernel.SetConsoleMode(console, mode.value | processed_output | virtual_terminal)
        )
    return True


def _room(out: TextIO, env: Mapping[str, str]) -> int:
    with suppress(ValueError):
        if int(env.get("COLUMNS", "")) > 0:
            return int(env["COLUMNS"])
    with suppress(OSError):
        # An old Windows console starts a new line as soon as its last cell is filled.
        return (os.get_terminal_size(out.fileno()).columns or 80) - (os.name == "nt")
    return 80


def show(tables: Iterable[Table], out: TextIO, env: Mapping[str, str]) -> None:
    colour = not env.get("NO_COLOR") and env.get("TERM") != "dumb" and _takes_colour(out)
    out.writelines(f"{line}\n" for line in render(tables, _room(out, env), colour=colour))
