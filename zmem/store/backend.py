"""What a `Store` asks of the place where memories are kept: this machine, a server, or both."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from zmem.model.memory import Filter, Memory, Saved, TriggerKind

if TYPE_CHECKING:
    from zmem.search.ranking import Hit
    from zmem.storage.queue import Candidate
    from zmem.storage.tables import Feedback
    from zmem.store.scope import Scope


class Draft(NamedTuple):
    """A text that is to be saved."""

    content: str
    fields: dict[str, Any]  # those that its writer gave, of `SETTABLE`
    replaces: str | None = None
    reason: str = ""
    origin: str = ""  # where it comes from, if not from the local user
    redacting: bool = False  # redact secrets, even if the user's setting keeps them
    held: str = ""  # why it must wait for review, if it must


class Usefulness(NamedTuple):
    """How often a memory was called useful, called wrong, and found by a search."""

    useful: int = 0
    wrong: int = 0
    retrieved: int = 0


class Backend(Protocol):
    """Each method does what the `Store` method of its name describes, for the one scope that the backend has.

    `Store` has already resolved the namespaces and applied the defaults.
    """

    def with_scope(self, scope: Scope) -> Backend: ...

    def namespace_aliases(self, namespace: str | None) -> tuple[str, ...]: ...

    def is_remote(self, namespace: str) -> bool: ...

    def namespace_sizes(self) -> dict[str, int]: ...

    def rank(self, text: str, where: Filter, limit: int, *, gated: bool) -> list[Hit]: ...

    def newest(self, where: Filter, limit: int) -> list[Memory]: ...

    def startup_memories(self, where: Filter, limit: int) -> list[Memory]: ...

    def triggered(self, where: Filter, kind: TriggerKind) -> list[Memory]: ...

    def held(self, namespaces: Sequence[str] | None) -> list[Memory]: ...

    def count(self, where: Filter) -> int: ...

    def contains_text(self, content: str, namespaces: Sequence[str]) -> bool: ...

    def purged_among(self, texts: Sequence[tuple[str, str]], *, quoting: bool) -> set[str]: ...

    def server_rules(self) -> str: ...

    def get(self, id: str) -> Memory: ...

    def history(self, id: str) -> list[Memory]: ...

    def details(self, id: str) -> dict[str, Any]: ...

    def save(self, draft: Draft) -> Saved: ...

    def revise(self, id: str, fields: dict[str, Any]) -> Saved: ...

    def supersede(self, id: str, reason: str) -> Memory: ...

    def undo(self, id: str) -> Saved: ...

    def release(self, id: str) -> Memory: ...

    def keep_both(self, older: str, newer: str) -> None: ...

    def feedback(self, memories: Sequence[Memory]) -> list[Feedback]: ...

    def add_feedback(self, feedback: Feedback) -> None: ...

    def count_uses(self, memories: Sequence[Memory], *, passive: bool) -> None: ...

    def usefulness(self) -> dict[str, Usefulness]: ...

    def candidates(self, namespaces: Sequence[str] | None) -> list[Candidate]: ...

    def propose(self, candidates: Sequence[Candidate], wait: float) -> int: ...

    def dismiss(self, candidates: Sequence[Candidate]) -> None: ...

    def is_cut_off(self, namespace: str) -> bool: ...
