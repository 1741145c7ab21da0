"""A store of which some or all namespaces lie on a server. Each namespace has one home, so nothing needs merging."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from zmem.model import clock
from zmem.model.access import matches
from zmem.model.errors import InvalidInput, NotFound, Refused, Unreachable, ZmemError
from zmem.model.memory import EVERYTHING, GLOBAL, RECORDS, Filter, Memory, Saved, Similar, memory_from, split_tags
from zmem.model.redaction import REDACTED, mask
from zmem.model.sameness import same_meaning
from zmem.search.query import read_query
from zmem.search.ranking import Hit
from zmem.storage.queue import QUEUE_FULL, Candidate
from zmem.storage.tables import Feedback
from zmem.store.api import Api, segment
from zmem.store.store import Store
from zmem.system.log import log_error

BACKOFF_SECONDS = 20  # seconds for which hooks leave a server alone after it has failed to answer
REQUEST_CHARS = 60_000  # with each character escaped, still under the server's limit
MOST_ROWS = 5_000
_NAMES = ("id", "namespace", "namespaces", "replaces")


def _masked(value: Any) -> Any:
    """Without secrets and private spans, in whichever field they stand."""
    if isinstance(value, dict):
        return {name: each if name in _NAMES else _masked(each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_masked(each) for each in value]
    return mask(value) if isinstance(value, str) else value


def _in_requests(texts: Sequence[str]) -> list[list[str]]:
    parts: list[list[str]] = []
    size = 0
    for text in texts:
        if not parts or size + len(text) > REQUEST_CHARS:
            parts.append([])
            size = 0
        parts[-1].append(text)
        size += len(text) + 1
    return parts


class SharedStore(Store):
    _deadline = 0.0

    def is_remote(self, namespace: str) -> bool:
        patterns = split_tags(self.config.text("url_namespaces"))
        return not namespace.startswith(RECORDS) and (not patterns or matches(namespace, patterns))

    def _call(self, method: str, path: str, body: dict[str, Any] | None = None, **query: Any) -> Any:
        """In a hook, a failure is logged and gives None."""
        api, body = Api.of(self.config), _masked(body)
        if not self.in_hook:
            return api.call(method, path, body, **query)
        self._deadline = self._deadline or time.monotonic() + self.config.number("url_deadline")
        if time.monotonic() >= self._deadline or (self.state.note(f"resting {api.url}") or "") > clock.now():
            return None
        try:
            return api._replace(timeout=max(0.01, self._deadline - time.monotonic())).call(method, path, body, **query)
        except ZmemError as error:
            log_error(self.config.log, "asking the server", error)
            if isinstance(error, Unreachable):
                self.state.set_note(f"resting {api.url}", clock.now(BACKOFF_SECONDS))
            return None

    def _split(self, where: Filter) -> tuple[Filter | None, dict[str, Any] | None]:
        """The part of a read that is local, and the server's arguments for the rest."""
        if self.grant and where.namespaces is None:
            where = where._replace(namespaces=self.grant.namespaces)
        names = where.namespaces
        if names is None:
            narrowed = self._narrowed(where)
            with self.reading() as tables:
                names = tuple({partition.namespace for partition in tables.index.partitions(narrowed)})
        local = tuple(name for name in names if not self.is_remote(name))
        remote = None if where.namespaces is None else [name for name in names if self.is_remote(name)]
        asked = None if remote == [] else where._asdict() | {"namespaces": remote}
        return where._replace(namespaces=local) if local else None, asked

    def namespace_aliases(self, namespace: str | None = None) -> tuple[str, ...]:
        """The server knows its own aliases, and has no use for this machine's paths."""
        names = super().namespace_aliases(namespace)
        former = (*self.project.former_names, *self.project.inherited)  # 1.0 stored there under these
        others = (name for name in names[1:] if name.startswith(RECORDS) or name in former)
        return (names[0], *others) if self.is_remote(names[0]) else names

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool = False) -> list[Hit]:
        local, asked = self._split(where)
        hits = super().rank(text, local, limit, gated=gated) if local else []
        query = read_query(mask(text)).text if asked else ""
        if asked and query:
            body = asked | {"query": query, "limit": min(limit, MOST_ROWS), "gated": gated}
            for row in (self._call("POST", "search", body) or {}).get("results", ()):
                hits.append(Hit(memory_from(row), **row["match"] | {"matched": tuple(row["match"]["matched"])}))
            if gated and self.in_hook:
                self.send_waiting()
        return (sorted(hits, key=lambda hit: -hit.score) if local and asked else hits)[:limit]

    def _listed(self, asked: dict[str, Any] | None, kind: str, limit: int) -> list[Memory]:
        found = asked and self._call("GET", "store/memories", kind=kind, limit=min(limit, MOST_ROWS), **asked)
        return [memory_from(row) for row in found["results"]] if found else []

    def newest(self, where: Filter, limit: int) -> list[Memory]:
        local, asked = self._split(where)
        found = (super().newest(local, limit) if local else []) + self._listed(asked, "newest", limit)
        return sorted(found, key=lambda memory: memory.ingestion_ts, reverse=True)[:limit]

    def standing(self, where: Filter, limit: int) -> list[Memory]:
        local, asked = self._split(where)
        found = (super().standing(local, limit) if local else []) + self._listed(asked, "standing", limit)
        found.sort(key=lambda m: (m.pinned, m.type in ("preference", "convention"), m.ingestion_ts), reverse=True)
        return found[: max(limit, sum(memory.pinned for memory in found))]

    def tied(self, where: Filter) -> list[Memory]:
        local, asked = self._split(where)
        return (super().tied(local) if local else []) + self._listed(asked, "tied", MOST_ROWS)

    def count(self, where: Filter) -> int:
        local, asked = self._split(where)
        found = asked and self._call("GET", "store/count", **asked)
        return (super().count(local) if local else 0) + (found["count"] if found else 0)

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool:
        where = EVERYTHING._replace(namespaces=tuple(filter(self.is_remote, namespaces)))
        return super().contains_text(content, namespaces) or any(
            same_meaning(hit.memory.content, content) for hit in self.rank(content, where, 5)
        )

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool = False) -> set[str]:
        found = super().purged_among(texts, quoting=quoting)
        with suppress(NotFound):  # a server of zmem 1.0 keeps no digests
            for part in _in_requests([text for namespace, text in texts if self.is_remote(namespace)]):
                answer = self._call("POST", "store/purged", {"texts": part, "quoting": quoting})
                found.update(text for text, purged in zip(part, answer["purged"] if answer else ()) if purged)
        return found

    def server_rules(self) -> str:
        return str((self._call("GET", "core") or {}).get("text", "")) if self.is_remote(GLOBAL) else ""

    def _is_local(self, id: str) -> bool:
        with suppress(NotFound):
            return not self.is_remote(super().get(id).namespace)
        return False

    def _safe(self, body: dict[str, Any]) -> Any:
        safe = _masked(body)
        if str(safe).count(REDACTED) > str(body).count(REDACTED):
            self.notices.append("a secret was redacted before the text went to the server")
        return safe

    def _about(self, id: str, method: str, action: str = "", **body: Any) -> Any:
        path = f"store/memories/{segment(id)}{action}"
        if self.grant and method != "GET":
            self._about(id, "GET")
        reply = Api.of(self.config).call(method, path, None if method == "GET" else self._safe(body))
        if not self.reaches(reply.get("namespace", "")) and method == "GET":  # a guest, on the owner's token
            raise NotFound(f"no memory has the id {id[:100]}")
        self.notices += reply.get("notices", ())
        return reply

    def get(self, id: str) -> Memory:
        return super().get(id) if self._is_local(id) else memory_from(self._about(id, "GET"))

    def history(self, id: str) -> list[Memory]:
        return super().history(id) if self._is_local(id) else [*map(memory_from, self._about(id, "GET")["history"])]

    def _for_server(self, fields: dict[str, Any]) -> dict[str, Any]:
        sent = {name: value for name, value in fields.items() if value is not None}
        if "namespace" in sent:
            sent["namespace"] = self.namespace_aliases(sent["namespace"])[0]
        return sent

    def _check_home(self, local: bool, fields: dict[str, Any]) -> None:
        if fields.get("namespace") and self.is_remote(self.namespace_aliases(fields["namespace"])[0]) == local:
            raise Refused(
                "a memory cannot move between this machine and the server; add it there, and supersede it here"
            )

    def save(
        self, content: str, fields: dict[str, Any], *, replaces: str | None = None, reason: str = "", **options: Any
    ) -> Saved:
        namespace = self.namespace_aliases(fields.get("namespace"))[0]
        local = not self.is_remote(namespace) if replaces is None else self._is_local(replaces)
        self._check_home(local, fields)
        if local:
            return super().save(content, fields, replaces=replaces, reason=reason, **options)
        if replaces and self.grant:
            self.get(replaces)
        body = ({} if replaces else {"namespace": namespace}) | self._for_server(fields)
        body |= {"content": content, "replaces": replaces, "reason": reason}
        row = Api.of(self.config).call("POST", "store/memories", self._safe(body))
        similar = tuple(Similar(memory_from(each), each["similarity"], each["conflict"]) for each in row["similar"])
        previous = self.get(row["previous"]) if row["previous"] else None
        return Saved(memory_from(row), row["action"], previous, similar, tuple(row["notices"]), row["embedded"])

    def edit(self, id: str, content: str | None = None, *, reason: str = "", **fields: Any) -> Memory:
        local = self._is_local(id)
        self._check_home(local, fields)
        if local:
            return super().edit(id, content, reason=reason, **fields)
        return memory_from(self._about(id, "PATCH", content=content, reason=reason, **self._for_server(fields)))

    def supersede(self, id: str, *, reason: str = "") -> Memory:
        if self._is_local(id):
            return super().supersede(id, reason=reason)
        return memory_from(self._about(id, "POST", "/supersede", reason=reason))

    def undo(self, id: str) -> Memory:
        return super().undo(id) if self._is_local(id) else memory_from(self._about(id, "POST", "/undo"))

    def add_feedback(self, feedback: Feedback) -> None:
        if self._is_local(feedback.memory_id):
            return super().add_feedback(feedback)
        verdict = "useful" if feedback.useful else "wrong"
        self._about(feedback.memory_id, "POST", "/feedback", verdict=verdict, prompt=feedback.prompt)

    def propose(self, *candidates: Candidate, wait: float = 0) -> int:
        """They are safe on this disk first, and leave it only once the server has them."""
        dropped = super().propose(*candidates, wait=wait)
        with suppress(ZmemError):
            self.send_waiting()
        return dropped

    def send_waiting(self) -> None:
        waiting = [item for item in self.queue.items() if self.is_remote(item["namespace"])]
        for namespace in dict.fromkeys(item["namespace"] for item in waiting):
            batch = [item for item in waiting if item["namespace"] == namespace][:50]
            try:
                if reply := self._call("POST", "review", {"candidates": batch}):
                    if reply.get("dropped") and QUEUE_FULL not in self.notices:
                        self.notices.append(QUEUE_FULL)
                    self.queue.remove(batch)
            except (Refused, InvalidInput) as error:  # the other namespaces may yet be taken
                notice = f"the candidates of {namespace} stay on this machine: {error}"
                self.notices += [notice] * (notice not in self.notices)

    def is_cut_off(self, namespace: str) -> bool:
        return self.is_remote(namespace) and any(item["namespace"] == namespace for item in self.queue.items())

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]:
        with suppress(ZmemError):
            self.send_waiting()
        _, asked = self._split(Filter(None if namespaces is None else tuple(namespaces)))
        found = asked and self._call("GET", "review", namespaces=asked["namespaces"])
        theirs = [item for item in found["items"] if item["type"] != "held"] if found else []
        return list({item["id"]: item for item in super().candidates(namespaces) + theirs}.values())

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        super().dismiss(candidates)
        for item in candidates:
            if self.is_remote(item["namespace"]):
                with suppress(NotFound):
                    self._call("DELETE", f"review/{segment(item['id'])}")
