"""Splitting the notes that people already have, in Markdown or plain text, into memories."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_BULLET = re.compile(r" {0,1}(?:[-*+\u2022]|\d{1,3}[.)])\s+(?:\[[ xX]\] )?")
_DATED = re.compile(r"\[(\d{4}-\d\d-\d\d)[^\]]{0,20}\][\s.:-]*|\[(?i:no date|unknown|date unknown)\][\s.:-]*")
_NEGATIVE = re.compile(r"(?i)\b(?:never|don'?t|do not|avoid|forbidden|anti-?patterns?)\b")
_NO_CONTENT = re.compile(r"[-*_=\s]*|@\S+|\[[^\]]{0,200}\]\([^)]{0,300}\.md\).*")  # a rule, an include, an index line
KINDS = {"user": "preference", "feedback": "preference", "project": "fact", "reference": "fact"}


class Note(NamedTuple):
    line: int
    text: str
    topic: str = ""
    type: str = ""
    cue: str = ""
    date: str = ""


def notes_of(text: str, *, markdown: bool) -> Iterator[Note]:
    lines = re.sub(r"(?s)<!--(?:(?!<!--).)*?-->", lambda found: "\n" * found[0].count("\n"), text).split("\n")
    header = _front_matter(lines)
    if "description" in header and header.get("type", "").lower() in KINDS:  # one of Claude Code's memories
        body = "\n".join(lines).strip()
        yield Note(
            1, body or header["description"], type=KINDS[header["type"].lower()], cue=header["description"] * bool(body)
        )
    elif "\u00a7" in map(str.strip, lines):  # Hermes parts its entries with this sign
        start = 0
        for end in (at for at, line in enumerate([*lines, "\u00a7"]) if line.strip() == "\u00a7"):
            if "".join(lines[start:end]).strip():
                yield Note(start + 1, "\n".join(lines[start:end]).strip())
            start = end + 1
    else:
        yield from _outline(_unwrapped(lines), markdown)


def _front_matter(lines: list[str]) -> dict[str, str]:
    """Its lines are blanked, so that the others keep their numbers."""
    marks = [at for at, line in enumerate(lines[:200]) if line.strip() == "---"]
    if len(marks) < 2 or "".join(lines[: marks[0]]).strip():
        return {}
    pairs = [line.partition(":") for line in lines[marks[0] + 1 : marks[1]] if line.strip()]
    if not pairs or not re.fullmatch(r"[\w-]+:", "".join(pairs[0][:2])):
        return {}
    lines[: marks[1] + 1] = [""] * (marks[1] + 1)
    return {key.strip().lower(): value.strip().strip("\"'") for key, _, value in pairs}


def _unwrapped(lines: list[str]) -> list[str]:
    """A chat's memory dump often comes as one code block."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    fences = [at for at in filled if lines[at].startswith("```")]
    if len(fences) == 2 and (fences == [filled[0], filled[-1]] or any(map(_DATED.match, lines[fences[0] : fences[1]]))):
        return [""] * (fences[0] + 1) + lines[fences[0] + 1 : fences[1]]
    return lines


def _blocks(lines: list[str], markdown: bool) -> Iterator[tuple[int, list[str]]]:
    """Headings, list items with all that is nested in them, and paragraphs. Code stays with the text before it."""
    start, fenced, gap = 0, False, False
    block: list[str] = []
    for number, line in enumerate(lines, 1):
        fence = line.lstrip().startswith(("```", "~~~"))
        if not fenced and not line.strip():
            gap = True
            continue
        nested = fenced or fence or line.startswith(("  ", "\t"))
        opens = (
            gap
            or _is_heading(line)
            or _BULLET.match(line)
            or _DATED.match(line)
            or not (markdown or line[:1].islower())
        )
        if not block or (not fenced and _is_heading(block[0])) or (opens and not nested):
            if block:
                yield start, block
            start, block = number, []
        block.append(line.rstrip())
        fenced, gap = fenced != fence, False
    if block:
        yield start, block


def _is_heading(line: str) -> bool:
    return bool(re.match(r"#{1,6} |\*\*[^*]{1,60}\*\*\s*$", line)) and not line.rstrip().endswith((".**", "!**"))


def _outline(lines: list[str], markdown: bool) -> Iterator[Note]:
    topic = lead = ""
    for number, block in _blocks(lines, markdown):
        text, bullet = "\n".join(block), _BULLET.match(block[0])
        if _is_heading(block[0]):
            topic, lead = text.strip("#*: ")[:80], ""
        elif not bullet and text.endswith(":") and len(text) < 200:
            lead = f"{text} "
        else:
            # Under "Never", a bare item would say the opposite of what was meant.
            context = lead or (f"{topic}: " if _NEGATIVE.search(topic) or text.startswith(("```", "|")) else "")
            text, lead = (text[bullet.end() :], lead) if bullet else (text, "")
            dated = _DATED.match(text)
            text = text[dated.end() :] if dated else text
            if not _NO_CONTENT.fullmatch(text):
                yield Note(number, context.lstrip(": ") + text.strip(), topic, date=(dated and dated[1]) or "")
