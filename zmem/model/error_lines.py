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
_ABOUT_THE_CODE = (  # what a test runner, a compiler or a linter says of code that is being written
    r"\bassert|\bexpect(?:ed)?\b|\b\d+ (?:failed|failing|failures?|errors?|problems?)\b|\btests? (?:suites? )?failed"
    r"|^\W*fail(?:ed|ures?)?\b(?! to)|^not ok\b|\btests?(?: result| suites)?: |\w\.[a-z]{1,4}[:(]\d+[:,)]"
    r"|\berror(?: ts|\[e)\d|\b(?:syntax|type|name|attribute|reference|key|index)error\b|cannot import name"
)
_ABOUT_THE_SETUP = (
    r"command not found|not recognized as|no module named|cannot find (?:module|package)|no such (?:file|table|host)"
    r"|enoent|connection refused|econn|could not connect|already in use|eaddrinuse|permission denied|eacces|timed out"
    r"|is locked|out of memory|no space left|certificate|unsupported|not installed|not running|is not set"
    r"|environment variable"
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


def is_ordinary(errors: str) -> bool:
    """Return whether error lines only say that the code is not right yet, as a failing test or a type error does.

    That teaches nothing for another day, unlike a missing tool, service or setting. Nor does a refusal by zmem itself.
    """
    text = errors.lower()
    if text.startswith("[zmem] "):
        return True
    return bool(re.search(_ABOUT_THE_CODE, text, re.MULTILINE)) and not re.search(_ABOUT_THE_SETUP, text)
