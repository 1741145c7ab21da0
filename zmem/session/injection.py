"""What a prompt gets: a very strong match, or nothing. Also how any injection is kept to its budget and recorded."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from zmem.model import clock
from zmem.model.escaping import printable, size
from zmem.model.headline import headline_of
from zmem.model.memory import Filter
from zmem.model.redaction import mask_start, storable_start
from zmem.model.text import one_line
from zmem.search.gate import MOST_INJECTED, STRONG_MARGIN
from zmem.search.ranking import Hit
from zmem.session import block
from zmem.session.disputes import with_disputes
from zmem.storage.state import Decision
from zmem.store.store import Store

CONSIDERED = 8
NEAR_MISS = -4.0  # the margin from which `zmem why` shows a memory that was not injected
CROSS_PROJECT_MARGIN = 1.0
ALREADY_GIVEN = "already in this session"
LOGGED_CHARS = 1000
PASTED_LINES = 6  # a prompt with this many lines may be pasted output


class Context(NamedTuple):
    """The text that the model gets, and how it was chosen."""

    text: str = ""
    hits: Sequence[Hit] = ()  # those that were not injected say why
    sizes: Mapping[str, int] = {}  # bytes, for each memory that was


def matches_for(store: Store, prompt: str, where: Filter, limit: int = CONSIDERED) -> list[Hit]:
    """Return the memories that best match a prompt, each with its margin at the gate."""
    hits = store.rank(prompt, where, limit, gated=True)
    if prompt.count("\n") >= PASTED_LINES and not _any_passes(hits):
        hits = _by_errors(store, prompt, where) or hits
    if store.config.flag("cross_project"):
        hits += _from_other_projects(store, prompt, where)
    return hits


def context_for(store: Store, prompt: str, where: Filter) -> Context:
    """Return what a prompt would get in a session that has been given nothing, and record nothing."""
    return assemble(store, matches_for(store, prompt, where), {})


def _any_passes(hits: Sequence[Hit]) -> bool:
    return any(hit.margin >= 0 and not hit.dropped for hit in hits)


def _by_errors(store: Store, pasted: str, where: Filter) -> list[Hit]:
    """Return the hits for the error lines of pasted output, if one passes. Stack frames would outweigh them."""
    from zmem.model.error_lines import error_lines
    from zmem.session.error_matches import matches_for_error

    errors = error_lines(pasted)
    hits = matches_for_error(store, "\n".join(errors), "", errors, where, CONSIDERED)
    return hits if _any_passes(hits) else []


def _from_other_projects(store: Store, prompt: str, where: Filter) -> list[Hit]:
    """Return the best hit from the other projects that are switched on. It needs a wider margin."""
    names = set(store.namespace_sizes()) - set(where.namespaces or ())
    others = tuple(name for name in names if name.startswith("project:") and store.is_on(name))
    hits = store.rank(prompt, where._replace(namespaces=others), 1, gated=True) if others else []
    return [hit._replace(margin=hit.margin - CROSS_PROJECT_MARGIN) for hit in hits]


def given_the_index(hits: Sequence[Hit], listed: Container[str]) -> list[Hit]:
    """Return the hits for a session that has an index. The agent judges a headline better than the gate does.

    So a match that is not very strong is left to its line in the index or, if it has none, comes as a headline alone.
    """
    return [_weaker(hit, listed) if 0 <= hit.margin < STRONG_MARGIN else hit for hit in hits]


def _weaker(hit: Hit, listed: Container[str]) -> Hit:
    if hit.memory.short_id in listed:
        return hit._replace(dropped="its line in the index is enough for a match of this strength")
    return hit._replace(headline_only=headline_of(hit.memory) != hit.memory.content)


def assemble(store: Store, hits: Sequence[Hit], seen: Mapping[str, int], room: float = float("inf")) -> Context:
    """Return the block for the hits that pass the gate, are new to the session, and fit the budgets and `room`."""
    judged = with_disputes(store, _judged(hits, seen))
    budget = min(room, store.config.number("ctx_budget"), store.config.number("session_budget") - sum(seen.values()))
    entries = block.within_budget((hit for hit in judged if not hit.dropped), int(budget))
    judged = [hit if hit.dropped or hit.memory.id in entries else hit._replace(dropped="over budget") for hit in judged]
    return Context(block.framed(entries), judged, {key: size(line) for key, line in entries.items()})


def _judged(hits: Sequence[Hit], seen: Container[str]) -> list[Hit]:
    """Return the hits, each that will not be injected marked with the reason."""
    judged, passed = [], 0
    for hit in hits:
        if hit.margin < 0:
            reason = "marked wrong for a prompt like this" if hit.feedback < 0 else "too weak a match"
            hit = hit._replace(dropped=reason)
        elif not hit.dropped:
            passed += 1  # those in the session count too, or a repeated prompt would dig ever deeper
            if hit.memory.id in seen:
                hit = hit._replace(dropped=ALREADY_GIVEN)
            elif passed > MOST_INJECTED:
                hit = hit._replace(dropped=f"only the best {MOST_INJECTED} are injected")
        judged.append(hit)
    return judged


def seen_in(store: Store, session: str) -> dict[str, int]:
    """Return the ids of the memories that a session has been given, with the bytes that each took since its start."""
    return store.state.seen(store.scope.session_key(session)) if session else {}


def record(store: Store, kind: str, prompt: str, session: str, where: Filter, context: Context) -> None:
    """Record what a prompt or a tool call got, for the session and for `zmem why`, and tell the user in one line."""
    logged = storable_start(prompt, LOGGED_CHARS)
    shown = [hit for hit in context.hits if hit.margin > NEAR_MISS or hit.feedback][:CONSIDERED]
    namespace = where.namespaces[0] if where.namespaces else ""
    session = store.scope.session_key(session)
    decision = Decision(clock.now(), session, namespace, logged, len(context.text), list(map(explained, shown)), kind)
    # A headline does not count as the memory, which a stronger match or a trigger may still bring. A guard's does,
    # or it would stop the retry too.
    given = [hit for hit in context.hits if not hit.dropped]
    whole = {hit.memory.id: context.sizes[hit.memory.id] for hit in given if kind == "guard" or not hit.headline_only}
    store.state.record_injection(session, whole, decision)
    if given and store.config.flag("show_recalled"):
        store.warn(_notice("stopped once" if kind == "guard" else "recalled", given))


def _notice(what: str, given: Sequence[Hit]) -> str:
    more = f" (and {len(given) - 1} more)" if len(given) > 1 else ""
    return f"{what}: {one_line(printable(mask_start(headline_of(given[0].memory), LOGGED_CHARS)))}{more}"


def explained(hit: Hit) -> dict[str, Any]:
    """Return why a hit was or was not injected, as a row of `zmem why`."""
    passed = "passed the gate, as a headline alone" if hit.headline_only else "passed the gate"
    return {
        "id": hit.memory.id,
        "injected": not hit.dropped,
        "reason": hit.dropped or hit.trigger or passed,
        "score": round(hit.chance, 3),
        "matched": list(hit.matched[:8]),
        "cosine": None if hit.cosine is None else round(hit.cosine, 3),
    }
