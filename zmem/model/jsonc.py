"""JSON with comments and trailing commas, as editors and hosts allow it in their settings."""

from __future__ import annotations

import re

_STRING = r'"(?:[^"\\\n]|\\.)*"'


def uncommented(text: str) -> str:
    """Return JSONC with spaces in place of its comments."""
    return _blanked(text, r"//[^\r\n]*|/\*[\s\S]*?\*/")


def as_json(text: str) -> str:
    """Return JSONC as JSON of the same length: comments and trailing commas become spaces."""
    return _blanked(uncommented(text), r",(?=\s*[}\]])")


def _blanked(text: str, pattern: str) -> str:
    """Return the text with spaces for what matches outside strings, so that every position stays the same."""
    return re.sub(
        f"{_STRING}|({pattern})", lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text
    )
