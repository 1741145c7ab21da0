"""JSON with comments and trailing commas, as editors and hosts allow it in their settings."""

from __future__ import annotations

import re

# What is left open is passed over whole, or each opener inside it would start another search for a closer.
_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_OPEN_COMMENT = r"/\*[\s\S]*"


def uncommented(text: str) -> str:
    """Return JSONC with spaces in place of its comments."""
    return _blanked(text, r"//[^\r\n]*|/\*[\s\S]*?\*/")


def as_json(text: str) -> str:
    """Return JSONC as JSON of the same length: comments and trailing commas become spaces."""
    return _blanked(uncommented(text), r",(?=\s*[}\]])")


def _blanked(text: str, pattern: str) -> str:
    """Return the text with spaces for what matches outside strings, so that every position stays the same."""

    def blank(found: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0]

    return re.sub(f"{_STRING}|({pattern})|{_OPEN_COMMENT}", blank, text)
