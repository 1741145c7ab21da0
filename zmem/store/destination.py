"""Where a text goes when its writer names no namespace: to the folder's project, and never to every project."""

from __future__ import annotations

import os
from pathlib import Path

from zmem.resources import plugin_root
from zmem.store.store import Store


def known_project(store: Store) -> str | None:
    """Return the namespace of the project that the store is seen from, or None if its folder stands for no project.

    Programs start in the home folder, the root, or a folder of their own when they have no project to start in.
    """
    config, root = store.config, store.project.root
    if Path(os.path.realpath(config.home)).is_relative_to(root) or root == root.parent:
        return None
    plugin = Path(os.path.realpath(plugin_root()))
    is_working_copy = (plugin / ".git").exists() and "plugins" not in plugin.parts  # someone works on zmem itself
    if Path(os.path.realpath(store.directory)).is_relative_to(plugin) and not is_working_copy:
        return None
    if store.project.in_git:
        return store.project.namespace
    programs = filter(None, map(config.env.get, ("SYSTEMROOT", "PROGRAMFILES")))
    if root == Path(os.path.realpath(config.data)) or any(root.is_relative_to(folder) for folder in programs):
        return None
    return store.project.namespace
