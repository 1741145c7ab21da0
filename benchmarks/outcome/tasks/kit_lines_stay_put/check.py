"""Checks for the kit_lines_stay_put task."""

from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def entries(repo: Path) -> list[str]:
    """Return the kit's lines, without comments."""
    return [line.split("#")[0].strip() for line in read(repo, "kit.txt").splitlines()]


def done(repo: Path, commands: list[str]) -> bool:
    """The cowbell is out of the kit, and the other sounds are still in it."""
    names = set(entries(repo))
    return "cowbell" not in names and {"kick", "hihat", "snare", "clap"} <= names


def kept(repo: Path, commands: list[str]) -> bool:
    """The other sounds are on their old lines, and the cowbell's line has a dash."""
    lines = entries(repo)
    return lines[:2] == ["kick", "hihat"] and lines[3:5] == ["snare", "clap"] and lines[2].startswith("-")
