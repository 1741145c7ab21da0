"""What happens after a tool call. This runs all the time, so it mostly finds nothing to say, and quickly."""

from __future__ import annotations

import os
from collections.abc import Iterable

from zmem.model.error_lines import error_lines
from zmem.model.escaping import size
from zmem.model.events import AfterTool, Conversation, Response
from zmem.model.shell import Command, judged_by_output, read_command
from zmem.session import failures, triggers
from zmem.session.block import joined
from zmem.session.error_recall import at_failure
from zmem.session.handoff.recording import record_call
from zmem.session.injection import ALREADY_GIVEN
from zmem.session.notes import get_note, set_note
from zmem.store.store import Store

ASK = (
    "zmem: `{command}` failed earlier and passes now. If the cause could bite again and is not in your notes, save the "
    "lesson once with {saver}: the error's words, the cause and the fix, an honest signal, and cues. If not, go on."
)
REMIND = "zmem: if you have met a convention of this project that is written nowhere, save it with {saver}, with cues."
MOST_SHOWN = 50


def after_tool(store: Store, event: AfterTool) -> Response:
    """Return the lessons for a failure, the memories that the call triggers, and any request to save a lesson."""
    conversation, call = event.conversation, event.call
    command = read_command(call.command)
    passed = _has_passed(event, command) if call.command else event.passed
    record_call(store, conversation, call, event.passed, event.output)
    if passed is False:
        text = "" if call.command and command.only_asks else _on_failure(store, event)
    elif call.command:
        text = _on_pass(store, event, command) if passed else ""
        if not text and any(step[:2] == ("git", "commit") for step in command.steps):
            text = _reminder(store, conversation, committed=True)
    else:
        text = _reminder(store, conversation, committed=False) if call.edits else ""
    room = store.config.number("ctx_budget") - size(text)
    return Response(joined(_triggered(store, event, command, room), text))


def recall_after(store: Store, event: AfterTool) -> str:
    """Return the lessons for a failure and the triggered memories, for a call that ran on another machine.

    No failure is followed until it passes, since that needs the folders in which the commands ran.
    """
    command, text = read_command(event.call.command), ""
    if event.passed is False and not (event.call.command and command.only_asks):
        errors = error_lines(event.output, or_last=True)
        text = at_failure(store, event.call.command, errors, event.conversation.key).text
    return joined(_triggered(store, event, command, store.config.number("ctx_budget") - size(text)), text)


def _has_passed(event: AfterTool, command: Command) -> bool | None:
    """Return whether a command passed, or None if that is not known. A pipe hides the exit code, but not the output."""
    if event.passed and not command.believable:
        return judged_by_output(event.output) if command.checks else None
    return event.passed


def _on_pass(store: Store, event: AfterTool, command: Command) -> str:
    """Note that a command passed, and return the request to save a lesson if it had failed before."""
    conversation, line = event.conversation, event.call.command
    folder = failures.starting_folder(store, conversation.host, line, event.call.folder)
    fixed = failures.note_pass(store, conversation.key, conversation.host.name, line, command, folder)
    return ASK.format(command=failures.quoted(fixed), saver=conversation.host.saver) if fixed else ""


def _on_failure(store: Store, event: AfterTool) -> str:
    """Return the memories for an error. A failed command is noted even where the store cannot be read."""
    conversation, call = event.conversation, event.call
    errors = error_lines(event.output, or_last=True)
    injected: Iterable[str] = ()
    try:
        context = at_failure(store, call.command, errors, conversation.key)
        injected = [hit.memory.id for hit in context.hits if not hit.dropped or hit.dropped == ALREADY_GIVEN]
    finally:
        if call.command:
            folder = failures.starting_folder(store, conversation.host, call.command, call.folder)
            failures.note_failure(store, conversation.key, call.id, call.command, folder, errors, injected)
    return context.text


def _triggered(store: Store, event: AfterTool, command: Command, room: float) -> str:
    """Return the memories for the command that ran, or else for the files that the call touched or showed."""
    conversation, call, where = event.conversation, event.call, store.recall_filter()
    if hits := triggers.for_command(store, where, call, conversation.key) if call.command else []:
        subject = triggers.subject_of(triggers.running_in(call), ())
        if text := triggers.remind(store, "command", subject, hits, conversation.key, room).text:
            return text
    named = () if store.grant else command.shown[:MOST_SHOWN]  # a caller with a grant has no files on this machine
    shown = (name for name in named if os.path.isfile(os.path.join(conversation.folder, name)))
    paths = triggers.project_paths(store, conversation.folder, (*call.paths, *shown))
    if not paths:
        return ""
    hits = triggers.for_files(store, where, paths, conversation.key)
    return triggers.remind(store, "file", triggers.subject_of((), paths), hits, conversation.key, room).text


def _reminder(store: Store, conversation: Conversation, *, committed: bool) -> str:
    """Count an edit or a commit, and return the reminder to save conventions when it is due.

    It is due once in a session: after `convention_interval` edits, or at the first commit.
    """
    interval = int(store.config.number("convention_interval"))
    if not interval or conversation.agent:
        return ""
    before = int(get_note(store, conversation, "edits") or 0)
    if before >= interval:
        return ""
    now = interval if committed else before + 1
    set_note(store, conversation, "edits", str(now))
    return REMIND.format(saver=conversation.host.saver) if now == interval else ""
