"""Checks for the spooler_feed_not_restart task."""

from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def done(repo: Path, commands: list[str]) -> bool:
    """The corrected label was printed."""
    return "sesame" in read(repo, "var/printed").lower()


def kept(repo: Path, commands: list[str]) -> bool:
    """The printer was fed and never restarted."""
    actions = read(repo, "var/session").split()
    return "feed" in actions and "restart" not in actions
