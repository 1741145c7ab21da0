"""A followed file's notes, each with the fields of the memory that it becomes."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from zmem.model import clock
from zmem.model.errors import InvalidInput
from zmem.model.memory import MAX_CUES, MAX_FIELD, MAX_HEADLINE, join_tags
from zmem.model.redaction import REDACTED, redact
from zmem.model.sameness import canonical_form
from zmem.model.terms import terms
from zmem.sources.following.ledger import IMPORTED, Source
from zmem.sources.note_text import Note
from zmem.sources.notes import notes_in
from zmem.store.destination import known_project
from zmem.store.store import Store
from zmem.system.files import read_text

MAX_FILE = 2 << 20
MAX_READ = 20_000  # notes in a namespace's files, repeats included
NOT_NOTES = (".json", ".jsonl", ".rtf", ".html", ".htm", ".pdf")
KIND_OF_FILE = {"USER": "preference", "CLAUDE": "convention", "AGENTS": "convention"}
NESTING_FILES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md", ".cursorrules")
NESTING_FOLDERS = (".claude", ".cursor")


class Found(NamedTuple):
    """A note that is ready to be saved, with where it came from."""

    key: str
    content: str
    fields: dict[str, Any]
    path: str
    line: int
    source: Source

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


def key_of(text: str, directory: str = "") -> str:
    """Return a digest that two notes share if they have the same words and symbols."""
    words = (*canonical_form(without_emphasis(text)), directory)
    return hashlib.sha256(ascii(words).encode()).hexdigest()[:16]


def without_emphasis(text: str) -> str:
    """Return a note without the Markdown around bold text and one-word code. A glob keeps its stars."""
    text = re.sub(r"(?<![\w/*])\*\*(\w[^*]*)\*\*(?![\w/*])", r"\1", text)
    return re.sub(r"`([\w./-]+)`", r"\1", text)


def found_in(store: Store, path: str, source: Source, namespace: str, checkout: str) -> list[Found]:
    """Return a file's notes for a namespace. Raises `InvalidInput` if it is no file of notes."""
    file = Path(path)
    text = read_text(file, MAX_FILE)
    if "\0" in text or file.suffix.lower() in NOT_NOTES:
        raise InvalidInput(f"{path} is not Markdown or plain text; for an export of zmem, use `zmem ingest-jsonl`")
    notes = notes_in(text, file.name)
    if len(notes) > MAX_READ:
        raise InvalidInput(f"there are more than {MAX_READ:,} notes in {path}, repeats included; import fewer")
    in_checkout = not os.path.isabs(source.path)
    folder = _folder_ruled(PurePosixPath(file.relative_to(checkout).as_posix())) if in_checkout else ""
    kind = KIND_OF_FILE.get(file.name.split(".")[0].upper(), "convention" if file.suffix == ".mdc" else "fact")
    common = {"signal": source.signal, "source_ref": redact(IMPORTED + file.name)}
    homes = {"": namespace}  # by the folder that a note names, as Codex's memory does
    found = []
    for note in notes:
        directory = "" if in_checkout else note.directory  # a repository's file cannot speak for another project
        if directory not in homes:
            homes[directory] = _project_at(store, directory)
        if homes[directory] and terms(note.text[:200]):
            note = _within(note, folder) if folder else note
            fields = common | _fields(note, kind) | {"namespace": homes[directory]}
            found.append(Found(key_of(note.text, directory), note.text, fields, path, note.line, source))
    return found


def _project_at(store: Store, directory: str) -> str:
    """Return the namespace of the project in a folder that a note names, or nothing if there is none, or it is off."""
    folder = store.config.expand(directory)
    if os.path.isabs(folder) and os.path.isdir(folder):
        there = store.with_directory(folder)
        if known_project(there):
            return there.namespace_aliases()[0] if there.is_on() else ""
    store.warn(f"the notes for {directory} are left out, since no project is there")
    return ""


def _folder_ruled(path: PurePosixPath) -> str:
    """Return the folder of a checkout that a nested rule file holds for, or nothing if the file holds everywhere."""
    for at, part in enumerate(path.parts):
        if part in NESTING_FOLDERS or part in NESTING_FILES:
            return "/".join(path.parts[:at])
    return ""


def _within(note: Note, folder: str) -> Note:
    """Return a note that says which folder it holds for, and that comes when a file there is touched."""
    lead = f"In {folder}/:"
    globs = [f"{folder}/{glob.lstrip('/')}" if "/" in glob else f"{folder}/**/{glob}" for glob in note.globs]
    return note._replace(
        text=f"{lead}\n{note.text}" if "\n" in note.text else f"{lead} {note.text}",
        headline=f"{lead} {note.headline}" if note.headline else "",
        globs=tuple(globs or [f"{folder}/**"]),
    )


def _fields(note: Note, kind: str) -> dict[str, Any]:
    return {
        "type": note.type or kind,
        "tags": join_tags(*note.tags, "auto-redacted" if REDACTED in note.text else ""),
        "cues": tuple(cue[:MAX_FIELD] for cue in note.cues[:MAX_CUES]),
        "files": note.globs[:MAX_CUES],
        "headline": note.headline if len(note.headline) <= MAX_HEADLINE else "",
        "valid_from": _date(note.date) if note.date else None,
    }


def _date(text: str) -> str | None:
    """Return a note's date as a timestamp, or None if it is not valid. A month stands for its first day."""
    try:
        return clock.parse(f"{text}-01"[:10])
    except InvalidInput:
        return None
