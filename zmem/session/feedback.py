"""Recording the user's verdict on what was injected."""

from __future__ import annotations

from zmem.model.errors import Refused
from zmem.model.memory import Memory
from zmem.model.redaction import strip_private
from zmem.model.text import one_line
from zmem.session.decision_log import decisions_for
from zmem.storage.tables import Feedback
from zmem.store.store import Store
from zmem.store.validation import redacted_text

MAX_PROMPT = 1000
READ_CHARS = 40_000  # of a prompt: far past the cut, so that the cut hides no secret's shape
MAX_CUE = 300


def give_feedback(store: Store, memory_id: str, verdict: str, prompt: str | None = None) -> tuple[Memory, str]:
    """Record a verdict on a memory for a prompt, and return the memory and the prompt.

    `verdict` is useful, wrong or missed. Missed also makes the prompt a cue.
    """
    memory = store.get(memory_id)
    prompt = strip_private(prompt or _logged_prompt(store, memory, verdict))[:READ_CHARS]
    prompt = redacted_text("prompt", prompt, store.warn, READ_CHARS)[:MAX_PROMPT]
    if not prompt:
        raise Refused("the prompt is empty")
    if verdict == "missed":
        memory = store.edit(memory.id, cues=(*memory.cues, one_line(prompt)[:MAX_CUE]))
    store.add_feedback(Feedback(memory.id, prompt, verdict != "wrong"))
    return memory, prompt


def _logged_prompt(store: Store, memory: Memory, verdict: str) -> str:
    """Return the prompt that a verdict is about, if the user named none.

    That is the last prompt that got the memory, or else nearly did. For a missed memory it is this project's last
    prompt.
    """
    decisions = decisions_for(store)
    if verdict == "missed":
        names = store.namespace_aliases()
        prompts = [each.prompt for each in decisions if each.kind == "prompt" and each.namespace in names]
    else:
        rows = [(row, each.prompt) for each in decisions for row in each.memories if row["id"] == memory.id]
        prompts = [prompt for _, prompt in sorted(rows, key=lambda pair: not pair[0]["injected"])]
    if not prompts:
        raise Refused(f"no recent prompt concerns {memory.short_id}; name one with --prompt")
    return prompts[0]
