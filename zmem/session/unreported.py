"""What a transcript shows and no hook is told: what the user typed with a rejection, and some failures."""

from __future__ import annotations

import os

from zmem.model.classifier import Verdict
from zmem.model.error_lines import error_lines
from zmem.model.errors import UnknownShape, ZmemError
from zmem.model.events import Conversation
from zmem.model.shell import Command, read_command
from zmem.model.transcript import Item
from zmem.session import failures
from zmem.session.agents import note_typed
from zmem.session.notes import get_note, set_note
from zmem.storage.runs import FIXED, OPEN, TOLD, Runs
from zmem.store.corrections import capture
from zmem.store.store import Store
from zmem.system.log import log_error

FIRST_READ = 2 << 20  # bytes from the end, where no earlier reading has left a cursor
REJECTION = Verdict("auto", "rejection", 0.8)


def catch_up(store: Store, conversation: Conversation, *, turn_has_ended: bool) -> None:
    """Take in what the transcript has gained since it was last read. One that cannot be read is only logged."""
    try:
        _read_new_items(store, conversation, turn_has_ended)
    except (ZmemError, OSError) as error:
        log_error(store.config.log, "reading the transcript", error)


def _read_new_items(store: Store, conversation: Conversation, turn_has_ended: bool) -> None:
    cursor = get_note(store, conversation, "cursor")
    reading = conversation.read_transcript(int(cursor or -FIRST_READ))
    if reading is None:
        return
    failed: list[Item] = []
    is_understood = False
    for item in reading:
        is_understood = True
        if item.kind == "rejection":
            _queue_rejection(store, conversation, item.text)
        elif item.kind == "failure" and item.command:
            failed.append(item)
        elif item.kind == "success" and item.command and failed:
            passing = _command_of(store, conversation, item)
            failed = [each for each in failed[-50:] if not passing.covers(_command_of(store, conversation, each))]
    if failed:
        _note_missed_failures(store, conversation, failed[-10:])
    set_note(store, conversation, "cursor", str(reading.cursor))
    if turn_has_ended and reading.cursor > 0 and not (is_understood or cursor or conversation.agent):
        raise UnknownShape(f"{conversation.host.title}'s transcript shows nothing of a turn that has ended")


def _queue_rejection(store: Store, conversation: Conversation, feedback: str) -> None:
    """Queue what the user typed when they refused a tool call, unless it is one word such as "no"."""
    words = len(feedback.split())
    if words == 0 or (words == 1 and feedback.isascii()):
        return
    note_typed(store, conversation.id, feedback)
    namespace, host = store.project.namespace, conversation.host.name
    capture(store, feedback, namespace, session=conversation.key, host=host, verdict=REJECTION)


def _note_missed_failures(store: Store, conversation: Conversation, failed: list[Item]) -> None:
    """Note each of these failures that no hook has reported."""
    known = Runs(store.state).of_session(conversation.key, OPEN, TOLD, FIXED)
    for item in failed:
        folder = _folder_of(store, conversation, item)
        if not any(
            run.call_id == item.call_id or (run.command == item.command and run.folder in ("", folder)) for run in known
        ):
            errors = error_lines(item.text, or_last=True)
            failures.note_failure(store, conversation.key, item.call_id, item.command, folder, errors)


def _folder_of(store: Store, conversation: Conversation, item: Item) -> str:
    reported = os.path.join(conversation.folder, item.folder)
    return failures.starting_folder(store, conversation.host, item.command, reported)


def _command_of(store: Store, conversation: Conversation, item: Item) -> Command:
    return read_command(item.command).started_in(_folder_of(store, conversation, item))
