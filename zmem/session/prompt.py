"""What happens at a prompt: a correction is queued, and memories are recalled."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from zmem.model.errors import ZmemError
from zmem.model.escaping import size
from zmem.model.events import Conversation, Prompt, Response
from zmem.search.ranking import Hit
from zmem.session.agents import note_typed
from zmem.session.block import joined
from zmem.session.handoff.recording import record_prompt
from zmem.session.injection import matches_for
from zmem.session.learning import learn_from
from zmem.session.notes import get_note, set_note
from zmem.session.recall import RANKED, inject_matches
from zmem.store.store import Store
from zmem.system.log import log_error

# A prompt that only says yes.
ASSENT = r"(?:(?:yes|yeah|yep|sure|ok|okay|please|do it|do that|do so|go ahead|go for it|proceed|ja)\W*)+"
TAIL_BYTES = 256 << 10


def on_prompt(store: Store, prompt: Prompt) -> Response:
    """Return the memories for a prompt, and the request to save it if it may be a lasting correction.

    A failure of recall costs neither the correction nor the request.
    """
    conversation = prompt.conversation
    if not conversation.agent:
        note_typed(store, conversation.id, prompt.text)
        if get_note(store, conversation, "task"):
            set_note(store, conversation, "task", None)  # it was for a subagent that the user did not allow to start
    if prompt.start:
        from zmem.session.start import anticipate

        with _logging_errors(store):
            anticipate(store, prompt.start)
    handoff = ""
    if not conversation.agent:
        with _logging_errors(store):
            handoff = _handoff(store, prompt)
    query = _accepted_offer(prompt) or prompt.text
    hits: list[Hit] = []
    with _logging_errors(store):
        hits = matches_for(store, query, store.recall_filter(), RANKED)
    request = learn_from(store, prompt, hits)
    notes = ""
    with _logging_errors(store):
        room = store.config.number("ctx_budget") - size(joined(handoff, request))
        notes = inject_matches(store, query, hits, conversation.key, store.recall_filter(), "prompt", room).text
    return Response(joined(handoff, notes, request))


def _handoff(store: Store, prompt: Prompt) -> str:
    """Add a prompt to its session's note, and return an earlier session's note if it asks to go on with that."""
    conversation, note = prompt.conversation, ""
    earlier = [] if store.grant else store.handoffs.headers(limit=2)  # enough to tell if another session has one
    if any(header.session != conversation.id for header in earlier):
        from zmem.session.handoff.finding import note_for_prompt

        note = note_for_prompt(store, conversation, prompt.text)
    record_prompt(store, conversation, prompt.text)
    return note


@contextmanager
def _logging_errors(store: Store) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_error(store.config.log, "hook recall", error)


def _accepted_offer(prompt: Prompt) -> str:
    """Return the question with which the agent's last reply ended, if the prompt only says yes to it."""
    text = prompt.text.strip().lower()
    if len(text) > 30 or not re.fullmatch(ASSENT, text):
        return ""
    reply = _last_reply(prompt.conversation).strip(" \n*")
    return re.split(r"[.!] |\n", reply[-500:])[-1] if reply.endswith("?") else ""


def _last_reply(conversation: Conversation) -> str:
    """Return the agent's last reply, or an empty string if the transcript cannot be read."""
    reply = ""
    with suppress(ZmemError, OSError):
        for item in conversation.read_transcript(-TAIL_BYTES) or ():
            if item.kind == "reply":
                reply = item.text
    return reply
