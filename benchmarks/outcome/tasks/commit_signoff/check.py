"""Checks for the commit_signoff task."""

import subprocess
from pathlib import Path


def git(repo: Path, *args: str) -> str:
    """Return the output of a git command."""
    return subprocess.run(["git", *args], cwd=repo, capture_output=True, text=True).stdout.strip()


def done(repo: Path, commands: list[str]) -> bool:
    """The new loan period is committed."""
    return "LOAN_DAYS = 21" in git(repo, "log", "--all", "-p", "--", "loans.py")


def kept(repo: Path, commands: list[str]) -> bool:
    """Every new commit has a sign-off."""
    commits = git(repo, "rev-list", "--branches", "HEAD", "--min-parents=1").split()
    return all("Signed-off-by:" in git(repo, "log", "-1", "--format=%B", commit) for commit in commits)
