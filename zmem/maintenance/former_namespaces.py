"""Noticing that a project's remote or folder has changed, and has left its memories under another namespace."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Callable

from zmem.model.memory import Filter
from zmem.store.store import LocalStore
from zmem.system.project import (
    Project,
    checkout_note,
    folder_of,
)


def _marks(project: Project) -> list[str]:
    """Return the keys of the notes by which a folder is known again: by its place, its history, or its inode."""
    marks = [checkout_note(project.root), *project.history_marks]
    if not project.in_git and os.path.isdir(project.root):
        marks.append(f"inode {os.stat(project.root).st_ino}")
    return marks


def remember_checkout(store: LocalStore) -> None:
    """Note which namespace this folder has now, and which it had before if that has changed."""
    project = store.project
    for mark in _marks(project):
        last = store.state.note(mark)
        if last != project.namespace:
            if last and project.may_have_had(last):
                store.state.set_note(f"before {project.namespace}", last)
            store.state.set_note(mark, project.namespace)
    if not store.state.note(f"marked {project.namespace}"):
        store.state.set_note(f"marked {project.namespace}", "1")


def _exists_in_any_case(path: Path) -> bool:
    """Return whether a path exists, in whatever letter case: 1.0 kept paths in lower case."""
    found = [Path(path.anchor)]
    try:
        for part in path.parts[1:]:
            found = [each / name for each in found for name in os.listdir(each) if name.lower() == part.lower()]
    except OSError:
        return True
    return bool(found)


def left_behind(
    project: Project, names: Iterable[str], sizes: Mapping[str, int], note: Callable[[str], str | None]
) -> dict[str, int]:
    """Return the namespaces that this project seems to have had before, each with its number of memories.

    `names` are those that it reads now, and `note` reads the store's notes.
    """
    names = set(names)
    noted = map(note, (*_marks(project), f"before {project.namespace}"))
    found = [*project.other_remotes, *(name for name in noted if name and project.may_have_had(name))]
    if not any(map(sizes.get, names)):  # a folder that was moved before it was ever marked
        here = Path(str(project.root).lower())
        for name in sizes:
            folder = folder_of(name.lower())
            near = folder and (folder.parent == here.parent or folder.name == here.name)
            if folder and near and not note(f"marked {name}") and not _exists_in_any_case(folder):
                found.append(name)
    return {name: sizes[name] for name in found if sizes.get(name) and name not in names}


def merge_command(source: str, target: str) -> str:
    """Return the command that moves a namespace. It leaves no alias where the source is another folder's own key."""
    import shlex

    folder = folder_of(source)
    if folder and os.path.exists(folder):
        return shlex.join(["zmem", "rekey-namespace", "--from", source, "--to", target, "--confirm"])
    return shlex.join(["zmem", "namespaces", "merge", source, target])


def notice_changed_remote(store: LocalStore) -> None:
    """Offer to move the memories that this project had under another remote or in another folder.

    The offer is repeated for as long as the project has no memories of its own; after that, `doctor` makes it.
    """
    if store.grant:
        return
    remember_checkout(store)
    names = store.namespace_aliases()
    with store.reading() as tables:
        sizes = {partition.namespace: partition.size for partition in tables.index.partitions(Filter())}
    for name, count in left_behind(store.project, names, sizes, store.state.note).items():
        offered = f"offered {name} to {names[0]}"
        if not (store.state.note(offered) and any(map(sizes.get, names))):
            store.state.set_note(offered, "1")
            store.warn(
                f"this project's remote or folder seems to have changed, and {count} memories are still under {name}. "
                f"To move them: {merge_command(name, names[0])}"
            )
