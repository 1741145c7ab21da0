"""The prompt hook: capture a correction, and recall."""

from __future__ import annotations

import re

from zmem.hosts.claude import HOST_WRITTEN
from zmem.hosts.history import Record, text_of
from zmem.model.errors import ZmemError
from zmem.session.call import Call
from zmem.session.injection import inject
from zmem.store.corrections import capture, verdict_on
from zmem.system.log import log_error

SAVE_NOW = (
    "zmem: the user asks you to remember this. Save it now with {saver}, with signal user, 3 to 5 cues, and the source "
    "ref candidate:{id}. Leave out secrets and <private> text."
)
_ASSENT = r"(?:(?:yes|yeah|yep|sure|ok|okay|please|do it|do that|do so|go ahead|go for it|proceed|ja)\W*)+"


def recall(call: Call) -> str:
    prompt, store = call.text("prompt"), call.store
    if prompt.lstrip().startswith(HOST_WRITTEN):
        return ""
    request = capture_correction(call)
    if call.note("task") and not call.text("agent_id"):  # of a subagent that the user did not allow to start
        call.set_note("task", None)
    try:
        notes = inject(store, _offer(call) or prompt, call.session, store.recall_filter()).text
    except Exception as error:  # it must not cost the request, or what the user is to be told
        log_error(store.config.log, "hook recall", error)
        notes = ""
    return "\n".join(filter(None, (notes, request)))


def capture_correction(call: Call) -> str:
    """It needs only the queue, so a store that is locked or broken loses no correction."""
    prompt, store = call.text("prompt"), call.store
    if call.text("agent_id") or prompt.lstrip().startswith(HOST_WRITTEN):
        return ""
    try:
        queued = capture(store, prompt, store.project.namespace, session=call.session, host=call.host.name)
    except Exception as error:
        log_error(store.config.log, "capturing a correction", error)
        store.warn(*filter(None, [not_kept(call.payload, error)]))
        return ""
    if not queued or queued["type"] != "explicit" or store.is_cut_off(queued["namespace"]):
        return ""
    return SAVE_NOW.format(saver=call.host.saver, id=queued["id"][:8])


def not_kept(payload: Record, error: Exception) -> str:
    """Return what to tell the user when an error kept a prompt out of the queue. Empty for an ordinary prompt."""
    prompt = text_of(payload.get("prompt"))
    if payload.get("agent_id") or prompt.lstrip().startswith(HOST_WRITTEN):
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


def _offer(call: Call) -> str:
    """For "do it": the question with which the agent's last reply ended."""
    prompt = call.text("prompt").strip().lower()
    if len(prompt) > 30 or not re.fullmatch(_ASSENT, prompt):
        return ""
    reply = ["", *(event.text for event in call.recent_events() if event.kind == "reply")][-1].strip(" \n*")
    return re.split(r"[.!] |\n", reply[-500:])[-1] if reply.endswith("?") else ""
