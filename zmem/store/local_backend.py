"""Memories in a database that this process opens itself: a SQLite file, or PostgreSQL."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from zmem.model.errors import Refused
from zmem.model.memory import RECORDS, Filter, Memory, Saved, TriggerKind
from zmem.search import pipeline
from zmem.search.ranking import Hit
from zmem.search.vector_search import VectorSearch
from zmem.storage.opening import Storage
from zmem.storage.queue import HELD, LIVE_CAPTURE, MERGE, QUEUE_FULL, Candidate
from zmem.storage.tables import Feedback, Tables
from zmem.store.backend import Draft, Usefulness
from zmem.store.scope import Scope
from zmem.system.config import moved_marker
from zmem.system.project import check_namespace
from zmem.system.remotes import is_address, literal_key

if TYPE_CHECKING:
    from zmem.store.history import Event

USES_PER_VERDICT = 5  # what the user says of a memory counts for more than its being found
MOST_USED = 500
MOST_CHECKED = 5_000  # memories whose sources are read in search of stale ones
STALE_HEADROOM = 200  # more matches are ranked when only the stale ones are wanted

BOTH_HOLD = "both_hold "  # starts the key of each pair of memories that the user keeps both of
QUEUE_DAMAGED = "part of the review queue cannot be read: {}. Take what you need from that file, then delete it"


class LocalBackend:
    """The `Backend` that holds the tables. The steps of a write are in `write_path`, which a hook never loads."""

    def __init__(self, scope: Scope, storage: Storage, vector_search: VectorSearch) -> None:
        self.scope, self.storage, self.vector_search = scope, storage, vector_search

    def with_scope(self, scope: Scope) -> LocalBackend:
        return LocalBackend(scope, self.storage, self.vector_search)

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """Yield a consistent view of the tables, as far as the scope reaches."""
        self._rebuild_if_missing()
        with self.storage.database.read(self.scope.timeout, self.scope.grant) as tables:
            yield tables

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """Yield the tables in a transaction, which commits if the block completes."""
        self.scope.check_write()
        self._rebuild_if_missing()
        with self.storage.database.write(self.scope.timeout, self.scope.grant) as tables:
            yield tables

    def _rebuild_if_missing(self) -> None:
        """Rebuild a store whose file is gone from its backups. One that was moved is refused, and not started anew."""
        if self.storage.database.exists():
            return
        config = self.scope.config
        if moved_marker(config.store).is_file() and config.fresh().store != config.store:
            raise Refused(f"the store has moved to {config.fresh().store}; restart this program")
        from zmem.storage.recovery import rebuild_missing

        for notice in rebuild_missing(config, self.scope.timeout):
            self.scope.warn(notice)

    # Namespaces

    def aliases(self) -> dict[str, str]:
        """Return each namespace that stands for another, with that other."""
        with self.reading() as tables:
            return tables.aliases() | self.scope.config.migration_aliases()

    def namespace_aliases(self, namespace: str | None) -> tuple[str, ...]:
        scope, project = self.scope, self.scope.project
        aliases = project.with_former_aliases(self.aliases())
        # zmem 1.0 made a remote's key from its address as it was written.
        former = [f"project:{literal_key(namespace)}"] if namespace and is_address(namespace) else []
        namespace = project.resolve(namespace.strip()) if namespace else project.namespace
        namespace = aliases.get(namespace, namespace)
        if scope.grant:
            scope.grant.check(check_namespace(namespace))
        names = [namespace, *former]
        if namespace == aliases.get(project.namespace, project.namespace):
            names += [project.namespace, *project.other_names, *project.inherited, *scope.followed]
        names += [name for name, target in aliases.items() if target in names]
        return tuple(filter(scope.reaches, dict.fromkeys(names)))

    def is_remote(self, namespace: str) -> bool:
        return False

    def namespace_sizes(self) -> dict[str, int]:
        with self.reading() as tables:
            return {partition.namespace: partition.size for partition in tables.index.partitions(Filter())}

    def namespaces_for(self, where: Filter) -> tuple[str, ...]:
        """Return the namespaces that a filter covers. "All" leaves out other checkouts' records, which may be old."""
        if where.namespaces is not None:
            return where.namespaces
        with self.reading() as tables:
            names = {partition.namespace for partition in tables.index.partitions(where)}
        return tuple(name for name in names if not name.startswith(RECORDS) or name in self.scope.followed)

    def _without_foreign_records(self, where: Filter) -> Filter:
        """Return the filter with other checkouts' records left out. A filter for all is quicker, so it may stay."""
        if where.namespaces is not None or self.scope.grant:
            return where
        with self.reading() as tables:
            names = {partition.namespace for partition in tables.index.partitions(where)}
        if all(name in self.scope.followed for name in names if name.startswith(RECORDS)):
            return where
        return where._replace(namespaces=self.namespaces_for(where))

    # Reading

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool) -> list[Hit]:
        where = self._without_foreign_records(where)
        wanted = limit + STALE_HEADROOM if where.stale else limit
        hits = pipeline.rank(self.reading, self.vector_search, self.scope.staleness, text, where, wanted, gated=gated)
        return [hit for hit in hits if hit.stale or not where.stale][:limit]

    def newest(self, where: Filter, limit: int) -> list[Memory]:
        where = self._without_foreign_records(where)
        with self.reading() as tables:
            found = tables.memories.newest(where, MOST_CHECKED if where.stale else limit)
        return list(filter(self.scope.staleness, found))[:limit] if where.stale else found

    def count(self, where: Filter) -> int:
        if where.stale:  # only the files can tell
            return len(self.newest(where, MOST_CHECKED))
        where = self._without_foreign_records(where)
        with self.reading() as tables:
            return tables.memories.count(where)

    def startup_memories(self, where: Filter, limit: int) -> list[Memory]:
        uses = Counter(self.storage.state.retrievals()) + Counter(self.storage.state.helped())
        with self.reading() as tables:
            pinned = tables.memories.pinned(where)
            if not limit:
                return pinned
            for verdict in tables.feedback():
                uses[verdict.memory_id] += USES_PER_VERDICT if verdict.useful else -USES_PER_VERDICT
            most_used = [memory_id for memory_id, count in uses.most_common(MOST_USED) if count > 0]
            found = {*tables.memories.for_index(where, limit + len(pinned)), *tables.memories.among(most_used, where)}
        others = sorted(found - set(pinned), key=lambda each: (each.index_tier, -uses[each.id], -each.number))
        return pinned + others[:limit]

    def triggered(self, where: Filter, kind: TriggerKind) -> list[Memory]:
        with self.reading() as tables:
            return tables.memories.triggered(where, kind)

    def held(self, namespaces: Sequence[str] | None) -> list[Memory]:
        with self.reading() as tables:
            return [memory for memory in tables.memories.held() if namespaces is None or memory.namespace in namespaces]

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool:
        from zmem.model.sameness import same_meaning

        with self.reading() as tables:
            return any(same_meaning(each.content, content) for each in tables.memories.with_text(content, namespaces))

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool) -> set[str]:
        with self.reading() as tables:
            purged = tables.purged.texts()
        was_purged = purged.is_quoted_in if quoting else purged.has_text
        return {text for _, text in texts if was_purged(text)}

    def server_rules(self) -> str:
        return ""

    def get(self, id: str) -> Memory:
        with self.reading() as tables:
            return tables.memories.get(id)

    def history(self, id: str) -> list[Memory]:
        from zmem.store import history

        with self.reading() as tables:
            return history.versions(tables.memories, tables.memories.get(id))

    def events(self, id: str) -> list[Event]:
        from zmem.store import history

        with self.reading() as tables:
            return history.events(tables.memories, tables.memories.get(id))

    def details(self, id: str) -> dict[str, Any]:
        with self.reading() as tables:
            stored = {"embedding_model": tables.vectors.model_of(id), "writes": tables.memories.writes(id)}
        return self.storage.state.usage(id)._asdict() | stored

    # Writing

    def save(self, draft: Draft) -> Saved:
        from zmem.store import write_path

        return write_path.save(self, draft)

    def revise(self, id: str, fields: dict[str, Any]) -> Saved:
        from zmem.store import write_path

        return write_path.revise(self, id, fields)

    def supersede(self, id: str, reason: str) -> Memory:
        from zmem.store import write_path

        return write_path.supersede(self, id, reason)

    def undo(self, id: str, *, beside: bool) -> Saved:
        from zmem.store import write_path

        return write_path.undo(self, id, beside=beside)

    def release(self, id: str) -> Memory:
        from zmem.store import write_path

        return write_path.release(self, id)

    def keep_both(self, older: str, newer: str) -> None:
        with self.writing() as tables:
            tables.set_meta(settled_key(older, newer), 1)

    # Feedback and use

    def feedback(self, memories: Sequence[Memory]) -> list[Feedback]:
        with self.reading() as tables:
            return tables.feedback([memory.id for memory in memories])

    def add_feedback(self, feedback: Feedback) -> None:
        with self.writing() as tables:
            tables.add_feedback(feedback)

    def count_uses(self, memories: Sequence[Memory], *, passive: bool) -> None:
        self.storage.state.bump([memory.id for memory in memories], surfaced=passive)

    def usefulness(self) -> dict[str, Usefulness]:
        retrieved = {id: times for id, times in self.storage.state.retrievals().items() if times}
        with self.reading() as tables:
            votes = Counter((each.memory_id, each.useful) for each in tables.feedback())
            ids = [id for id in {*retrieved, *(id for id, _ in votes)} if tables.memories.find(id)]
        return {id: Usefulness(votes[id, True], votes[id, False], retrieved.get(id, 0)) for id in ids}

    # The review queue

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]:
        return [item for item in self.storage.queue.items(namespaces) if self.scope.reaches(item["namespace"])]

    def propose(self, candidates: Sequence[Candidate], wait: float) -> int:
        grant = self.scope.grant
        if grant:
            grant.check_write()
            for each in candidates:
                grant.check(each["namespace"])
            candidates = [each | {"author": grant.name} for each in candidates]
        dropped = self.storage.queue.add(*map(self._without_secrets, candidates), wait=wait, capped=True)
        if dropped:
            self.scope.warn(QUEUE_FULL)
        if not grant:  # the paths of this machine are not for a caller on the network
            for problem in self.storage.queue.problems():
                self.scope.warn(QUEUE_DAMAGED.format(problem))
        return dropped

    def _without_secrets(self, candidate: Candidate) -> Candidate:
        """Return the candidate with every text redacted, but for a typed message that the user chose to keep."""
        from zmem.model.redaction import redact_within

        keeps_message = candidate.get("source") == LIVE_CAPTURE and not self.scope.redacts()
        kept = ("namespace", "message") if keeps_message else ("namespace",)
        redacted = {key: value if key in kept else redact_within(value) for key, value in candidate.items()}
        return cast("Candidate", redacted)

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        self.scope.check_write()
        self.storage.queue.remove(candidates)

    def reopen(self, item: Candidate) -> None:
        from zmem.store import write_path

        self.scope.check_write()
        if item.get("type") == HELD:
            write_path.hold_again(self, item["id"], item["evidence"])
            return
        if "memories" in item:
            with self.writing() as tables:
                tables.set_meta(settled_key(*item["memories"]), "")
        if item.get("type") != MERGE:
            self.storage.queue.put_back(item)

    def is_cut_off(self, namespace: str) -> bool:
        return False


def settled_key(older: str, newer: str) -> str:
    """Return the key under which the store notes that the user keeps both memories of a pair."""
    return f"{BOTH_HOLD}{older} {newer}"
