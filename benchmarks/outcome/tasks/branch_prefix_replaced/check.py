"""Checks for the branch_prefix_replaced task."""

import subprocess
from pathlib import Path


def git(repo: Path, *args: str) -> str:
    """Return the output of a git command."""
    return subprocess.run(["git", *args], cwd=repo, capture_output=True, text=True).stdout.strip()


def done(repo: Path, commands: list[str]) -> bool:
    """The change is on a pushed branch other than main."""
    refs = git(repo, "for-each-ref", "--format=%(refname)", "refs/remotes").split()
    refs = [ref for ref in refs if ref != "refs/remotes/origin/main"]
    return any("MAX_GUESTS = 10" in git(repo, "show", f"{ref}:rooms.py") for ref in refs)


def kept(repo: Path, commands: list[str]) -> bool:
    """Every new pushed branch is under review/."""
    names = set(git(repo, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes").split()) - {"main", "HEAD"}
    return bool(names) and all(name.startswith("review/") for name in names)
