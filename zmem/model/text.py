"""Small operations on text that every layer shares."""

from __future__ import annotations


def encodable(text: str) -> str:
    """With "?" for each lone surrogate, which JSON and file names can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def storable(text: str) -> str:
    """Encodable, and without NUL, which PostgreSQL refuses."""
    return encodable(text).replace("\0", " ")


def one_line(text: str) -> str:
    return " ".join(text.split())


def folded(text: str) -> str:
    """What two texts share if they differ only in spacing and letter case."""
    return one_line(text).casefold()
