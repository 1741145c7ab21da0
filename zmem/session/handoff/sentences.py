"""Picking the sentences of a prompt or a reply that someone who takes the work over needs. No model is asked."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from zmem.model.stance import telling_terms
from zmem.model.text import one_line

LONGEST = 360  # characters; a longer sentence is parted at its commas
# The end of a sentence, but not the dot of "e.g.", "i.e." or a list's number.
_END = r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\b\d\.)(?<=[.!?])\s+|(?<=[。！？])"
_ITEM = r"\s*(?:[-*•]|\d+[.)]|\|)\s"  # the start of a list's item or a table's row
# The start of a sentence that is only polite.
_COURTESY = (
    r"(?i)\W*(?:you.?re welcome|you are welcome|no problem|glad|happy to|any ?time|let me know|feel free|good luck"
    r"|have a (?:good|great|nice)|is there anything else|anything else|thanks|thank you|hope (?:this|that))"
)
# Words with which a user sets a limit.
_CONSTRAINT = (
    r"(?i)\b(?:do ?n[o'\u2019]?t|never|must|always|only|without|keep|leave|avoid|stay|make sure|ensure"
    r"|no (?:new|more|need)|should ?n[o'\u2019]?t|can ?n?[o'\u2019]?t (?:change|use|touch)"
    r"|has to|have to|instead|rather than|at (?:most|least)|off.limits"
    r"|nicht|kein\w*|nunca|não|sem|sin|не|нельзя|только)\b|不要|不能|必须|别|ないで|必ず"
)
# The start of a prompt that turns something down.
_REFUSAL = r"(?i)\W*(?:no|nope|nah|nein|não|нет|wrong|revert|undo|stop|not that|that.?s (?:not|wrong)|不对|不是)\b"
# Words with which an agent speaks of open work, and any question.
_LEFT = (
    r"(?i)\b(?:next|remain\w*|left|still|yet|to.?do|pending|outstanding|open (?:item|question)s?|follow.?ups?"
    r"|not (?:done|started)|need(?:s|ed)? to|want me to|would you like|shall i|should i|blocked|waiting"
    r"|i.?ll|i will|let me(?! know)|once you|have ?n[o'\u2019]?t|did ?n[o'\u2019]?t|failing|fails)\b"
    r"|[?？]\W*$|接下来|下一步|还需|次に|残り"
)
# Words with which an agent says that the work is done.
_FINISHED = (
    r"(?i)\b(?:done|complete[d]?|finished|all (?:\w+ ){0,2}pass\w*|merged|pushed|committed|nothing (?:is )?left)\b"
    r"|完了|完成"
)
ITEM_BYTES = len("- \n")  # what an item takes in a note, beside its text


def sentences(text: str) -> list[str]:
    """Return the sentences and list items of a text's prose, each on one line. Code blocks are left out."""
    found = []
    for line in "\n".join(text.split("```")[::2]).splitlines():
        line = line.replace("**", "")
        for sentence in [line] if re.match(_ITEM, line) and len(line) <= LONGEST else re.split(_END, line):
            parts = re.split(r"(?<=[,;，、])\s*", sentence) if len(sentence) > LONGEST else [sentence]
            found += [one_line(part) for part in parts if any(map(str.isalpha, part))]
    return found


def has_substance(reply: str) -> bool:
    """Return whether a reply says anything about the work, and is not only a courtesy or an acknowledgement."""
    return len(telling_terms(" ".join(_without_courtesies(reply)))) >= 3


def is_request(prompt: str) -> bool:
    """Return whether a prompt says what to do by itself, unlike "yes", "go on" or "thanks"."""
    return len(telling_terms(" ".join(_without_courtesies(prompt)) if len(prompt) < 200 else prompt)) >= 2


def constraints_in(prompt: str) -> list[str]:
    """Return the sentences in which the user sets a limit. A question or a pasted line sets none."""
    return [each for each in sentences(prompt) if re.search(_CONSTRAINT, each) and _is_statement(each)]


def is_refusal(prompt: str) -> bool:
    """Return whether a prompt turns down what the agent did or proposed."""
    return bool(re.match(_REFUSAL, prompt)) and is_request(prompt)


def what_is_left(reply: str) -> list[str]:
    """Return the sentences of a reply that speak of open work, each with the list that it introduces."""
    found: list[str] = []
    is_in_list = False
    for sentence in _without_courtesies(reply):
        is_item = bool(re.match(_ITEM, sentence))
        if (is_in_list and is_item) or (re.search(_LEFT, sentence) and not re.search(r"(?i)\bnothing\b", sentence)):
            found.append(sentence)
            is_in_list = is_in_list or not is_item
        elif not is_item:
            is_in_list = False
    return found


def says_finished(reply: str) -> bool:
    """Return whether a reply says that the work is done, and names nothing that is left."""
    return bool(re.search(_FINISHED, reply)) and not what_is_left(reply)


def first_that_fit(items: Iterable[str], room: int) -> list[str]:
    """Return the items that fit in so many bytes, in their order. One that is too long is passed over, never cut."""
    kept = []
    for item in items:
        size = len(item.encode()) + ITEM_BYTES
        if size <= room:
            kept.append(item)
            room -= size
    return kept


def last_that_fit(items: Sequence[str], room: int) -> list[str]:
    """Return the last items that fit in so many bytes, in their order."""
    return first_that_fit(items[::-1], room)[::-1]


def _without_courtesies(text: str) -> list[str]:
    return [each for each in sentences(text) if not (re.match(_COURTESY, each) and len(each) < 90)]


def _is_statement(sentence: str) -> bool:
    """Return whether a sentence is prose with a subject, and not a question, code or a line of a log."""
    letters = sum(char.isalpha() or char == " " for char in sentence)
    return not sentence.endswith("?") and letters > 0.7 * len(sentence) and is_request(sentence)
