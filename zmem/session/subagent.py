"""The hooks that give a subagent what its task needs. One event has the task, and a later one can speak to it."""

from __future__ import annotations

import json
from typing import Any

from zmem.model.redaction import mask_ends
from zmem.search.query import read_query
from zmem.session.call import Call
from zmem.session.injection import inject, seen_in

TASK_CHARS = 100_000  # read at each end


def note_task(call: Call) -> str | dict[str, Any]:
    task, store = call.text("tool_input", "prompt") or call.text("tool_input", "message"), call.store
    if not task:
        return ""
    if not call.host.announces_subagents:
        text = inject(store, task, f"{call.session}/{call.text('tool_use_id')}", store.recall_filter()).text
        longer = call.payload["tool_input"] | {"prompt": f"{task}\n\n{text}"}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": longer}} if text else ""
    inherits = call.text("tool_name").startswith("collaboration")  # Codex's newer subagents have their parent's history
    noted = [call.text("tool_input", "subagent_type"), read_query(mask_ends(task, TASK_CHARS)).text, inherits]
    store.state.push(call.text("session_id"), "task", json.dumps(noted))
    return ""


def start(call: Call) -> str:
    """Tasks are taken in the order in which they were given, among those for this type of agent."""
    store, parent = call.store, call.text("session_id")
    noted = store.state.pop(parent, "task", lambda each: json.loads(each)[0] in ("", call.text("agent_type")))
    if not noted:
        return ""
    _, task, inherits = json.loads(noted)
    if inherits:
        store.state.copy_seen(call.session, seen_in(store, parent))
    return inject(store, task, call.session, store.recall_filter()).text
