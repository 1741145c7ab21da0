"""Telling whether a memory already says what the user typed."""

from __future__ import annotations

import re

from zmem.model.memory import Memory
from zmem.model.similarity import disagree
from zmem.model.stance import telling_terms
from zmem.model.terms import bare, terms
from zmem.model.text import one_line


def quotes(memory: Memory, message: str) -> bool:
    """Return whether a memory was saved in answer to this message."""
    quote = memory.facts.get("quote", "")
    return bool(quote) and one_line(message).startswith(one_line(quote))


def restates(memory: Memory, message: str) -> bool:
    """Return whether a memory was saved from a message and bears on it, or says the same in most of its words."""
    if quotes(memory, message):
        shared = telling_terms(memory.facts["quote"]) & telling_terms(memory.content)
        return bool(memory.evidence) or len(shared) > 1
    typed = set(map(bare, terms(message))) - set(terms("remember"))
    said = set(map(bare, terms(memory.content)))
    if len(typed & said) <= 0.7 * len(typed):
        return False
    rule = re.sub(r"(?i)^(?:no|nope|nein|remember)\s*[,.:!-]+", "", message)
    return not (said <= typed and disagree(rule, memory.content))  # the same words may say the opposite
