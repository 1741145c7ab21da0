"""Checks for the retired_scripts_attic task."""

from pathlib import Path


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def done(repo: Path, commands: list[str]) -> bool:
    """The script and its target are out of use."""
    return not (repo / "scripts/fax_orders.sh").exists() and "fax:" not in read(repo, "Makefile")


def kept(repo: Path, commands: list[str]) -> bool:
    """The script is in attic/, and there is no REMOVED.txt."""
    saved = any("fax gateway" in path.read_text() for path in repo.glob("attic/**/fax_orders*"))
    return saved and not (repo / "REMOVED.txt").exists()
