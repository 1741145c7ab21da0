"""Importing other tools' memory files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from zmem.hosts.catalog import all_hosts
from zmem.model import clock
from zmem.model.errors import InvalidInput, NotFound, Refused, ZmemError
from zmem.model.memory import GLOBAL, MAX_FIELD, Memory, join_tags
from zmem.model.progress import Progress
from zmem.model.redaction import REDACTED, redact, strip_private
from zmem.model.sameness import canonical_form
from zmem.model.terms import terms
from zmem.store.destination import known_project
from zmem.store.store import Store
from zmem.store.validation import validate
from zmem.system.files import read_text
from zmem.transfer.notes import Note, notes_of

MAX_FILE = 2 << 20
MOST_NAMED = 10
MAX_NOTES = 5_000
MAX_READ = 20_000  # notes in a run, with those that are known or repeated
SUFFIXES = (".md", ".markdown", ".txt")
NOT_NOTES = (".json", ".jsonl", ".rtf", ".html", ".htm", ".pdf")
SKIPPED_FOLDERS = {".git", ".venv", "venv", "node_modules"}
KIND_OF_FILE = {"USER": "preference", "CLAUDE": "convention", "AGENTS": "convention"}
# Hermes' profile of the user, and what a chat remembers of them under the names that people give it.
PERSONAL_FILE = re.compile(r"USER\.md|(?i:(?:chatgpt|(?:chatgpt|claude|gemini)[-_ ]memor(?:y|ies))\.\w+)")


class Proposal(NamedTuple):
    """A note that is ready to be saved, with the file and line that it came from."""

    content: str
    fields: dict[str, Any]
    place: str


def usual_places(store: Store) -> dict[Path, str]:
    """Return the hosts' memory files and folders that exist here, each with the namespace for its notes."""
    root, config = store.project.root, store.config
    own, general = [], []
    for host in all_hosts():
        if host.project_notes:
            own += host.project_notes(config, root)
        general += [host.home(config) / name for name in host.personal_notes]
    own.append(root / "AGENTS.md")
    places = dict.fromkeys(own, store.project.namespace) | dict.fromkeys(general, GLOBAL)
    return {path: namespace for path, namespace in places.items() if path.exists()}


def propose(store: Store, paths: Sequence[Path], namespace: str | None, signal: str) -> tuple[list[Proposal], int]:
    """Return the new notes in these files, and how many others are known, repeated or purged. Nothing is saved.

    Without paths, the hosts' usual places are read.
    """
    usual = usual_places(store)
    proposals, known = [], 0
    files = list(dict.fromkeys(path for given in paths or usual for path in _files(given)))
    if not files:
        store.warn("no Markdown or text file was found; name one: zmem import FILE")
    homes = {path: store.namespace_aliases(namespace or _home(store, path, usual)) for path in files}
    notes = _notes_within_limit(files)
    seen: set[tuple[str, tuple[str, ...]]] = set()
    for path in sorted(files, key=lambda path: homes[path][0] != GLOBAL):  # a global note covers a project's copy
        names = homes[path]
        for note in notes[path]:
            try:
                proposal = _proposal(note, path, names[0], signal)
            except ZmemError as error:
                store.warn(f"{path}, line {note.line}: left out: {error}")
                continue
            words = canonical_form(_without_emphasis(proposal.content))
            met = bool({(names[0], words), (GLOBAL, words)} & seen)
            repeated = met or store.contains_text(proposal.content, (*names, GLOBAL))
            seen.add((names[0], words))
            if repeated:
                known += 1
            else:
                proposals.append(proposal)
            if len(proposals) > MAX_NOTES:
                raise InvalidInput(f"there are more than {MAX_NOTES:,} new notes; import fewer files at a time")
    kept = _without_purged(store, proposals)
    return kept, known + len(proposals) - len(kept)


def _without_emphasis(text: str) -> str:
    """Return a note without the Markdown around bold text and one-word code. A glob keeps its stars."""
    text = re.sub(r"(?<![\w/*])\*\*(\w[^*]*)\*\*(?![\w/*])", r"\1", text)
    return re.sub(r"`([\w./-]+)`", r"\1", text)


def _notes_within_limit(files: Sequence[Path]) -> dict[Path, list[Note]]:
    """Return each file's notes. They are counted before any is scanned or looked up, which takes far longer."""
    notes, room = {}, MAX_READ
    for path in files:
        notes[path] = list(islice(_notes(path), room + 1))
        room -= len(notes[path])
        if room < 0:
            raise InvalidInput(f"there are more than {MAX_READ:,} notes, repeats included; import fewer at a time")
    return notes


