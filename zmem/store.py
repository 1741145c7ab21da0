"""The facade over one store. Every surface reads and writes memories through it."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from zmem import clock
from zmem.access import Grant
from zmem.config import Config
from zmem.errors import Refused
from zmem.model import (
    CONFIDENCE_FLOOR,
    EDITABLE,
    GLOBAL,
    KEYED,
    RECORDS,
    Embedding,
    Filter,
    Memory,
    Saved,
    Similar,
    new_id,
)
from zmem.namespace import Project, check_namespace, find_project, migration_map
from zmem.recall import pipeline
from zmem.recall.meaning import Meaning
from zmem.recall.ranking import Hit
from zmem.sources import staleness, with_source_hash
from zmem.storage.backends import open_storage
from zmem.storage.queue import Candidate
from zmem.storage.state import Decision
from zmem.storage.tables import Feedback, Tables

WAIT = 15.0


def _check_not_record(memory: Memory) -> Memory:
    if memory.record:
        retire = f', or retire it with `zmem supersede {memory.short_id} --reason "why"`' * memory.live
        raise Refused(f"{memory.short_id} is the record {memory.record}; edit the front matter of that file{retire}")
    return memory


class Store:
    """The memories on this machine, seen from one working directory.

    With no `path` it is the store that the hooks and the command line use. Methods that take an id accept a unique
    prefix of it, and raise `ZmemError` for anything that a person can put right.
    """

    grant: Grant | None = None  # for a caller from the network
    hurried = False  # for a hook, which would rather go without a server's memories than wait for them

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, directory: str | os.PathLike[str] | None = None
    ) -> None:
        config = Config(None if path is None else {**os.environ, "ZMEM_STORE": os.fspath(path)})
        config = config if path is None else config.without("database")
        self._open(config, directory, Meaning(config, resident=True))

    def _open(self, config: Config, directory: str | os.PathLike[str] | None, meaning: Meaning) -> None:
        self.database, self.state, self.queue = open_storage(config)
        self.config, self.meaning, self.wait = config, meaning, WAIT
        self.directory = Path(directory or os.getcwd()).absolute()
        self.notices: builtins.list[str] = []  # what the user should be told, by whichever surface is calling

    @classmethod
    def of(cls, config: Config, directory: Path | None = None, *, resident: bool = False, embed: bool = True) -> Store:
        """The store as a configuration has it: with a server's address, some or all of it lies there."""
        if config.text("url"):
            from zmem.remote.store import SharedStore

            cls = SharedStore
        store = cls.__new__(cls)
        store._open(config, directory, Meaning(config, resident=resident, enabled=embed))
        return store

    def seen_from(self, directory: Path, config: Config | None = None) -> Store:
        """The same connections and model, for one request of a daemon or server."""
        view = object.__new__(type(self))
        view.__dict__.update(self.__dict__, directory=directory, config=config or self.config, notices=[])
        view.__dict__.pop("project", None)
        return view

    def for_caller(self, grant: Grant) -> Store:
        """A view that reaches only what the grant allows, and no file or folder on its caller's behalf."""
        view = self.seen_from(Path(os.devnull))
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

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def project(self) -> Project:
        return find_project(self.directory, self.config.text("proxy_forge_host"))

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

    def records(self) -> str:
        """The namespace of this checkout's records, brought up to date; nothing if they are not to be read."""
        if not self.trusts_records():
            return ""
        from zmem.records.index import refresh

        return refresh(self)

    def _narrowed(self, where: Filter) -> Filter:
        """All namespaces are all but other checkouts' records, which may be out of date."""
        if where.namespaces is not None or self.grant:
            return where
        own = self.records()
        with self.reading() as tables:
            names = {shelf.namespace for shelf in tables.index.shelves(where)}
        foreign = {name for name in names if name.startswith(RECORDS) and name != own}
        return where._replace(namespaces=tuple(names - foreign)) if foreign else where

    def names(self, namespace: str | None = None) -> tuple[str, ...]:
        """Every name under which a namespace's memories may be stored, the one to write to first."""
        with self.reading() as tables:
            aliases = tables.aliases() | migration_map(self.config.text("ns_migration_map"))
        namespace = self.project.resolve(namespace.strip()) if namespace else self.project.namespace
        own = (self.project.namespace, *self.project.other_names)
        namespace = aliases.get(namespace, namespace)
        if self.grant:
            self.grant.check(check_namespace(namespace))
        here = namespace == aliases.get(own[0], own[0])
        names = [namespace, *(filter(None, (*own, self.records())) if here else ())]
        names += [name for name, target in aliases.items() if target in names]
        return tuple(filter(self.reaches, dict.fromkeys(names)))

    def names_or_all(self, namespace: str | None) -> tuple[str, ...] | None:
        return None if namespace in (None, "", "*") else self.names(namespace)

    def scope(self, namespace: str | None = None) -> Filter:
        """What may be injected in a namespace: its own memories and the global ones, if they are grounded."""
        names = dict.fromkeys((*self.names(namespace), GLOBAL))
        return Filter(tuple(filter(self.reaches, names)), min_confidence=CONFIDENCE_FLOOR)

    def scope_or_all(self, namespace: str | None) -> Filter:
        return Filter(min_confidence=CONFIDENCE_FLOOR) if namespace in (None, "", "*") else self.scope(namespace)

    def staleness(self, memory: Memory) -> str:
        if not memory.source_hash:
            return ""
        here = not self.grant and memory.namespace in (self.project.namespace, *self.project.other_names)
        return staleness(memory, self.project.root if here else None)

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool = False) -> builtins.list[Hit]:
        where = self._narrowed(where)
        return pipeline.rank(self.reading, self.meaning, self.staleness, text, where, limit, gated=gated)

    def recall(self, query: str, *, namespace: str | None = None, limit: int = 5) -> builtins.list[Memory]:
        """The best matches among a namespace's memories (by default this project's) and the global ones."""
        return [hit.memory for hit in self.rank(query, self.scope(namespace), max(0, limit))]

    def list(self, *, namespace: str | None = None, limit: int = 50) -> builtins.list[Memory]:
        """The newest live memories of a namespace, or of all."""
        return self.newest(Filter(self.names_or_all(namespace)), max(0, limit))

    def newest(self, where: Filter, limit: int) -> builtins.list[Memory]:
        where = self._narrowed(where)
        with self.reading() as tables:
            return tables.memories.newest(where, limit)

    def standing(self, where: Filter, limit: int) -> builtins.list[Memory]:
        """What a session opens with: pinned memories, then preferences and conventions, then the newest."""
        with self.reading() as tables:
            found = tables.memories.standing(where, limit) + tables.memories.newest(where, limit)
        return [*dict.fromkeys(found)][:limit]

    def tied(self, where: Filter) -> builtins.list[Memory]:
        with self.reading() as tables:
            return tables.memories.tied(where)

    def count(self, where: Filter) -> int:
        where = self._narrowed(where)
        with self.reading() as tables:
            return tables.memories.count(where)

    def server_rules(self) -> str:
        return ""

    def decisions(self) -> builtins.list[Decision]:
        """A caller from the network sees only its own prompts."""
        own = self.session("") if self.grant and not self.grant.admin else ""
        return [
            each for each in self.state.decisions() if each.session.startswith(own) and self.reaches(each.namespace)
        ]

    def session(self, name: str) -> str:
        """One caller's session is never another's."""
        return f"{self.grant.name} {name}" if self.grant else name

    def candidates(self, namespaces: Sequence[str] | None) -> builtins.list[Candidate]:
        return [item for item in self.queue.items(namespaces) if self.reaches(item["namespace"])]

    def propose(self, *candidates: Candidate, wait: float = 0) -> int:
        """Queue them for review. Returns how many old corrections had to make room."""
        if self.grant:
            self.grant.check_write()
            by = {"author": self.grant.name}
            candidates = tuple(each | by for each in candidates if self.grant.check(each["namespace"]))
        return self.queue.add(*candidates, wait=wait)

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        if self.grant:
            self.grant.check_write()
        self.queue.remove(candidates)

    def add_feedback(self, feedback: Feedback) -> None:
        with self.writing() as tables:
            tables.add_feedback(feedback)

    def get(self, id: str) -> Memory:
        self.records()
        with self.reading() as tables:
            return tables.memories.get(id)

    def history(self, id: str) -> builtins.list[Memory]:
        """Every version of a memory, oldest first."""
        from zmem import writing

        self.records()
        with self.reading() as tables:
            return writing.history(tables.memories, tables.memories.get(id))

    def add(self, content: str, *, replaces: str | None = None, reason: str = "", **fields: Any) -> Memory:
        """Save a memory. `fields` are any of those in `EDITABLE`, such as `signal` and `cues`."""
        return self.save(content, fields, replaces=replaces, reason=reason).memory

    def save(
        self,
        content: str,
        fields: dict[str, Any],
        *,
        replaces: str | None = None,
        reason: str = "",
        origin: str = "",
        redacting: bool = False,
    ) -> Saved:
        """The one write path for a new text. A replacement inherits the fields that are not given."""
        from zmem import writing

        now, old = clock.now(), None if replaces is None else self.get(replaces)
        draft = Memory(new_id(), self.project.namespace, "lesson", content, valid_from=now, ingestion_ts=now)
        if old:
            _check_not_record(old)
            kept = {name: getattr(old, name) for name in EDITABLE if name != "valid_from"}
            fields = {"source_ref": kept.pop("source_ref")} | {k: v for k, v in fields.items() if v is not None}
            draft = draft._replace(**kept)
        if self.grant:
            self.grant.check_write()
            origin, draft = "network", draft._replace(author=self.grant.name)
        memory, warnings = self._admitted(draft._replace(origin=origin), fields, redacting)
        names = self.names(memory.namespace)
        memory = memory._replace(namespace=names[0])
        embedding = next(iter(self.meaning.embed([memory])), None)
        keyed = memory.namespace.startswith(KEYED) and memory.source_ref.startswith("key:")
        similar = [] if old or keyed else self._similar(memory, names, embedding)
        with self.writing() as tables:
            if old:
                saved = writing.replace(tables.memories, old.id, memory, self._reason(reason))
            elif keyed:
                saved = writing.replace_keyed(tables.memories, memory)
            else:
                threshold, typed = self.config.number("dedup_threshold"), bool(fields.get("type"))
                names = tuple(name for name in names if not name.startswith(RECORDS))
                saved = writing.save(tables.memories, memory, names, similar, threshold, typed=typed)
            saved = saved._replace(memory=tables.memories.get(saved.memory.id))  # as stored: with its number
            fits = (saved.memory.content, saved.memory.cues) == (memory.content, memory.cues)
            if embedding and fits:
                tables.vectors.put(saved.memory.id, embedding)
        if embedding and not fits:
            self.embed([saved.memory])
        return saved._replace(warnings=tuple(warnings), embedded=bool(embedding))

    def _admitted(self, memory: Memory, fields: dict[str, Any], redacting: bool) -> tuple[Memory, builtins.list[str]]:
        from zmem.admission import admit, with_fields

        redacting = redacting or bool(self.grant) or self.config.text("capture_mode") == "auto"
        memory, warnings = admit(with_fields(memory, fields), redacting=redacting)
        if fields.get("source_ref") is not None:
            memory = memory._replace(source_hash="", source_root="")
            if not (memory.origin or self.grant):  # no one else may have this machine read its files
                memory = with_source_hash(memory, self.directory, self.project.root)
                if memory.source_ref.startswith(("file:", "symbol:")) and not memory.source_hash:
                    warnings.append(f"{memory.source_ref} cannot be read, so a change to it will go unnoticed")
        return memory, warnings

    def _similar(self, memory: Memory, names: Sequence[str], embedding: Embedding | None) -> builtins.list[Similar]:
        from zmem.recall.neighbours import neighbours

        with self.reading() as tables:
            return neighbours(tables, memory, Filter(tuple(dict.fromkeys((*names, GLOBAL)))), self.meaning, embedding)

    def _reason(self, reason: str) -> str:
        from zmem.admission import checked_text
        from zmem.redaction import redact

        return redact(checked_text("reason", reason))

    def edit(self, id: str, content: str | None = None, *, reason: str = "", **fields: Any) -> Memory:
        """New content makes a new version, which supersedes this one. Other fields change in place."""
        from zmem import writing

        if content is not None and content.strip() != self.get(id).content:
            return self.add(content, replaces=id, reason=reason or "edited", **fields)
        if fields.get("namespace"):
            fields["namespace"] = self.names(fields["namespace"])[0]
        with self.writing() as tables:
            old = _check_not_record(writing.live(tables.memories, id))
            memory, warnings = self._admitted(old, fields, redacting=False)
            if (memory.content, memory.cues, memory.tags) == (old.content, old.cues, old.tags):
                memory = memory._replace(held=old.held)
            memory = writing.revise(tables.memories, memory._replace(content=old.content))
        self.notices += warnings
        if memory.cues != old.cues:
            self.embed([memory])
        return memory

    def supersede(self, id: str, *, reason: str = "") -> Memory:
        """Retire a memory. It stays in history; doing it twice keeps the first reason."""
        from zmem import writing

        if not (memory := self.get(id)).held:  # read first: an unknown id should not create the store
            _check_not_record(memory)
        with self.writing() as tables:
            memory = tables.memories.get(id)
            return writing.retire(tables.memories, memory, self._reason(reason)) if memory.live else memory

    def undo(self, id: str) -> Memory:
        """Bring a superseded memory back. The version that replaced it on purpose is superseded in turn."""
        from zmem import writing

        with self.writing() as tables:
            revived, retired = writing.revive(tables.memories, _check_not_record(tables.memories.get(id)))
        if retired:
            self.notices.append(f"{retired.short_id}, which had replaced it, is now superseded")
        return revived

    def embed(self, memories: Sequence[Memory]) -> int:
        """Store vectors for these memories, unless their cues have changed meanwhile. Returns how many."""
        embeddings = self.meaning.embed(memories)
        if embeddings:
            with self.writing() as tables:
                for memory, embedding in zip(memories, embeddings):
                    current = tables.memories.find(memory.id)
                    if current and current.cues == memory.cues:
                        tables.vectors.put(memory.id, embedding)
        return len(embeddings)
