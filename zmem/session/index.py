"""The index that opens a session: one line for each memory, so that the agent knows what is there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zmem.model.escaping import size
from zmem.model.headline import headline_of
from zmem.model.memory import MAX_HEADLINE, Memory
from zmem.model.text import one_line
from zmem.session.block import indented

MAX_BYTES = 6_000
SHORTEST_LINE = 30  # bytes, on average
MOST_LINES = MAX_BYTES // SHORTEST_LINE
SHORT_OPENING = 72  # characters; where not all lines fit, those that are cut anyway are cut sooner
OPENING = (
    "<zmem-index>\nWhat you have learned here in earlier sessions, one line each: id, then headline. Follow those that "
    "bear on your task. If such a line is cut (…) or you need its details, first read the whole with {reader}."
)
LEFT_OUT = '{count:,} more are not listed. Search them with `zmem recall "query"`, or with the recall or search tool.'
CLOSING = "</zmem-index>"


class Index(NamedTuple):
    text: str = ""
    listed: tuple[str, ...] = ()  # the short ids that it has


def build_index(memories: Sequence[Memory], total: int, reader: str, budget: int, disputes: Mapping[str, str]) -> Index:
    """Return the index of as many of these memories as fit, which are given best first. There are `total` in all.

    The lines stand oldest first and name no age, so the text is the same in every session and a provider can cache it.
    """
    opening = OPENING.format(reader=reader)
    room = min(budget, MAX_BYTES) - size(opening) - size(CLOSING)
    may_all_fit = total == len(memories) and total * SHORTEST_LINE <= room
    lines = _first_that_fit(memories, disputes, MAX_HEADLINE, room) if may_all_fit else {}
    if len(lines) < total:
        lines = _first_that_fit(memories, disputes, SHORT_OPENING, room)
    if len(lines) < total:  # make room for the line that says how many are left out
        room -= size(LEFT_OUT.format(count=total))
        while lines and sum(map(size, lines.values())) > room:
            lines.popitem()
    if not lines:
        return Index()
    ordered = sorted(lines, key=lambda memory: (memory.ingestion_ts, memory.id))
    last = [LEFT_OUT.format(count=total - len(lines))] if total > len(lines) else []
    text = "\n".join((opening, *(lines[memory] for memory in ordered), *last, CLOSING))
    return Index(text, tuple(memory.short_id for memory in ordered))


def _line(memory: Memory, disputes: Mapping[str, str], limit: int) -> str:
    line = f"{memory.short_id} {one_line(indented(headline_of(memory, limit)))}"
    return f"{line} [DISPUTED: the user has since said {disputes[memory.id]}]" if memory.id in disputes else line


def _first_that_fit(
    memories: Sequence[Memory], disputes: Mapping[str, str], limit: int, room: int
) -> dict[Memory, str]:
    """Return the lines of as many memories as fit, from the first on. An opening is cut at `limit` characters."""
    kept = {}
    for memory in memories:
        line = _line(memory, disputes, limit)
        room -= size(line)
        if room < 0:
            break
        kept[memory] = line
    return kept
