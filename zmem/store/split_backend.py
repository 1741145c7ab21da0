"""Memories of which some or all namespaces lie on a server. Each namespace has one home, so nothing needs merging."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from zmem.model.access import matches
from zmem.model.errors import InvalidInput, NotFound, Refused, Unreachable, ZmemError
from zmem.model.memory import GLOBAL, RECORDS, Filter, Memory, Saved, TriggerKind, split_tags
from zmem.search.ranking import Hit
from zmem.storage.queue import Candidate
from zmem.storage.tables import Feedback
from zmem.store.backend import Backend, Draft, Usefulness
from zmem.store.history import Event
from zmem.store.http_backend import HttpBackend
from zmem.store.local_backend import LocalBackend
from zmem.store.scope import Scope

CANDIDATES_PER_REQUEST = 50


class SplitBackend:
    """The `Backend` that sends each call to the home of its namespace, and joins the answers."""

    def __init__(self, local: LocalBackend) -> None:
        self._scope, self._local = local.scope, local
        self._remote = HttpBackend(local.scope, local.storage.state)

    def with_scope(self, scope: Scope) -> SplitBackend:
        return SplitBackend(self._local.with_scope(scope))

    # Routing

    def is_remote(self, namespace: str) -> bool:
        patterns = split_tags(self._scope.config.text("url_namespaces"))
        return not namespace.startswith(RECORDS) and (not patterns or matches(namespace, patterns))

    def _home_of_namespace(self, namespace: str) -> Backend:
        return self._remote if self.is_remote(namespace) else self._local

    def _home_of_memory(self, id: str) -> Backend:
        try:
            return self._home_of_namespace(self._local.get(id).namespace)
        except NotFound:
            return self._remote

    def _parts(self, where: Filter) -> list[tuple[Backend, Filter]]:
        """Return each backend that a read concerns, with its part of the filter."""
        if self._scope.grant and where.namespaces is None:
            where = where._replace(namespaces=self._scope.grant.namespaces)
        parts: list[tuple[Backend, Filter]] = []
        if local := tuple(name for name in self._local.namespaces_for(where) if not self.is_remote(name)):
            parts.append((self._local, where._replace(namespaces=local)))
        if where.namespaces is None:
            parts.append((self._remote, where))
        elif remote := tuple(filter(self.is_remote, where.namespaces)):
            parts.append((self._remote, where._replace(namespaces=remote)))
        return parts

    def _by_home(self, memories: Sequence[Memory]) -> list[tuple[Backend, list[Memory]]]:
        groups: dict[Backend, list[Memory]] = {}
        for memory in memories:
            groups.setdefault(self._home_of_namespace(memory.namespace), []).append(memory)
        return list(groups.items())

    def _within_home(self, home: Backend, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields with their namespace resolved. Refuses one that lies in the other home."""
        if not fields.get("namespace"):
            return fields
        namespace = self.namespace_aliases(fields["namespace"])[0]
        if self._home_of_namespace(namespace) is not home:
            raise Refused(
                "a memory cannot move between this machine and the server; add it there, and supersede it here"
            )
        return fields | {"namespace": namespace}

    # Reading

    def namespace_aliases(self, namespace: str | None) -> tuple[str, ...]:
        """Leave out the names that a server has no use for: it knows its own aliases, and not this machine's paths."""
        names = self._local.namespace_aliases(namespace)
        if not self.is_remote(names[0]):
            return names
        project = self._scope.project
        wanted = (*project.former_names, *project.inherited, *self._scope.followed)
        return (names[0], *(name for name in names[1:] if name in wanted))

    def namespace_sizes(self) -> dict[str, int]:
        local = {name: size for name, size in self._local.namespace_sizes().items() if not self.is_remote(name)}
        return local | {name: size for name, size in self._remote.namespace_sizes().items() if self.is_remote(name)}

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool) -> list[Hit]:
        parts = self._parts(where)
        hits = [hit for backend, part in parts for hit in backend.rank(text, part, limit, gated=gated)]
        if gated and self._scope.in_hook and any(backend is self._remote for backend, _ in parts):
            self._send_waiting()
        if len(parts) > 1:
            hits.sort(key=lambda hit: -hit.score)
        return hits[:limit]

    def newest(self, where: Filter, limit: int) -> list[Memory]:
        found = [memory for backend, part in self._parts(where) for memory in backend.newest(part, limit)]
        return sorted(found, key=lambda memory: memory.ingestion_ts, reverse=True)[:limit]

    def startup_memories(self, where: Filter, limit: int) -> list[Memory]:
        placed = [
            (not memory.pinned, memory.index_tier, place, memory)
            for backend, part in self._parts(where)
            for place, memory in enumerate(backend.startup_memories(part, limit))
        ]
        found = [each[-1] for each in sorted(placed, key=lambda each: each[:-1])]
        return found[: limit + sum(memory.pinned for memory in found)]

    def triggered(self, where: Filter, kind: TriggerKind) -> list[Memory]:
        return [memory for backend, part in self._parts(where) for memory in backend.triggered(part, kind)]

    def held(self, namespaces: Sequence[str] | None) -> list[Memory]:
        parts = self._parts(Filter(None if namespaces is None else tuple(namespaces)))
        return [memory for backend, part in parts for memory in backend.held(part.namespaces)]

    def count(self, where: Filter) -> int:
        return sum(backend.count(part) for backend, part in self._parts(where))

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool:
        parts = self._parts(Filter(tuple(namespaces)))
        return any(backend.contains_text(content, part.namespaces or ()) for backend, part in parts)

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool) -> set[str]:
        remote = [(namespace, text) for namespace, text in texts if self.is_remote(namespace)]
        return self._local.purged_among(texts, quoting=quoting) | self._remote.purged_among(remote, quoting=quoting)

    def server_rules(self) -> str:
        return self._home_of_namespace(GLOBAL).server_rules()

    def get(self, id: str) -> Memory:
        return self._home_of_memory(id).get(id)

    def history(self, id: str) -> list[Memory]:
        return self._home_of_memory(id).history(id)

    def events(self, id: str) -> list[Event]:
        return self._home_of_memory(id).events(id)

    def details(self, id: str) -> dict[str, Any]:
        return self._home_of_memory(id).details(id)

    # Writing

    def save(self, draft: Draft) -> Saved:
        if draft.replaces is not None:
            home = self._home_of_memory(draft.replaces)
            return home.save(draft._replace(fields=self._within_home(home, draft.fields)))
        namespace = self.namespace_aliases(draft.fields.get("namespace"))[0]
        return self._home_of_namespace(namespace).save(draft._replace(fields=draft.fields | {"namespace": namespace}))

    def revise(self, id: str, fields: dict[str, Any]) -> Saved:
        home = self._home_of_memory(id)
        return home.revise(id, self._within_home(home, fields))

    def supersede(self, id: str, reason: str) -> Memory:
        return self._home_of_memory(id).supersede(id, reason)

    def undo(self, id: str, *, beside: bool) -> Saved:
        return self._home_of_memory(id).undo(id, beside=beside)

    def release(self, id: str) -> Memory:
        return self._home_of_memory(id).release(id)

    def keep_both(self, older: str, newer: str) -> None:
        self._home_of_memory(older).keep_both(older, newer)

    # Feedback and use

    def feedback(self, memories: Sequence[Memory]) -> list[Feedback]:
        return [each for home, group in self._by_home(memories) for each in home.feedback(group)]

    def add_feedback(self, feedback: Feedback) -> None:
        self._home_of_memory(feedback.memory_id).add_feedback(feedback)

    def count_uses(self, memories: Sequence[Memory], *, passive: bool) -> None:
        for home, group in self._by_home(memories):
            home.count_uses(group, passive=passive)

    def usefulness(self) -> dict[str, Usefulness]:
        return self._local.usefulness() | self._remote.usefulness()

    # The review queue. Candidates are safe on this disk first, and leave it only once the server has them.

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]:
        self._send_waiting()
        items = self._local.candidates(namespaces)
        for backend, part in self._parts(Filter(None if namespaces is None else tuple(namespaces))):
            if backend is self._remote:
                items += backend.candidates(part.namespaces)
        return list({item["id"]: item for item in items}.values())

    def propose(self, candidates: Sequence[Candidate], wait: float) -> int:
        dropped = self._local.propose(candidates, wait)
        self._send_waiting()
        return dropped

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        self._local.dismiss(candidates)
        self._remote.dismiss([item for item in candidates if self.is_remote(item["namespace"])])

    def reopen(self, item: Candidate) -> None:
        self._home_of_namespace(item["namespace"]).reopen(item)

    def is_cut_off(self, namespace: str) -> bool:
        return self.is_remote(namespace) and bool(self._local.storage.queue.items([namespace]))

    def _send_waiting(self) -> None:
        """Move the candidates of the server's namespaces there. Those that it does not take wait for the next call."""
        queue = self._local.storage.queue
        with suppress(ZmemError):
            waiting = [item for item in queue.items() if self.is_remote(item["namespace"])]
            for namespace in dict.fromkeys(item["namespace"] for item in waiting):
                batch = [item for item in waiting if item["namespace"] == namespace][:CANDIDATES_PER_REQUEST]
                try:
                    self._remote.propose(batch, 0)
                    queue.remove(batch)
                except (Refused, InvalidInput) as error:  # the other namespaces may yet be taken
                    self._scope.warn(f"the candidates of {namespace} stay on this machine: {error}")
                except Unreachable:
                    if not self._scope.in_hook:  # a hook is not told why, and it may be this namespace alone
                        return
