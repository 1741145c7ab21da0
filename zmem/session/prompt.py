"""What happens at a prompt: a correction is queued, and memories are recalled."""

from __future__ import annotations

import re
from contextlib import suppress

from zmem.model.errors import ZmemError
from zmem.model.events import Conversation, Prompt, Response
from zmem.session.block import joined
from zmem.session.notes import get_note, set_note
from zmem.session.recall import inject
from zmem.store.corrections import capture, verdict_on
from zmem.store.store import Store
from zmem.system.log import log_error

SAVE_NOW = (
    "zmem: the user asks you to remember this. Save it now with {saver}, with signal user, 3 to 5 cues, and the source "
    "ref candidate:{id}. Leave out secrets and <private> text."
)
ASSENT = r"(?:(?:yes|yeah|yep|sure|ok|okay|please|do it|do that|do so|go ahead|go for it|proceed|ja)\W*)+"
TAIL_BYTES = 256 << 10


def on_prompt(store: Store, prompt: Prompt) -> Response:
    """Return the memories for a prompt, and the request to save it if the user asked to remember something."""
    conversation = prompt.conversation
    request = _capture_correction(store, prompt)
    if not conversation.agent and get_note(store, conversation, "task"):
        set_note(store, conversation, "task", None)  # it was for a subagent that the user did not allow to start
    try:
        notes = inject(store, _accepted_offer(prompt) or prompt.text, conversation.key, store.recall_filter()).text
    except Exception as error:  # it must not cost the request, or what the user is to be told
        log_error(store.config.log, "hook recall", error)
        notes = ""
    return Response(joined(notes, request))


def _capture_correction(store: Store, prompt: Prompt) -> str:
    """Queue the prompt if it is a correction, and return what to ask of the agent.

    This needs only the queue, so a store that is locked or broken loses no correction.
    """
    conversation = prompt.conversation
    if conversation.agent:
        return ""
    namespace = store.project.namespace
    try:
        queued = capture(store, prompt.text, namespace, session=conversation.key, host=conversation.host.name)
    except Exception as error:
        log_error(store.config.log, "capturing a correction", error)
        if notice := not_kept(prompt.text, error):
            store.warn(notice)
        return ""
    if not queued or queued["type"] != "explicit" or store.is_cut_off(queued["namespace"]):
        return ""
    return SAVE_NOW.format(saver=conversation.host.saver, id=queued["id"][:8])


def not_kept(prompt: str, error: Exception) -> str:
    """Return what to tell the user when an error kept a prompt out of the queue. Empty for an ordinary prompt."""
    if not prompt:
        return ""
    cause = error if isinstance(error, (ZmemError, OSError)) else f"{type(error).__name__}; see zmem-bg.log"
    try:
        verdict = verdict_on(prompt)
    except Exception:  # the classifier may be the very thing that failed
        return f"if this was a correction, it was not kept: {cause}"
    if not verdict:
        return ""
    what = "request to remember" if verdict.type == "explicit" else "correction"
    return f"this {what} was not kept: {cause}"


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
