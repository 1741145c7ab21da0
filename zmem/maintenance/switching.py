"""Switching memory on or off for a project."""

from __future__ import annotations

import os
from contextlib import suppress

from zmem.maintenance.former_namespaces import remember_checkout
from zmem.model.errors import ZmemError
from zmem.store.store import LocalStore
from zmem.system.project import (
    Project,
    canonical_namespace,
    is_checkout,
    is_folder_name,
    noted_checkout,
)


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
        remember_checkout(store)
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
