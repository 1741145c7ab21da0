"""Reading the to-do lists and plans that agents keep through their hosts' tools."""

from __future__ import annotations

import re

from zmem.model.json_values import field, text_of
from zmem.model.transcript import Plan, Task

MOST_TASKS = 100
_CLOSED = ("completed", "done", "cancelled", "deleted")


def plan_in(tool: str, given: object, result: object = None) -> Plan | None:
    """Return what a tool call says of the session's plan, or None if it is about no plan."""
    listed = field(given, "todos") or field(given, "plan")
    if isinstance(listed, list):
        tasks = (_task(entry, str(field(entry, "id") or at)) for at, entry in enumerate(listed[:MOST_TASKS]))
        return Plan(tuple(tasks), is_whole=not field(given, "merge"))
    if tool == "TaskCreate":
        return Plan((_task(given, str(field(result, "task", "id") or field(given, "subject"))),), is_whole=False)
    if tool == "TaskUpdate" and field(given, "status"):
        return Plan((_task(given, str(field(given, "taskId"))),), is_whole=False)
    if tool == "ExitPlanMode":
        return written_plan(text_of(field(result, "plan") or listed))
    return None


def written_plan(text: str) -> Plan | None:
    """Return the steps of a plan in Markdown: its numbered items, or else its bullets, or else its lines."""
    for pattern in (r"(?m)^(?:#+ )?(?:Step |Phase )?\d+[.):] +(.+)", r"(?m)^[-*] +(.+)", r"(?m)^([^#\s].*)"):
        if steps := re.findall(pattern, text)[:MOST_TASKS]:
            tasks = (
                Task(str(at), step, "done" if step.startswith("[x]") else "planned") for at, step in enumerate(steps)
            )
            return Plan(tuple(tasks), is_whole=True)
    return None


def _task(entry: object, id: str) -> Task:
    text = next(filter(None, (text_of(field(entry, key)) for key in ("content", "step", "subject", "description"))), "")
    return Task(id, text, "done" if field(entry, "status") in _CLOSED else "open")
