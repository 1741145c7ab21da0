"""Giving a subagent the user's rules and what its task needs. One event has the task, and a later one reaches it."""

from __future__ import annotations

import json
from collections.abc import Container

from zmem.model.escaping import size
from zmem.model.events import Delegation, Response, SubagentStart, ToolCall
from zmem.model.redaction import mask_ends
from zmem.model.triggers import SUBAGENT
from zmem.search.query import read_query
from zmem.session import block, triggers
from zmem.session.guards import denial_of
from zmem.session.injection import seen_in
from zmem.session.opening import pinned_hits, rules_and_pins
from zmem.session.recall import inject
from zmem.sources.following.updating import loaded_by_host
from zmem.store.store import Store

TASK_CHARS = 100_000  # read at each end
RULES_SHARE = 0.7  # of the budget; the rest is kept for the task's memories
STARTING = ToolCall("", command=SUBAGENT)


def on_delegation(store: Store, delegation: Delegation) -> Response:
    """Note a task until its subagent starts or, where no event will say so, return what the subagent gets now."""
    conversation = delegation.conversation
    if denial := denial_of(store, conversation, STARTING):
        return Response(denial=denial)
    if delegation.is_last_chance:
        return Response(_briefing(store, f"{conversation.key}/{delegation.call_id}", delegation.task))
    task = read_query(mask_ends(delegation.task, TASK_CHARS)).text
    store.state.push(conversation.id, "task", json.dumps([delegation.agent_type, task, delegation.inherits_context]))
    return Response(_rules_for_subagents(store, conversation.key, store.config.number("ctx_budget")))


def on_subagent_start(store: Store, start: SubagentStart) -> Response:
    """Return what a subagent starts with. Its task is the oldest noted one for its type of agent."""
    conversation = start.conversation
    noted = store.state.pop(conversation.id, "task", lambda each: json.loads(each)[0] in ("", start.agent_type))
    _, task, inherits_context = json.loads(noted) if noted else ("", "", False)
    if inherits_context:
        store.state.mark_seen(conversation.key, dict.fromkeys(seen_in(store, conversation.id), 0))
    loaded = loaded_by_host(store, start.conversation.loaded_files)
    store.state.mark_seen(store.scope.session_key(conversation.key), dict.fromkeys(loaded, 0))
    return Response(_briefing(store, conversation.key, task, loaded, has_rules=inherits_context))


def _briefing(store: Store, session: str, task: str, loaded: Container[str] = (), *, has_rules: bool = False) -> str:
    """Return core.md and the pinned memories unless the subagent has them, and the memories for it and its task.

    `loaded` has the ids of the notes that its host has given it from their files.
    """
    where, budget, text = store.recall_filter(), store.config.number("ctx_budget"), ""
    if not has_rules:
        quiet = store.warning_to(lambda _: None)  # the start of the session has said what does not fit
        pinned = [hit for hit in pinned_hits(store, where) if hit.memory.id not in loaded]
        rules, pins = rules_and_pins(quiet, pinned, int(budget * RULES_SHARE))
        store.state.record_injection(store.scope.session_key(session), dict.fromkeys(pins, 0))
        text = block.joined(rules, block.framed(pins))
    text = block.joined(text, _rules_for_subagents(store, session, budget - size(text)))
    return block.joined(text, inject(store, task, session, where, "subagent", budget - size(text)).text if task else "")


def _rules_for_subagents(store: Store, session: str, room: float) -> str:
    """Return the memories whose command is the start of a subagent."""
    hits = triggers.for_command(store, store.recall_filter(), STARTING, session)
    return triggers.remind(store, "command", f"the command {SUBAGENT}", hits, session, room).text
