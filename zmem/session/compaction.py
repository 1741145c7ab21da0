"""Giving a session its opening again, in a host that announces a compaction but takes no text after it."""

from __future__ import annotations

from zmem.model.escaping import size
from zmem.model.events import Compaction, Conversation, Response
from zmem.session.block import joined
from zmem.session.notes import DUE_AFTER_COMPACTION, get_note, set_note
from zmem.store.store import Store

PARTS = ("first", "overflow")  # the two texts of a start


def on_compaction(store: Store, event: Compaction) -> Response:
    """Note that the opening is due. The session can now get each memory again, except those that the opening has."""
    from zmem.session.start import start_afresh

    conversation = event.conversation
    if not conversation.agent:
        start_afresh(store, conversation)
        set_note(store, conversation, DUE_AFTER_COMPACTION, None)
        for part in PARTS:
            store.state.push(conversation.key, DUE_AFTER_COMPACTION, part)
    return Response()


def with_due_opening(store: Store, conversation: Conversation, response: Response) -> Response:
    """Return a response with each part of the opening that is due and fits beside it. Any other waits."""
    if not get_note(store, conversation, DUE_AFTER_COMPACTION):
        return response
    from zmem.session.start import texts_after_compaction

    texts, given = dict(zip(PARTS, texts_after_compaction(store, conversation))), ""

    def fits(part: str) -> bool:
        return size(joined(given, texts[part], response.context)) <= store.config.number("ctx_budget")

    while part := store.state.pop(conversation.key, DUE_AFTER_COMPACTION, fits):
        given = joined(given, texts[part])
    return response._replace(context=joined(given, response.context))
