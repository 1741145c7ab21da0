"""Telling whether a copy of zmem holds the code that this process runs.

A version number cannot tell, since a clone changes without one. Nor can a path: each host has a copy of its own, and
equal copies should share one daemon.
"""

from __future__ import annotations

import os

from zmem.resources import PACKAGE
from zmem.setup.ownership import MARK as SETUP_MARK

Stamps = list[tuple[int, int, int]]


class RunningCode:
    """A fingerprint of the code that this process runs. Create it when the process starts."""

    def __init__(self) -> None:
        self._own = _location(str(PACKAGE))
        self._names = _source_files(self._own)
        self._folders: dict[str, int] = {}
        self._matching = {self._own: self._stamps(self._own)}
        self._digest = self._hash(self._own)

    def is_intact(self) -> bool:
        """Return whether this process's own copy is still there and unchanged. It imports modules as it needs them."""
        return self._matches(self._own)

    def serves(self, package: str) -> bool:
        """Return whether a client whose package lies at this path runs the same code."""
        other = _location(package)
        return self._is_as_setup_left_it(self._own) and (other == self._own or self._is_as_setup_left_it(other))

    def _is_as_setup_left_it(self, location: str) -> bool:
        """Return what `_matches` does, with a look at one folder in place of all files if setup made the copy.

        Setup never changes a copy, but puts a new one in its place. `is_intact` still notices an edit when all is
        quiet.
        """
        try:
            folder = os.stat(location)
            stamp = folder.st_ino ^ folder.st_ctime_ns if os.path.exists(f"{location}/../{SETUP_MARK}") else None
        except OSError:
            stamp = None
        if stamp is not None and self._folders.get(location) == stamp:
            return True
        matches = self._matches(location)
        if matches and stamp is not None:
            self._folders[location] = stamp
        return matches

    def _matches(self, location: str) -> bool:
        """Return whether the copy at a location has the same content. It is read only if its stamps changed."""
        try:
            stamps = self._stamps(location)
            if stamps != self._matching.get(location) and self._hash(location) != self._digest:
                return False
        except OSError:
            return False
        self._matching[location] = stamps
        return True

    def _stamps(self, location: str) -> Stamps:
        """Return the size and times of each of a copy's files."""
        found = (os.stat(location + name) for name in self._names)
        return [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]

    def _hash(self, location: str) -> bytes:
        """Return a hash of all of a copy's files."""
        import hashlib

        digest = hashlib.sha256()
        for name in self._names:
            with open(location + name, "rb") as file:
                digest.update(hashlib.sha256(file.read()).digest())
        return digest.digest()


def _location(package: str) -> str:
    """Return the package's folder, or the bundle that holds it."""
    parent = os.path.dirname(package)
    return parent if os.path.isfile(parent) else package


def _source_files(location: str) -> list[str]:
    """Return what to append to the location to name each file of code or weights. A bundle is one file."""
    if os.path.isfile(location):
        return [""]
    found = []
    for folder, inner, names in os.walk(location):
        inner[:] = set(inner) - {"__pycache__", "plugin"}
        found += [os.path.join(folder, name)[len(location) :] for name in names if name.endswith((".py", ".txt"))]
    return sorted(found)
