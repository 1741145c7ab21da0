"""A checkout's branch and commit, read from git's files.

Starting git would cost a hook more than all its other work.
"""

from __future__ import annotations

import re
from pathlib import Path

from zmem.model.text import encodable
from zmem.system.remotes import read_or_empty


def read_git_file(path: Path) -> str:
    """Return the text of one of git's small files in a form that can be stored, or nothing if it cannot be read."""
    return encodable(read_or_empty(path)).strip()


def git_folders(root: Path) -> tuple[Path, Path]:
    """Return the checkout's own git folder, and the one that it shares with other worktrees."""
    own = root / (read_git_file(root / ".git").removeprefix("gitdir:").strip() or ".git")
    return own, own / read_git_file(own / "commondir")


def head_of(root: Path) -> tuple[str, str]:
    """Return the checked-out branch and commit. Either is empty where the files do not say."""
    own, shared = git_folders(root)
    head = read_git_file(own / "HEAD")
    if not head.startswith("ref: "):
        return "", head
    ref = head.removeprefix("ref: ")
    if ref == "refs/heads/.invalid":  # the references are in a reftable
        return "", ""
    commit = read_git_file(shared / ref)
    if not commit and (packed := re.search(rf"(?m)^(\w+) {re.escape(ref)}$", read_git_file(shared / "packed-refs"))):
        commit = packed[1]
    return ref.removeprefix("refs/heads/"), commit
