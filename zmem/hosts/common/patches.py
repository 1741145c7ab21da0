"""Reading the patches of the tool `apply_patch`."""

from __future__ import annotations

import re


def patched_files(patch: str) -> tuple[str, ...]:
    """Return the files that a patch adds, changes, moves or deletes."""
    return tuple(re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", patch))
