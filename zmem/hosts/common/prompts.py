"""Telling the words that a person typed from what a host or an editor puts into a prompt."""

from __future__ import annotations

import re

from zmem.model.json_values import Record, text_of
from zmem.model.text import encodable

OWN_REQUEST = "zmem: `"  # what zmem asks at the end of a turn, which some hosts send as the user's next prompt
HOST_WRITTEN = ("<task-notification>", "<command-", "<local-command-", "<bash-", "[Request interrupted", OWN_REQUEST)
MOST_WRAPPERS = 50
# Hosts name their wrappers with a hyphen or an underscore, which no element of HTML has.
_OPENING_TAG = r"\s*<([a-z][a-z0-9]*[-_][\w-]{1,60})(?:\s[^<>]{0,500})?>"
# Past the start, only a name that speaks of context is taken for a host's: the user may have pasted a web component.
_CONTEXT_TAG = r"<((?:system|ide|hook|environment|additional|memory)[-_][\w-]{1,60})(?:\s[^<>]{0,500})?>"
_REQUEST_HEADING = r"(?m)^#+ My request for \w+:"  # an editor lists its open files above this line


def typed_words(prompt: str) -> str:
    """Return a prompt without the blocks that a host put around it, or an empty string if the host wrote all of it."""
    text = encodable(prompt)
    if "<" in text:
        text = _without_wrappers(text)
    if text.lstrip().startswith("#") and (heading := re.search(_REQUEST_HEADING, text)):
        text = text[heading.end() :]
    return "" if text.lstrip().startswith(HOST_WRITTEN) else text.strip()


def typed_by_user(payload: Record) -> str:
    """Return what the user typed, given a prompt hook's payload. A subagent's prompts come from its parent."""
    return "" if payload.get("agent_id") else typed_words(text_of(payload.get("prompt")))


def without_hook_context(output: str) -> str:
    """Return a tool's output without what a hook added to its end."""
    own, opening, added = output.rpartition("\n\n<hook_context>")
    return own if opening and added.rstrip().endswith("</hook_context>") else output


def _without_wrappers(text: str) -> str:
    for _ in range(MOST_WRAPPERS):
        if text.lstrip().startswith(HOST_WRITTEN):
            break
        tag = re.match(_OPENING_TAG, text) or re.search(_CONTEXT_TAG, text)
        if not tag:
            break
        _, closing, rest = text[tag.end() :].partition(f"</{tag[1]}>")
        if not closing:
            return "" if re.match(_CONTEXT_TAG, text.lstrip()) else text
        text = text[: tag.start()] + rest
    return text
