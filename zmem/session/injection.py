"""What a prompt gets: the memories that pass the gate, that the session lacks, and that fit."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from zmem.model import clock
from zmem.model.escaping import size
from zmem.model.memory import Filter
from zmem.model.redaction import mask_start
from zmem.model.text import storable
from zmem.search.gate import MOST_INJECTED
from zmem.search.ranking import Hit
from zmem.session import block
from zmem.storage.state import Decision
from zmem.store.store import Store

CONSIDERED = 8
NEAR_MISS = -2.5
CROSS_PROJECT_MARGIN = 2.0
LOGGED_CHARS = 1000
PASTED_LINES = 6


class Context(NamedTuple):
    """The text that the model gets, and how it was chosen."""

    text: str
    hits: list[Hit]  # those that were not injected say why
    sizes: dict[str, int]  # bytes, for each memory that was


def context_for(store: Store, prompt: str, where: Filter, seen: dict[str, int] | None = None) -> Context:
    """Return what a prompt would get, and record nothing. `seen` is what its session already has."""
    hits = store.rank(prompt, where, CONSIDERED, gated=True)
    if prompt.count("\n") >= PASTED_LINES and not _any_passes(hits):
        hits = _by_errors(store, prompt, where) or hits
    if store.config.flag("cross_project"):
        hits += _from_other_projects(store, prompt, where)
    return assemble(store, hits, seen or {})


def _any_passes(hits: Sequence[Hit]) -> bool:
    return any(hit.margin >= 0 for hit in hits)


def _by_errors(store: Store, pasted: str, where: Filter) -> list[Hit]:
    """Return the hits for the error lines of pasted output, if one passes. Stack frames would outweigh them."""
    from zmem.model.error_lines import error_lines

    hits = store.rank("\n".join(error_lines(pasted)), where, CONSIDERED, gated=True)
    return hits if _any_passes(hits) else []


def assemble(store: Store, hits: Sequence[Hit], seen: dict[str, int]) -> Context:
    """Return the block for the hits that pass the gate, are new to the session and fit the budget."""
    judged = _judged(hits, seen)
    budget = min(store.config.number("ctx_budget"), store.config.number("session_budget") - sum(seen.values()))
    entries = block.within_budget((hit for hit in judged if not hit.dropped), int(budget))
    judged = [hit if hit.dropped or hit.memory.id in entries else hit._replace(dropped="over budget") for hit in judged]
    return Context(block.framed(entries), judged, {key: size(line) for key, line in entries.items()})


def _judged(hits: Sequence[Hit], seen: Container[str]) -> list[Hit]:
    """Return the hits, each that will not be injected marked with the reason."""
    judged, passed = [], 0
    for hit in hits:
        if hit.margin >= 0:
            passed += 1
        if hit.margin < 0:
            hit = hit._replace(
                dropped="marked wrong for a prompt like this" if hit.feedback < 0 else "too weak a match"
            )
        elif hit.memory.id in seen:
            hit = hit._replace(dropped="already in this session")
        elif passed > MOST_INJECTED:  # those in the session count, or a repeated prompt would dig ever deeper
            hit = hit._replace(dropped=f"only the best {MOST_INJECTED} are injected")
        judged.append(hit)
    return judged


def _from_other_projects(store: Store, prompt: str, where: Filter) -> list[Hit]:
    """Return the best hit from the other projects that are switched on. It needs a wider margin."""
    names = set(store.namespace_sizes()) - set(where.namespaces or ())
    others = tuple(name for name in names if name.startswith("project:") and store.is_on(name))
    hits = store.rank(prompt, where._replace(namespaces=others), 1, gated=True) if others else []
    return [hit._replace(margin=hit.margin - CROSS_PROJECT_MARGIN) for hit in hits]


def seen_in(store: Store, session: str) -> dict[str, int]:
    """Return the ids of the memories that a session has been given, with the bytes that each took."""
    return store.state.seen(store.scope.session_key(session)) if session else {}


def inject(store: Store, prompt: str, session: str, where: Filter) -> Context:
    """Return what a prompt gets, and record it for the session and for `zmem why`."""
    context = context_for(store, prompt, where, seen_in(store, session))
    record(store, prompt, session, where, context)
    return context


def record(store: Store, prompt: str, session: str, where: Filter, context: Context) -> None:
    """Record what a prompt got, and what nearly passed, for the session and for `zmem why`."""
    logged = storable(mask_start(prompt, LOGGED_CHARS))
    reasons = [explained(hit) for hit in context.hits if hit.margin > NEAR_MISS or hit.feedback]
    namespace = where.namespaces[0] if where.namespaces else ""
    session = store.scope.session_key(session)
    decision = Decision(clock.now(), session, namespace, logged, len(context.text), reasons)
    store.state.record_injection(session, context.sizes, decision)


def explained(hit: Hit) -> dict[str, Any]:
    """Return why a hit was or was not injected, as a row of `zmem why`."""
    return {
        "id": hit.memory.id,
        "injected": not hit.dropped,
        "reason": hit.dropped or "passed the gate",
        "score": round(hit.chance, 3),
        "matched": list(hit.matched[:8]),
        "cosine": None if hit.cosine is None else round(hit.cosine, 3),
    }
