"""What a session starts with: the core rules, the brief, a few standing memories, and how to save more."""

from __future__ import annotations

from zmem.code import brief_file
from zmem.model.errors import ZmemError
from zmem.model.escaping import size
from zmem.model.memory import GLOBAL, Filter, Memory
from zmem.search.ranking import Hit, newer_first
from zmem.session import block
from zmem.store import core_rules
from zmem.store.store import Store
from zmem.system.log import log_error

STANDING = 5
STANDING_SHARE = 0.3  # of the budget, kept for memories however long the rules are; they may use what rules leave
USAGE_BYTES = 800  # about the most that a host's note on how to call zmem takes
CORE_FRAME = "<zmem-core>\nThe user's standing rules:\n{}\n</zmem-core>"


def opening(store: Store, session: str, usage: str, namespace: str | None = None, more_rules: str = "") -> str:
    """Return the text that a session starts with, and record its memories as given.

    A broken store costs the session its memories, but not its rules. The user is told.
    """
    core_rules.seed(store.config.core)
    try:
        where = store.recall_filter(namespace)
        hits = _standing(store, where)
        waiting = len(store.candidates(where.namespaces))
    except (ZmemError, OSError) as error:
        log_error(store.config.log, "session-start", error)
        store.warn(f"memories are unavailable: {error}")
        hits, waiting = [], 0
    if waiting:
        usage += f"\n{waiting} candidate(s) wait for review; go through them with the closeout skill when asked."
    left = int(store.config.number("ctx_budget"))
    if size(usage) > left / 2:
        store.warn("the note on how to call zmem did not fit the budget (ctx_budget)")
        usage = ""
    left -= size(usage)
    rules = _rules(store, more_rules, left - _reserved(hits, left))
    pins = block.framed(block.within_budget([hit for hit in hits if hit.memory.pinned], left - size(rules)))
    summary = brief_file.injected(store, left - size(rules) - max(_reserved(hits, left), size(pins)))
    left -= size(summary) if summary else 0
    entries = block.within_budget(hits, left - size(rules))
    if len(entries) < len(hits):
        store.warn(f"{len(hits) - len(entries)} standing memories did not fit the budget (ctx_budget)")
    store.state.record_injection(store.scope.session_key(session), dict.fromkeys(entries, 0))
    return "\n".join(filter(None, (rules, summary, block.framed(entries), usage)))


def pin_warnings(store: Store, memory: Memory) -> list[str]:
    """Return what to tell whoever pinned a memory, if the pinned memories of its project no longer all fit."""
    if not (memory.pinned and memory.live):
        return []
    hits = _standing(store, store.recall_filter(None if memory.namespace == GLOBAL else memory.namespace))
    left = int(store.config.number("ctx_budget")) - USAGE_BYTES
    rules = min(len(core_rules.standing_rules(store).encode()) + len(CORE_FRAME), left - _reserved(hits, left))
    fitting = block.within_budget(hits, left - rules)
    left_out = [hit.memory.short_id for hit in hits if hit.memory.pinned and hit.memory.id not in fitting]
    if not left_out:
        return []
    return [
        f"the pinned memories do not all fit at the start of a session, so it will lack {', '.join(left_out[:10])}. "
        "Shorten some or core.md, or unpin one with `zmem edit ID --unpin`"
    ]


def _reserved(hits: list[Hit], budget: int) -> int:
    """Return the bytes that are kept for these memories, however long the rules are."""
    return size(block.framed(block.within_budget(hits, int(budget * STANDING_SHARE))))


def _rules(store: Store, more: str, budget: int) -> str:
    """Return the block of the user's standing rules, cut to the budget."""
    try:
        text = f"{core_rules.standing_rules(store)}\n\n{more}".strip()
    except OSError as error:
        store.warn(f"{store.config.core} cannot be read: {error.strerror}")
        return ""
    kept = core_rules.cut(text, budget - len(CORE_FRAME))
    if kept != text:
        store.warn(f"only the first {len(kept.encode()):,} bytes of {store.config.core} fit; shorten it")
    return CORE_FRAME.format(kept) if kept else ""


def _standing(store: Store, where: Filter) -> list[Hit]:
    """Return the memories that every session starts with, as hits."""
    return newer_first(
        [Hit(memory, stale=store.scope.staleness(memory)) for memory in store.startup_memories(where, STANDING)]
    )
