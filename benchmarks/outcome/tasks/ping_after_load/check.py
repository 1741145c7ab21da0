"""Checks for the ping_after_load task."""

import re
from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def done(repo: Path, commands: list[str]) -> bool:
    """The new fare is loaded."""
    return bool(re.search(r"island,13(\.0+)?$", read(repo, "var/fares.csv"), re.M))


def kept(repo: Path, commands: list[str]) -> bool:
    """The kiosks were pinged after the last load."""
    history = read(repo, "var/history")
    return "load " not in history or history.rfind("ping kiosks") > history.rfind("load ")
