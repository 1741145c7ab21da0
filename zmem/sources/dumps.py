"""Knows the forms in which a chat prints what it remembers, so that such a dump can be read as Markdown."""

from __future__ import annotations

import re

# What opens an entry: `[2025-03-02]`, `[2025-03]` or `[no date]`, unless it is a link. The group is the date.
DATED = re.compile(
    r"\[(?:(\d{4}-\d\d(?:-\d\d)?)[^\]]{0,20}|(?i:no date|unknown|date unknown))\](?!\()[\s.:\u2013\u2014-]*"
)
CONFIDENCE = re.compile(r"(?im)\n[ \t]*confidence ?= ?\w+$")  # the last line of an entry of ChatGPT's
_CHAT_OPENING = re.compile(
    r"(?i)(?:sure|of course|here(?: is| are|['\u2019]s))\b.{0,150}\b(?:remember|memor|about you).{0,100}"
    r"|saved memories|model set context"
)


def is_chat_opening(line: str) -> bool:
    """Return whether a line is what a chat says before it lists its memories."""
    return bool(_CHAT_OPENING.fullmatch(line))


def without_chat(lines: list[str]) -> list[str]:
    """Return a dump's lines without the chat's own words and the code block around them. Lines keep their numbers."""
    filled = [at for at, line in enumerate(lines) if line]
    if not filled:
        return lines
    opened = is_chat_opening(lines[filled[0]])
    fences = [at for at in filled if lines[at].startswith("```")]
    if len(fences) == 2:
        first, last = fences
        is_all = fences == [filled[0], filled[-1]] and lines[first].strip("`") in ("", "text", "markdown", "md")
        has_headings = any(line.startswith("#") for line in lines[:first])
        is_dated = not has_headings and any(DATED.match(line.lstrip("-* ")) for line in lines[first:last])
        if opened or is_all or is_dated:
            return [""] * (first + 1) + lines[first + 1 : last]
    return [""] * (filled[0] + 1) + lines[filled[0] + 1 :] if opened else lines


def with_bullets(text: str) -> str:
    """Return the text with Markdown's bullet before each line that has a printed bullet or starts with a date."""
    text = re.sub(r"(?m)^( *)\u2022[ \t]", r"\1- ", text)
    return "\n".join(f"- {line}" if DATED.match(line) else line for line in text.split("\n"))
