"""What zmem knows of the files that it follows. It is kept in the store's own values, and so is in every backup.

It holds paths, ids and digests, and no note's text, which a purge would have to find.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from zmem.model.memory import GLOBAL, Memory

if TYPE_CHECKING:
    from zmem.storage.tables import Tables
    from zmem.store.store import Store

SHARED = ""  # stands for the checkout of a file that every checkout has in common, such as a host's own memory
IMPORTED = "import:"  # the source of an imported memory is this, and then its file's name


class Source(NamedTuple):
    """A file or folder that is followed."""

    path: str  # absolute, or else relative to each checkout of the project
    signal: str = "user"
    one_off: bool = False  # its notes stay when it is deleted
    reviewed: bool = False  # its new notes wait for review
    by_setting: bool = False  # it is followed only while `follow_notes` is on
    stopped: bool = False  # the user has ruled it out, even inside a followed folder or as a usual place


class Following(NamedTuple):
    """What one namespace follows. It is small, since every hook reads it."""

    namespace: str
    sources: tuple[Source, ...] = ()  # of those that have a file, the first one counts
    marks: Mapping[str, str] = {}  # for each checkout, the state of the files that the store stands for
    hidden: Mapping[str, list[str]] = {}  # for each checkout, the ids of the notes that only other checkouts have
    searched: Mapping[str, str] = {}  # for each checkout, how its usual places were last looked for


class FileEntry(NamedTuple):
    """The notes that one file had when it was last read."""

    checkout: str
    source: str
    keys: list[str]  # a digest of each note's wording
    lines: list[int]
    globs: dict[str, list[str]]  # by key, for the notes that have any


class Ledger(NamedTuple):
    """Which memory stands for each note of a namespace's files."""

    files: dict[str, FileEntry]  # by path
    ids: dict[str, str]  # by key. One stays when its note leaves, so that the note gets it back on its return.
    borrowed: list[str]  # the ids that came from elsewhere, such as `zmem add`, and that no file may retire


def is_imported(memory: Memory) -> bool:
    return memory.source_ref.startswith(IMPORTED)


def file_name_of(memory: Memory) -> str:
    """Return the name of the file that a memory was imported from."""
    return memory.source_ref.removeprefix(IMPORTED)


def followings(store: Store) -> tuple[Following, Following]:
    """Return what the global namespace follows, and what the store's project does."""
    names = store.local().namespace_aliases()
    with store.local().reading() as tables:
        return _following(store, tables, (GLOBAL,)), _following(store, tables, names)


def following_of(store: Store, namespace: str) -> Following:
    """Return what a namespace follows, under whichever of its names that began."""
    names = store.local().namespace_aliases(namespace)
    with store.local().reading() as tables:
        return _following(store, tables, names)


def _following(store: Store, tables: Tables, names: tuple[str, ...]) -> Following:
    for name in names:
        if name not in store.project.inherited and (text := tables.meta(_key(store, "following", name))):
            return _parsed(text)
    return Following(names[0])


def _parsed(text: str) -> Following:
    found = Following(*json.loads(text))
    return found._replace(sources=tuple(Source(*source) for source in found.sources))


def every_following(store: Store) -> dict[str, Following]:
    """Return all that this machine follows, by the exact name under which it is stored."""
    with store.local().reading() as tables:
        stored = {key: _parsed(text) for key, text in tables.meta_starting("following ").items() if text}
    return {each.namespace: each for key, each in stored.items() if key == _key(store, "following", each.namespace)}


def read_ledger(store: Store, namespace: str) -> Ledger:
    with store.local().reading() as tables:
        files, ids, borrowed = json.loads(tables.meta(_key(store, "followed notes", namespace)) or "[{}, {}, []]")
    return Ledger({path: FileEntry(*entry) for path, entry in files.items()}, ids, borrowed)


def write(store: Store, following: Following, ledger: Ledger | None = None) -> None:
    """Store what a namespace follows, and its ledger if one is given."""
    with store.local().writing() as tables:
        tables.set_meta(_key(store, "following", following.namespace), json.dumps(following))
        if ledger:
            tables.set_meta(_key(store, "followed notes", following.namespace), json.dumps(ledger))


def forget(store: Store, namespace: str) -> None:
    """Remove what a namespace follows, and its ledger. Its memories stay."""
    with store.local().writing() as tables:
        for subject in ("following", "followed notes"):
            tables.set_meta(_key(store, subject, namespace), "")


def _key(store: Store, subject: str, namespace: str) -> str:
    """Return the key of a stored value. Several machines may share a PostgreSQL database, but not their files."""
    if store.local().database.backend == "sqlite":
        return f"{subject} {namespace}"
    import socket

    return f"{subject} {namespace} {socket.gethostname()} {store.config.home}"


def checkout_of(store: Store, following: Following) -> str:
    """Return the store's checkout if the namespace is its project's, or else `SHARED`."""
    is_here = following.namespace != GLOBAL and following.namespace in store.local().namespace_aliases()
    return str(store.project.root) if is_here else SHARED


def global_mark(store: Store, following: Following) -> str:
    """Return the state of the global files, which is part of a project's mark.

    A project keeps no copy of a note that a global file has, so it is compared again when one of those changes.
    """
    return "" if following.namespace == GLOBAL else following_of(store, GLOBAL).marks.get(SHARED, "")


def ids_in(ledgers: Sequence[Ledger], lines: Mapping[Path, int]) -> set[str]:
    """Return the ids of the notes that begin within the first so many lines of these files."""
    keys: set[str] = set()
    for path, last in lines.items():
        real = os.path.realpath(path)
        for entry in (ledger.files[real] for ledger in ledgers if real in ledger.files):
            keys.update(key for key, line in zip(entry.keys, entry.lines) if line <= last)
    return {ledger.ids[key] for ledger in ledgers for key in keys if key in ledger.ids}


def places_of(store: Store, memory: Memory) -> list[str]:
    """Return each place, as `PATH:LINE`, at which a followed file has this memory as a note."""
    ledger = read_ledger(store, following_of(store, memory.namespace).namespace)
    return [
        f"{path}:{line}"
        for path, entry in ledger.files.items()
        for key, line in zip(entry.keys, entry.lines)
        if ledger.ids.get(key) == memory.id
    ]
