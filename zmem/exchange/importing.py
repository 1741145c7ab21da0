"""Importing other tools' memory files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zmem import clock
from zmem.admission import admit
from zmem.errors import InvalidInput, NotFound, ZmemError
from zmem.exchange.notes import Note, notes_of
from zmem.files import read_text
from zmem.homes import claude_home, codex_home, hermes_home
from zmem.model import GLOBAL, Memory, Progress
from zmem.recall.text import terms
from zmem.store import Store

MAX_FILE = 2 << 20
MAX_NOTES = 5_000
SUFFIXES = (".md", ".markdown", ".txt")


class Proposal(NamedTuple):
    content: str
    fields: dict[str, Any]
    place: str


def usual_places(store: Store) -> dict[Path, str]:
    """Files and folders, each with the namespace that its notes are about."""
    root, config = store.project.root, store.config
    own = [claude_home(config) / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(root)) / "memory"]
    own += [root / name for name in ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md")]
    general = [claude_home(config) / "CLAUDE.md", codex_home(config) / "AGENTS.md", hermes_home(config) / "memories"]
    places = dict.fromkeys(own, store.project.namespace) | dict.fromkeys(general, GLOBAL)
    return {path: namespace for path, namespace in places.items() if path.exists()}


def propose(store: Store, paths: Sequence[Path], namespace: str | None, signal: str) -> tuple[list[Proposal], int]:
    """What is new, and how many notes are known already or repeated."""
    usual, proposals, known = usual_places(store), [], 0
    seen: set[tuple[str, str]] = set()
    for given in paths or usual:
        home = (
            usual.get(given.absolute())
            or usual.get(given.absolute().parent)
            or (GLOBAL if given.name.upper() == "USER.MD" else None)
        )
        names = store.names(namespace or home)
        for path, note in _notes(given):
            try:
                proposal = _proposal(note, path, names[0], signal)
            except ZmemError as error:
                store.notices.append(f"{path}, line {note.line}: left out: {error}")
                continue
            key = names[0], " ".join(proposal.content.replace("*", "").replace("`", "").casefold().split()).rstrip(".")
            with store.reading() as tables:  # history counts too: what the user retired stays retired
                repeated = key in seen or bool(tables.memories.with_text(proposal.content, (*names, GLOBAL)))
            seen.add(key)
            known += repeated
            proposals += [] if repeated else [proposal]
            if len(proposals) > MAX_NOTES:
                raise InvalidInput(f"there are more than {MAX_NOTES:,} new notes; import fewer files at a time")
    return proposals, known


def _notes(given: Path) -> Iterator[tuple[Path, Note]]:
    if not given.exists():
        raise NotFound(f"{given} does not exist")
    files = sorted(path for path in given.rglob("*") if path.suffix.lower() in SUFFIXES) if given.is_dir() else [given]
    for path in filter(Path.is_file, files):
        text = read_text(path, MAX_FILE)
        if "\0" in text or path.suffix.lower() in (".json", ".jsonl"):
            raise InvalidInput(f"{path} is not Markdown or plain text; for an export of zmem, use `zmem ingest-jsonl`")
        # Whole, since a private span may cover several notes.
        text = re.sub(r"(?is)<private>.*?(?:</private>|\Z)", lambda found: "\n" * found[0].count("\n"), text)
        yield from (
            (path, note) for note in notes_of(text, markdown=path.suffix.lower() != ".txt") if terms(note.text[:200])
        )


def _proposal(note: Note, path: Path, namespace: str, signal: str) -> Proposal:
    kind = note.type or {"USER": "preference", "CLAUDE": "convention", "AGENTS": "convention"}.get(
        path.name.split(".")[0].upper(), "fact"
    )
    topic = "-".join(re.findall(r"\w+", note.topic.lower()))
    draft = Memory("", namespace, kind, note.text, topic, f"import:{path.name}", signal=signal, cues=(note.cue,))
    memory, _ = admit(draft, redacting=True)
    fields = {name: getattr(memory, name) for name in ("namespace", "type", "tags", "source_ref", "signal", "cues")}
    return Proposal(
        memory.content, fields | {"valid_from": clock.parse(note.date) if note.date else None}, f"{path}:{note.line}"
    )


def carry_out(store: Store, proposals: Sequence[Proposal], progress: Progress) -> int:
    """Returns how many are held for review."""
    held = 0
    for done, proposal in enumerate(proposals, 1):
        held += bool(store.save(proposal.content, proposal.fields, origin="import", redacting=True).memory.held)
        progress(done, len(proposals))
    return held