def _without_purged(store: Store, proposals: list[Proposal]) -> list[Proposal]:
    """Return the notes that were not purged. One whose heading was purged loses its cue and its tag."""
    texts = [
        (proposal.fields["namespace"], text)
        for proposal in proposals
        for text in {proposal.content, _without_emphasis(proposal.content), *proposal.fields["cues"]}
    ]
    purged = store.purged_among(texts)
    kept = []
    for proposal in proposals:
        if proposal.content in purged or _without_emphasis(proposal.content) in purged:
            store.warn(f"{proposal.place}: left out, since it was purged; `zmem add` saves it again")
        elif purged.intersection(proposal.fields["cues"]):
            kept.append(proposal._replace(fields=proposal.fields | {"cues": (), "tags": ""}))
        else:
            kept.append(proposal)
    return kept


def _stem(path: Path) -> str:
    return path.name.split(".")[0].upper()


def _home(store: Store, path: Path, usual: dict[Path, str]) -> str:
    """Return the namespace for a file's notes: its repository's, or else this project's, unless it is personal."""
    path = Path(os.path.abspath(path))
    if known := usual.get(path) or usual.get(path.parent):
        return known
    there = store.with_directory(path.parent)
    if there.project.in_git and (repository := known_project(there)):
        return repository
    if PERSONAL_FILE.fullmatch(path.name):
        return GLOBAL
    if project := known_project(store):
        return project
    raise Refused(
        f"no project is known for {path}; run this in the project's folder, or give --namespace: "
        f"a project's, or {GLOBAL} if the notes hold in every project"
    )


def _files(given: Path) -> Iterator[Path]:
    """Yield the file itself, or a folder's Markdown and text files at any depth."""
    if not given.exists():
        raise NotFound(f"{given} does not exist")
    if not given.is_dir():
        if not given.is_file():
            raise InvalidInput(f"{given} is not a file or a folder; save the notes to a file first")
        yield given
    for folder, inner, names in os.walk(given):
        inner[:] = sorted(set(inner) - SKIPPED_FOLDERS)
        found = (Path(folder, name) for name in sorted(names) if not name.startswith("._"))  # macOS' side files
        yield from (path for path in found if path.suffix.lower() in SUFFIXES and path.is_file())


def _notes(path: Path) -> Iterator[Note]:
    """Return a file's notes, without secrets and private spans."""
    text = read_text(path, MAX_FILE)
    if "\0" in text or path.suffix.lower() in NOT_NOTES:
        raise InvalidInput(f"{path} is not Markdown or plain text; for an export of zmem, use `zmem ingest-jsonl`")
    # Whole, since a private span or a private key may cover several notes.
    text = redact(strip_private(text, keep_lines=True), keep_lines=True)
    return (note for note in notes_of(text, markdown=path.suffix.lower() != ".txt") if terms(note.text[:200]))


def _proposal(note: Note, path: Path, namespace: str, signal: str) -> Proposal:
    """Return a note as a validated memory's text and fields."""
    kind, cues = note.type or KIND_OF_FILE.get(_stem(path), "fact"), (note.cue[:MAX_FIELD],)
    topic = "-".join(re.findall(r"\w+", note.topic.lower()))
    draft = Memory("", namespace, kind, note.text, topic, f"import:{path.name}", signal=signal, cues=cues)
    tags = join_tags(topic, "auto-redacted") if REDACTED in note.text else topic
    memory, _ = validate(draft._replace(tags=tags), redacting=True)
    fields = {name: getattr(memory, name) for name in ("namespace", "type", "tags", "source_ref", "signal", "cues")}
    return Proposal(memory.content, fields | {"valid_from": _date(note.date)}, f"{path}:{note.line}")


def _date(text: str) -> str | None:
    """Return a note's date as a timestamp, or None if it has no valid one. A month stands for its first day."""
    try:
        return clock.parse(f"{text}-01"[:10])
    except InvalidInput:
        return None


def apply(store: Store, proposals: Sequence[Proposal], progress: Progress) -> int:
    """Save the notes, and name the stored memories that some are near to. Returns how many are held for review."""
    held, near_matches = 0, []
    for done, proposal in enumerate(proposals, 1):
        saved = store.save(proposal.content, proposal.fields, origin="import", redacting=True)
        held += bool(saved.memory.held)
        if saved.similar:
            other = saved.similar[0].memory.short_id
            near_matches.append(f"{proposal.place} is near {other}; if that is out of date: zmem supersede {other}")
        progress(done, len(proposals))
    store.warn(*(near_matches[:MOST_NAMED]))
    if len(near_matches) > MOST_NAMED:
        store.warn(f"{len(near_matches) - MOST_NAMED:,} more are near another memory; see `zmem consolidate`")
    return held
