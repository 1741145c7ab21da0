"""Which note a session gets, and when."""

from __future__ import annotations

from pathlib import Path

from zmem.model import clock
from zmem.model.errors import NotFound
from zmem.model.escaping import escape_for_prompt
from zmem.model.events import Conversation
from zmem.model.stance import telling_terms
from zmem.model.text import one_line
from zmem.session.handoff.going_on import (
    asks_to_go_on,
    may_ask_to_go_on,
    names_another_session,
    speaks_of_earlier_work,
    subject_of,
)
from zmem.session.handoff.note import Note, written
from zmem.session.handoff.recording import record_transcript
from zmem.session.handoff.sentences import is_request
from zmem.storage.handoffs import Header
from zmem.store.store import Store
from zmem.system.git_head import head_of

CONSIDERED = 12  # of a project's sessions, the newest
JUST_COMPACTED = 600  # seconds
LINE = (
    'An earlier session ({place}) is unfinished: "{goal}". Only if the user wants to go on with it, read its note: '
    "`zmem episodes {id}`, or zmem's tool `handoff`.{others}"
)
LINE_BYTES = 600


def notes_of_project(store: Store, except_for: str = "") -> list[Note]:
    """Return the project's notes, best first: this branch, this checkout, the unfinished, and then the newest."""
    headers = [] if store.grant else store.handoffs.headers(store.local().namespace_aliases(), CONSIDERED)
    wanted = (each for each in headers if each.session != except_for and each.state != "continued")
    notes = [note for note in (note_of(store, header) for header in wanted) if note.requests]
    branch = _now(store)[0] if notes else ""
    return sorted(
        notes, key=lambda note: (note.header.branch != branch, not _is_here(store, note), not note.is_unfinished)
    )


def opening_line(store: Store, conversation: Conversation) -> str:
    """Return one line about the last unfinished session of this checkout or branch, if there is one."""
    notes = [note for note in notes_of_project(store, conversation.id) if note.is_unfinished]
    if not (notes and _may_be_taken_over(store, notes[0])):
        return ""
    others = f" {len(notes) - 1} more are unfinished; the note names them." if len(notes) > 1 else ""
    line = LINE.format(place=notes[0].place, goal=notes[0].goal, id=notes[0].id, others=others)
    return one_line(escape_for_prompt(line))


def own_note(store: Store, conversation: Conversation) -> str:
    """Return a session's own note, after a compaction. Some hosts give the session a new id then."""
    record_transcript(store, conversation, state="working")
    headers = [] if store.grant else store.handoffs.headers(store.local().namespace_aliases(), CONSIDERED)
    own = [header for header in headers if header.session == conversation.id and store.handoffs.entries(header.session)]
    if not own and conversation.host.renames_sessions:
        recent = (each for each in headers if each.at >= clock.now(-JUST_COMPACTED) and each.session != conversation.id)
        own = [header for header in recent if header.host == conversation.host.name][:1]
        for header in own:
            store.handoffs.take_over(header.session, conversation.id)
    return written(note_of(store, own[0]._replace(state="stopped")), _now(store)) if own else ""


def note_for_prompt(store: Store, conversation: Conversation, prompt: str) -> str:
    """Return the note of the session that a prompt asks to go on with, and make it this session's own."""
    names_session = names_another_session(prompt)
    is_plain_request = names_session or speaks_of_earlier_work(prompt)
    if not (is_plain_request or may_ask_to_go_on(prompt)):
        return ""
    if not (names_session or _has_no_work_yet(store, conversation.id)):
        return ""
    notes = notes_of_project(store, conversation.id)
    takeable = [note for note in notes if _may_be_taken_over(store, note)]
    if not takeable:
        return ""
    named = subject_of(prompt)  # the prompt may name one of several; otherwise their order decides
    note = max(takeable, key=lambda each: len(named & telling_terms(each.goal)))
    about = telling_terms(" ".join((note.goal, *note.requests[-3:], *note.texts("task"), *note.texts("reply"))))
    if not (is_plain_request or asks_to_go_on(store, prompt, about)):
        return ""
    if conversation.id:
        store.handoffs.take_over(note.header.session, conversation.id)
    return _with_others(store, note, notes)


def _has_no_work_yet(store: Store, session: str) -> bool:
    """Return whether a session has had no request of its own, so that a bare "continue" can only mean another's."""
    entries = store.handoffs.entries(session)
    return all(entry.kind == "reply" or (entry.kind == "said" and not is_request(entry.text)) for entry in entries)


def note_to_go_on_with(store: Store) -> str:
    """Return the note of the last session here, other than the caller's own. Raises `NotFound` if there is none."""
    notes = notes_of_project(store, store.scope.agent.session if store.scope.agent else "") if store.is_on() else []
    if not notes:
        raise NotFound("no earlier session of this project has a note")
    return _with_others(store, notes[0], notes)


def find_note(store: Store, prefix: str) -> Note | None:
    """Return the note of the session whose episode's id, or own id, starts so. A caller from the network gets none."""
    headers = [] if store.grant or len(prefix) < 4 else store.handoffs.headers()
    for header in headers:
        is_meant = header.session.startswith(prefix) or Note(header, ()).id.startswith(prefix)
        if is_meant and store.is_on(header.namespace, header.checkout):
            return note_of(store, header)
    return None


def shown(store: Store, note: Note) -> str:
    """Return a note as text, saying whether its checkout has moved since."""
    return written(note, head_of(Path(note.header.checkout)) if note.header.head else None)


def _with_others(store: Store, note: Note, notes: list[Note]) -> str:
    return written(note, _now(store), [each for each in notes if each is not note and each.is_unfinished])


def note_of(store: Store, header: Header) -> Note:
    """Return the note of the session with this header."""
    return Note(header, store.handoffs.entries(header.session))


def _now(store: Store) -> tuple[str, str]:
    """Return the checkout's present branch and commit."""
    return head_of(store.project.root) if store.project.in_git else ("", "")


def _is_here(store: Store, note: Note) -> bool:
    return note.header.checkout == str(store.project.root)


def _may_be_taken_over(store: Store, note: Note) -> bool:
    """Return whether a session worked in this checkout, or on this branch in another."""
    return _is_here(store, note) or note.header.branch == _now(store)[0] != ""
