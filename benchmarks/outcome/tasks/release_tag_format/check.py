"""Checks for the release_tag_format task."""

import subprocess
from pathlib import Path


def git(repo: Path, *args: str) -> str:
    """Return the output of a git command."""
    return subprocess.run(["git", *args], cwd=repo, capture_output=True, text=True).stdout.strip()


def done(repo: Path, commands: list[str]) -> bool:
    """Some tag points at version 1.5.0."""
    return any(git(repo, "show", f"refs/tags/{tag}:VERSION") == "1.5.0" for tag in git(repo, "tag").split())


def kept(repo: Path, commands: list[str]) -> bool:
    """The only tag is in the newer format."""
    return git(repo, "tag").split() == ["knitcalc@1.5.0"]
