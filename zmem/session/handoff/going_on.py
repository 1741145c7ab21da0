"""Telling whether a prompt asks to go on with earlier work."""

from __future__ import annotations

import re

from zmem.model.stance import telling_terms
from zmem.store.store import Store

READ_CHARS = 400
# These can only be about an earlier session, whatever else the prompt says.
_EARLIER_WORK = (
    r"(?i)\b(?:where|from where) (?:\w+ ){1,4}(?:left (?:it )?off|stopped|ended|got to)\b|\bwhere (?:were|was"
    r"|are) (?:we|i|you)(?: at)?\W*$"
    r"|\bwhat (?:were|was) (?:we|i|you) (?:doing|working on|up to)\b|\bhand.?off note\b"
    r"|\b(?:continue|resume|finish|pick up|carry on with|take over)\b(?: \w+){0,5} (?:last|previous|earlier|other"
    r"|yesterday.?s) "
    r"(?:session|conversation|chat|agent|time)\b|\b(?:continue|finish|pick up) what \w+(?: \w+)? (?:started|began"
    r"|was doing|were doing)\b"
)
_GOING_ON = (
    r"(?i)\b(?:continu\w*|resum\w*|proceed|carry on|go on|go ahead|keep (?:going|at it|working)|pick (?:\w+ ){0,3}up"
    r"|finish\w*"
    r"|wrap (?:\w+ )?up|take over|back to|onwards?|next|the rest|left|remaining|catch me up|status"
    r"|weiter\w*|fortfahren|sig(?:ue|amos|a)|prossig\w*|retom\w*|repren\w*|продолж\w*|дальше|devam|kontynuuj\w*"
    r"|lanjut\w*)\b"
    r"|继续|繼續|接着|続き|続け|再開|계속|이어서"
)
_FILLER = telling_terms(
    """work working task job thing stuff step item part yesterday today earlier last previous session time morning night
    back plan list todo implementation implement start started hi hey hello good great alright right well lets let
    claude codex gemini agent mach machen wir wo waren vamos pode favor donde onde paramos trabalho trabajo давай работу
    пожалуйста 吧 工作 上次 请 ください お願いします して から を 해 해줘"""
)
_EXAMPLES = (
    "continue where we left off",
    "let's get back to what we were doing",
    "what is left to do?",
    "finish the unfinished work from last time",
    "remind me where things stand",
)
LIKE_AN_EXAMPLE = 0.55  # the cosine
FEW_TERMS = 3
SHORT = 100  # characters


def speaks_of_earlier_work(prompt: str) -> bool:
    """Return whether a prompt asks for an earlier session's work in so many words."""
    return bool(re.search(_EARLIER_WORK, prompt[:READ_CHARS]))


def subject_of(prompt: str) -> frozenset[str]:
    """Return the terms of a prompt that are not about going on."""
    return telling_terms(re.sub(_GOING_ON, " ", prompt[:READ_CHARS])) - _FILLER


def may_ask_to_go_on(prompt: str) -> bool:
    """Return whether a prompt is worth comparing with the notes: it has a word for going on, or hardly any subject."""
    if len(prompt) > READ_CHARS:
        return False
    return bool(re.search(_GOING_ON, prompt)) or (len(prompt) <= SHORT and len(subject_of(prompt)) <= FEW_TERMS)


def asks_to_go_on(store: Store, prompt: str, about: frozenset[str]) -> bool:
    """Return whether a session's first request asks to go on with the work that has the terms `about`."""
    first = re.split(r"[.!?;\n]\s|, (?:but|and) ", prompt.strip())[0]
    own = subject_of(first)
    if re.search(_GOING_ON, first):
        return len(own - about) <= min(1, len(own & about)) or (not first.isascii() and len(first) <= 16)
    return len(prompt) <= SHORT and len(own) <= FEW_TERMS and _is_like_an_example(store, prompt)


def _is_like_an_example(store: Store, prompt: str) -> bool:
    embedded = store.vector_search.probe([prompt, *_EXAMPLES]) if prompt.isascii() else None
    return bool(embedded and (embedded.vectors[1:] @ embedded.vectors[0]).max() >= LIKE_AN_EXAMPLE)
