"""Moving and retiring whole namespaces. Batches commit one by one; running again finishes an interrupted move."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Callable

from zmem.model.errors import NotFound, Refused, ZmemError
from zmem.model.memory import GLOBAL, Filter, Memory, is_derived
from zmem.model.progress import Progress, no_progress
from zmem.sources.following import moving
from zmem.storage.memories import Memories
from zmem.store import writing
from zmem.store.store import LocalStore
from zmem.store.trust import HELD_AS_STANDING
from zmem.system.project import (
    Project,
    canonical_namespace,
    check_namespace,
    checkout_note,
    folder_of,
    is_checkout,
    is_folder_name,
    noted_checkout,
)

BATCH = 500


def sizes(store: LocalStore) -> dict[str, dict[str, int]]:
    """Return the numbers of live and superseded memories and of queued candidates, by namespace."""
    with store.reading() as tables:
        partitions = tables.index.partitions(Filter(superseded=True))
    queued = [item["namespace"] for item in store.queue.items()]
    found = {
        name: {"live": 0, "superseded": 0, "queued": 0}
        for name in sorted({*queued, *(partition.namespace for partition in partitions)})
    }
    for partition in partitions:
        found[partition.namespace]["live" if partition.live else "superseded"] = partition.size
    for name in queued:
        found[name]["queued"] += 1
    return found


def aliases(store: LocalStore) -> dict[str, str]:
    """Return each namespace that the user made stand for another, with that other."""
    with store.reading() as tables:
        return tables.aliases()


def size_of(store: LocalStore, namespace: str) -> dict[str, int]:
    """Return a namespace's numbers as `sizes` gives them, or raise `NotFound` if nothing is in it."""
    size = sizes(store).get(namespace)
    if size is None:
        raise NotFound(f"there is no namespace {namespace[:200]}; see `zmem namespaces`")
    return size


def alias(store: LocalStore, source: str, target: str, *, dry_run: bool = False) -> None:
    """Read `source` as a part of `target`, and write to `target`. With the same name for both, remove the alias."""
    if source == GLOBAL:
        raise Refused(f"{GLOBAL} cannot stand for another namespace; `zmem rekey-namespace` moves its memories")
    source = check_namespace(source)
    if not dry_run:
        with store.writing() as tables:
            tables.set_alias(source, None if target == source else target)


def merge(store: LocalStore, source: str, target: str, progress: Progress, *, dry_run: bool = False) -> None:
    """Make `source` an alias of `target`, and move all that it holds there."""
    size_of(store, source)
    if source == target != GLOBAL:
        raise Refused(f"{target} cannot be merged into itself; name the namespace to move it to")
    alias(store, source, target, dry_run=dry_run)
    if not dry_run:
        move(store, source, target, progress)


def _each(store: LocalStore, where: Filter, change: Callable[[Memories, Memory], object], progress: Progress) -> None:
    """Apply a change to every memory that passes the filter, a batch to a transaction. Records are refused."""
    if any(map(is_derived, where.namespaces or ())):
        raise Refused("those memories are a checkout's records; change its files, or run `zmem records untrust` there")
    with store.reading() as tables:
        numbers = tables.memories.numbers(where)
    for start in range(0, len(numbers), BATCH):
        with store.writing() as tables:
            for row in tables.memories.numbered(numbers[start : start + BATCH], where):
                change(tables.memories, row.memory)
        progress(min(start + BATCH, len(numbers)), len(numbers))


def move(store: LocalStore, source: str, target: str, progress: Progress = no_progress) -> None:
    """Move a namespace's memories to another, with their history.

    Its queue, hand-off notes, followed files, episodes and on or off switch go with them.
    """
    held = []

    def change(memories: Memories, memory: Memory) -> None:
        is_users = memory.signal == "user" and memory.is_trusted
        if store.scope.agent and target == GLOBAL and memory.live and not (is_users or memory.held):
            memory = memory._replace(held=HELD_AS_STANDING)
            held.append(memory.id)
        writing.revise(memories, memory._replace(namespace=target))

    _each(store, Filter((source,), superseded=True, held=True), change, progress)
    if held:
        store.warn(f"an agent made {len(held):,} memories global that are not your words; they wait for `zmem review`")
    store.queue.move(source, target)
    store.handoffs.move(source, target)
    moving.move(store, source, target)
    if (store.config.data / "episodes").exists():
        from zmem.episodes.episode_store import EpisodeStore

        EpisodeStore(store).move(source, target)
    switches = store.config.projects
    keys = store.config.switch_keys.get(canonical_namespace(source), [])
    if keys and target != GLOBAL:
        store.config.save_switches({target: all(switches[key] for key in keys) and switches.get(target, True)}, {})


def switch(store: LocalStore, on: bool, namespace: str | None = None) -> str:
    """Switch memory on or off for a project, by default this one, and return its namespace.

    The project may be named by its namespace in any spelling, by its remote's address, or by its folder.
    """
    switches, name = store.switches(), namespace or store.project.namespace
    if is_folder_name(name):
        checkouts = [store.config.project(store.directory / os.path.expanduser(name))]
        namespace = checkouts[0].namespace
    else:
        namespace = store.project.resolve(canonical_namespace(store.project.resolve(name)))
        checkouts = _known_checkouts(store, switches.aliased(namespace))
    here = store.project.namespace in switches.aliased(namespace)
    if here:
        checkouts.append(store.project)
    switches.set(on, namespace, checkouts)
    if here:
        _remember_checkout(store)
    elif not checkouts and not _has_memories(store, switches.aliased(namespace)):
        store.warn(f"no checkout or memory of {namespace} is known here; `zmem namespaces` lists the names in use")
    return namespace


def _known_checkouts(store: LocalStore, namespaces: list[str]) -> list[Project]:
    """Return the checkouts that had one of these namespaces at their last session, and still exist."""
    notes = (key for name in namespaces for key in store.state.notes_that_say(name))
    folders = filter(None, map(noted_checkout, notes))
    return [store.config.project(folder) for folder in folders if is_checkout(folder)]


def _has_memories(store: LocalStore, namespaces: list[str]) -> bool:
    """Return whether any of these namespaces has a memory. A switch must work even if the store cannot be read."""
    with suppress(ZmemError, OSError):
        return any(map(store.namespace_sizes().get, namespaces))
    return True


def drop(store: LocalStore, namespace: str, progress: Progress = no_progress) -> None:
    """Supersede all of a namespace's memories, and empty its queue. Nothing is erased."""
    where = Filter((namespace,), held=True)
    _each(
        store, where, lambda memories, memory: writing.retire(memories, memory, "its namespace was dropped"), progress
    )
    store.queue.remove(store.queue.items([namespace]))


def _marks(project: Project) -> list[str]:
    """Return the keys of the notes by which a folder is known again: by its place, its history, or its inode."""
    marks = [checkout_note(project.root), *project.history_marks]
    if not project.in_git and os.path.isdir(project.root):
        marks.append(f"inode {os.stat(project.root).st_ino}")
    return marks


def _remember_checkout(store: LocalStore) -> None:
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
    _remember_checkout(store)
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
