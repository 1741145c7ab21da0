"""Turning Hermes' events into calls of zmem's hooks. A session with no provider has no known user, and gets nothing."""

from __future__ import annotations

import copy
import json
import re
from typing import Any, Callable

from .place import Json
from .provider import SESSIONS, ZmemProvider

FILE_TOOLS = {"read_file": "Read", "write_file": "Write", "patch": "Edit"}
PATCHED_FILE = re.compile(r"(?m)^\*\*\* *(?:Add|Update|Delete) File: *(.+)")
MOST_PATCHED = 20
INTERRUPTED = 130
_subagents: dict[str, ZmemProvider] = {}  # nothing else keeps them in SESSIONS


def before_tool(tool_name: str = "", args: Any = None, session_id: str = "", **_: Any) -> Json | None:
    """Return the order to stop a call that a guard matches, or None to let it run."""
    provider = SESSIONS.get(session_id)
    if not provider or not isinstance(args, dict):
        return None
    if tool_name == "todo" and args.get("todos") and provider.keeps_notes:  # no hook is given this tool's result
        provider.hook("after-tool", tool_name=tool_name, tool_input=args)
    reasons = [provider.denial("before-tool", **payload) for payload in _intended(tool_name, args)]
    return {"action": "block", "message": "\n".join(filter(None, reasons))} if any(reasons) else None


def _intended(tool_name: str, args: Json) -> list[Json]:
    """Return a hook payload for each thing that a call is about to do and that a guard can stop."""
    if tool_name in ("terminal", "delegate_task"):
        command = args.get("command", "") if tool_name == "terminal" else "@subagent"
        return [{"tool_name": "Bash", "tool_input": {"command": command}}]
    if tool_name not in ("write_file", "patch"):
        return []
    paths = [args["path"]] if args.get("path") else PATCHED_FILE.findall(str(args.get("patch", "")))
    return [{"tool_name": "Edit", "tool_input": {"file_path": path}} for path in paths[:MOST_PATCHED]]


def after_tool(
    tool_name: str = "", args: Any = None, result: Any = "", session_id: str = "", tool_call_id: str = "", **_: Any
) -> str | None:
    """Return a tool's result with what zmem has to say as one more field, or None to leave the result as it is."""
    provider = SESSIONS.get(session_id)
    if not provider or tool_name not in ("terminal", *FILE_TOOLS):
        return None
    try:
        outcome = dict(json.loads(result))
    except (ValueError, TypeError):
        return None
    call = f"{tool_call_id} {hash(result)}"
    if tool_call_id and call == provider.last_tool_call:  # newer versions register a provider's hooks as well
        return None
    provider.last_tool_call = call
    verb, payload = _command(args, outcome) if tool_name == "terminal" else _file(tool_name, args, outcome)
    text = verb and provider.context(verb, **payload, tool_use_id=tool_call_id, delivered=True)
    return json.dumps(outcome | {"zmem": text}, ensure_ascii=False) if text else None


def _command(args: Json, outcome: Json) -> tuple[str, Json]:
    """Return the hook verb and payload for a terminal command that has ended. With no verb, nothing is sent."""
    code, output = outcome.get("exit_code"), str(outcome.get("output") or outcome.get("error") or "")
    if args.get("background") or not isinstance(code, int) or code in (-1, INTERRUPTED):
        return "", {}  # it was refused, cut short, or is still running
    payload = {"tool_name": "Bash", "tool_input": {"command": args.get("command", "")}}
    if code:
        return "capture-failure", payload | {"error": f"Exit code {code}\n{output}"}
    return "after-tool", payload | {"tool_response": {"stdout": output}}


def _file(tool_name: str, args: Json, outcome: Json) -> tuple[str, Json]:
    """Return the hook verb and payload for a file tool that has ended. With no verb, nothing is sent."""
    path = args.get("path") or next(iter(outcome.get("files_modified") or ()), "")
    if outcome.get("error") or not path:
        return "", {}
    return "after-tool", {"tool_name": FILE_TOOLS[tool_name], "tool_input": {"file_path": path}}


def adopt_subagent(parent_session_id: str = "", child_session_id: str = "", child_goal: str = "", **_: Any) -> None:
    """Give a subagent a copy of its parent's provider, with the same reach. Hermes gives it none."""
    if child_session_id and (parent := SESSIONS.get(parent_session_id)):
        child = _subagents[child_session_id] = copy.copy(parent)
        child.on_session_switch(child_session_id)
        child.task = child_goal


def brief_subagent(session_id: str = "", **_: Any) -> Json | None:
    """Return the memories for a subagent's task, before its first request."""
    child = _subagents.get(session_id)
    if not (child and child.task):
        return None
    task, child.task = {"prompt": child.task}, ""
    reply = child.hook("subagent-task", tool_name="Agent", tool_input=task).get("hookSpecificOutput", {})
    if "permissionDecision" in reply:  # the guard has had its say with the parent, and a denied task is not noted
        reply = child.hook("subagent-task", tool_name="Agent", tool_input=task).get("hookSpecificOutput", {})
    text = "\n".join(filter(None, (reply.get("additionalContext"), child.context("subagent-recall", tool_input=task))))
    return {"context": text} if text else None


def forget_subagent(child_session_id: str = "", **_: Any) -> None:
    _subagents.pop(child_session_id, None)


def before_stopping(session_id: str = "", attempt: int = 0, **_: Any) -> Json | None:
    """Return the request for one more turn, which zmem makes only with its setting `reflect_turn`."""
    provider = SESSIONS.get(session_id)
    reply = provider.hook("reflect", stop_hook_active=attempt > 0) if provider else {}
    return {"action": "continue", "message": reply["reason"]} if reply.get("decision") == "block" else None


def after_turn(session_id: str = "", **_: Any) -> None:
    """Tell zmem that a turn has ended."""
    if provider := SESSIONS.get(session_id):
        provider.hook("reflect", stop_hook_active=True)


HOOKS: dict[str, Callable[..., object]] = {
    "pre_tool_call": before_tool,
    "transform_tool_result": after_tool,
    "subagent_start": adopt_subagent,
    "pre_llm_call": brief_subagent,
    "subagent_stop": forget_subagent,
    "pre_verify": before_stopping,
    "on_session_end": after_turn,
}
