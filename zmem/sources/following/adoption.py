"""Starting to follow the usual places by itself: where the user has agreed to that, or zmem 1.0 imported them."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from zmem.model.errors import ZmemError
from zmem.model.memory import GLOBAL, Memory
from zmem.sources.following.ledger import Following, Source, file_name_of
from zmem.sources.following.listing import listing
from zmem.sources.following.places import personal_places, project_places, source_path
from zmem.sources.following.planning import Plan
from zmem.sources.records.branches import Git
from zmem.store.store import Store


def with_usual_places(store: Store, following: Following, checkout: str, imported: Collection[str]) -> Following:
    """Return what a namespace follows, with the usual places added. `imported` has the names of 1.0's files."""
    followed = {source.path for source in following.sources}
    sources = list(following.sources)
    for place in personal_places(store) if following.namespace == GLOBAL else project_places(store):
        source = Source(source_path(place, checkout))
        if source.path in followed:
            continue
        files = listing(store.config, Following(following.namespace, (source,)), checkout).files
        if any(os.path.basename(path) in imported for path in files):
            sources.append(source)
        elif store.config.flag("follow_notes"):
            sources.append(source._replace(by_setting=True))
    return following._replace(sources=tuple(sources))


def earlier_imports(store: Store, plan: Plan) -> list[Memory]:
    """Return the live memories that zmem 1.0 imported from the files that this plan reads for the first time.

    1.0 kept only a file's name. So a name counts only if no other file is known by it, and if some of those memories
    still stand in the file or the file has the name of a rule file.
    """
    first_read = {path for path in plan.files if path not in plan.before.files}
    if not first_read or store.local().database.backend != "sqlite":  # other machines' imports are there too
        return []
    names = {os.path.basename(path) for path in first_read} - {os.path.basename(path) for path in plan.before.files}
    known = set(plan.before.ids.values())
    with store.local().reading() as tables:
        memories = tables.memories.imported(store.local().namespace_aliases(plan.following.namespace))
    by_name: dict[str, list[Memory]] = {}
    for memory in memories:
        if memory.id not in known:
            by_name.setdefault(file_name_of(memory), []).append(memory)
    earlier = []
    for name in names & by_name.keys():
        texts = [note.content for note in plan.found.values() if os.path.basename(note.path) == name]
        is_same_file = name in ("CLAUDE.md", "AGENTS.md") or any(
            memory.content.rpartition(": ")[2] in text for memory in by_name[name] for text in texts
        )
        if is_same_file and not _has_namesake(store, plan, name):
            earlier += by_name[name]
    return earlier


def _has_namesake(store: Store, plan: Plan, name: str) -> bool:
    """Return whether the checkout has a file of this name that is not followed."""
    if not (plan.checkout and store.project.in_git):
        return False
    try:
        tracked = Git(store.project.root, store.config.env).tracked()
    except ZmemError:
        return True
    paths = (os.path.realpath(Path(plan.checkout, path)) for path in tracked if os.path.basename(path) == name)
    return any(path not in plan.files for path in paths)
