"""What happens when a session starts."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from zmem.model.errors import ZmemError
from zmem.model.events import Conversation, HostTraits, Response, Start, StartOverflow
from zmem.resources import shell_command
from zmem.session.block import joined
from zmem.session.handoff import finding, note
from zmem.session.housekeeping import keep_house
from zmem.session.notes import DUE_AFTER_COMPACTION, get_note, set_note
from zmem.session.opening import Opening, compose_opening, record_opening
from zmem.session.recall import INDEX_NOTE
from zmem.sources.following.updating import loaded_by_host
from zmem.store import core_rules
from zmem.store.store import Store


def on_start(store: Store, start: Start) -> Response:
    """Return the text that a session starts with, and set off the housekeeping."""
    conversation = start.conversation
    if start.source in ("compact", "clear"):
        store.state.forget_session(store.scope.session_key(conversation.key))
    if get_note(store, conversation, DUE_AFTER_COMPACTION):  # it was closed after a compaction, and is resumed
        set_note(store, conversation, DUE_AFTER_COMPACTION, None)
    core_rules.seed(store.config.core)
    opening = _open(store, start)
    keep_house(store)
    return Response(joined(opening.first, _handoff(store, start) if _handoff_room(store, start) else ""))


def anticipate(store: Store, start: Start) -> None:
    """Record what a session starts with, if its own hook has not yet done so. A prompt then repeats none of it."""
    if not store.state.session_notes(store.scope.session_key(start.conversation.key), INDEX_NOTE):
        _open(store.warning_to(lambda _: None), start)


def start_afresh(store: Store, conversation: Conversation) -> None:
    """Forget what a compacted session was given, and record the opening that it will get again."""
    store.state.forget_session(store.scope.session_key(conversation.key))
    _open(store.warning_to(lambda _: None), Start(conversation, "compact"))


def texts_after_compaction(store: Store, conversation: Conversation) -> tuple[str, str]:
    """Return what the two hooks of a start would give a compacted session."""
    start, quiet = Start(conversation, "compact"), store.warning_to(lambda _: None)
    room, loaded = _handoff_room(store, start), loaded_by_host(store, conversation.loaded_files)
    opening = opening_for(quiet, conversation.host, room, loaded)
    return joined(opening.first, _handoff(store, start) if room else ""), opening.overflow


def _open(store: Store, start: Start) -> Opening:
    """Return what a session starts with, and record that it has it."""
    conversation, loaded = start.conversation, loaded_by_host(store, start.conversation.loaded_files)
    opening = opening_for(store, conversation.host, _handoff_room(store, start), loaded)
    # With no size, they are kept from prompts, and their triggers still fire.
    store.state.mark_seen(store.scope.session_key(conversation.key), dict.fromkeys(loaded, 0))
    record_opening(store, conversation.key, opening)
    return opening


def on_start_overflow(store: Store, start: StartOverflow) -> Response:
    """Return the index if the first hook of the start has no room for it. That hook tells the user of any trouble."""
    conversation = start.conversation
    quiet = store.warning_to(lambda _: None)
    room, loaded = _handoff_room(store, start), loaded_by_host(store, start.conversation.loaded_files)
    return Response(opening_for(quiet, conversation.host, room, loaded).overflow)


def opening_for(store: Store, host: HostTraits, reserved: int = 0, loaded: Collection[str] = ()) -> Opening:
    """Return what a session of this host starts with, and record nothing."""
    usage = host.usage.format(command=shell_command(store.config.env.get("PATH", "")), saver=host.saver)
    return compose_opening(store, usage, host.reader, more_rules=_agents_file(store), reserved=reserved, loaded=loaded)


def _handoff_room(store: Store, start: Start | StartOverflow) -> int:
    """Return the bytes that are kept for a hand-off.

    Both hooks of a start must agree, so it is the most that one takes.
    """
    room = note.MAX_BYTES if start.source == "compact" else finding.LINE_BYTES
    return room if room < store.config.number("ctx_budget") / 2 else 0


def _handoff(store: Store, start: Start) -> str:
    """Return the session's own note after a compaction, or for a new session, a line about the last unfinished one."""
    conversation = start.conversation
    with suppress(ZmemError):  # the opening reports a broken store
        if start.source == "compact":
            return finding.own_note(store, conversation)
        if start.source not in ("resume", "fork") and store.config.flag("last_session_line"):
            return finding.opening_line(store, conversation)
    return ""


def _agents_file(store: Store) -> str:
    """Return the project's AGENTS.md if the user has asked for it. Hosts usually load it themselves."""
    is_asked_for = store.config.text("tier0") == "zmem" and not store.grant
    path = store.project.root / "AGENTS.md"
    return core_rules.rules(path) if is_asked_for and path.resolve().is_relative_to(store.project.root) else ""
