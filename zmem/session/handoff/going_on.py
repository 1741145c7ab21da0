"""Telling whether a prompt asks to go on with earlier work."""

from __future__ import annotations

import re

from zmem.model.stance import telling_terms
from zmem.store.store import Store

READ_CHARS = 400
_AGENTS = r"claude|codex|gemini|copilot|cursor|opencode|hermes|(?:last|previous|earlier|other) (?:session|chat|agent)"
_STOPPED = r"(?:\w+ ){0,2}(?:left (?:it )?off|stopped|ended|got to)\b"
# The start of a request to go on. In "make the editor resume the last session", the verb is no such request.
_GO_ON_WITH = (
    r"(?:^\W*|[.,;:!?\n] *|\b(?:please|let.?s|and|now|then|just|ok|okay|you|we|(?:want|like|need) to) )"
    r"(?:continue|resume|finish|pick up|carry on with|take over)\b"
)
# These can only mean another session, whatever else the prompt says.
_ANOTHER_SESSION = (
    r"\bhand.?off note\b",
    rf"\bwhere (?:the )?(?:{_AGENTS}) {_STOPPED}",
    rf"{_GO_ON_WITH} what (?:the )?(?:{_AGENTS}) (?:started|began|was doing)\b",
    rf"{_GO_ON_WITH}(?: \w+){{0,5}} (?:last|previous|earlier|other|yesterday.?s) (?:session|conversation|chat|agent)\b",
)
# These mean earlier work too, but in a session that has work of its own they mean that.
_EARLIER_WORK = (
    rf"\bwhere (?:we|i|you) {_STOPPED}",
    r"\bwhere (?:were|was|are) (?:we|i|you)(?: at)?\W*$",
    r"\bwhat (?:were|was) (?:we|i|you) (?:doing|working on|up to)\b",
    rf"{_GO_ON_WITH}(?: \w+){{0,5}} last time\b",
    rf"{_GO_ON_WITH} what \w+(?: \w+)? (?:started|began|was doing|were doing)\b",
)
# Words for going on: in English, in other languages that have spaces, and in those that have none.
_GOING_ON = (
    r"(?i)\b(?:continu\w*|resum\w*|proceed|carry on|go on|go ahead|keep (?:going|at it|working)"
    r"|pick (?:\w+ ){0,3}up|finish\w*|wrap (?:\w+ )?up|take over|back to|onwards?"
    r"|next|the rest|left|remaining|catch me up|status"
    r"|weiter\w*|fortfahren|sig(?:ue|amos|a)|prossig\w*|retom\w*|repren\w*"
    r"|продолж\w*|дальше|devam|kontynuuj\w*|lanjut\w*)\b"
    r"|继续|繼續|接着|続き|続け|再開|계속|이어서"
)
# Words that come with a request to go on, and name no subject.
_FILLER = telling_terms(
    """work working task job thing stuff step item part yesterday today earlier last previous session time morning night
    back off plan list todo implementation implement start started hi hey hello good great alright right well lets let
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
SHORT, SHORT_IN_OTHER_SCRIPTS = 100, 16  # characters


def names_another_session(prompt: str) -> bool:
    """Return whether a prompt asks in so many words for the work of a session other than its own."""
    return bool(re.search("|".join(_ANOTHER_SESSION), prompt[:READ_CHARS], re.IGNORECASE))


def speaks_of_earlier_work(prompt: str) -> bool:
    """Return whether a prompt asks for earlier work, as "where were we?" does, without saying whose."""
    return bool(re.search("|".join(_EARLIER_WORK), prompt[:READ_CHARS], re.IGNORECASE))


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
        # One new term is allowed beside one of the note's. Terms in other scripts are too rough to be compared.
        names_nothing_new = len(own - about) <= min(1, len(own & about))
        return names_nothing_new or (not first.isascii() and len(first) <= SHORT_IN_OTHER_SCRIPTS)
    return len(prompt) <= SHORT and len(own) <= FEW_TERMS and _is_like_an_example(store, prompt)


def _is_like_an_example(store: Store, prompt: str) -> bool:
    embedded = store.vector_search.probe([prompt, *_EXAMPLES]) if prompt.isascii() else None
    return bool(embedded and (embedded.vectors[1:] @ embedded.vectors[0]).max() >= LIKE_AN_EXAMPLE)
