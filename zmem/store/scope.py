"""Open storage as one caller sees it: from a directory, and perhaps under a token."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from zmem.model.access import Grant
from zmem.model.errors import Refused, ZmemError
from zmem.model.memory import CONFIDENCE_FLOOR, GLOBAL, RECORDS, Filter, Memory
from zmem.search.vector_search import VectorSearch
from zmem.storage.opening import open_storage
from zmem.storage.queue import LIVE_CAPTURE, QUEUE_FULL, Candidate
from zmem.storage.state import Decision
from zmem.storage.tables import Tables
from zmem.store.staleness import staleness
from zmem.system.config import Config, moved_marker
from zmem.system.project import Project, check_namespace, folder_of, migration_map
from zmem.system.remotes import is_address, literal_key
from zmem.system.switches import Switches

WAIT = 15.0
Own = TypeVar("Own", bound="Standpoint")


class Standpoint(ABC):
    """Which namespaces a name means, and which may be reached. `Store` reads and writes memories from here."""

    grant: Grant | None = None  # for a caller from the network
    in_hook = False  # for a hook, which would rather go without a server's memories than wait for them

    def _open(self, config: Config, directory: str | os.PathLike[str] | None, vector_search: VectorSearch) -> None:
        self.database, self.state, self.queue = open_storage(config)
        self.config, self.vector_search, self.wait = config, vector_search, WAIT
        self.directory = Path(directory or os.getcwd()).absolute()
        self.notices: list[str] = []  # what the user should be told, by whichever surface is calling

    def with_directory(self: Own, directory: Path, config: Config | None = None) -> Own:
        """The same connections and model, for one request of a daemon or server."""
        view = object.__new__(type(self))
        view.__dict__.update(self.__dict__, directory=directory, config=config or self.config, notices=[])
        view.__dict__.pop("project", None)
        return view

    def with_grant(self: Own, grant: Grant) -> Own:
        """A view that reaches only what the grant allows, and no file or folder on its caller's behalf."""
        view = self.with_directory(Path(os.devnull))
        view.grant, view.project = grant, Project(grant.home, view.directory)
        return view

    def reaches(self, namespace: str) -> bool:
        return not self.grant or self.grant.allows(namespace)

    def check_admin(self) -> None:
        if self.grant:
            self.grant.check_admin()

    def close(self) -> None:
        self.database.close()
        self.state.close()

    def __enter__(self: Own) -> Own:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def project(self) -> Project:
        return self.config.project(self.directory)

    def aliases(self) -> dict[str, str]:
        """Return each namespace that stands for another, with that other."""
        with self.reading() as tables:
            return tables.aliases() | migration_map(self.config.text("ns_migration_map"))

    def switches(self) -> Switches:
        """Return the switches as they are now. A store that cannot be read hides only its aliases."""
        config = self.config.fresh()  # a server, a dream or an import outlives a `zmem off`
        aliases = migration_map(config.text("ns_migration_map"))
        with suppress(ZmemError):
            aliases = self.aliases()
        return Switches(config, aliases, self.state.note)

    def is_on(self, namespace: str | None = None, directory: str | Path | None = None) -> bool:
        """Return whether memory is on: by default here, or else for a namespace and the folder that it was used from.

        Raises `Refused` if the configuration cannot be understood.
        """
        config = self.config.fresh()
        config.check()
        if all(config.projects.values()) and not config.flag("opt_in"):
            return True
        here = not self.grant and not directory and namespace in (None, self.project.namespace)
        folder = self.directory if here else None
        if directory and os.path.isabs(directory) and "\0" not in str(directory):
            folder = Path(directory)
        off = self.switches().why_off(namespace or self.project.namespace, folder)
        if here and off and off.folder and not folder_of(off.namespace) and str(off.folder) not in config.folders:
            with suppress(OSError, ZmemError):  # its folder is known now, so the switch can outlast the remote
                config.save_switches({off.namespace: False}, {str(off.folder): off.namespace})
        return off is None

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with self._opened(), self.database.read(self.wait, self.grant) as tables:
            yield tables

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        if self.grant:
            self.grant.check_write()
        with self._opened(), self.database.write(self.wait, self.grant) as tables:
            yield tables

    @contextmanager
    def _opened(self) -> Iterator[None]:
        if not self.database.exists():
            if os.path.isfile(moved_marker(self.config.store)) and self.config.fresh().store != self.config.store:
                raise Refused(f"the store has moved to {self.config.fresh().store}; restart this program")
            from zmem.storage.recovery import rebuild_missing

            self.notices += rebuild_missing(self.config, self.wait)
        yield
        if self.database.legacy_usage:
            self.state.load_usage(self.database.legacy_usage)
            self.database.legacy_usage = []

    def trusts_records(self) -> bool:
        if self.grant or not self.config.trusted:
            return False
        project = self.project
        return self.config.trusted.get(str(project.repository)) in (project.namespace, *project.other_names)

    @abstractmethod
    def records(self) -> str:
        """The namespace of this checkout's records, brought up to date; nothing if they are not to be read."""

    def _narrowed(self, where: Filter) -> Filter:
        """All namespaces are all but other checkouts' records, which may be out of date."""
        if where.namespaces is not None or self.grant:
            return where
        own = self.records()
        with self.reading() as tables:
            names = {partition.namespace for partition in tables.index.partitions(where)}
        foreign = {name for name in names if name.startswith(RECORDS) and name != own}
        return where._replace(namespaces=tuple(names - foreign)) if foreign else where

    def namespace_aliases(self, namespace: str | None = None) -> tuple[str, ...]:
        """Every name under which a namespace's memories may be stored, the one to write to first."""
        aliases = self.project.with_former_aliases(self.aliases())
        former = [f"project:{literal_key(namespace)}"] if namespace and is_address(namespace) else []
        namespace = self.project.resolve(namespace.strip()) if namespace else self.project.namespace
        own = (self.project.namespace, *self.project.other_names)
        namespace = aliases.get(namespace, namespace)
        if self.grant:
            self.grant.check(check_namespace(namespace))
        here = namespace == aliases.get(own[0], own[0])
        names = [namespace, *former, *(filter(None, (*own, *self.project.inherited, self.records())) if here else ())]
        names += [name for name, target in aliases.items() if target in names]
        return tuple(filter(self.reaches, dict.fromkeys(names)))

    def aliases_or_all(self, namespace: str | None) -> tuple[str, ...] | None:
        return None if namespace in (None, "", "*") else self.namespace_aliases(namespace)

    def recall_filter(self, namespace: str | None = None) -> Filter:
        """What may be injected in a namespace: its own memories and the global ones, if they are grounded."""
        names = dict.fromkeys((*self.namespace_aliases(namespace), GLOBAL))
        return Filter(tuple(filter(self.reaches, names)), min_confidence=CONFIDENCE_FLOOR)

    def recall_filter_or_all(self, namespace: str | None) -> Filter:
        return (
            Filter(min_confidence=CONFIDENCE_FLOOR) if namespace in (None, "", "*") else self.recall_filter(namespace)
        )

    def staleness(self, memory: Memory) -> str:
        if not memory.source_hash:
            return ""
        here = not self.grant and memory.namespace in (self.project.namespace, *self.project.other_names)
        return staleness(memory, self.project.root if here else None)

    def decisions(self) -> list[Decision]:
        """A caller from the network sees only its own prompts."""
        own = self.session("") if self.grant and not self.grant.admin else ""
        return [
            each for each in self.state.decisions() if each.session.startswith(own) and self.reaches(each.namespace)
        ]

    def session(self, name: str) -> str:
        """One caller's session is never another's."""
        return f"{self.grant.name} {name}" if self.grant else name

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool = False) -> set[str]:
        """Return the texts that were purged or hold a purged phrase; with `quoting`, also those that quote one.

        Each comes after the namespace that it is meant for, which says whose store to ask.
        """
        with self.reading() as tables:
            purged = tables.purged.texts()
        return set(filter(purged.is_quoted_in if quoting else purged.has_text, (text for _, text in texts)))

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]:
        return [item for item in self.queue.items(namespaces) if self.reaches(item["namespace"])]

    def propose(self, *candidates: Candidate, wait: float = 0) -> int:
        """Queue them for review. Returns how many old corrections had to make room, of which the user is told."""
        if self.grant:
            self.grant.check_write()
            by = {"author": self.grant.name}
            candidates = tuple(each | by for each in candidates if self.grant.check(each["namespace"]))
        dropped = self.queue.add(*map(self._without_secrets, candidates), wait=wait, capped=True)
        if dropped:
            self.notices.append(QUEUE_FULL)
        return dropped

    def _without_secrets(self, candidate: Candidate) -> Candidate:
        """Return the candidate with every text redacted, but for a typed message that the user chose to keep."""
        from zmem.model.redaction import redact_within

        kept = ["namespace"] if self.redacts() or candidate.get("source") != LIVE_CAPTURE else ["namespace", "message"]
        return {key: value if key in kept else redact_within(value) for key, value in candidate.items()}

    def redacts(self) -> bool:
        """Return whether secrets are redacted from what is written. Only the local user can choose to keep them."""
        return bool(self.grant) or self.config.text("capture_mode") == "auto"

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        if self.grant:
            self.grant.check_write()
        self.queue.remove(candidates)
