"""Codex's rollouts. Its finished items are the source: the raw records hide commands, and mix in the host's text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from zmem.hosts import transcripts
from zmem.hosts.history import Event, Lines, Reading, Record, Session, Step, field, found_nothing, text_of
from zmem.hosts.homes import codex_home
from zmem.system.config import Config

HOST_WRITTEN = ("<subagent_notification>", "<turn_aborted>", "<hook_prompt", "<user_shell_command>")
REACH = 64 << 20
SHELL_FLAGS = ("-lc", "-c", "-command", "/c")


def sessions(config: Config) -> Iterator[Session]:
    for folder in ("sessions", "archived_sessions"):
        yield from filter(None, map(session_at, transcripts.under(codex_home(config) / folder)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript))
    paths = transcripts.under(codex_home(config) / "sessions")
    return next((session_at(path) for path in paths if _id(path) == session_id), None)


def session_at(path: Path) -> Session | None:
    session = transcripts.session("codex", path, _id(path), False)
    try:
        if session:
            with open(path, "rb") as file:  # the marks come before the header's long instructions
                opening = file.readline(4_096).replace(b" ", b"")
            return session._replace(subagent=b'"thread_source":"subagent"' in opening or b'{"subagent":' in opening)
    except OSError:
        pass  # reading it will say why
    return session


def _id(path: Path) -> str:
    return path.stem[len("rollout-2000-01-01T00-00-00-") :] or path.stem if path.stem[:8] == "rollout-" else path.stem


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        header = field(next(iter(Lines(session.path)), None), "payload")
        reading.directory = text_of(field(header, "cwd"))
        first = field(header, "subagent_history_start_ordinal")
        subagent = session.subagent or field(header, "thread_source") == "subagent"

        def events(record: Record, end: int) -> list[Event]:
            ordinal = record.get("ordinal")
            if isinstance(first, int) and isinstance(ordinal, int) and ordinal < first:
                return []
            event = _event(record, session.path, end)
            return [event] if event and not (subagent and event.kind == "prompt") else []

        return transcripts.steps(session.path, reading, events)

    return Reading(steps, cursor)


def outcome(transcript: Path, call_id: str) -> Event | None:
    """How a tool call ended. None if it was interrupted, or is not in the transcript."""
    try:
        for record in transcripts.mentioning(transcript, call_id, reach=REACH):
            if field(record, "payload", "item", "id") == call_id and record["payload"].get("type") == "item_completed":
                return _event(record, transcript, None)
    except (OSError, ValueError):
        pass
    return None


def _event(record: Record, path: Path, end: int | None) -> Event | None:
    payload, at = record.get("payload"), transcripts.time_of(record)
    if field(payload, "type") in ("custom_tool_call_output", "function_call_output"):
        output = text_of(field(payload, "output"))
        error = output.partition("Script error:\n")[2] if output.startswith("Script failed") else output
        if error.startswith("apply_patch verification failed"):  # such a patch has no item
            return Event("failure", error, at, "apply_patch", "", text_of(field(payload, "call_id")))
    if field(payload, "type") != "item_completed":
        return None
    item = field(payload, "item")
    type, status, call_id = field(item, "type"), field(item, "status"), text_of(field(item, "id"))
    if type in ("UserMessage", "AgentMessage"):
        text = text_of(item.get("content"))
        if not text.strip() or text.lstrip().startswith(HOST_WRITTEN):
            return None
        return Event("prompt" if type == "UserMessage" else "reply", text, at)
    kind = "rejection" if status == "declined" else "failure" if status == "failed" else "success"
    if type == "CommandExecution":
        command, code = _shell_line(item.get("command")), item.get("exit_code")
        output = text_of(item.get("aggregated_output"))
        if code in (-1, 130) or (code in (137, 143) and _aborted(path, field(payload, "turn_id"), end)):
            return None
        if isinstance(code, int) and kind != "rejection":
            kind = "failure" if code and not found_nothing(command, code, output) else "success"
            output = f"Exit code {code}\n{output}" if kind == "failure" else output
        return Event(
            kind, "" if kind == "rejection" else output, at, "Bash", command, call_id, _folder(item.get("cwd"))
        )
    if type == "FileChange":
        output = text_of(item.get("stderr")) or text_of(item.get("stdout"))
        return Event(kind, "" if kind == "rejection" else output, at, "apply_patch", "", call_id)
    if type == "McpToolCall":
        output = text_of(field(item, "error", "message")) or text_of(field(item, "result", "content"))
        tool = f"mcp__{text_of(item.get('server'))}__{text_of(item.get('tool'))}"
        return Event(kind, "" if kind == "rejection" else output, at, tool, "", call_id)
    return None


def _folder(place: object) -> str:
    """Return the path that a `file:` URL names. Older releases of Codex wrote the path itself."""
    text = text_of(place)
    if not text.startswith("file://"):
        return text
    from urllib.parse import unquote

    path = unquote(text.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path  # /C:/src on Windows


def _aborted(path: Path, turn: object, end: int | None) -> bool:
    """A command that an interrupt killed is recorded after the interrupt, as failed."""
    records = transcripts.mentioning(path, "turn_aborted", end, reach=1 << 20)
    return any(field(record, "payload", "turn_id") == turn for record in islice(records, 5))


def _shell_line(argv: object) -> str:
    if not isinstance(argv, list):
        return text_of(argv)
    words = [text_of(word) for word in argv]
    program = "".join(words[:1]).lower().removesuffix(".exe")
    if len(words) >= 3 and words[-2].lower() in SHELL_FLAGS and program.endswith(("sh", "powershell", "cmd")):
        return words[-1]
    import shlex

    return shlex.join(words)
