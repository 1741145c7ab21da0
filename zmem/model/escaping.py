"""Making stored text safe to show in a prompt or on a terminal."""

from __future__ import annotations

import re

from zmem.model.redaction import mask

_CONTROLS = dict.fromkeys(code for code in (*range(32), *range(127, 160)) if not chr(code).isspace())


def printable(text: str) -> str:
    """Return the text without the control characters that would steer a terminal."""
    return text.translate(_CONTROLS)


def escape_for_prompt(text: str) -> str:
    """Return the text with secrets masked, and with no tag that could close zmem's block or open one of the host's."""
    text = mask(printable(text))
    return re.sub(r"(?i)<(?=\s*/?\s*(?:zmem|system|memory-context)|\|)", "&lt;", text) if "<" in text else text


def size(line: str) -> int:
    """Return the bytes that a line takes, with its line break."""
    return len(line.encode()) + 1
