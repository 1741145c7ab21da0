"""Cuts a text that is too long for one note along its structure, and repeats the lead in every piece."""

from __future__ import annotations

import re
from collections.abc import Sequence
from textwrap import dedent

from zmem.sources.markdown import Block, parse

LEAST_ROOM = 300  # bytes; a lead is shortened before it leaves less for the text under it
LEVEL_COST = 100  # bytes of room that each level of a list gives up: enough for its marker, and a bound on the depth
STOPS = (".", "!", "?", "\u3002", "\uff01", "\uff1f")
_POINTS_AHEAD = re.compile(r"(?i)\b(?:following|follows|below|these)\b")
_SENTENCE_END = r"(?<=[.!?]\s)|(?<=[\u3002\uff01\uff1f])"


def size(text: str) -> int:
    """Return the text's length in bytes."""
    return len(text.encode(errors="replace"))


def source(block: Block, lines: Sequence[str]) -> str:
    """Return a block as it is written."""
    return "\n".join(lines[block.start : block.end])


def item_content(item: str) -> str:
    """Return a list item's text without its marker, and without the indentation that the marker calls for."""
    first, _, rest = item.partition("\n")
    return (re.sub(r"^\s*(?:[-+*]|\d+[.)])\s*", "", first) + "\n" + dedent(rest)).strip()


def is_lead(paragraph: str) -> bool:
    """Return whether a paragraph announces what comes after it: it has a colon, is a label, or points ahead."""
    text = paragraph.strip().rstrip("*_")
    if text.endswith((":", "\uff1a")) or _POINTS_AHEAD.search(text[-120:]):
        return True
    is_label = len(text.split()) <= 3 or text.isupper() or paragraph.endswith(("**", "__"))
    return is_label and len(text) <= 80 and not text.endswith(STOPS)


def shortened(text: str, room: int) -> str:
    """Return the text, or if it takes more than `room` bytes, its start and its end."""
    if size(text) <= room:
        return text
    data, half = text.encode(errors="replace"), room // 2 - 4
    return f"{data[:half].decode(errors='ignore')} \u2026 {data[-half:].decode(errors='ignore')}"


def pieces(text: str, room: int, *, led: bool = False) -> list[str]:
    """Return the text in pieces of at most `room` bytes. With `led`, its first paragraph is a lead in any case."""
    if size(text) <= room:
        return [text]
    lines = text.split("\n")
    blocks = parse(lines, tags=True).children
    if room < LEAST_ROOM or not blocks:
        return _cut(text, room)
    if len(blocks) > 1:
        return _pieces_of_blocks(blocks, lines, room, led=led)
    block = blocks[0]
    if block.kind == "list" and len(block.children) > 1:
        return _packed([piece for item in block.children for piece in pieces(source(item, lines), room)], room, "\n")
    if block.kind == "list":
        marker = text.split(maxsplit=1)[0]
        inner = pieces(item_content(text), room - LEVEL_COST, led=True)
        return [f"{marker} {piece}" for piece in inner]
    if block.kind == "fence" and size(lines[0]) < room // 4:
        code = lines[1:-1] if lines[-1].strip().startswith(block.marker) else lines[1:]
        inner = _cut("\n".join(code), room - size(lines[0]) - len(block.marker) - 2)
        return [f"{lines[0]}\n{piece}\n{block.marker}" for piece in inner]
    if len(lines) > 2 and re.fullmatch(r"[ |:-]+", lines[1]):  # a table
        head = shortened("\n".join(lines[:2]), room // 2)
        return [f"{head}\n{piece}" for piece in _cut("\n".join(lines[2:]), room - size(head) - 1)]
    if len(lines) > 1 and is_lead(lines[0]) and size(lines[0]) < room // 3:
        return [f"{lines[0]}\n{piece}" for piece in _cut("\n".join(lines[1:]), room - size(lines[0]) - 1)]
    return _cut(text, room, (_SENTENCE_END, r"(?<=\n)", r"(?<= )"))


def _pieces_of_blocks(blocks: Sequence[Block], lines: Sequence[str], room: int, *, led: bool) -> list[str]:
    """Return several blocks in pieces. One that starts below a lead repeats the text's opening lead and the nearest."""
    result: list[str] = []
    opening: list[str] = []
    nearest: list[str] = []
    for at, (leads, body) in enumerate(_runs(blocks, lines, led=led)):
        inherited = opening if leads else opening + nearest
        whole = "\n\n".join([*leads, body])
        if result and size(result[-1]) + size(whole) + 2 <= room:
            result[-1] += f"\n\n{whole}"
        elif size(alone := "\n\n".join([*inherited, whole])) <= room:
            result.append(alone)
        else:
            full = "\n\n".join([*inherited, *leads])
            head = shortened(full, room // 2)
            if leads and head != full:
                result += _cut(full, room)
            prefix = f"{head}\n\n" if head else ""
            result += [prefix + piece for piece in pieces(body, room - size(prefix))]
        repeated = [shortened(lead, room // 5) for lead in leads[-3:]]
        if at == 0:
            opening = repeated[:1]
            nearest = repeated[1:]
        elif leads:
            nearest = repeated
    return result


def _runs(blocks: Sequence[Block], lines: Sequence[str], *, led: bool) -> list[tuple[list[str], str]]:
    """Return each block that leads nothing, with the leads before it. A paragraph before a list or code is one."""
    runs: list[tuple[list[str], str]] = []
    leads: list[str] = []
    for block, following in zip(blocks, blocks[1:]):
        text = source(block, lines)
        announces = following.kind in ("list", "fence", "code") or is_lead(text) or (led and block is blocks[0])
        if block.kind == "heading" or (block.kind in ("paragraph", "tag") and announces):
            leads.append(text)
        else:
            runs.append((leads, text))
            leads = []
    return [*runs, (leads, source(blocks[-1], lines))]


def _cut(text: str, room: int, breaks: Sequence[str] = (r"(?<=\n)", _SENTENCE_END, r"(?<= )")) -> list[str]:
    """Return the text in pieces that fit, cut at the first kind of break that is enough."""
    packed = _packed(_fragments(text, room, breaks), room, "")
    return [piece.rstrip().lstrip("\n") for piece in packed if piece.strip()]


def _fragments(text: str, room: int, breaks: Sequence[str]) -> list[str]:
    if size(text) <= room:
        return [text]
    if not breaks:
        step = max(1, room // 4)  # a character takes at most four bytes
        return [text[at : at + step] for at in range(0, len(text), step)]
    return [fragment for part in re.split(breaks[0], text) for fragment in _fragments(part, room, breaks[1:])]


def _packed(parts: Sequence[str], room: int, joint: str) -> list[str]:
    """Return the parts joined, as many in each text as fit."""
    texts: list[str] = []
    for part in parts:
        if texts and size(texts[-1]) + len(joint) + size(part) <= room:
            texts[-1] += joint + part
        else:
            texts.append(part)
    return texts
