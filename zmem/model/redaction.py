"""Removes secrets and `<private>` spans from text. Do this before cutting a text: a cut can hide a secret's shape."""

from __future__ import annotations

import re
from typing import Any

from zmem.model.secrets import LONGEST, find_secrets
from zmem.model.secrets import REDACTED as REDACTED
from zmem.model.text import storable


def secret_kinds(text: str) -> list[str]:
    """Return the kinds of secret that a text holds, such as `GitHub token`, each once."""
    return list(dict.fromkeys(found.kind for found in find_secrets(text)))


def secrets_in(text: str) -> list[str]:
    """Return the secrets that a text holds, each once."""
    return list(dict.fromkeys(text[start:end] for start, end, _ in find_secrets(text)))


def redact(text: str, *, keep_lines: bool = False) -> str:
    """Return the text with a mark in the place of each secret."""
    return redact_part(text, 0, len(text), keep_lines=keep_lines)


def redact_part(text: str, first: int, last: int, *, keep_lines: bool = False) -> str:
    """Return `text[first:last]` redacted. The text around it is read too, so a secret on the edge is found."""
    offset = max(0, first - LONGEST)
    kept: list[str] = []
    position = first
    for found in sorted(find_secrets(text[offset : last + LONGEST])):
        start, end = found.start + offset, found.end + offset
        if end > position and start < last:
            if start >= position or not kept:
                kept += [text[position:start], REDACTED]
            if keep_lines:
                kept.append("\n" * text.count("\n", max(start, position), end))
            position = end
    return "".join(kept) + text[position:last]


def redact_within(value: Any) -> Any:
    """Return a JSON value with every text in it redacted."""
    if isinstance(value, dict):
        return {key: redact_within(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [redact_within(each) for each in value]
    return redact(value) if isinstance(value, str) else value


def strip_private(text: str, *, keep_lines: bool = False) -> str:
    """Return the text without its `<private>` spans. One that is never closed runs to the end.

    A tag that is alone between backticks is only mentioned, and stays.
    """
    if "<private" not in text.lower():
        return text
    kept, depth = [], 0
    pieces = re.split(r'(?i)(</?private(?: {1,9}\w{1,30}="[^"<>]{0,200}"){0,3} {0,9}>)', text)
    for at, piece in enumerate(pieces):
        if at % 2 and (depth or not _is_quoted(pieces[at - 1], pieces[at + 1])):
            depth = max(0, depth - 1) if piece[1] == "/" else depth + 1
        elif not depth:
            kept.append(piece)
        elif keep_lines:
            kept.append("\n" * piece.count("\n"))
    return "".join(kept)


def _is_quoted(before: str, after: str) -> bool:
    """Return whether what stands between these texts is all of a code span, and not just between two spans."""
    return bool(re.search(r"(?:^|[^\w`])`$", before[-2:]) and re.match(r"`(?![\w`])", after))


def mask(text: str) -> str:
    """Return the text without secrets and `<private>` spans, so that it is safe to log or to show a model."""
    return redact(strip_private(text))


def mask_start(text: str, length: int) -> str:
    """Return the start of the masked text, of at most `length` characters."""
    return redact_part(strip_private(text), 0, length + LONGEST)[:length]


def storable_start(text: str, length: int) -> str:
    """Return the start of the masked text, in a form that any database takes."""
    return storable(mask_start(text, length))


def mask_ends(text: str, length: int) -> str:
    """Return the masked text. Of a long one, return `length` characters from each end."""
    text = strip_private(text)
    if len(text) <= 2 * length:
        return redact(text)
    return redact_part(text, 0, length) + "\n" + redact_part(text, len(text) - length, len(text))


def mask_in_place(text: str) -> str:
    """Return a source file's text masked, with every line at its old number.

    A `<private>` that is never closed is taken for a mention of the tag, and stays.
    """
    if "</private>" in text:
        text = re.sub(r"(?s)<private>(?:(?!<private>).)*?</private>", lambda span: "\n" * span[0].count("\n"), text)
    return redact(text, keep_lines=True)
