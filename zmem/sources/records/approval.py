"""Which records may be used. Trust in a repository is trust in its default branch: anyone can offer another branch.

There a record is used only if the default branch has the same text, or the user wrote or accepted it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from zmem.model.errors import ZmemError
from zmem.sources.records import folders
from zmem.sources.records.branches import Git
from zmem.sources.records.places import repository_key
from zmem.sources.records.reading import MAX_FILE, parse
from zmem.sources.records.scanning import ID_LENGTH, Scanned, blob_ids
from zmem.system.files import read_text

if TYPE_CHECKING:
    from zmem.store.store import LocalStore


class Approved(NamedTuple):
    """The record files that may be used on this branch, and the paths of those that wait for the user."""

    usable: dict[str, Scanned]  # of a record that was changed on this branch, the default branch's version
    waiting: list[str]


def accepted(store: LocalStore) -> set[str]:
    """Return the hashes of the file versions that the user wrote or accepted in this repository."""
    with store.reading() as tables:
        return set(json.loads(tables.meta(repository_key(store, "accepted")) or "[]"))


def accept(store: LocalStore, paths: Iterable[str]) -> None:
    """Let these files be used on any branch, for as long as their text stays what it is now."""
    versions = {blob_ids(read_text(store.project.root / path, MAX_FILE))[0] for path in paths}
    key, changes = repository_key(store, "accepted"), repository_key(store, "changes")
    with store.writing() as tables:
        tables.set_meta(key, json.dumps(sorted(versions.union(json.loads(tables.meta(key) or "[]")))))
        tables.set_meta(changes, int(tables.meta(changes) or 0) + 1)


def approve(store: LocalStore, files: folders.Listing, scanned: dict[str, Scanned], tips: list[str]) -> Approved:
    """Split the files of a checkout that is not on the default branch into usable and waiting ones.

    `tips` are the default branch's last commits.
    """
    root, git, own = store.project.root, Git(store.project.root, store.config.env), accepted(store)
    named = folders.named_by_adr_tools(root)
    settings = [folders.SETTINGS_FILE, *([folders.ADR_DIR_FILE] if named else [])]
    places = sorted({*settings, *named, *folders.configured(root).values(), *folders.usual(root)})
    trees = [git.blobs(commit, places) for commit in dict.fromkeys((*git.fork_points(tips), *tips))]

    def is_approved(path: str, blobs: tuple[str, ...]) -> bool:
        return not own.isdisjoint(blobs[:1]) or any(tree.get(path, "")[:ID_LENGTH] in blobs for tree in trees)

    if any((root / name).exists() and not is_approved(name, blob_ids(read_text(root / name))) for name in settings):
        usual = tuple(f"{folder}/" for folder in folders.usual(root))  # or a branch could make any page a record
        trees = [{path: blob for path, blob in tree.items() if path.startswith(usual)} for tree in trees]
    usable, waiting = {}, []
    for path, file in scanned.items():
        if is_approved(path, file.blobs):
            usable[path] = file
            continue
        if file.record:
            waiting.append(path)
        else:
            usable[path] = file  # only its problem is told
        if blob := next((tree[path] for tree in trees if path in tree), None):
            with suppress(ZmemError):
                text = git.content(blob)[:MAX_FILE]
                usable[path] = Scanned(parse(text, path, files[path][0]), file.problem, ())
                if blob_ids(text.lstrip("\ufeff"))[0] in file.blobs and path in waiting:  # they differ in encoding
                    waiting.remove(path)
    return Approved(usable, waiting)
