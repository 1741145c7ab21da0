"""Reading Codex's legacy threads, which have events and raw calls where newer ones have finished items.

Each is rewritten as the item that a newer thread would have, so that one reader serves both.
"""

from __future__ import annotations

import re
from pathlib import Path

from zmem.hosts.common import jsonl
from zmem.model.json_values import Record, field, record_of, text_of

MESSAGES = {"user_message": "UserMessage", "agent_message": "AgentMessage"}
MAX_OPEN_CALLS = 1_000
MAX_LOOKS_BACK = 50  # only the calls that were open at the cursor need one


def is_legacy(header: object) -> bool:
    return field(header, "history_mode") in (None, "legacy")


class LegacyThread:
    """One reading of a thread, with the calls that await their output."""

    def __init__(self, path: Path, resumed: bool) -> None:
        self._path = path
        self._looks_back = MAX_LOOKS_BACK if resumed else 0
        self._open: dict[str, Record] = {}

    def modernised(self, record: Record, end: int | None) -> Record:
        """Return a record as a finished item if it stands for one, and otherwise as it is."""
        payload = record.get("payload")
        item = self._item(payload, end) if isinstance(payload, dict) else None
        return record | {"payload": {"type": "item_completed", "item": item}} if item else record

    def _item(self, payload: Record, end: int | None) -> Record | None:
        type, call_id = text_of(payload.get("type")), text_of(payload.get("call_id"))
        if type in MESSAGES:
            return {"type": MESSAGES[type], "content": payload.get("message")}
        if type == "patch_apply_end":
            status = payload.get("status") or ("completed" if payload.get("success") else "failed")
            return payload | {"type": "FileChange", "id": call_id, "status": status}
        if type == "mcp_tool_call_end":
            return _tool_item(payload) | {"id": call_id}
        if type == "function_call":
            self._open[call_id] = _shell_arguments(payload)
            if len(self._open) > MAX_OPEN_CALLS:
                del self._open[next(iter(self._open))]
        if type == "function_call_output" and (call := self._take(call_id, end)):
            outcome = _outcome(text_of(payload.get("output")))
            return outcome and outcome | call | {"type": "CommandExecution", "id": call_id}
        return None

    def _take(self, call_id: str, end: int | None) -> Record:
        """Return the command and folder of the call that has just ended, and forget it."""
        if call_id not in self._open and self._looks_back:
            self._looks_back -= 1
            for record in jsonl.mentioning(self._path, call_id, end, reach=4 << 20):
                if field(record, "payload", "type") == "function_call":
                    return _shell_arguments(record["payload"])
        return self._open.pop(call_id, {})


def _shell_arguments(call: Record) -> Record:
    """Return the command and folder of a call of the shell. A patch has an event of its own, and gives nothing."""
    given = record_of(call.get("arguments")) or {}
    command = given.get("cmd") or given.get("command")
    if call.get("name") not in ("exec_command", "shell", "shell_command") or not command:
        return {}
    is_patch = text_of(command[0] if isinstance(command, list) else command).startswith("apply_patch")
    return {} if is_patch else {"command": command, "cwd": given.get("workdir")}


def _outcome(output: str) -> Record | None:
    """Return how a command ended, from the text that the model got. It is None if it was interrupted or still runs."""
    if result := record_of(output):
        return {"exit_code": field(result, "metadata", "exit_code"), "aggregated_output": result.get("output")}
    heading, _, printed = output.partition("\nOutput:\n")
    if code := re.search(r"(?m)^(?:Process exited with code|Exit code:) (-?\d{1,10})$", heading):
        return {"exit_code": int(code[1]), "aggregated_output": printed}
    return {"status": "declined"} if "rejected by user" in heading else None


def _tool_item(event: Record) -> Record:
    error, result = field(event, "result", "Err"), field(event, "result", "Ok")
    return {
        "type": "McpToolCall",
        "server": field(event, "invocation", "server"),
        "tool": field(event, "invocation", "tool"),
        "status": "failed" if error or field(result, "isError") else "completed",
        "error": {"message": error},
        "result": result,
    }
