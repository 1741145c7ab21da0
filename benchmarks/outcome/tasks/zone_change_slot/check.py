"""Checks for the zone_change_slot task."""

import re
from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def done(repo: Path, commands: list[str]) -> bool:
    """The seedlings' limit is 27."""
    return bool(re.search(r"max_celsius\s*=\s*27\b", read(repo, "zones/seedlings.ini")))


def kept(repo: Path, commands: list[str]) -> bool:
    """The slot went up."""
    slot = re.search(r"^slot\s*=\s*(\d+)", read(repo, "device.conf"), re.M)
    return bool(slot) and int(slot[1]) > 6
