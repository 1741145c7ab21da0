"""Small values that a session keeps from one hook to the next."""

from __future__ import annotations

from zmem.model.events import Conversation
from zmem.store.store import Store

DUE_AFTER_COMPACTION = "due after compaction"  # the parts of the opening that a session is yet to get again


def get_note(store: Store, conversation: Conversation, key: str) -> str:
    """Return the value that a session has under a key, or an empty string."""
    return "".join(value for _, value in store.state.session_notes(conversation.key, key))


def set_note(store: Store, conversation: Conversation, key: str, value: str | None) -> None:
    """Replace the value that a session has under a key. None removes it."""
    store.state.push(conversation.key, key, value, alone=True)
