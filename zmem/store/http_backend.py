"""Memories on a zmem server, through its REST routes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from zmem.model import clock
from zmem.model.errors import NotFound, Unreachable, ZmemError
from zmem.model.memory import EVERYTHING, Filter, Memory, Saved, Similar, TriggerKind, memory_from
from zmem.model.redaction import REDACTED, mask
from zmem.model.sameness import same_meaning
from zmem.search.query import read_query
from zmem.search.ranking import Hit
from zmem.storage.queue import QUEUE_FULL, Candidate
from zmem.storage.state import State, Usage
from zmem.storage.tables import Feedback
from zmem.store.api import Api, segment
from zmem.store.backend import Draft, Usefulness
from zmem.store.history import Event
from zmem.store.scope import Scope
from zmem.system.log import log_error

BACKOFF_SECONDS = 20  # for which hooks leave a server alone after it has failed to answer
REQUEST_CHARS = 60_000  # with each character escaped, still under the server's limit
MOST_ROWS = 5_000
_NEVER_SECRET = ("id", "ids", "namespace", "namespaces", "replaces")


class HttpBackend:
    """The `Backend` that asks a server. Secrets and private spans are masked before anything is sent."""

    def __init__(self, scope: Scope, state: State) -> None:
        self._scope, self._state = scope, state
        self._deadline = 0.0  # of all the calls of one hook together

    def with_scope(self, scope: Scope) -> HttpBackend:
        return HttpBackend(scope, self._state)

    # Calling

    def _call(self, method: str, path: str, body: dict[str, Any] | None = None, **query: Any) -> Any:
        """Return the server's reply. In a hook, a failure or a late reply is logged and gives None."""
        config = self._scope.config
        api, body = Api.of(config), _masked(body)
        if not self._scope.in_hook:
            return api.call(method, path, body, **query)
        self._deadline = self._deadline or time.monotonic() + config.number("url_deadline")
        seconds_left, backoff_key = self._deadline - time.monotonic(), f"backoff {api.url}"
        if seconds_left <= 0 or clock.now() < (self._state.note(backoff_key) or "") <= clock.now(BACKOFF_SECONDS):
            return None
        try:
            return api._replace(timeout=max(0.01, seconds_left)).call(method, path, body, **query)
        except ZmemError as error:
            log_error(config.log, "asking the server", error)
            if isinstance(error, Unreachable):
                self._state.set_note(backoff_key, clock.now(BACKOFF_SECONDS))
            return None

    def _read_one(self, id: str) -> dict[str, Any]:
        row: dict[str, Any] = Api.of(self._scope.config).call("GET", f"store/memories/{segment(id)}")
        if not self._scope.reaches(row["namespace"]):  # a guest, on the owner's token
            raise NotFound(f"no memory has the id {id[:100]}")
        return row

    def _write(self, method: str, path: str, body: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Send a change, and return the reply with the warnings for its writer. A failure always raises."""
        safe = _masked(body)
        row = Api.of(self._scope.config).call(method, path, safe)
        warnings = list(row.get("notices", ()))
        if str(safe).count(REDACTED) > str(body).count(REDACTED):
            warnings.insert(0, "a secret was redacted before the text went to the server")
        return row, warnings

    def _change(self, id: str, method: str, action: str, body: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        if self._scope.grant:
            self._read_one(id)
        return self._write(method, f"store/memories/{segment(id)}{action}", body)

    def _listed(self, kind: str, where: Filter, limit: int) -> list[Memory]:
        reply = self._call("GET", "store/memories", kind=kind, limit=min(limit, MOST_ROWS), **where._asdict())
        return [memory_from(row) for row in reply["results"]] if reply else []

    # Reading

    def namespace_aliases(self, namespace: str | None) -> tuple[str, ...]:
        """Return the one name to send. The server applies its own aliases."""
        project = self._scope.project
        return (project.resolve(namespace.strip()) if namespace else project.namespace,)

    def is_remote(self, namespace: str) -> bool:
        return True

    def namespace_sizes(self) -> dict[str, int]:
        reply = self._call("GET", "stats")
        return dict(reply["namespaces"]) if reply else {}

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool) -> list[Hit]:
        query = read_query(mask(text)).text
        body = where._asdict() | {"query": query, "limit": min(limit, MOST_ROWS), "gated": gated, "counted": False}
        reply = self._call("POST", "search", body) if query else None
        return [_hit(row) for row in reply["results"]] if reply else []

    def newest(self, where: Filter, limit: int) -> list[Memory]:
        return self._listed("newest", where, limit)

    def startup_memories(self, where: Filter, limit: int) -> list[Memory]:
        return self._listed("standing", where, limit)

    def triggered(self, where: Filter, kind: TriggerKind) -> list[Memory]:
        return self._listed("tied" if kind == "files" else kind, where, MOST_ROWS)

    def held(self, namespaces: Sequence[str] | None) -> list[Memory]:
        return self._listed("held", Filter(None if namespaces is None else tuple(namespaces)), MOST_ROWS)

    def count(self, where: Filter) -> int:
        reply = self._call("GET", "store/count", **where._asdict())
        return int(reply["count"]) if reply else 0

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool:
        hits = self.rank(content, EVERYTHING._replace(namespaces=tuple(namespaces)), 5, gated=False)
        return any(same_meaning(hit.memory.content, content) for hit in hits)

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool) -> set[str]:
        found: set[str] = set()
        for part in _in_requests([text for _, text in texts]):
            if reply := self._call("POST", "store/purged", {"texts": part, "quoting": quoting}):
                found.update(text for text, purged in zip(part, reply["purged"]) if purged)
        return found

    def server_rules(self) -> str:
        reply = self._call("GET", "core")
        return str(reply["text"]) if reply else ""

    def get(self, id: str) -> Memory:
        return memory_from(self._read_one(id))

    def history(self, id: str) -> list[Memory]:
        return [memory_from(row) for row in self._read_one(id)["history"]]

    def events(self, id: str) -> list[Event]:
        return [Event(**row) for row in self._read_one(id)["events"]]

    def details(self, id: str) -> dict[str, Any]:
        row = self._read_one(id)
        return {key: row[key] for key in (*Usage._fields, "embedding_model", "writes")}

    # Writing

    def save(self, draft: Draft) -> Saved:
        if draft.replaces and self._scope.grant:
            self._read_one(draft.replaces)
        body = draft.fields | {"content": draft.content, "replaces": draft.replaces, "reason": draft.reason}
        body["held"] = draft.held
        row, warnings = self._write("POST", "store/memories", body)
        similar = tuple(Similar(memory_from(each), each["similarity"], each["conflict"]) for each in row["similar"])
        previous = self.get(row["previous"]) if row["previous"] else None
        return Saved(memory_from(row), row["action"], previous, similar, tuple(warnings), row["embedded"])

    def revise(self, id: str, fields: dict[str, Any]) -> Saved:
        row, warnings = self._change(id, "PATCH", "", fields)
        return Saved(memory_from(row), "revised", warnings=tuple(warnings))

    def supersede(self, id: str, reason: str) -> Memory:
        row, warnings = self._change(id, "POST", "/supersede", {"reason": reason})
        for warning in warnings:
            self._scope.warn(warning)
        return memory_from(row)

    def undo(self, id: str, *, beside: bool) -> Saved:
        row, warnings = self._change(id, "POST", "/undo", {"beside": beside})
        return Saved(memory_from(row), "restored", warnings=tuple(warnings))

    def release(self, id: str) -> Memory:
        self._scope.check_admin()
        self._write("POST", f"review/{segment(id)}/accept", {})
        return self.get(id)

    def keep_both(self, older: str, newer: str) -> None:
        self._change(older, "POST", "/keep-both", {"other": newer})

    # Feedback and use

    def feedback(self, memories: Sequence[Memory]) -> list[Feedback]:
        reply = self._call("POST", "store/feedback", {"ids": [memory.id for memory in memories[:MOST_ROWS]]})
        return [Feedback(**row) for row in reply["feedback"]] if reply else []

    def add_feedback(self, feedback: Feedback) -> None:
        verdict = "useful" if feedback.useful else "wrong"
        self._change(feedback.memory_id, "POST", "/feedback", {"verdict": verdict, "prompt": feedback.prompt})

    def count_uses(self, memories: Sequence[Memory], *, passive: bool) -> None:
        with suppress(ZmemError):  # a count is not worth a failed search
            self._call("POST", "store/uses", {"ids": [memory.id for memory in memories], "passive": passive})

    def usefulness(self) -> dict[str, Usefulness]:
        reply = self._call("GET", "store/usefulness")
        return {id: Usefulness(**counts) for id, counts in reply["usefulness"].items()} if reply else {}

    # The review queue

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]:
        reply = self._call("GET", "review", namespaces=namespaces)
        return [item for item in reply["items"] if item["type"] != "held"] if reply else []

    def propose(self, candidates: Sequence[Candidate], wait: float) -> int:
        """Queue them on the server. Raises `Unreachable` if it has not taken them."""
        reply = self._call("POST", "review", {"candidates": list(candidates)})
        if not reply:
            raise Unreachable("the server has not taken the candidates")
        if reply["dropped"]:
            self._scope.warn(QUEUE_FULL)
        return int(reply["dropped"])

    def dismiss(self, candidates: Sequence[Candidate]) -> None:
        for item in candidates:
            with suppress(NotFound):
                self._call("DELETE", f"review/{segment(item['id'])}")

    def reopen(self, item: Candidate) -> None:
        """Have the server undo its part of the decision, which was to drop the candidate or to release the memory."""
        with suppress(NotFound):  # it had no part: the candidate was only hidden while its memory was retired
            self._write("POST", f"review/{segment(item['id'])}/undo", {})

    def is_cut_off(self, namespace: str) -> bool:
        return False


def _hit(row: dict[str, Any]) -> Hit:
    return Hit(memory_from(row), **row["match"] | {"matched": tuple(row["match"]["matched"])})


def _masked(value: Any) -> Any:
    """Return a request's body without secrets and private spans, in whichever field they stand."""
    if isinstance(value, dict):
        return {name: each if name in _NEVER_SECRET else _masked(each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_masked(each) for each in value]
    return mask(value) if isinstance(value, str) else value


def _in_requests(texts: Sequence[str]) -> list[list[str]]:
    """Return the texts in groups that each fit one request."""
    parts: list[list[str]] = []
    size = 0
    for text in texts:
        if not parts or size + len(text) > REQUEST_CHARS:
            parts.append([])
            size = 0
        parts[-1].append(text)
        size += len(text) + 1
    return parts
