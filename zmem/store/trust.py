"""What an agent may write by itself, and what waits for the user's review.

A person, a script and a token are trusted, and never come here. An agent is trusted as far as the user's own words go.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from zmem.model.errors import Refused
from zmem.model.headline import headline_of
from zmem.model.memory import GLOBAL, Memory
from zmem.model.redaction import redact
from zmem.model.stance import reverses, telling_terms
from zmem.model.vouching import Agent, backing_prompt, prompt_against, says_no_more
from zmem.storage.queue import Candidate, new_candidate
from zmem.store.backend import Draft

UNHEARD = "the hooks did not see the user say this"
HELD_AS_STANDING = f"an agent saved a global, pinned or guarding rule, and {UNHEARD}"
HELD_AS_OVERRULING = f"an agent would change what the user said or a check showed, and {UNHEARD}"
RETIREMENT = "retirement"  # the type of a candidate
REACH = ("pinned", "guard", "commands", "files")
TYPED = "typed by the user"
QUOTE_CHARS = 500
_HARMLESS = {"cues", "tags", "entities", "type", "source_ref", "evidence", "provenance"}


def was_held_for_the_user(memory: Memory) -> bool:
    """Return whether a memory is held only because an agent saved it, so that its owner may release it."""
    return memory.held in (HELD_AS_STANDING, HELD_AS_OVERRULING)


def is_standing(memory: Memory) -> bool:
    """Return whether a memory reaches further than one project's index: it is global, pinned or a guard."""
    return memory.namespace == GLOBAL or memory.pinned or memory.guard


def checked_draft(agent: Agent, draft: Draft, old: Memory | None) -> Draft:
    """Return an agent's draft with its provenance, with evidence if the user typed it, and held if it must wait.

    Its namespace, if it gives one, is already resolved.
    """
    fields = {name: value for name, value in draft.fields.items() if value is not None}
    after = _with(old or Memory("", "", "", ""), fields)
    text = f"{fields.get('headline', '')}\n{draft.content}"
    typed = backing_prompt(agent.prompts, text, old.content if old else "")
    fields["provenance"] = provenance(agent, typed, old, fields.get("provenance", ""))
    if after.signal == "user":
        fields["evidence"] = TYPED if typed else ""
    held = draft.held
    if not typed and is_standing(after):
        held = HELD_AS_STANDING
    elif old and old.is_trusted and not _may_replace(agent, old, fields, typed):
        held = HELD_AS_OVERRULING
    return draft._replace(fields=fields, held=held)


def _may_replace(agent: Agent, old: Memory, fields: dict[str, Any], typed: str) -> bool:
    """Return whether the user spoke of a trusted memory, or a newer check overrules what an older one showed."""
    if typed and not telling_terms(typed).isdisjoint(telling_terms(" ".join((old.content, *old.cues)))):
        return True
    return bool(prompt_against(agent.prompts, old)) or (old.signal != "user" and bool(fields.get("evidence")))


def checked_change(agent: Agent, old: Memory, fields: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return the fields of an agent's change in place, and why it must wait for review, if it must."""
    fields = {name: value for name, value in fields.items() if value is not None}
    after = _with(old, fields)
    typed = backing_prompt(agent.prompts, old.content)
    if after.signal == "user" and old.signal != "user":
        fields |= {"evidence": TYPED if typed else "", "provenance": provenance(agent, typed, None)}
    keeps_to_the_text = after.headline == old.headline or (
        says_no_more(after.headline, old.content) and not reverses(old.content, after.headline)
    )
    becomes_global = after.namespace == GLOBAL and old.namespace != GLOBAL
    reaches_further = becomes_global or (after.pinned and not old.pinned) or (after.guard and not old.guard)
    is_strengthened = is_standing(after) and (after.confidence, after.signal) != (old.confidence, old.signal)
    is_users = bool(typed) or (old.is_trusted and old.signal == "user")
    if ((reaches_further or is_strengthened) and not is_users) or (is_standing(after) and not keeps_to_the_text):
        return fields, HELD_AS_STANDING
    if old.is_trusted and (_weakens(old, after) or not keeps_to_the_text) and not prompt_against(agent.prompts, old):
        return fields, HELD_AS_OVERRULING
    return fields, ""


def _weakens(old: Memory, after: Memory) -> bool:
    """Return whether a change would have a memory given less often, or not at all."""
    lost_triggers = (set(old.commands) - set(after.commands)) | (set(old.files) - set(after.files))
    return (
        (old.pinned and not after.pinned)
        or (old.guard and (not after.guard or bool(lost_triggers)))
        or after.namespace not in (old.namespace, GLOBAL)
        or after.confidence < old.confidence
        or (after.signal, after.valid_from) != (old.signal, old.valid_from)
        or after.valid_until not in (old.valid_until, "")
    )


def may_retire(agent: Agent, memory: Memory) -> bool:
    """Return whether an agent may retire a memory without review."""
    return not memory.is_trusted or bool(memory.held) or bool(prompt_against(agent.prompts, memory))


def retirement(agent: Agent, memory: Memory, reason: str) -> Candidate:
    """Return the candidate that asks the user whether a memory should be retired."""
    message = redact(f"retire {memory.short_id}: {headline_of(memory)}")
    evidence = redact(f"An agent asked for this, and {UNHEARD}. Its reason: {reason[:QUOTE_CHARS] or 'none'}")
    details = {"replaces": memory.id, "evidence": evidence, "session": agent.session, "host": agent.host}
    return new_candidate(memory.namespace, RETIREMENT, message, "agent", **details)


def check_restore(agent: Agent, memory: Memory, versions: Sequence[Memory]) -> None:
    """Raise `Refused` if bringing a memory back would give an agent what saving it would not."""
    displaces = any(each.live and each.is_trusted and not prompt_against(agent.prompts, each) for each in versions)
    is_named = any(memory.short_id in prompt for prompt in agent.prompts)
    if (is_standing(memory) or displaces) and not (is_named or backing_prompt(agent.prompts, memory.content)):
        raise Refused(f"only the user can bring {memory.short_id} back: `zmem supersede {memory.short_id} --undo`")


def asks_more(fields: dict[str, Any], stored: Memory) -> bool:
    """Return whether a repeat of a stored text asks for a pin or a guard that it lacks."""
    return any(fields.get(name) and not getattr(stored, name) for name in ("pinned", "guard"))


def provenance(agent: Agent, typed: str, old: Memory | None, given: str = "") -> str:
    """Return where an agent's memory came from, as JSON. Its quote is the prompt that backs it, or the last one."""
    quote = typed or "".join(agent.prompts[-1:])
    facts = {"host": agent.host, "session": agent.session, "branch": agent.branch, "quote": quote[:QUOTE_CHARS]}
    if old:
        facts["replaces"] = old.id  # for a replacement that has to wait for review
    return json.dumps({name: value for name, value in facts.items() if value} | json.loads(given or "{}"))


def _with(memory: Memory, fields: dict[str, Any]) -> Memory:
    """Return the memory as the rules here need to see it after a change. Validation comes later."""
    return memory._replace(**{name: value for name, value in fields.items() if name not in _HARMLESS})
