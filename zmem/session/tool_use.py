"""The hooks that follow a tool call. They run all the time, so they mostly find nothing to say, and quickly."""

from __future__ import annotations

import os
from pathlib import Path

from zmem.hosts.history import Event
from zmem.model.error_lines import error_lines
from zmem.model.escaping import escape_for_prompt
from zmem.model.shell import judged_by_output, read_command, start_of
from zmem.model.text import one_line
from zmem.session import failures, triggers
from zmem.session.call import Call

ASK = (
    "zmem: `{command}` failed earlier and passes now. If the cause could bite again and is not in your notes, save the "
    "lesson once with {saver}: the error's words, the cause and the fix, an honest signal, and cues. If not, go on."
)
REMIND = "zmem: if you have met a convention of this project that is written nowhere, save it with {saver}, with cues."


def after_failure(call: Call) -> str:
    return "" if call.payload.get("is_interrupt") else _failed(call, call.text("error"), folder_of(call, call.command))


def after_tool(call: Call) -> str:
    line = call.command
    if not line:
        return _joined(_tied(call, []), _reminder(call, committed=False))
    command = read_command(line)
    output = (
        call.text("tool_response") or f"{call.text('tool_response', 'stdout')}\n{call.text('tool_response', 'stderr')}"
    )
    event = _recorded(call)
    passed, folder = _exit_was_zero(call, event), folder_of(call, line, event)
    if passed and not command.believable:
        passed = judged_by_output(output) if command.checks else None
    if passed is False:
        return _failed(call, output, folder)
    fixed = passed and failures.note_pass(call.store, call.session, call.host.name, line, command, folder)
    ask = ASK.format(command=one_line(escape_for_prompt(fixed.command))[:120], saver=call.host.saver) if fixed else ""
    committed = any(step[:2] == ("git", "commit") for step in command.steps)
    return _joined(_tied(call, command.shown), ask or _reminder(call, committed=committed))


def _joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def folder_of(call: Call, line: str, event: Event | None = None) -> str:
    """Return the folder in which a command started. `event` is the transcript's record of it, which knows best."""
    named = event.folder if event else ""
    reported = os.path.join(call.store.directory, call.text("cwd"), named or call.text("tool_input", "workdir"))
    if call.host.reports_failures:
        reported = start_of(read_command(line), reported, str(call.store.project.root))
    return os.path.realpath(reported.replace("\0", ""))


def _recorded(call: Call) -> Event | None:
    """Return the transcript's record of the call, for a host whose hooks are not told how it ended."""
    transcript = Path(call.text("transcript_path"))
    if call.host.reports_failures or not os.path.isfile(transcript):
        return None
    from zmem.hosts.codex import outcome

    return outcome(transcript, call.text("tool_use_id"))


def _exit_was_zero(call: Call, event: Event | None) -> bool | None:
    """None where that is not known."""
    if call.field("tool_input", "run_in_background") or call.field("tool_response", "interrupted"):
        return None
    if call.host.reports_failures:
        return not call.field("tool_response", "backgroundTaskId") or None
    return {"success": True, "failure": False}.get(event.kind) if event else None


def _failed(call: Call, output: str, folder: str) -> str:
    """The failure is noted even where the store cannot be read."""
    errors, injected = error_lines(output, or_last=True), {}
    if call.command and read_command(call.command).only_asks:
        return ""
    try:
        context = triggers.at_failure(call.store, call.command, errors, call.session)
        injected = context.sizes
    finally:
        if call.command:
            call_id = call.text("tool_use_id")
            failures.note_failure(call.store, call.session, call_id, call.command, folder, errors, injected)
    return context.text


def _tied(call: Call, shown: list[str]) -> str:
    named = [call.text("tool_input", key) for key in ("file_path", "notebook_path", "path")]
    if call.text("tool_name") == "apply_patch":
        named += triggers.patched_files(call.text("tool_input", "command"))
    root, base, paths = call.store.project.root, call.text("cwd") or call.store.directory, []
    for name in [name for name in (*named, *shown) if name and "\0" not in name][:50]:
        path = Path(os.path.realpath(os.path.join(base, name.strip())))
        if name not in shown or os.path.isfile(path):
            paths.append((path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
    return triggers.on_touching(call.store, paths, call.session) if paths else ""


def _reminder(call: Call, *, committed: bool) -> str:
    """Once in a session: after that many edits, or at the first commit."""
    edited = call.text("tool_name") not in ("Read", "Bash")
    interval = int(call.store.config.number("convention_interval"))
    if not (interval and (edited or committed)) or call.text("agent_id"):
        return ""
    before = int(call.note("edits") or 0)
    if before >= interval:
        return ""
    call.set_note("edits", str(interval if committed else before + 1))
    return REMIND.format(saver=call.host.saver) if committed or before + 1 == interval else ""
