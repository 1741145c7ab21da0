"""Telling the words that a person typed from what a host puts into a prompt."""

from __future__ import annotations

from zmem.model.json_values import Record, text_of
from zmem.model.text import encodable

HOST_WRITTEN = (
    "<task-notification>",
    "<command-",
    "<local-command-",
    "<system-reminder>",
    "<bash-",
    "[Request interrupted",
)


def typed_words(prompt: str) -> str:
    """Return the prompt, or an empty string if the host wrote it."""
    return "" if prompt.lstrip().startswith(HOST_WRITTEN) else encodable(prompt)


def typed_by_user(payload: Record) -> str:
    """Return what the user typed, given a prompt hook's payload. A subagent's prompts come from its parent."""
    return "" if payload.get("agent_id") else typed_words(text_of(payload.get("prompt")))
