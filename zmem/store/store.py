"""The `Store`: one method for each thing that can be done with memories, wherever they are kept."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from zmem.model.access import Grant
from zmem.model.errors import NotFound, Refused, ZmemError
from zmem.model.memory import CONFIDENCE_FLOOR, GLOBAL, Filter, Memory, Saved, TriggerKind
from zmem.model.progress import Progress, Warn
from zmem.search.ranking import Hit
from zmem.search.vector_search import VectorSearch
from zmem.storage.handoffs import Handoffs
from zmem.storage.opening import open_storage
from zmem.storage.queue import Candidate, Queue
from zmem.storage.state import State
from zmem.storage.tables import Feedback, Tables
from zmem.store.backend import Backend, Draft, Usefulness
from zmem.store.local_backend import LocalBackend
from zmem.store.scope import Scope, log_warning
from zmem.system.config import Config
from zmem.system.project import Project, folder_of
from zmem.system.switches import Switches

if TYPE_CHECKING:
    from zmem.storage.database import Database
    from zmem.storage.postgres.database import PostgresDatabase
    from zmem.store.history import Event

AnyStore = TypeVar("AnyStore", bound="Store")


def open_store(
    config: Config,
    directory: str | os.PathLike[str] | None = None,
    *,
    resident: bool = False,
    embed: bool = True,
    warn: Warn = log_warning,
) -> Store:
    """Return the store that a configuration names, as seen from a folder. With `url`, part or all of it is a server's.

    A `resident` process keeps vectors in memory. Without `embed`, the model is never loaded.
    """
    scope = Scope.of(config, directory)._replace(warn=warn)
    local = LocalBackend(scope, open_storage(config), VectorSearch(config, resident=resident, enabled=embed))
    if not config.text("url"):
        return LocalStore(local, local)
    from zmem.store.split_backend import SplitBackend

    return Store(local, SplitBackend(local))


class Store:
    """The memories that one scope can reach. It hands out no tables, so every operation also works with a server.

    Methods that take an id accept a unique prefix of it. Anything that a person can put right raises `ZmemError`.
    """

    def __init__(self, local: LocalBackend, backend: Backend) -> None:
        self._local, self._backend = local, backend
        self.scope = local.scope

    # The scope, and views with another

    @property
    def config(self) -> Config:
        return self.scope.config

    @property
    def directory(self) -> Path:
        return self.scope.directory

    @property
    def project(self) -> Project:
        return self.scope.project

    @property
    def grant(self) -> Grant | None:
        return self.scope.grant

    def with_scope(self: AnyStore, scope: Scope) -> AnyStore:
        """Return a store for another scope, which shares this one's connections and model."""
        return type(self)(self._local.with_scope(scope), self._backend.with_scope(scope))

    def with_directory(self: AnyStore, directory: Path, config: Config | None = None) -> AnyStore:
        return self.with_scope(self.scope.with_directory(directory, config))

    def with_grant(self: AnyStore, grant: Grant) -> AnyStore:
        return self.with_scope(self.scope.with_grant(grant))

    def warning_to(self: AnyStore, warn: Warn) -> AnyStore:
        """Return a store whose warnings go to this function."""
        return self.with_scope(self.scope._replace(warn=warn))

    def warn(self, *messages: str) -> None:
        """Tell the user something, by whichever surface is calling."""
        for message in messages:
            self.scope.warn(message)

    def local(self) -> LocalStore:
        """Return the part of the store that this process opens itself, leaving out any server."""
        return LocalStore(self._local, self._local)

    @property
    def state(self) -> State:
        """The state of this machine's sessions. It can be lost, and is never a server's."""
        return self._local.storage.state

    @property
    def handoffs(self) -> Handoffs:
        """The notes of this machine's sessions."""
        return Handoffs(self._local.storage.local_state)

    def with_deferred_state(self: AnyStore) -> AnyStore:
        """Return a store whose writes to the state of sessions wait for `write_deferred_state`."""
        from zmem.storage.deferred_state import DeferredState

        storage = self._local.storage
        state = DeferredState(storage.state)
        local_state = state if storage.local_state is storage.state else DeferredState(storage.local_state)
        local = LocalBackend(self.scope, storage._replace(state=state, local_state=local_state), self.vector_search)
        return type(self)(local, self._backend)

    def write_deferred_state(self) -> None:
        self._local.storage.state.flush()
        self._local.storage.local_state.flush()

    @property
    def vector_search(self) -> VectorSearch:
        """The embedder, which the indexes of episodes and code use too."""
        return self._local.vector_search

    def close(self) -> None:
        self._local.storage.close()

    def __enter__(self: AnyStore) -> AnyStore:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Namespaces

    def namespace_aliases(self, namespace: str | None = None) -> tuple[str, ...]:
        """Return every name under which a namespace's memories may be stored, the one to write to first.

        The default is the namespace of the scope's project.
        """
        return self._backend.namespace_aliases(namespace)

    def aliases_or_all(self, namespace: str | None) -> tuple[str, ...] | None:
        """Return a namespace's names, or None, which a filter reads as all, if none or `*` is given."""
        return None if namespace in (None, "", "*") else self.namespace_aliases(namespace)

    def is_remote(self, namespace: str) -> bool:
        """Return whether a namespace lies on a server."""
        return self._backend.is_remote(namespace)

    def namespace_sizes(self) -> dict[str, int]:
        """Return the number of live memories in each namespace."""
        return self._backend.namespace_sizes()

    def recall_filter(self, namespace: str | None = None) -> Filter:
        """Return what may be recalled in a namespace: its memories and the global ones, if they have a signal."""
        names = dict.fromkeys((*self.namespace_aliases(namespace), GLOBAL))
        return Filter(tuple(filter(self.scope.reaches, names)), min_confidence=CONFIDENCE_FLOOR)

    def recall_filter_or_all(self, namespace: str | None) -> Filter:
        """Return `recall_filter` for a namespace, or the same for all of them if none or `*` is given."""
        if namespace in (None, "", "*"):
            return Filter(min_confidence=CONFIDENCE_FLOOR)
        return self.recall_filter(namespace)

    def switches(self) -> Switches:
        """Return the on and off switches as they are now. A store that cannot be read hides only its aliases."""
        config = self.config.fresh()  # a server, a dream or an import outlives a `zmem off`
        aliases = config.migration_aliases()
        with suppress(ZmemError):
            aliases = self._local.aliases()
        return Switches(config, aliases, self.state.note)

    def is_on(self, namespace: str | None = None, directory: str | Path | None = None) -> bool:
        """Return whether memory is on: by default here, or else for a namespace and the folder that it was used from.

        Raises `Refused` if the configuration cannot be understood.
        """
        config = self.config if self.scope.in_hook else self.config.fresh()  # a hook has just read it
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

    # Finding memories

    def search(self, text: str, where: Filter, limit: int, *, passive: bool = False) -> list[Hit]:
        """Return the best matches for someone's query, and count each as used. Every surface's recall is this."""
        return self._counted(self.rank(text, where, limit), passive)

    def recent(self, where: Filter, limit: int, *, passive: bool = False) -> list[Hit]:
        """Return the newest memories for someone to read, and count each as used."""
        hits = [Hit(memory, stale=self.scope.staleness(memory)) for memory in self.newest(where, limit)]
        return self._counted(hits, passive)

    def _counted(self, hits: list[Hit], passive: bool) -> list[Hit]:
        self.count_uses([hit.memory for hit in hits], passive=passive)
        return hits

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool = False) -> list[Hit]:
        """Return the best matches, counting no use. With `gated`, each has the gate's margin, and that orders them."""
        hits = self._backend.rank(text, where, self._with_room(limit), gated=gated)
        return [hit for hit in hits if hit.memory.id not in self.scope.hidden][: max(0, limit)]

    def newest(self, where: Filter, limit: int) -> list[Memory]:
        return self._shown(self._backend.newest(where, self._with_room(limit)))[: max(0, limit)]

    def startup_memories(self, where: Filter, limit: int) -> list[Memory]:
        """Return every pinned memory, and then up to `limit` others for a session's index, the best first."""
        return self._shown(self._backend.startup_memories(where, self._with_room(limit)))

    def triggered(self, where: Filter, kind: TriggerKind) -> list[Memory]:
        """Return the memories that name files, those that name commands, or the guards; newest first."""
        return self._shown(self._backend.triggered(where, kind))

    def _shown(self, memories: Sequence[Memory]) -> list[Memory]:
        """Return the memories without the imported notes that only other checkouts have."""
        return [memory for memory in memories if memory.id not in self.scope.hidden]

    def _with_room(self, limit: int) -> int:
        """Return how many memories to ask for, so that about `limit` are left without the hidden ones."""
        return limit + min(limit, len(self.scope.hidden)) if limit > 0 else 0

    def held(self, namespaces: Sequence[str] | None) -> list[Memory]:
        """Return the memories that are not recalled until someone has reviewed them."""
        return self._backend.held(namespaces)

    def count(self, where: Filter) -> int:
        return self._backend.count(where)

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool:
        """Return whether a memory says this. History counts too, so that what the user retired stays retired."""
        return self._backend.contains_text(content, namespaces)

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool = False) -> set[str]:
        """Return the texts that were purged, or that contain a purged phrase, given pairs of a namespace and a text.

        The namespace says whose store to ask. With `quoting`, a text also counts if a whole purged memory is part of
        it.
        """
        return self._backend.purged_among(texts, quoting=quoting)

    def server_rules(self) -> str:
        """Return the text of the server's `core.md` if the global namespace lies on a server, and else nothing."""
        return self._backend.server_rules()

    def get(self, id: str) -> Memory:
        return self._backend.get(id)

    def find(self, id: str) -> Memory | None:
        """Return a memory, or None if it is unknown or out of reach."""
        try:
            return self.get(id)
        except NotFound:
            return None

    def history(self, id: str) -> list[Memory]:
        """Return every version of a memory, oldest first."""
        return self._backend.history(id)

    def events(self, id: str) -> list[Event]:
        """Return when each version of a memory was saved, retired and restored, and why; oldest first."""
        return self._backend.events(id)

    def details(self, memory: Memory) -> dict[str, Any]:
        """Return a memory's use counts, the model of its vector, and the writes that tokens made to it."""
        return self._backend.details(memory.id)

    # Changing memories

    def save(
        self,
        content: str,
        fields: dict[str, Any],
        *,
        replaces: str | None = None,
        reason: str = "",
        origin: str = "",
        redacting: bool = False,
        held: str = "",
    ) -> Saved:
        """Save a text with any of the fields in `SETTABLE`. A replacement inherits those that are not given.

        With `held`, which says why, it waits for review. So does what an agent may not save by itself.
        """
        draft = Draft(content, fields, replaces, reason, origin, redacting, held)
        if not self.scope.agent:
            return self._backend.save(draft)
        from zmem.store import trust

        old = None if replaces is None else self.get(replaces)
        draft = trust.checked_draft(self.scope.agent, draft._replace(fields=self._resolved(fields)), old)
        saved = self._backend.save(draft)
        if not old and trust.asks_more(fields, saved.memory):  # the text was there already, and was left as it is
            return self.change(saved.memory.id, None, {name: fields.get(name) for name in trust.REACH})
        return saved

    def _resolved(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields with any namespace under the name that it is written to."""
        if not fields.get("namespace"):
            return fields
        return fields | {"namespace": self.namespace_aliases(fields["namespace"])[0]}

    def change(self, id: str, content: str | None, fields: dict[str, Any], *, reason: str = "") -> Saved:
        """Change a memory. New content makes a new version, which supersedes it; other fields change in place."""
        from zmem.store.masks import is_unchanged

        if content is not None and not is_unchanged(content, self.get(id).content):
            return self.save(content, fields, replaces=id, reason=reason or "edited")
        if self.scope.agent:
            from zmem.store import trust

            old = self.get(id)
            fields, held = trust.checked_change(self.scope.agent, old, self._resolved(fields))
            if held:
                return self.save(old.content, {"headline": old.headline} | fields, replaces=id, held=held)
        return self._backend.revise(id, fields)

    def supersede(self, id: str, *, reason: str = "") -> Memory:
        """Retire a memory. It stays in history; doing it twice keeps the first reason.

        An agent's wish to retire a trusted memory without the user's words is queued, and the memory stays live.
        """
        if self.scope.agent:
            from zmem.store import trust

            memory = self.get(id)
            if memory.live and not trust.may_retire(self.scope.agent, memory):
                self.propose(trust.retirement(self.scope.agent, memory, reason))
                return memory
        return self._backend.supersede(id, reason)

    def restore(self, id: str, *, beside: bool = False) -> Saved:
        """Bring a superseded memory back. What replaced it on purpose is superseded in turn, unless `beside`."""
        if self.scope.agent:
            from zmem.store import trust

            trust.check_restore(self.scope.agent, self.get(id), self.history(id))
        return self._backend.undo(id, beside=beside)

    def release(self, id: str) -> Memory:
        """Let a held memory be recalled. Over the network this takes an admin token."""
        if self.scope.agent:
            raise Refused("only the user can release what is held: `zmem review`, in their own terminal")
        return self._backend.release(id)

    def keep_both(self, older: str, newer: str) -> None:
        """Note that two memories both hold, so that the pair is not proposed for review again."""
        self._backend.keep_both(older, newer)

    # Feedback and use

    def feedback(self, memories: Sequence[Memory]) -> list[Feedback]:
        """Return the verdicts that were given on these memories."""
        return self._backend.feedback(memories) if memories else []

    def add_feedback(self, feedback: Feedback) -> None:
        self._backend.add_feedback(feedback)

    def count_uses(self, memories: Sequence[Memory], *, passive: bool = False) -> None:
        """Count these memories as found by a search, or with `passive`, as merely shown."""
        if memories:
            self._backend.count_uses(memories, passive=passive)

    def usefulness(self) -> dict[str, Usefulness]:
        """Return, by id, the record of each memory that has feedback or was found by a search."""
        return self._backend.usefulness()

    # The review queue

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]:
        """Return what waits in the queues of these namespaces, or of all."""
        return self._backend.candidates(namespaces)

    def propose(self, *candidates: Candidate, wait: float = 0) -> int:
        """Queue candidates for review. Returns how many old corrections had to make room; the user is told of those."""
        return self._backend.propose(candidates, wait)

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        """Take candidates out of the queue."""
        self._backend.dismiss(candidates)

    def reopen(self, item: Candidate) -> None:
        """Have something that was decided wait for review again."""
        self._backend.reopen(item)

    def queue_problems(self) -> list[str]:
        """Return why files of this machine's queue could not be read whole."""
        return self._local.storage.queue.problems()

    def is_cut_off(self, namespace: str) -> bool:
        """Return whether this namespace lies on a server, and candidates for it are still waiting to be sent there."""
        return self._backend.is_cut_off(namespace)

    # Short forms, which `zmem.Store` offers to programs. They report warnings through the scope.

    def add(self, content: str, *, replaces: str | None = None, reason: str = "", **fields: Any) -> Memory:
        return self._reported(self.save(content, fields, replaces=replaces, reason=reason))

    def edit(self, id: str, content: str | None = None, *, reason: str = "", **fields: Any) -> Memory:
        return self._reported(self.change(id, content, fields, reason=reason))

    def undo(self, id: str) -> Memory:
        return self._reported(self.restore(id))

    def _reported(self, saved: Saved) -> Memory:
        self.warn(*saved.warnings)
        return saved.memory

    def recall(self, query: str, *, namespace: str | None = None, limit: int = 5) -> list[Memory]:
        return [hit.memory for hit in self.search(query, self.recall_filter(namespace), limit)]

    def list(self, *, namespace: str | None = None, limit: int = 50) -> list[Memory]:
        return self.newest(Filter(self.aliases_or_all(namespace)), limit)


class LocalStore(Store):
    """A store with no server behind it, and so with tables to hand out.

    Work on a whole database, such as backup, purge and sync, asks for this type, and gets it from `Store.local`.
    """

    def reading(self) -> AbstractContextManager[Tables]:
        return self._local.reading()

    def writing(self) -> AbstractContextManager[Tables]:
        return self._local.writing()

    @property
    def database(self) -> Database | PostgresDatabase:
        return self._local.storage.database

    @property
    def queue(self) -> Queue:
        return self._local.storage.queue

    def aliases(self) -> dict[str, str]:
        """Return each namespace that stands for another, with that other."""
        return self._local.aliases()

    def create(self) -> None:
        """Make the database, or bring it up to the current format."""
        with self.writing():
            pass

    def rebuild_keyword_index(self, progress: Progress) -> None:
        """Make the keyword index again from the memories."""
        with self.writing() as tables:
            tables.memories.reindex(progress)

    def embed(self, memories: Sequence[Memory]) -> int:
        """Store vectors for these memories. Returns how many were made."""
        from zmem.store import write_path

        return write_path.embed(self._local, memories)
