"""Finding sessions across hosts, and in files that a person names."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from zmem.hosts import claude, codex, hermes, zcode
from zmem.hosts.databases import opened
from zmem.hosts.history import Lines, Session, reader
from zmem.model.errors import InvalidInput
from zmem.model.progress import Warn
from zmem.system.config import Config


def everywhere(config: Config, hosts: Sequence[str], warn: Warn) -> list[Session]:
    """One host's unreadable history does not hide the others'."""
    found: list[Session] = []
    for host in hosts:
        try:
            found += reader(host).sessions(config)
        except (InvalidInput, OSError) as error:
            warn(str(error))
    return found


def in_file(path: Path) -> list[Session]:
    """The sessions of a transcript or a database. Its content tells whose it is."""
    with open(path, "rb") as file:
        opening = file.read(15)
    if opening == b"SQLite format 3":
        with opened(path) as db:
            of_hermes = bool(db.columns("messages"))
        return hermes.sessions_in(path) if of_hermes else zcode.sessions_in(path)
    if opening.startswith((b"\xff\xfe", b"\xfe\xff")) or opening.count(0) in (7, 8):
        raise InvalidInput(f"{path} is UTF-16; hosts write transcripts as UTF-8, so use the original or convert it")
    lines = Lines(path)
    records = list(islice((record.keys() for record in lines if "type" in record), 3))
    if not records and (lines.skipped or opening.lstrip()[:1] == b"{"):
        raise InvalidInput(f"{path} is not a transcript: no line of it is a JSON object with a type")
    session = (codex if any("payload" in keys for keys in records) else claude).session_at(path)
    return [session] if session else []
