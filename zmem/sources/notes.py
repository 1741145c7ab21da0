"""Splitting the notes that people already have, in Markdown or plain text, into memories."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from zmem.model.redaction import redact, strip_private

_BULLET = re.compile(r" {0,3}(?:[-*+\u2022]|(\d{1,3})[.)])\s+(?:\[[ xX]\] )?")
_DATED = re.compile(
    r"\[(?:(\d{4}-\d\d(?:-\d\d)?)[^\]]{0,20}|(?i:no date|unknown|date unknown))\](?!\()[\s.:\u2013\u2014-]*"
)
_HEADING = re.compile(r"(#{1,6})[ \t].*|(\*\*|__)[^*]{0,59}[^*.!]\2:?|\*[^*\s][^*]{0,40}[^*.!]\*")
_NEGATIVE = re.compile(
    r"(?i)\b(?:never|don['\u2019]?ts?|not|no|avoid|forbidden|prohibited|banned|bad|wrong|deprecated|mistakes"
    r"|anti-?patterns?)\b|[\u274c\U0001f6ab]"
)
_NO_CONTENT = re.compile(
    r"[-*_=\s]*|@\S+"  # a rule, an include
    r"|(?:[-*+\s]*\[[^\]]{0,200}\]\(#[^)]{0,300}\))+"  # a table of contents
    r"|\[[^\]]{0,200}\]\([^)]{0,300}\.md\)(?:\s*[-:\u2013\u2014].*)?"  # a line of an index
    r"|This file provides guidance to .{0,120} in this repository\.|(?i:saved memories|model set context)"
)
_CHAT_OPENING = re.compile(r"(?i)(?:sure|of course|here(?: is| are|['\u2019]s))\b.*\b(?:you|memor)")
_CODE_OR_COMMENT = r"(?s)(`[^`\n]*`)|<!--(?:(?!<!--).)*?-->"
_SORTING = frozenset(
    """about and code coding commands common context conventions details facts general goals guide guidelines important
    info information instructions interests key me memories memory misc my notes other overview personal practices best
    preferences project projects rules standards style summary the tips user work workflow
    background brief earlier history long mind months of recent term top""".split()  # noqa: SIM905
)
_STOPS = (".", "!", "?", "\u3002")
BOLD = 7  # the depth of a bold line that serves as a heading
KINDS = {"user": "preference", "feedback": "preference", "project": "fact", "reference": "fact"}


class Note(NamedTuple):
    """A part of a file that stands alone. `type` is the kind of memory that the file says it is, or empty."""

    text: str
    line: int
    headline: str = ""
    date: str = ""
    globs: tuple[str, ...] = ()
    directory: str = ""
    cues: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    type: str = ""


def notes_in(text: str, name: str) -> list[Note]:
    """Return the notes in the text of a file with this name, without secrets and private spans."""
    notes = []
    for part in notes_of(
        redact(strip_private(text, keep_lines=True), keep_lines=True), markdown=not name.endswith(".txt")
    ):
        tag = "-".join(re.findall(r"\w+", part.topic.lower()))
        cues, tags = tuple(filter(None, [part.cue])), tuple(filter(None, [tag]))
        notes.append(Note(part.text, part.line, date=part.date, cues=cues, tags=tags, type=part.type))
    return notes


class _Part(NamedTuple):
    line: int
    text: str
    topic: str = ""
    type: str = ""
    cue: str = ""
    date: str = ""


def notes_of(text: str, *, markdown: bool) -> Iterator[_Part]:
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\xa0", " ")  # as pasted from a terminal, or a web page
    text = re.sub(_CODE_OR_COMMENT, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    lines = [line.rstrip() for line in text.split("\n")]
    header = _front_matter(lines)
    if "description" in header and header.get("type", "").lower() in KINDS:  # one of Claude Code's memories
        body = "\n".join(lines).strip()
        yield _Part(
            1, body or header["description"], type=KINDS[header["type"].lower()], cue=header["description"] * bool(body)
        )
    elif "\u00a7" in map(str.strip, lines):  # Hermes parts its entries with this sign
        start = 0
        for end in (at for at, line in enumerate([*lines, "\u00a7"]) if line.strip() == "\u00a7"):
            if "".join(lines[start:end]).strip():
                yield _Part(start + 1, "\n".join(lines[start:end]).strip())
            start = end + 1
    else:
        lines = _unwrapped(lines)
        yield from _outline(lines, markdown and not _is_line_list(lines))


def _front_matter(lines: list[str]) -> dict[str, str]:
    """Its lines are blanked, so that the others keep their numbers."""
    marks = [at for at, line in enumerate(lines[:200]) if line.strip() == "---"]
    if len(marks) < 2 or "".join(lines[: marks[0]]).strip():
        return {}
    unfolded = re.sub(r"\n[ \t]+(?![ \t]|[\w-]+:)", " ", "\n".join(lines[marks[0] + 1 : marks[1]]))
    pairs = [line.partition(":") for line in unfolded.split("\n") if line.strip()]
    if not pairs or not re.fullmatch(r"[\w-]+:", "".join(pairs[0][:2])):
        return {}
    lines[: marks[1] + 1] = [""] * (marks[1] + 1)
    return {key.strip().lower(): value.strip().strip("\"'").lstrip(">|-") for key, _, value in pairs}


def _unwrapped(lines: list[str]) -> list[str]:
    """A chat's memory dump often comes as one code block."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    fences = [at for at in filled if lines[at].startswith("```")]
    if len(fences) == 2 and (
        fences == [filled[0], filled[-1]]
        or _CHAT_OPENING.match(lines[filled[0]])
        or any(_DATED.match(line.lstrip("-* ")) for line in lines[fences[0] : fences[1]])
    ):
        return [""] * (fences[0] + 1) + lines[fences[0] + 1 : fences[1]]
    return lines


