"""Talking to the person at the terminal: progress, questions and standard input."""

from __future__ import annotations

import re
import sys
import time

from zmem.model.errors import InvalidInput
from zmem.model.memory import MAX_CONTENT
from zmem.model.progress import Progress
from zmem.model.redaction import redact

BAR = 24
# What a terminal would obey: control characters, and those that turn the direction of the text after them.
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)"


def spelt_out(text: str) -> str:
    """Return the text with control characters as JSON escapes, which leaves JSON meaning the same."""
    return re.sub(_CONTROLS, lambda each: f"\\u{ord(each[0]):04x}", text)


def displayed(text: str) -> str:
    """Return the text as plain output shows it: with secrets masked, and nothing that a terminal would obey."""
    return spelt_out(redact(text))


def progress(label: str) -> Progress:
    """A bar on a terminal; in a pipe, a line every few seconds. Work that is over at once shows nothing."""
    live = sys.stderr.isatty()
    due, shown = time.monotonic() + (0.3 if live else 3), False

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due or (shown and done >= total):
            due, shown, share = time.monotonic() + (0.1 if live else 5), done < total, min(1, done / max(total, 1))
            bar = f" [{'#' * int(share * BAR):<{BAR}}]" if live else ""
            end = "\r" if live and done < total else "\n"
            print(f"[zmem] {spelt_out(label)}{bar} {share:4.0%}", end=end, file=sys.stderr, flush=True)

    return report


def tell(line: str) -> None:
    print(f"[zmem] {displayed(line)}", file=sys.stderr, flush=True)


def ask(question: str) -> str | None:
    """None where no one is there to answer."""
    if not sys.stdin.isatty():
        return None
    print(displayed(question), end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return answer.strip() if answer else None


def confirmed(question: str) -> bool:
    return (ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


def text_or_stdin(text: str) -> str:
    if text != "-":
        return text
    import json

    raw = sys.stdin.buffer.read(MAX_CONTENT * 4 + 4)
    if len(raw) > MAX_CONTENT * 4 + 3:
        raise InvalidInput(f"the input is longer than the limit of {MAX_CONTENT:,} characters")
    try:
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"the input is not valid UTF-8 at byte {error.start + 1}") from None
