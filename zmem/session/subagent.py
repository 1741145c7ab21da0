"""Giving a subagent what its task needs. One event has the task, and a later one can speak to the subagent."""

from __future__ import annotations

import json

from zmem.model.events import Delegation, Response, SubagentStart
from zmem.model.redaction import mask_ends
from zmem.search.query import read_query
from zmem.session.injection import inject, seen_in
from zmem.store.store import Store

TASK_CHARS = 100_000  # read at each end


def on_delegation(store: Store, delegation: Delegation) -> Response:
    """Note a task until its subagent starts or, where no event will say so, return the memories for it now."""
    conversation = delegation.conversation
    if delegation.is_last_chance:
        session = f"{conversation.key}/{delegation.call_id}"
        return Response(inject(store, delegation.task, session, store.recall_filter()).text)
    task = read_query(mask_ends(delegation.task, TASK_CHARS)).text
    store.state.push(conversation.id, "task", json.dumps([delegation.agent_type, task, delegation.inherits_context]))
    return Response()


def on_subagent_start(store: Store, start: SubagentStart) -> Response:
    """Return the memories for a subagent's task, which is the oldest noted one for its type of agent."""
    conversation = start.conversation
    noted = store.state.pop(conversation.id, "task", lambda each: json.loads(each)[0] in ("", start.agent_type))
    if not noted:
        return Response()
    _, task, inherits_context = json.loads(noted)
    if inherits_context:
        store.state.copy_seen(conversation.key, seen_in(store, conversation.id))
    return Response(inject(store, task, conversation.key, store.recall_filter()).text)
