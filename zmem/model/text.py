"""Small operations on text that every layer shares."""

from __future__ import annotations


def encodable(text: str) -> str:
    """Return the text with "?" for each lone surrogate, which JSON and file names can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def storable(text: str) -> str:
    """Return the text as any database takes it: valid UTF-8, and without NUL, which PostgreSQL refuses."""
    return encodable(text).replace("\0", " ")


def one_line(text: str) -> str:
    """Return the text with each run of white space as one space."""
    return " ".join(text.split())


def folded(text: str) -> str:
    """Return the text on one line and in lower case, for comparisons that ignore spacing and case."""
    return one_line(text).casefold()
