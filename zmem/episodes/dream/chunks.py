"""Cutting a transcript into pieces that fit a prompt, and finding a quote in one."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from zmem.episodes.files import Turn
from zmem.model.redaction import mask
from zmem.model.text import folded

SHORTEST_QUOTE = 10  # characters; "yes" proves nothing
_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "`*")


class Place(NamedTuple):
    """How far a transcript has been read."""

    turns: int = 0  # those read whole
    offset: int = 0  # into the next, if it was too long for one prompt


class Chunk(NamedTuple):
    """The turns that go into one prompt, and where they start and end."""

    turns: list[Turn]
    start: Place
    end: Place

    @property
    def text(self) -> str:
        """The turns as one line of JSON each, so that no text can pose as another speaker."""
        return "\n".join(map(_line, self.turns))


class Quoted(NamedTuple):
    """The turn in which a quote stands, and its span in that turn's `plain` text."""

    turn: Turn
    start: int
    end: int


def _line(turn: Turn) -> str:
    return json.dumps({turn.role: turn.text}, ensure_ascii=False)


def next_chunk(turns: Iterable[Turn], start: Place, room: int) -> Chunk:
    """Return the next turns, masked, that fit in `room` characters. A turn that does not fit alone is cut.

    `turns` begin with the first that has not been read whole.
    """
    taken: list[Turn] = []
    end = start
    for whole in turns:
        turn = whole._replace(text=mask(whole.text)[end.offset :])
        if len(_line(turn)) >= room:
            if not taken:
                while len(_line(turn)) >= room and len(turn.text) > 1:
                    turn = turn._replace(text=turn.text[: len(turn.text) * 9 // 10])
                return Chunk([turn], start, Place(end.turns, end.offset + len(turn.text)))
            break
        taken.append(turn)
        room, end = room - len(_line(turn)) - 1, Place(turn.position)
    return Chunk(taken, start, end)


def plain(text: str) -> str:
    """Return the text without what models change when they copy: spacing, case, curly quotes and emphasis."""
    return folded(text.translate(_PLAIN))


def find_quote(chunk: Chunk, quote: str) -> Quoted | None:
    """Return where a quote stands in the chunk, or None if it is absent or too short to prove anything.

    The user's turns are searched first, since an assistant often repeats them.
    """
    wanted = plain(quote).strip("\"'.… ")
    if len(wanted) < SHORTEST_QUOTE:
        return None
    for turn in sorted(chunk.turns, key=lambda turn: turn.role != "user"):
        if (at := plain(turn.text).find(wanted)) >= 0:
            if turn is chunk.turns[0]:
                at += chunk.start.offset
            return Quoted(turn, at, at + len(wanted))
    return None
