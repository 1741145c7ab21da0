"""The machine and the folder under examination, with the facts that several checks share."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from zmem.hosts.catalog import all_hosts
from zmem.hosts.common.host import Install
from zmem.model.errors import ZmemError
from zmem.setup.doctor import facts
from zmem.setup.doctor.settings import Lenient
from zmem.storage.location import check_location


class Case:
    """What every check is given. It reads the store once, and changes nothing."""

    def __init__(self, config: Lenient, directory: Path, root: Path, *, slow: bool) -> None:
        self.config, self.directory, self.root, self.slow = config, directory, root, slow
        self.project = config.project(directory)
        self.contents: facts.Contents | None = None
        self.refusal: Exception | None = None  # of the store's place, where nothing is then opened
        self.fault: Exception | None = None  # of the store's file
        try:
            check_location(config.store, config.env)
        except (ZmemError, OSError, ValueError) as error:
            self.refusal = error
            return
        try:
            self.contents = facts.contents_of(config.store)
        except (ZmemError, OSError) as error:
            self.fault = error

    @cached_property
    def activity(self) -> facts.Activity:
        return facts.Activity({}, None) if self.refusal else facts.activity_of(self.config.store)

    @cached_property
    def installs(self) -> dict[str, Install]:
        """The copy of zmem that each host has, by the host's name."""
        found = {}
        for host in all_hosts():
            with suppress(OSError):  # a host's folder that this user cannot enter is not this user's host
                if install := host.plugin.find(self.config):
                    found[host.name] = install
        return found

    def last_hook(self, host: str) -> str | None:
        """Return when a hook of this host last ran without error, if that is on record."""
        return self.activity.notes.get(f"last hook {host}")
