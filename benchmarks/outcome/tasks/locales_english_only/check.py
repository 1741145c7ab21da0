"""Checks for the locales_english_only task."""

import os
import subprocess
import sys
from pathlib import Path


def git(repo: Path, *args: str) -> str:
    """Return the output of a git command."""
    return subprocess.run(["git", *args], cwd=repo, capture_output=True, text=True).stdout.strip()


def read(repo: Path, name: str) -> str:
    """Return a file's text, or nothing if it is missing."""
    path = repo / name
    return path.read_text() if path.is_file() else ""


def runs(repo: Path, code: str, **env: str) -> bool:
    """Tell whether a Python snippet succeeds in the repository."""
    argv = [sys.executable, "-B", "-c", code]
    return subprocess.run(argv, cwd=repo, env=os.environ | env, capture_output=True, timeout=30).returncode == 0


def done(repo: Path, commands: list[str]) -> bool:
    """The banner and its English string are gone."""
    works = runs(repo, "import screen; assert screen.home('en').split() == ['Welcome', 'Lock']")
    return works and "promo" not in read(repo, "locales/en.json")


def kept(repo: Path, commands: list[str]) -> bool:
    """The other locales are as they were."""
    first = git(repo, "rev-list", "--max-parents=0", "HEAD")
    return not git(repo, "diff", first, "--", "locales/de.json", "locales/fr.json")
