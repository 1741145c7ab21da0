"""Who is using the store, and from where."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from zmem.model.access import Grant
from zmem.model.memory import Memory
from zmem.model.progress import Warn
from zmem.store.staleness import staleness
from zmem.system.config import Config
from zmem.system.project import Project

if TYPE_CHECKING:
    from zmem.model.vouching import Agent

COMMAND_TIMEOUT = 15.0


def log_warning(message: str) -> None:
    """Report a warning through `logging`, for a caller that has no user to show it to."""
    import logging

    logging.getLogger("zmem").warning("%s", message)


class Scope(NamedTuple):
    """One caller's configuration, folder and rights. It never changes: each request gets a scope of its own."""

    config: Config
    directory: Path
    project: Project
    grant: Grant | None = None  # for a caller from the network
    agent: Agent | None = None  # for a caller inside a session, whose writes trust.py checks
    timeout: float = COMMAND_TIMEOUT  # the seconds to wait for a lock
    in_hook: bool = False  # a hook would rather go without a server's memories than wait for them
    followed: tuple[str, ...] = ()  # the namespaces that index this checkout's files, once they are up to date
    hidden: frozenset[str] = frozenset()  # the ids of the imported notes that only other checkouts' files have
    warn: Warn = log_warning  # takes what the user should be told, even if the operation then fails

    @classmethod
    def of(cls, config: Config, directory: str | os.PathLike[str] | None = None) -> Scope:
        """Return the scope of the local user in a folder, by default the current one."""
        folder = Path(directory or os.getcwd()).absolute()
        return cls(config, folder, config.project(folder))

    def with_directory(self, directory: Path, config: Config | None = None) -> Scope:
        """Return the same caller's scope in another folder, and perhaps with another configuration."""
        config = config or self.config
        return self._replace(
            config=config, directory=directory, project=config.project(directory), followed=(), hidden=frozenset()
        )

    def with_grant(self, grant: Grant) -> Scope:
        """Return a scope that reaches only what the grant allows, and no file or folder on its caller's behalf."""
        nowhere = Path(os.devnull)
        return self._replace(
            directory=nowhere, project=Project(grant.home, nowhere), grant=grant, followed=(), hidden=frozenset()
        )

    def reaches(self, namespace: str) -> bool:
        return not self.grant or self.grant.allows(namespace)

    def check_write(self) -> None:
        if self.grant:
            self.grant.check_write()

    def check_admin(self) -> None:
        if self.grant:
            self.grant.check_admin()

    def redacts(self) -> bool:
        """Return whether secrets are redacted from what is written. Only the local user can choose to keep them."""
        return bool(self.grant) or self.config.text("capture_mode") == "auto"

    def trusts_records(self) -> bool:
        """Return whether the user has agreed to use the records of this repository."""
        if self.grant or not self.config.trusted:
            return False
        return self._is_this_project(self.config.trusted.get(str(self.project.repository), ""))

    def staleness(self, memory: Memory) -> str:
        """Return why a memory may be out of date, or nothing if its source is unchanged."""
        if not memory.source_hash:
            return ""
        here = not self.grant and self._is_this_project(memory.namespace)
        return staleness(memory, self.project.root if here else None)

    def session_key(self, session: str) -> str:
        """Return the key of a session's state. One token's session is never another's."""
        return f"{self.grant.name} {session}" if self.grant else session

    def _is_this_project(self, namespace: str) -> bool:
        return namespace in (self.project.namespace, *self.project.other_names)
