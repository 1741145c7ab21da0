"""What a session starts with: the core rules, the brief, the pinned memories, the index, and how to save more."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from zmem.code import brief_file
from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.escaping import size
from zmem.model.memory import GLOBAL, Filter, Memory
from zmem.search.ranking import Hit, newer_first
from zmem.session import block
from zmem.session.disputes import disputes_in, with_disputes
from zmem.session.index import MOST_LINES, Index, build_index
from zmem.session.recall import INDEX_NOTE
from zmem.storage.state import Decision
from zmem.store import core_rules
from zmem.store.store import Store
from zmem.system.log import log_error

# The share of the budget that is kept for pinned memories, however long the rules are.
PINNED_SHARE = 0.3
SMALL_INDEX_BYTES = 1_000  # rules that are cut anyway give up this much, so that the opening stays in one piece
USAGE_BYTES = 1_300  # about the most that a host's note on how to call zmem takes
CORE_FRAME = "<zmem-core>\nThe user's standing rules:\n{}\n</zmem-core>"
CORE_WAS_CUT = "\n[The rules were cut here. Read the rest in {path} before you start.]"


class Opening(NamedTuple):
    """The text that a session starts with, in two parts that each fit one hook."""

    first: str
    overflow: str  # the index, if it did not fit in the first part
    pinned: tuple[str, ...]  # the ids of the memories that it has in full
    listed: tuple[str, ...]  # the short ids of those in its index

    @property
    def text(self) -> str:
        return block.joined(self.first, self.overflow)


def compose_opening(
    store: Store,
    usage: str = "",
    reader: str = "`zmem get ID`",
    namespace: str | None = None,
    more_rules: str = "",
    reserved: int = 0,
    loaded: Collection[str] = (),
) -> Opening:
    """Return what a session would start with, leaving `reserved` bytes of the first part free. Record nothing.

    The memories with the `loaded` ids are left out, since the host has read them from their files.
    A broken store costs the session its memories, but not its rules. The user is told.
    """
    try:
        where = store.recall_filter(namespace)
        memories = store.startup_memories(where, MOST_LINES + len(loaded))
        memories = [memory for memory in memories if memory.id not in loaded]
        total = len(memories)
        if total >= MOST_LINES:
            total = max(total, store.count(where) - len(loaded) - len(store.scope.hidden))
        disputes = disputes_in(store, where.namespaces)
    except (ZmemError, OSError) as error:
        log_error(store.config.log, "session-start", error)
        store.warn(f"memories are unavailable: {error}")
        memories, total, disputes = [], 0, {}
    budget = int(store.config.number("ctx_budget"))
    if size(usage) > budget / 2:
        store.warn("the note on how to call zmem did not fit the budget (ctx_budget)")
        usage = ""
    pins = _as_hits(store, [memory for memory in memories if memory.pinned])
    room = budget - reserved

    def index_without(ids: Collection[str]) -> Index:
        others = [memory for memory in memories if memory.id not in ids]
        return build_index(others, total - len(ids), reader, budget, disputes) if others else Index()

    index = index_without({pin.memory.id for pin in pins})
    spare = size(index.text) if size(index.text) <= SMALL_INDEX_BYTES else 0
    rules, entries = rules_and_pins(store, pins, room - size(usage), more_rules, spare)
    left = room - size(usage) - size(block.joined(rules, block.framed(entries)))
    standing = block.joined(rules, brief_file.injected(store, left), block.framed(entries))
    if len(entries) < len(pins):
        index = index_without(entries)
    whole = block.joined(standing, index.text, usage)
    if size(whole) <= room:
        return Opening(whole, "", tuple(entries), index.listed)
    return Opening(block.joined(standing, usage), index.text, tuple(entries), index.listed)


def record_opening(store: Store, session: str, opening: Opening, namespace: str | None = None) -> None:
    """Record what a session was started with, for its timeline and so that a prompt does not bring it again."""
    key = store.scope.session_key(session)
    store.state.record_injection(key, dict.fromkeys(opening.pinned, 0))
    store.state.push(key, INDEX_NOTE, " ".join(opening.listed), alone=True)
    summary = f"{len(opening.pinned)} pinned, and {len(opening.listed)} in the index"
    rows = [{"id": id, "injected": True, "reason": "pinned"} for id in opening.pinned]
    namespace = namespace or store.project.namespace
    store.state.log(Decision(clock.now(), key, namespace, summary, len(opening.text), rows, "opening"))


def pinned_hits(store: Store, where: Filter) -> list[Hit]:
    """Return the pinned memories, marked where they are stale, disputed or in conflict."""
    return _as_hits(store, store.startup_memories(where, 0))


def rules_and_pins(
    store: Store, pins: list[Hit], budget: int, more_rules: str = "", spare: int = 0
) -> tuple[str, dict[str, str]]:
    """Return the block of the user's rules and the entries of the pinned memories, which together fit the budget.

    If the rules have to be cut, they leave `spare` bytes more.
    """
    rules = _rules(store, more_rules, budget - _reserved(pins, budget), spare)
    entries = block.within_budget(pins, budget - size(rules))
    if len(entries) < len(pins):
        store.warn(
            f"{len(pins) - len(entries)} pinned memories did not fit the budget (ctx_budget), and are only listed"
        )
    return rules, entries


def pin_warnings(store: Store, memory: Memory) -> list[str]:
    """Return what to tell whoever pinned a memory, if the pinned memories of its project no longer all fit."""
    if not (memory.pinned and memory.live):
        return []
    pins = pinned_hits(store, store.recall_filter(None if memory.namespace == GLOBAL else memory.namespace))
    budget = int(store.config.number("ctx_budget")) - USAGE_BYTES
    _, fitting = rules_and_pins(store.warning_to(lambda _: None), pins, budget)
    left_out = [hit.memory.short_id for hit in pins if hit.memory.id not in fitting]
    if not left_out:
        return []
    return [
        f"the pinned memories do not all fit at the start of a session, so it will lack {', '.join(left_out[:10])}. "
        "Shorten some or core.md, or unpin one with `zmem edit ID --unpin`"
    ]


def _reserved(pins: list[Hit], budget: int) -> int:
    """Return the bytes that are kept for the pinned memories, however long the rules are."""
    return size(block.framed(block.within_budget(pins, int(budget * PINNED_SHARE))))


def _rules(store: Store, more: str, budget: int, spare: int) -> str:
    """Return the block of the user's standing rules. If it has to be cut, it says so, and where the rest is."""
    path = store.config.core
    try:
        text = f"{core_rules.standing_rules(store)}\n\n{more}".strip()
    except OSError as error:
        store.warn(f"{path} cannot be read: {error.strerror}")
        return ""
    if size(CORE_FRAME.format(text)) <= budget:
        return CORE_FRAME.format(text) if text else ""
    note = CORE_WAS_CUT.format(path="the server's core.md" if store.grant else path)
    kept = core_rules.cut(text, budget - spare - size(CORE_FRAME + note))
    store.warn(f"only the first {len(kept.encode()):,} bytes of {path} fit; shorten it")
    return CORE_FRAME.format(kept + note) if kept else ""


def _as_hits(store: Store, memories: Sequence[Memory]) -> list[Hit]:
    hits = [Hit(memory, stale=store.scope.staleness(memory)) for memory in memories]
    return with_disputes(store, newer_first(hits))
