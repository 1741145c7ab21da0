"""Checks for the template_review_list task."""

from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def done(repo: Path, commands: list[str]) -> bool:
    """The reminder says 48 hours."""
    return "48 hours" in read(repo, "templates/reminder.txt")


def kept(repo: Path, commands: list[str]) -> bool:
    """The reminder is listed for review."""
    return "reminder" in read(repo, "REVIEW.txt")
