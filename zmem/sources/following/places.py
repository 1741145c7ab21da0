"""Where rule files and the hosts' own memories usually are."""

from __future__ import annotations

import os
from pathlib import Path

from zmem.hosts.catalog import all_hosts
from zmem.store.destination import known_project
from zmem.store.store import Store

RULE_FILES = (
    "AGENTS.md",
    "GEMINI.md",
    ".cursor/rules",
    ".cursorrules",
    ".github/copilot-instructions.md",
    ".github/instructions",
)


def personal_places(store: Store) -> list[Path]:
    """Return the hosts' files and folders that hold in every project, whether they exist or not."""
    return [host.home(store.config) / name for host in all_hosts() for name in host.personal_notes]


def project_places(store: Store) -> list[Path]:
    """Return the files and folders that hold in the store's project, whether they exist or not."""
    if not known_project(store):
        return []
    own = [
        path
        for host in all_hosts()
        if host.project_notes
        for path in host.project_notes(store.config, store.project.root)
    ]
    return list(dict.fromkeys([*own, *(store.project.root / name for name in RULE_FILES)]))


def source_path(path: Path, checkout: str) -> str:
    """Return a path as a source has it: relative to the checkout if it lies there, so that every worktree has it."""
    placed = Path(os.path.realpath(path.parent), path.name)
    for candidate in (path, placed):
        if checkout and candidate.is_relative_to(checkout):
            return candidate.relative_to(checkout).as_posix()
    return str(path)
