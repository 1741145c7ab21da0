"""The facade over one store. Every surface reads and writes memories through it."""

from __future__ import annotations

import builtins
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zmem.model import clock
from zmem.model.errors import Refused
from zmem.model.memory import EDITABLE, GLOBAL, KEYED, RECORDS, Embedding, Filter, Memory, Saved, Similar, new_id
from zmem.search import pipeline
from zmem.search.ranking import Hit
from zmem.search.vector_search import VectorSearch
from zmem.storage.tables import Feedback
from zmem.store.scope import Standpoint
from zmem.store.staleness import from_the_top, with_source_hash
from zmem.system.config import Config


def _check_not_record(memory: Memory) -> Memory:
    if memory.record:
        retire = f', or retire it with `zmem supersede {memory.short_id} --reason "why"`' * memory.live
        raise Refused(f"{memory.short_id} is the record {memory.record}; edit the front matter of that file{retire}")
    return memory


class Store(Standpoint):
    """The memories on this machine, seen from one working directory.

    With no `path` it is the store that the hooks and the command line use. Methods that take an id accept a unique
    prefix of it, and raise `ZmemError` for anything that a person can put right.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None = None, *, directory: str | os.PathLike[str] | None = None
    ) -> None:
        config = Config(None if path is None else {**os.environ, "ZMEM_STORE": os.fspath(path)})
        config = config if path is None else config.without("database")
        self._open(config, directory, VectorSearch(config, resident=True))

    @classmethod
    def of(cls, config: Config, directory: Path | None = None, *, resident: bool = False, embed: bool = True) -> Store:
        """The store as a configuration has it: with a server's address, some or all of it lies there."""
        if config.text("url"):
            from zmem.store.http_backend import SharedStore

            cls = SharedStore
        store = cls.__new__(cls)
        store._open(config, directory, VectorSearch(config, resident=resident, enabled=embed))
        return store

    def records(self) -> str:
        if not self.trusts_records():
            return ""
        from zmem.sources.records.index import refresh

        return refresh(self)

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool = False) -> builtins.list[Hit]:
        where = self._narrowed(where)
        return pipeline.rank(self.reading, self.vector_search, self.staleness, text, where, limit, gated=gated)

    def recall(self, query: str, *, namespace: str | None = None, limit: int = 5) -> builtins.list[Memory]:
        """The best matches among a namespace's memories (by default this project's) and the global ones."""
        return [hit.memory for hit in self.rank(query, self.recall_filter(namespace), max(0, limit))]

    def list(self, *, namespace: str | None = None, limit: int = 50) -> builtins.list[Memory]:
        """The newest live memories of a namespace, or of all."""
        return self.newest(Filter(self.aliases_or_all(namespace)), max(0, limit))

    def newest(self, where: Filter, limit: int) -> builtins.list[Memory]:
        where = self._narrowed(where)
        with self.reading() as tables:
            return tables.memories.newest(where, limit)

    def standing(self, where: Filter, limit: int) -> builtins.list[Memory]:
        """Return every pinned memory and then, up to `limit`, preferences, conventions and the newest."""
        with self.reading() as tables:
            found = tables.memories.pinned(where) + tables.memories.standing(where, limit)
            found += tables.memories.newest(where, limit)
        unique = [*dict.fromkeys(found)]
        return unique[: max(limit, sum(memory.pinned for memory in unique))]

    def tied(self, where: Filter) -> builtins.list[Memory]:
        with self.reading() as tables:
            return tables.memories.tied(where)

    def count(self, where: Filter) -> int:
        where = self._narrowed(where)
        with self.reading() as tables:
            return tables.memories.count(where)

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool:
        """History counts too, so that what the user retired stays retired."""
        from zmem.model.sameness import same_meaning

        with self.reading() as tables:
            return any(same_meaning(each.content, content) for each in tables.memories.with_text(content, namespaces))

    def server_rules(self) -> str:
        return ""

    def is_cut_off(self, namespace: str) -> bool:
        """Whether this namespace lies on a server that has not taken what was queued for it."""
        return False

    def add_feedback(self, feedback: Feedback) -> None:
        with self.writing() as tables:
            tables.add_feedback(feedback)

    def get(self, id: str) -> Memory:
        self.records()
        with self.reading() as tables:
            return tables.memories.get(id)

    def history(self, id: str) -> builtins.list[Memory]:
        """Every version of a memory, oldest first."""
        from zmem.store import writing

        self.records()
        with self.reading() as tables:
            return writing.history(tables.memories, tables.memories.get(id))

    def add(self, content: str, *, replaces: str | None = None, reason: str = "", **fields: Any) -> Memory:
        """Save a memory. `fields` are any of those in `EDITABLE`, such as `signal` and `cues`.

        A secret in it is redacted, and `notices` then says so.
        """
        saved = self.save(content, fields, replaces=replaces, reason=reason)
        self.notices += saved.warnings
        return saved.memory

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
        from zmem.model.redaction import redact
        from zmem.store import writing

        now, old = clock.now(), None if replaces is None else self.get(replaces)
        draft = Memory(new_id(), self.project.namespace, "lesson", content, valid_from=now, ingestion_ts=now)
        if old:
            _check_not_record(old)
            kept = {name: getattr(old, name) for name in EDITABLE if name != "valid_from"}
            source = kept.pop("source_ref")
            source = redact(source) if redacting or self.redacts() else source
            fields = {"source_ref": source} | {k: v for k, v in fields.items() if v is not None}
            draft = draft._replace(**kept)
        if self.grant:
            self.grant.check_write()
            origin, draft = "network", draft._replace(author=self.grant.name)
        memory, warnings = self._admitted(draft._replace(origin=origin), fields, redacting)
        names = self.namespace_aliases(memory.namespace)
        memory = memory._replace(namespace=names[0])
        embedding = next(iter(self.vector_search.embed([memory])), None)
        keyed = memory.namespace.startswith(KEYED) and memory.source_ref.startswith("key:")
        similar = [] if old or keyed else self._similar(memory, names, embedding)
        with self.writing() as tables:
            if old:
                saved = writing.replace(tables.memories, old.id, memory, self._reason(reason))
            elif keyed:
                saved = writing.replace_keyed(tables.memories, memory)
            else:
                names = tuple(name for name in names if not name.startswith(RECORDS))
                saved = writing.save(tables.memories, memory, names, similar, typed=bool(fields.get("type")))
            saved = saved._replace(memory=tables.memories.get(saved.memory.id))  # as stored: with its number
            fits = (saved.memory.content, saved.memory.cues) == (memory.content, memory.cues)
            if embedding and fits:
                tables.vectors.put(saved.memory.id, embedding)
        if embedding and not fits:
            self.embed([saved.memory])
        return saved._replace(warnings=tuple(warnings), embedded=bool(embedding))

    def _admitted(
        self, memory: Memory, fields: dict[str, Any], redacting: bool, stored: Memory | None = None
    ) -> tuple[Memory, builtins.list[str]]:
        from zmem.store.validation import validate, with_fields

        memory, warnings = validate(with_fields(memory, fields), redacting=redacting or self.redacts(), stored=stored)
        if fields.get("files") and not (memory.origin or self.grant):
            memory = memory._replace(files=tuple(from_the_top(glob, self.project.root) for glob in memory.files))
        if fields.get("source_ref") is not None:
            memory = memory._replace(source_hash="", source_root="")
            if not (memory.origin or self.grant):  # no one else may have this machine read its files
                memory = with_source_hash(memory, self.directory, self.project.root)
                if memory.source_ref.startswith(("file:", "symbol:")) and not memory.source_hash:
                    warnings.append(f"{memory.source_ref} cannot be read, so a change to it will go unnoticed")
        return memory, warnings

    def _similar(self, memory: Memory, names: Sequence[str], embedding: Embedding | None) -> builtins.list[Similar]:
        from zmem.search.neighbours import neighbours

        where = Filter(tuple(dict.fromkeys((*names, GLOBAL))))
        with self.reading() as tables:
            return neighbours(
                tables, memory, where, self.vector_search, embedding, self.config.number("dedup_threshold")
            )

    def _reason(self, reason: str) -> str:
        from zmem.store.validation import redacted_text

        return redacted_text("reason", reason, self.notices)

    def edit(self, id: str, content: str | None = None, *, reason: str = "", **fields: Any) -> Memory:
        """New content makes a new version, which supersedes this one. Other fields change in place."""
        from zmem.store import writing

        if content is not None and content.strip() != self.get(id).content:
            return self.add(content, replaces=id, reason=reason or "edited", **fields)
        if fields.get("namespace"):
            fields["namespace"] = self.namespace_aliases(fields["namespace"])[0]
        with self.writing() as tables:
            old = _check_not_record(writing.live(tables.memories, id))
            memory, warnings = self._admitted(old, fields, redacting=False, stored=old)
            if (memory.content, memory.cues, memory.tags) == (old.content, old.cues, old.tags):
                memory = memory._replace(held=old.held)
            memory = writing.revise(tables.memories, memory._replace(content=old.content))
        self.notices += warnings
        if memory.cues != old.cues:
            self.embed([memory])
        return memory

    def supersede(self, id: str, *, reason: str = "") -> Memory:
        """Retire a memory. It stays in history; doing it twice keeps the first reason."""
        from zmem.store import writing

        if not (memory := self.get(id)).held:  # read first: an unknown id should not create the store
            _check_not_record(memory)
        with self.writing() as tables:
            memory = tables.memories.get(id)
            return writing.retire(tables.memories, memory, self._reason(reason)) if memory.live else memory

    def undo(self, id: str) -> Memory:
        """Bring a superseded memory back. The version that replaced it on purpose is superseded in turn."""
        from zmem.store import writing

        with self.writing() as tables:
            revived, retired = writing.revive(tables.memories, _check_not_record(tables.memories.get(id)))
        if retired:
            self.notices.append(f"{retired.short_id}, which had replaced it, is now superseded")
        return revived

    def embed(self, memories: Sequence[Memory]) -> int:
        """Store vectors for these memories, unless their cues have changed meanwhile. Returns how many."""
        embeddings = self.vector_search.embed(memories)
        if embeddings:
            with self.writing() as tables:
                for memory, embedding in zip(memories, embeddings):
                    current = tables.memories.find(memory.id)
                    if current and current.cues == memory.cues:
                        tables.vectors.put(memory.id, embedding)
        return len(embeddings)
