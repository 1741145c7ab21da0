"""Claude Code's transcripts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from zmem.history.events import Event, Record, field, text_of

HOST_WRITTEN = (
    "<task-notification>", "<command-", "<local-command-", "<system-reminder>", "<bash-", "[Request interrupted",
)  # fmt: skip


def events(records: Iterable[Record]) -> Iterator[Event]:
    calls: dict[str, tuple[str, str]] = {}
    for record in records:
        content, at = field(record, "message", "content"), text_of(record.get("timestamp"))
        blocks = content if isinstance(content, list) else []
        if record.get("type") == "assistant":
            if text_of(content):
                yield Event("reply", text_of(content), at)
            for block in blocks:
                if field(block, "type") == "tool_use":
                    call = text_of(block.get("name")), text_of(field(block, "input", "command"))
                    calls[text_of(block.get("id"))] = call
        elif record.get("type") == "user":
            results = [block for block in blocks if field(block, "type") == "tool_result"]
            for result in results:
                call_id = text_of(result.get("tool_use_id"))
                yield Event(*_outcome(record, result), at, *calls.pop(call_id, ("", "")), call_id)
            if not results and _typed(record, text_of(content)):
                yield Event("prompt", text_of(content), at)


def _outcome(record: Record, result: Record) -> tuple[str, str]:
    output = text_of(result.get("content"))
    if record.get("toolDenialKind") == "user-rejected" or output.startswith("The user doesn't want to proceed"):
        return "rejection", text_of(record.get("userFeedback")) or output.partition("the user said:")[2].strip()
    return "failure" if result.get("is_error") else "success", output


def _typed(record: Record, text: str) -> bool:
    if any(record.get(flag) for flag in ("isMeta", "isCompactSummary", "isSidechain")):
        return False
    if field(record, "origin", "kind") not in (None, "human") or record.get("rowSource") in (
        "harness",
        "hook",
        "local",
    ):
        return False
    return bool(text.strip()) and not text.lstrip().startswith(HOST_WRITTEN)
