"""Learning from a prompt: queueing a correction, and asking the agent, which can judge, to save it if it will last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from zmem.model.errors import ZmemError
from zmem.model.escaping import escape_for_prompt
from zmem.model.events import Prompt
from zmem.model.headline import headline_of
from zmem.model.memory import Memory
from zmem.model.text import one_line
from zmem.search.ranking import Hit
from zmem.storage.queue import Candidate
from zmem.store.corrections import capture, may_last, verdict_on
from zmem.store.store import Store
from zmem.system.log import log_error

SAVE_NOW = (
    "zmem: the user asks you to remember this. Save it now with {saver}, with signal user, a headline, 3 to 5 cues, "
    "and the source ref candidate:{id}. Leave out secrets and <private> text."
)
SAVE_IF_LASTING = (
    "zmem: if this message gives a rule, preference or fact that will still matter in later sessions, save it now with "
    "{saver} (signal user, in the user's terms, with a headline and cues); if it is only about the task at hand, do "
    "not."
)
REPLACE = ' If it overturns the memory {id} ("{headline}"), replace that: save the new rule with replaces {id}.'
REPEATED = (
    'zmem: the user has had to repeat the memory {id} ("{headline}"). Follow it now. If it is about a command or a '
    "file, save it again with that trigger and as a guard, so that it comes in time. If the message adds to it, "
    "replace it."
)
COMPARED = 3
REVERSAL_MARGIN = -7.0  # a correction that rejects what a memory asks for needs to match it only weakly


class Bearing(NamedTuple):
    """The stored memory that a correction is about."""

    memory: Memory
    is_repeat: bool  # it says the same again; otherwise it may overturn it


def learn_from(store: Store, prompt: Prompt, hits: Sequence[Hit]) -> str:
    """Queue a prompt if it is a correction, and return what to ask of the agent. `hits` are its best matches.

    Queueing needs nothing but the queue, so a store that is locked or broken loses no correction.
    """
    conversation = prompt.conversation
    if conversation.agent:
        return ""
    try:
        if not may_last(prompt.text):
            return ""
        bearing = bearing_of(prompt.text, hits)
        queued = _queue(store, prompt, bearing)
    except Exception as error:
        log_error(store.config.log, "capturing a correction", error)
        if notice := not_kept(prompt.text, error):
            store.warn(notice)
        return ""
    if store.is_cut_off(store.project.namespace):
        return ""
    return _request(conversation.host.saver, queued, bearing)


def bearing_of(text: str, hits: Sequence[Hit]) -> Bearing | None:
    """Return the stored memory that a prompt is about, if there is one.

    Any prompt may overturn a memory. Only one that is surely a correction can repeat a memory, or be about one merely
    because it matches well.
    """
    from zmem.model.stance import repeats, reverses

    near = [hit for hit in hits[:COMPARED] if hit.margin >= REVERSAL_MARGIN and hit.matched]
    is_correction = bool(near and verdict_on(text))
    for hit in near:
        if is_correction and repeats(hit.memory.content, text):
            return Bearing(hit.memory, is_repeat=True)
    about = [hit for hit in near if reverses(hit.memory.content, text)]
    if is_correction and not about:
        about = [hit for hit in near if hit.margin >= 0]
    return Bearing(about[0].memory, is_repeat=False) if about else None


def _queue(store: Store, prompt: Prompt, bearing: Bearing | None) -> Candidate | None:
    """Queue a correction. One that repeats a memory is counted for `zmem report`, and queued only if asked for."""
    conversation, namespace = prompt.conversation, store.project.namespace
    if bearing and bearing.is_repeat:
        store.state.count_activity(namespace, [bearing.memory.id], "repeated")
        verdict = verdict_on(prompt.text)
        if not (verdict and verdict.type == "explicit"):
            return None
    disputed = bearing.memory.id if bearing and not bearing.is_repeat else ""
    return capture(
        store, prompt.text, namespace, session=conversation.key, host=conversation.host.name, disputes=disputed
    )


def _request(saver: str, queued: Candidate | None, bearing: Bearing | None) -> str:
    """Return the sentence or two that ask the agent to save, to replace, or to follow what is saved already."""
    if queued and queued["type"] == "explicit":
        request = SAVE_NOW.format(saver=saver, id=queued["id"][:8])
    else:
        request = SAVE_IF_LASTING.format(saver=saver)
    if not bearing or (bearing.is_repeat and queued):
        return request
    named = {"id": bearing.memory.short_id, "headline": one_line(escape_for_prompt(headline_of(bearing.memory)))}
    return REPEATED.format(**named) if bearing.is_repeat else request + REPLACE.format(**named)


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
