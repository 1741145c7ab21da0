"""Keeping a session's note up to date, from its hooks and its transcript. A session may be killed at any moment."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress

from zmem.model import clock
from zmem.model.error_lines import error_lines
from zmem.model.errors import Refused, ZmemError
from zmem.model.events import Conversation, ToolCall
from zmem.model.redaction import mask_ends, storable_start, strip_private
from zmem.model.shell import judged_by_output, read_command
from zmem.model.text import one_line, storable
from zmem.model.transcript import Item, Plan
from zmem.session.notes import get_note, set_note
from zmem.storage.handoffs import Entry, Header
from zmem.store.store import Store
from zmem.system.git_head import head_of

PROMPT_CHARS = 4_000
REPLY_CHARS = 3_000  # at each end
LINE_CHARS = 300
BATCH = 200  # entries
CURSOR = "handoff cursor"
FIRST_READ = 2 << 20  # bytes from the end, where the transcript has not been followed


def record_prompt(store: Store, conversation: Conversation, text: str) -> None:
    _write(store, conversation, [_said(text)], state="working")


def record_call(store: Store, conversation: Conversation, call: ToolCall, passed: bool | None, output: str) -> None:
    """Note the files that a tool call changed, the check that it ran, or its change to the plan."""
    entries = _check(call.command, passed, output)
    if passed is not False:
        entries += _files(store, conversation, call.paths if call.edits else ())
    plan = None if conversation.agent or passed is False else call.plan  # a subagent's list is its own
    if entries or plan or "commit" in call.command:
        _write(store, conversation, entries, plan, state="working")


def record_transcript(store: Store, conversation: Conversation, *, reply: str = "", state: str) -> None:
    """Note what is new in a session's transcript, and the reply that ended its turn.

    Hooks may have noted part of it.
    """
    entries: list[Entry] = []
    with suppress(ZmemError, OSError):  # the stop's own reading logs the cause
        reading = conversation.read_transcript(int(get_note(store, conversation, CURSOR) or -FIRST_READ))
        for item in reading or ():
            entries += _entries_of(store, conversation, item)
            if item.plan or len(entries) >= BATCH:
                _write(store, conversation, entries, item.plan, state=state)
                entries = []
        if reading:
            set_note(store, conversation, CURSOR, str(reading.cursor))
    _write(store, conversation, entries + _reply(reply), state=state)


def add_to_own_note(store: Store, text: str) -> None:
    """Add a line to the note of the calling agent's session."""
    agent = store.scope.agent
    if not (agent and agent.session):
        raise Refused("only an agent can add to a note, to that of its own session")
    if not store.is_on():
        raise Refused("memory is switched off for this project")
    line = one_line(storable_start(text, 2 * LINE_CHARS + 1))
    if not line or len(line) > 2 * LINE_CHARS:
        raise Refused(f"give a line of 1 to {2 * LINE_CHARS} characters")
    header = _header(store, agent.host, agent.session, "working")
    store.handoffs.record(agent.session, [Entry("added", _key(line), line)], header)


def _write(
    store: Store, conversation: Conversation, entries: list[Entry], plan: Plan | None = None, *, state: str
) -> None:
    """Write entries to the note of a session, which for a subagent is its parent's. A guest or a token has none."""
    if store.grant or not conversation.id:
        return
    tasks = [
        Entry("task", task.id, one_line(storable_start(task.text, LINE_CHARS)), task.status)
        for task in (plan or Plan()).tasks
    ]
    header = _header(store, conversation.host.name, conversation.id, state)
    store.handoffs.record(conversation.id, entries + tasks, header, new_plan=bool(plan and plan.is_whole))


def _header(store: Store, host: str, session: str, state: str) -> Header:
    project = store.project
    branch, commit = head_of(project.root) if project.in_git else ("", "")
    return Header(session, host, project.namespace, storable(str(project.root)), branch, commit, clock.now(), state)


def _entries_of(store: Store, conversation: Conversation, item: Item) -> list[Entry]:
    if item.kind == "prompt":
        return [_said(item.text)]
    if item.kind == "reply":
        return _reply(item.text)
    if item.kind == "rejection":
        what = (
            f"`{one_line(storable_start(item.command, 100))}`"
            if item.command
            else " ".join((item.tool, *item.edited[:1]))
        )
        feedback = one_line(storable_start(item.text, LINE_CHARS))
        text = f'{what}, with the words "{feedback}"' if feedback else what
        return [Entry("rejected", _key(text), text)]
    files = _files(store, conversation, item.edited) if item.kind == "success" else []
    return _check(item.command, item.kind == "success", item.text) + files


def _said(prompt: str) -> Entry:
    text = storable_start(prompt, PROMPT_CHARS).strip()
    return Entry("said", _key(one_line(text)), text)


def _reply(text: str) -> list[Entry]:
    """Return the entry for a reply, unless it is only a courtesy."""
    if not text:
        return []
    from zmem.session.handoff.sentences import has_substance

    kept = storable(mask_ends(strip_private(text), REPLY_CHARS))
    return [Entry("reply", "last", kept)] if has_substance(kept) else []


def _check(line: str, passed: bool | None, output: str) -> list[Entry]:
    """Return the entry for a test, build or linter that has run, if the line ran one and its result is known."""
    command = read_command(line)
    if passed and not command.believable:
        passed = judged_by_output(output)
    if passed is None or not command.checks:
        return []
    shown = one_line(storable_start(line, LINE_CHARS))
    if len(shown) > 100:
        shown = one_line(storable_start(" && ".join(" ".join(step) for step, _ in command.deciding), LINE_CHARS))
    error = "" if passed else "".join(error_lines(output, or_last=True)[-1:])
    text = f"`{shown}` passed" if passed else f"`{shown}` failed: {one_line(storable(error))}"
    return [Entry("check", _key(repr(command.deciding)), text, "passed" if passed else "failed")]


def _files(store: Store, conversation: Conversation, names: Iterable[str]) -> list[Entry]:
    """Return an entry for each changed file of the checkout."""
    root = os.path.join(store.project.root, "")
    paths = (os.path.realpath(os.path.join(conversation.folder, name)) for name in names if "\0" not in name)
    inside = (
        storable_start(path[len(root) :].replace(os.sep, "/"), LINE_CHARS) for path in paths if path.startswith(root)
    )
    return [Entry("file", path, path) for path in inside]


def _key(text: str) -> str:
    return str(zlib.crc32(text.encode()))