def _is_line_list(lines: list[str]) -> bool:
    """Nothing but whole sentences, one a line: a list that was saved without its bullets."""
    return all(line[0].isalpha() and line.endswith(_STOPS) for line in lines if line)


def _with_hash_headings(lines: list[str]) -> list[str]:
    """Underlined headings, rewritten in the other style."""
    lines, fenced = list(lines), False
    for at, line in enumerate(lines):
        fenced = fenced != _is_fence(line)
        title = lines[at - 1] if at else ""
        alone = at < 2 or not lines[at - 2].strip()
        underlined = not fenced and re.fullmatch(r"={3,}|-{3,}", line)
        if underlined and alone and title[:1].isalpha() and len(title) < 60 and not title.endswith(_STOPS):
            lines[at - 1], lines[at] = f"{'#' if line[0] == '=' else '##'} {title}", ""
    return lines


def _is_fence(line: str) -> bool:
    return line.lstrip().startswith(("```", "~~~")) and line.count("```") < 2


def _indent(line: str) -> int:
    return len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())


def _blocks(lines: list[str], markdown: bool) -> Iterator[tuple[int, list[str]]]:
    """Headings, list items with all that is nested in them, and paragraphs. Code stays with the text before it."""
    start, fenced, gap = 0, False, False
    block: list[str] = []
    for number, line in enumerate(lines, 1):
        if not fenced and not line:
            gap = True
            continue
        if not block or not (fenced or _continues(block, line, gap, markdown)):
            if block:
                yield start, block
            start, block = number, []
        block.append(line)
        fenced, gap = fenced != _is_fence(line), False
    if block:
        yield start, block


def _continues(block: list[str], line: str, gap: bool, markdown: bool) -> bool:
    opening = block[0][:200]
    if _HEADING.fullmatch(opening) or _HEADING.fullmatch(line):
        return False
    bullet, first = _BULLET.match(line), _BULLET.match(opening)
    if bullet and not first:  # numbered steps are one procedure, and stay with the line that names it
        named = opening.endswith(":") and not _CHAT_OPENING.match(opening)
        return bool(named and (bullet[1] or len(block) > 1) and not _DATED.match(line[bullet.end() :]))
    if _is_fence(line) or _indent(line) >= _indent(opening) + 2:
        return True
    wrapped = len(block[-1]) >= 60 and not block[-1].endswith(_STOPS) and line[0].islower()
    return not (gap or bullet or _DATED.match(line)) and (markdown or wrapped)


def _outline(lines: list[str], markdown: bool) -> Iterator[_Part]:
    headings: dict[int, str] = {}  # those that a line stands under, by their depth
    lead, listing = "", False
    blocks = list(_blocks(_with_hash_headings(lines), markdown))
    for (number, block), following in zip(blocks, [*(block[0] for _, block in blocks[1:]), ""]):
        text, bullet, heading = "\n".join(block), _BULLET.match(block[0]), _HEADING.fullmatch(block[0])
        if listing and not bullet:  # the end of a list ends the line that introduced it
            lead, headings = "", {depth: title for depth, title in headings.items() if depth < BOLD}
        listing = bool(bullet)
        if heading and (heading[1] or _introduces(text, following)):
            depth = len(heading[1]) if heading[1] else BOLD if heading[2] else BOLD + 1
            headings = {above: title for above, title in headings.items() if above < depth}
            headings[depth], lead = text.strip("#*_: \t")[:80], ""
        elif not bullet and text.endswith(":") and len(text) < 200:
            lead = "" if _CHAT_OPENING.match(text) else f"{text} "
        else:
            text = text[bullet.end() :] if bullet else text
            dated = _DATED.match(text)
            text = text[dated.end() :] if dated else text
            if not _NO_CONTENT.fullmatch(text):
                context = _context(headings, bare=not lead and text.startswith(("```", "~~~", "|"))) + lead
                context = context.rstrip() + "\n" if context and text.startswith(("```", "~~~", "|")) else context
                topic = next(reversed(headings.values()), "")
                yield _Part(number, context + text.strip(), topic, date=(dated and dated[1]) or "")
            lead = lead if bullet else ""


def _introduces(emphasised: str, following: str) -> bool:
    """Is a bold or italic line a heading? It may as well be a rule that someone wanted to stress."""
    title = emphasised.strip("*_")
    short = len(title.split()) <= 4 and ": " not in title
    return bool(following) and not following.startswith("#") and (short or title.endswith(":"))


def _only_sorts(title: str) -> bool:
    return set(re.findall(r"\w+", title.lower())) <= _SORTING


def _context(headings: dict[int, str], *, bare: bool) -> str:
    """The headings that a note may not be able to do without: all but the page's title and those that only sort.

    Under "Never" or "Ask first", a bare item would say the opposite of what was meant.
    """
    needed = [
        title
        for depth, title in headings.items()
        if _NEGATIVE.search(title) or (depth > 1 and not _only_sorts(title)) or (bare and depth == max(headings))
    ]
    return "".join(f"{title}: " for title in needed if title)
