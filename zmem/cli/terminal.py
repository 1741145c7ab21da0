"""Talking to the person at the terminal: progress, questions and standard input."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from zmem.model.errors import InvalidInput, Refused
from zmem.model.memory import MAX_CONTENT
from zmem.model.progress import Progress
from zmem.model.redaction import redact

BAR_WIDTH = 24
# What a terminal would obey: control characters, and those that turn the direction of the text after them.
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)"


def escape_controls(text: str) -> str:
    """Return the text with control characters as JSON escapes, which leaves JSON meaning the same."""
    return re.sub(_CONTROLS, lambda each: f"\\u{ord(each[0]):04x}", text)


def displayed(text: str) -> str:
    """Return the text as plain output shows it: with secrets masked, and nothing that a terminal would obey."""
    return escape_controls(redact(text))


def progress(label: str) -> Progress:
    """Return a function that shows progress: a bar on a terminal, and in a pipe a line every few seconds.

    Work that is over at once shows nothing.
    """
    live = sys.stderr.isatty()
    due, shown = time.monotonic() + (0.3 if live else 3), False

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due or (shown and done >= total):
            due = time.monotonic() + (0.1 if live else 5)
            shown = done < total
            share = min(1, done / max(total, 1))
            bar = f" [{'#' * int(share * BAR_WIDTH):<{BAR_WIDTH}}]" if live else ""
            end = "\r" if live and done < total else "\n"
            print(f"[zmem] {escape_controls(label)}{bar} {share:4.0%}", end=end, file=sys.stderr, flush=True)

    return report


def tell(line: str) -> None:
    """Print a status line on standard error at once."""
    print(f"[zmem] {displayed(line)}", file=sys.stderr, flush=True)


def ask(question: str) -> str | None:
    """Ask a question at the terminal and return the answer, or None if no one is there to answer."""
    if not sys.stdin.isatty():
        return None
    print(displayed(question), end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return answer.strip() if answer else None


def confirmed(question: str) -> bool:
    """Ask a yes-or-no question, and return whether the answer is yes. With no terminal it is no."""
    return (ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


def toggled(title: str, items: Sequence[tuple[str, bool]]) -> list[bool] | None:
    """Show labels with their defaults, let the user switch them by number, and return which are on.

    With no terminal, or if the input ends before the user accepts, it returns None.
    """
    chosen = [is_on for _, is_on in items]
    numbers = [str(number) for number in range(1, len(items) + 1)]
    while True:
        rows = [
            f" {number:>2} [{'x' if on else ' '}] {label}" for number, on, (label, _) in zip(numbers, chosen, items)
        ]
        answer = ask("\n".join(["", title, *rows, "Type numbers to switch them, or press Enter to accept:"]))
        if answer is None:
            return None
        if answer.lower() in ("", "y", "yes"):
            return chosen
        typed = answer.replace(",", " ").split()
        if set(typed) <= set(numbers):
            chosen = [on != (number in typed) for number, on in zip(numbers, chosen)]
        else:
            tell(f"type numbers from 1 to {len(items)} with spaces between them, or nothing; Ctrl-C cancels")


def text_or_stdin(text: str) -> str:
    """Return an argument's text or, if that is `-`, standard input read as UTF-8."""
    if text != "-":
        return text
    raw = sys.stdin.buffer.read(MAX_CONTENT * 4 + 4)
    if len(raw) > MAX_CONTENT * 4 + 3:
        raise InvalidInput(f"the input is longer than the limit of {MAX_CONTENT:,} characters")
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"the input is not valid UTF-8 at byte {error.start + 1}; send it as UTF-8") from None


def open_in_editor(file: Path, env: Mapping[str, str]) -> None:
    """Open a file in the user's editor, which takes over the terminal, and wait until it is closed."""
    import shlex
    import subprocess

    editor = env.get("VISUAL") or env.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    try:
        words = shlex.split(editor, posix=os.name != "nt")
        subprocess.run([*(word.strip('"') for word in words), str(file)], check=True)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise Refused(f"the editor failed ({error}); set EDITOR, or open {file}") from None
