"""Comparing a namespace's followed files with the store. Nothing is written."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from zmem.model.errors import InvalidInput, ZmemError
from zmem.model.memory import GLOBAL, Filter, Memory
from zmem.model.sameness import same_meaning
from zmem.sources.following.ledger import (
    SHARED,
    FileEntry,
    Following,
    Ledger,
    Source,
    checkout_of,
    global_mark,
    read_ledger,
)
from zmem.sources.following.listing import Listing, listing
from zmem.sources.following.reading import MAX_READ, Found, found_in, without_emphasis
from zmem.store.store import Store

MAX_NEW = 5_000


class Plan(NamedTuple):
    """How a namespace's files differ from what the store has."""

    following: Following  # with the mark of the files as they are now
    checkout: str
    before: Ledger
    files: dict[str, FileEntry]  # of every checkout, as they are now
    found: dict[str, Found]  # the notes that this checkout has, by key
    stored: dict[str, Memory]  # the memories, live or not, that stand for some of those
    new: list[Found]
    known: int  # how many notes are stored, repeated or purged


def keys_in(files: Mapping[str, FileEntry]) -> set[str]:
    return {key for entry in files.values() for key in entry.keys}


def plan(
    store: Store, following: Following, covered: Container[str] | None = None, named: Container[Source] = ()
) -> Plan:
    """Return what it takes to bring a namespace in step with its files.

    A project needs no copy of a global note. `covered` has the keys of those, if they are not yet in the ledger. A file
    that cannot be read keeps its notes, and the user is told; if its source is among the `named`, that is an error.
    """
    if covered is None:
        covered = () if following.namespace == GLOBAL else keys_in(read_ledger(store, GLOBAL).files)
    checkout = checkout_of(store, following)
    listed = listing(store.config, following, checkout, global_mark(store, following))
    before = read_ledger(store, following.namespace)
    files = _untouched(before, listed, checkout)
    namespace = store.namespace_aliases(following.namespace)[0]
    found: dict[str, Found] = {}
    count = 0
    for path, source in listed.files.items():
        try:
            notes = found_in(store, path, source, namespace, checkout)
        except (ZmemError, OSError) as error:
            if source in named:
                raise
            store.warn(f"a followed file is not read, and its notes stay as they were: {error}")
            if path in before.files:
                files[path] = before.files[path]
            continue
        count += len(notes)
        if count > MAX_READ:
            raise InvalidInput(f"there are more than {MAX_READ:,} notes, repeats included; import fewer at a time")
        files[path] = _entry(notes, source, checkout)
        for note in notes:
            found.setdefault(note.key, note)
    # The notes of a named source are looked at afresh, so that an import says again what it leaves out.
    settled = keys_in(before.files) - {key for key, note in found.items() if note.source in named}
    stored, unseen = _stored(store, before, list(found.values()), settled)
    new = _without_purged(store, [note for note in unseen if note.key not in covered], settled)
    if len(new) > MAX_NEW:
        raise InvalidInput(f"there are more than {MAX_NEW:,} new notes; import fewer files at a time")
    marks = {each: mark for each, mark in following.marks.items() if each == SHARED or os.path.isdir(each)}
    following = following._replace(marks=marks | {checkout: listed.mark})
    return Plan(following, checkout, before, files, found, stored, new, count - len(new))


def _untouched(before: Ledger, listed: Listing, checkout: str) -> dict[str, FileEntry]:
    """Return the entries that this listing says nothing about: those of other checkouts, and of deleted dumps."""
    kept = {}
    for path, entry in before.files.items():
        if entry.checkout in (checkout, SHARED):
            if entry.source not in listed.sources:
                kept[path] = entry
        elif os.path.isdir(entry.checkout):
            kept[path] = entry
    return kept


def _entry(notes: Sequence[Found], source: Source, checkout: str) -> FileEntry:
    return FileEntry(
        SHARED if os.path.isabs(source.path) else checkout,
        source.path,
        [note.key for note in notes],
        [note.line for note in notes],
        {note.key: list(note.fields["files"]) for note in notes if note.fields["files"]},
    )


def _stored(
    store: Store, before: Ledger, notes: Sequence[Found], settled: Container[str]
) -> tuple[dict[str, Memory], list[Found]]:
    """Return the memories that stand for these notes, by key, and the notes that the store has never had."""
    names = {name: (*store.namespace_aliases(name), GLOBAL) for name in {note.fields["namespace"] for note in notes}}
    remote = set(filter(store.is_remote, names))
    stored, unseen = {}, []
    with store.local().reading() as tables:
        for note in notes:
            namespace = note.fields["namespace"]
            if namespace in remote:
                continue
            memory = tables.memories.find(before.ids[note.key]) if note.key in before.ids else None
            if not memory or not _can_stand_for(memory, namespace):
                memory = _twin(note, tables.memories.with_text(note.content, names[namespace]))
            if memory:
                stored[note.key] = memory
            else:
                unseen.append(note)
    for note in notes:  # a server is asked only about the notes that are not settled
        namespace = note.fields["namespace"]
        if namespace not in remote or note.key in settled:
            continue
        memory = store.find(before.ids[note.key]) if note.key in before.ids else None
        if not memory and not store.contains_text(note.content, names[namespace]):
            unseen.append(note)
        elif memory := memory or _live_twin(store, note, names[namespace]):
            stored[note.key] = memory
    return stored, unseen


def _can_stand_for(memory: Memory, namespace: str) -> bool:
    """Return whether a memory can stand for a note of this namespace. A global one does only while it is live."""
    return memory.live or memory.namespace != GLOBAL or namespace == GLOBAL


def _twin(note: Found, memories: Sequence[Memory]) -> Memory | None:
    """Return the memory that says what a note does: a live one, or else the last."""
    same = [
        memory
        for memory in memories
        if not memory.record
        and same_meaning(memory.content, note.content)
        and _can_stand_for(memory, note.fields["namespace"])
    ]
    return max(same, key=lambda memory: (memory.live, memory.number), default=None)


def _live_twin(store: Store, note: Found, names: tuple[str, ...]) -> Memory | None:
    return _twin(note, [hit.memory for hit in store.rank(note.content, Filter(names, held=True), 5)])


def _without_purged(store: Store, notes: list[Found], told: Container[str]) -> list[Found]:
    """Return the notes that hold no purged text. One whose cue was purged loses its cues and its tags.

    The user is told of each note that is left out, unless its key is among the `told`.
    """
    texts = [
        (note.fields["namespace"], text)
        for note in notes
        for text in {note.content, without_emphasis(note.content), *note.fields["cues"]}
    ]
    purged = store.purged_among(texts, quoting=True) if texts else set()
    if not purged:
        return notes
    kept = []
    for note in notes:
        if note.content in purged or without_emphasis(note.content) in purged:
            if note.key not in told:
                store.warn(f"{note.place}: left out, since it was purged; `zmem add` saves it again")
        elif purged.intersection(note.fields["cues"]):
            kept.append(note._replace(fields=note.fields | {"cues": (), "tags": ""}))
        else:
            kept.append(note)
    return kept
