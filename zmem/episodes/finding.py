"""Finding sessions across hosts, and in files that a person names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from zmem.hosts.catalog import DEFAULT, all_hosts, host_named
from zmem.hosts.common.jsonl import under
from zmem.model.errors import InvalidInput
from zmem.model.progress import Warn
from zmem.model.transcript import Session
from zmem.system.config import Config

MOST_WARNINGS = 3


def everywhere(config: Config, hosts: Sequence[str], warn: Warn) -> list[Session]:
    """Return the sessions of these hosts. One host's unreadable history does not hide the others'."""
    found: list[Session] = []
    for name in hosts:
        try:
            found += host_named(name).sessions(config)
        except (InvalidInput, OSError) as error:
            warn(str(error))
    return found


def in_file(path: Path) -> list[Session]:
    """Return the sessions in a transcript or a database. Its content tells which host wrote it."""
    for host in sorted(all_hosts(), key=lambda host: host.name == DEFAULT):  # that one takes whatever is left
        sessions = host.sessions_in_file(path)
        if sessions is not None:
            return sessions
    raise InvalidInput(f"{path} is not a transcript: no line of it is a JSON object with a type, in UTF-8")


def in_folder(folder: Path, warn: Warn) -> tuple[list[Session], int]:
    """Return the sessions in all transcripts under a folder, and the number of files that could not be read."""
    sessions: list[Session] = []
    unreadable = 0
    for path in filter(Path.is_file, under(folder)):
        try:
            sessions += in_file(path)
        except (InvalidInput, OSError) as error:
            unreadable += 1
            if unreadable <= MOST_WARNINGS:
                warn(str(error))
    return sessions, unreadable
