"""Whether memory is on. `Switches.why_off` is the one rule; a store asks it through `Store.is_on`.

A switch belongs to a namespace. A folder is tied to the switch that was set in it, so that the switch holds for all
below that folder, whatever namespace the folder has later.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Callable, NamedTuple

from zmem.model.memory import GLOBAL
from zmem.system.config import Config
from zmem.system.project import Project, canonical_namespace, checkout_note, folder_of, is_checkout, path_key


class Off(NamedTuple):
    """The reason why memory is off."""

    namespace: str  # whose switch it is; empty where `opt_in` is the reason
    folder: Path | None = None  # from where down it holds


class Switches(NamedTuple):
    """The on and off switches of a configuration, read together with the store's aliases."""

    config: Config
    aliases: Mapping[str, str]
    note: Callable[[str], str | None]  # reads the store's notes, which say what namespace a checkout last had

    def aliased(self, namespace: str) -> list[str]:
        """Return the namespace and all that are read as one with it. No project's switch reaches the global one."""
        target = self.aliases.get(namespace, namespace)
        if target == GLOBAL:
            return [namespace]
        return [*dict.fromkeys((namespace, target, *(name for name, to in self.aliases.items() if to == target)))]

    def why_off(self, namespace: str, directory: Path | None = None) -> Off | None:
        """Return the switch that keeps memory off for a namespace, used from a directory, or None if it is on."""
        directory = directory or folder_of(namespace)
        project = self.config.project(directory) if directory else None
        names = [namespace]
        own = project if project and project.namespace in self.aliased(namespace) else None
        if own:
            names += own.former_names
        if name := self._first(False, *names):
            return Off(name, own.repository if own else None)
        if project and directory:
            for start in dict.fromkeys((Path(os.path.realpath(directory)), project.repository)):
                if off := self._off_from_above(start):
                    return off
        if self.config.flag("opt_in") and not self._first(True, *names, *(own.other_names if own else ())):
            return Off("")
        return None

    def _first(self, state: bool, *namespaces: str) -> str:
        """Return the first of these namespaces, or of their aliases, that is switched to `state`."""
        for namespace in namespaces:
            for name in self.aliased(namespace):
                states = [self.config.projects[key] for key in self._spellings(name)]
                if states and all(states) is state:  # where two spellings disagree, off wins
                    return name
        return ""

    def _spellings(self, namespace: str) -> list[str]:
        """Return the keys under which the configuration has a switch for this namespace."""
        return self.config.switch_keys.get(canonical_namespace(namespace), [])

    def _off_from_above(self, start: Path) -> Off | None:
        """Return the switch that is off for this folder or the nearest one above it, unless a nearer one is on."""
        for folder in (start, *start.parents):
            if tied := self.config.folders.get(str(folder)):
                if name := self._first(False, tied):
                    return Off(name, folder)
                if self._first(True, tied):
                    return None
            if name := self._first(False, *self._names_of(folder)):
                return Off(name, folder)
        return None

    def _names_of(self, folder: Path) -> Iterator[str]:
        """Yield every namespace that a folder has, or is known to have had."""
        yield path_key(folder)
        if str(folder).lower() not in self.config.folders:  # else that key is another folder's own
            yield path_key(folder).lower()
        if not is_checkout(folder):
            return
        project = self.config.project(folder)
        yield from (project.namespace, *project.former_names, *project.other_remotes)
        if project.cloned_from:
            yield project.cloned_from
        if tied := self.config.folders.get(str(project.repository)):
            yield tied
        notes = map(self.note, (checkout_note(folder), *project.history_marks))
        yield from (name for name in notes if name and project.may_have_had(name))

    def set(self, on: bool, namespace: str, checkouts: Iterable[Project]) -> None:
        """Switch a namespace with its aliases, and tie the folders of its checkouts to that switch."""
        names = self.aliased(namespace)
        ties: dict[str, str | None] = {}
        for checkout in checkouts:
            for former in filter(self._spellings, checkout.former_names):
                names += self.aliased(former)
            for folder in (checkout.root, checkout.repository):
                if not on:  # what was switched on further down is off now too
                    below = (path for path in self.config.folders if folder in Path(path).parents)
                    ties |= {path: None for path in below if not self._first(False, self.config.folders[path])}
                ties[str(folder)] = namespace
        names += [key for name in names for key in self._spellings(name)]
        self.config.save_switches(dict.fromkeys(names, on), ties)
