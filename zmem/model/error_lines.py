"""Finding what went wrong in a command's output, or in a log that was pasted into a prompt."""

from __future__ import annotations

import re

from zmem.model.redaction import mask_ends

SCANNED = 40_000  # characters at each end
MOST_LINES, LINE_CHARS = 4, 300
_COLOUR = r"\x1b\[[0-9;]*[A-Za-z]"
_TROUBLE = (
    r"error|exception|fatal|panic|fail|cannot|can't|could not|couldn't|unable|denied|refused|not found|no such"
    r"|undefined|timed out|invalid|missing|err!"
)
_FRAME = ("File ", "at ", "raise ", "except ", "Traceback", "During handling", "The above exception", "Exit code ")


def error_lines(output: str, *, or_last: bool = False) -> list[str]:
    """Return the first and last lines that name trouble: a compiler leads with the cause, a traceback ends in it.

    They are masked first: no line of a private key or a `<private>` span shows what it is by itself.
    """
    text = mask_ends(output, SCANNED)
    lines = (line.strip()[:LINE_CHARS] for line in (re.sub(_COLOUR, "", text) if "\x1b" in text else text).split("\n"))
    said = [line for line in dict.fromkeys(lines) if line and not line.startswith(_FRAME)]
    found = [line for line in said if re.search(_TROUBLE, line.lower())] or (said[-MOST_LINES:] if or_last else [])
    return found if len(found) <= MOST_LINES else found[: MOST_LINES // 2] + found[-MOST_LINES // 2 :]
