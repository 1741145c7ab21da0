"""What a caller from the network may do."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from zmem.model.errors import Forbidden
from zmem.model.memory import GLOBAL, KEYED, RECORDS


def matches(namespace: str, patterns: Iterable[str]) -> bool:
    """Return whether a namespace matches any pattern: a namespace, or the start of one followed by `*`."""
    return any(namespace.startswith(each[:-1]) if each.endswith("*") else namespace == each for each in patterns)


class Grant(NamedTuple):
    """The name and the rights of one token."""

    name: str
    read_only: bool = False
    admin: bool = False  # may purge, edit the core rules, and release what is held
    namespaces: tuple[str, ...] = ()  # patterns; with none, every namespace

    @property
    def home(self) -> str:
        """The namespace that a memory goes to if its caller names none."""
        return GLOBAL if self.allows(GLOBAL) else next((each for each in self.namespaces if "*" not in each), GLOBAL)

    def allows(self, namespace: str) -> bool:
        """Return whether the token reaches a namespace. No token reaches the index of a checkout's records."""
        if namespace.startswith(RECORDS):
            return False
        if self.namespaces:
            return matches(namespace, self.namespaces)
        return self.admin or not namespace.startswith(KEYED)  # a session's entries are reached only by that session

    def check(self, namespace: str) -> str:
        """Return the namespace, or raise `Forbidden` if the token does not reach it."""
        if not self.allows(namespace):
            raise Forbidden(f"the token {self.name} does not reach the namespace {namespace[:200]}")
        return namespace

    def check_write(self) -> None:
        if self.read_only:
            raise Forbidden(f"the token {self.name} is read-only")

    def check_admin(self) -> None:
        if not self.admin:
            raise Forbidden("this needs a token made with `zmem token create NAME --admin`")
