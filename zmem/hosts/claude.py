"""Claude Code's transcripts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from zmem.hosts import transcripts
from zmem.hosts.history import Event, Lines, Reading, Record, Session, Step, field, text_of
from zmem.hosts.homes import claude_home
from zmem.system.config import Config

HOST_WRITTEN = (
    "<task-notification>", "<command-", "<local-command-", "<system-reminder>", "<bash-", "[Request interrupted",
)  # fmt: skip
INTERRUPTED = ("[Request interrupted", "[Tool call did not complete", "Interrupted by user")
MAX_OPEN_CALLS = 1_000
MAX_LOOKS_BACK = 50  # each reads megabytes, and only the calls that were open at the cursor need one


def sessions(config: Config) -> Iterator[Session]:
    return filter(None, map(session_at, transcripts.under(claude_home(config) / "projects")))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript))
    return next((session for session in sessions(config) if session.id == session_id), None)


def session_at(path: Path) -> Session | None:
    return transcripts.session("claude", path, path.stem, "subagents" in path.parts[-4:-1] or path.stem[:6] == "agent-")


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        directories = (text_of(record.get("cwd")) for record in islice(Lines(session.path), 200))
        reading.directory = next(filter(None, directories), "")
        calls = _Calls(session.path, reading.cursor != 0)
        return transcripts.steps(session.path, reading, lambda record, end: list(_events(record, calls, end)))

    return Reading(steps, cursor)


class _Calls:
    """The tool and command of each call that awaits its result."""

    def __init__(self, path: Path, resumed: bool) -> None:
        self.path, self.looks_back = path, MAX_LOOKS_BACK if resumed else 0
        self.open: dict[str, tuple[str, str]] = {}

    def note(self, record: Record) -> None:
        for block in _blocks(record, "tool_use"):
            self.open[text_of(block.get("id"))] = text_of(block.get("name")), text_of(field(block, "input", "command"))
            if len(self.open) > MAX_OPEN_CALLS:
                del self.open[next(iter(self.open))]

    def take(self, call_id: str, end: int) -> tuple[str, str]:
        if self.looks_back and call_id not in self.open:  # the call may stand before the cursor
            self.looks_back -= 1
            for record in transcripts.mentioning(self.path, call_id, end, reach=4 << 20):
                self.note(record)
                if call_id in self.open:
                    break
        return self.open.pop(call_id, ("", ""))


def _blocks(record: Record, type: str) -> list[Record]:
    content = field(record, "message", "content")
    return [block for block in content if field(block, "type") == type] if isinstance(content, list) else []


def _events(record: Record, calls: _Calls, end: int) -> Iterator[Event]:
    content, at = field(record, "message", "content"), transcripts.time_of(record)
    if record["type"] == "assistant":
        calls.note(record)
        by_host = record.get("isApiErrorMessage") or field(record, "message", "model") == "<synthetic>"
        if text_of(content).strip() and not by_host:
            yield Event("reply", text_of(content), at)
    elif record["type"] == "user":
        results = _blocks(record, "tool_result")
        for result in results:
            call_id = text_of(result.get("tool_use_id"))
            (kind, text), call = _outcome(record, result), calls.take(call_id, end)
            if not _interrupted(record, kind, text):
                yield Event(kind, text, at, *call, call_id, text_of(record.get("cwd")))
        if isinstance(content, list):  # editors and the host put blocks of their own beside the person's
            content = [block for block in content if not text_of([block]).lstrip().startswith((*HOST_WRITTEN, "<ide_"))]
        if not results and _typed(record, text_of(content)):
            yield Event("prompt", text_of(content), at)


def _interrupted(record: Record, kind: str, text: str) -> bool:
    marked = text.startswith(INTERRUPTED) or "\n[Request interrupted by user" in text[-200:]
    return (kind == "failure" and marked) or field(record, "toolUseResult", "interrupted") is True


def _outcome(record: Record, result: Record) -> tuple[str, str]:
    output = text_of(result.get("content"))
    if record.get("toolDenialKind") == "user-rejected" or output.startswith("The user doesn't want to proceed"):
        return "rejection", text_of(record.get("userFeedback")) or output.partition("the user said:")[2].strip()
    return "failure" if result.get("is_error") else "success", output


def _typed(record: Record, text: str) -> bool:
    if any(record.get(flag) for flag in ("isMeta", "isCompactSummary", "isSidechain")):
        return False
    by_host = record.get("rowSource") in ("harness", "hook", "local")
    if by_host or field(record, "origin", "kind") not in (None, "human"):
        return False
    return bool(text.strip()) and not text.lstrip().startswith(HOST_WRITTEN)
