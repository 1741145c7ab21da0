"""What a text is for and what it is against, so that a changed mind can be told from a rule that is typed again."""

from __future__ import annotations

import re
from typing import NamedTuple

from zmem.model.memory import Memory
from zmem.model.similarity import GLUE, disagree, overlap
from zmem.model.terms import bare, terms

READ_CHARS = 1_500
# Punctuation, or a word that starts another clause.
_CLAUSE_END = r"[,;:.!?](?:\s|$)|[\n()—，。；！？]| - |\b(?:but|because|since|so|and(?= (?:use|always)))\b"
# What follows one of these, to the end of its clause, is rejected.
_REJECTING = (
    r"\b(?:never|not|dont|no more|no longer|no(?= \w)|stop|quit|avoid|without|instead of|rather than"
    r"|drop(?:ped)?|ditch(?:ed)?|(?:mov|switch|migrat)\w* (?:away from|off(?: of)?|from)"
    r"|nicht|kein\w*|nie|nunca|não|не)\b|不要|别|不用"
)
_FOR_AGAIN = r"\b(?:to|for|in favou?r of)\b"  # ends the rejection in "moved from pnpm to bun"
# "You didn't run the linter" asks for the linter.
_COMPLAINT = r"\byou (?:\w+ )?(?:did|have|are|were|do)(?: not|nt)\b|\b(?:did|are|have|do)nt you\b|\byou never\b"
# Words with which a user insists, and which say nothing of the subject.
_ONLY_INSISTING = frozenset(terms("told tell said say keep forgot many time last week anymore instead never stop nope"))


class Stance(NamedTuple):
    wanted: frozenset[str]  # the terms of what it asks for or states
    rejected: tuple[frozenset[str], ...]  # those of each thing that it rejects

    @property
    def signed_terms(self) -> set[tuple[str, bool]]:
        """Each term, with whether it is wanted or rejected."""
        return {(term, True) for term in self.wanted} | {(term, False) for thing in self.rejected for term in thing}


def telling_terms(text: str) -> frozenset[str]:
    """Return the terms of a text that say what it is about."""
    return frozenset(map(bare, terms(text))) - GLUE - _ONLY_INSISTING


def stance_of(text: str) -> Stance:
    """Return what a text asks for and what it rejects."""
    plain = re.sub(_COMPLAINT, " ", re.sub(r"['\u2019]", "", text[:READ_CHARS].lower()))
    wanted: set[str] = set()
    rejected = []
    for clause in re.split(_CLAUSE_END, plain):
        pieces = re.split(f"({_REJECTING})", clause)
        wanted |= telling_terms(pieces[0])
        for marker, thing in zip(pieces[1::2], pieces[2::2]):
            if marker.endswith(("from", "off", "of", "dropped", "ditched")):
                thing, *chosen = re.split(_FOR_AGAIN, thing, maxsplit=1)
                wanted |= telling_terms(" ".join(chosen))
            rejected.append(telling_terms(thing))
    return Stance(frozenset(wanted), tuple(filter(None, rejected)))


def reverses(old: str, new: str) -> bool:
    """Return whether one of two texts rejects something that the other asks for, or they contradict each other."""
    one, other = stance_of(old), stance_of(new)
    return rejects(one, other) or rejects(other, one) or _changes_a_number(one, other)


def rejects(one: Stance, other: Stance) -> bool:
    """Return whether the first wholly rejects something that the second asks for, and does not ask for itself."""
    return any(
        thing <= other.wanted and not thing <= one.wanted and not any(thing <= each for each in other.rejected)
        for thing in one.rejected
    )


def _changes_a_number(one: Stance, other: Stance) -> bool:
    """Return whether two texts have different numbers, and are otherwise much the same."""
    lost, gained = one.wanted - other.wanted, other.wanted - one.wanted
    shared = one.wanted & other.wanted
    return any(map(str.isdigit, lost)) and any(map(str.isdigit, gained)) and len(shared) >= min(len(lost), len(gained))


def repeats(rule: str, typed: str) -> bool:
    """Return whether a correction says what a rule already says, and nothing else of weight."""
    said, known = stance_of(typed).signed_terms, stance_of(rule).signed_terms
    return bool(said) and len(said & known) >= 0.75 * len(said) and not reverses(rule, typed)


def in_conflict(one: Memory, other: Memory) -> bool:
    """Return whether two memories cannot both hold: on one subject, they differ in a value or take opposite sides."""
    words = overlap(one.content[:4000], other.content[:4000])
    if words > 0.3 and disagree(one.content, other.content):
        return True
    return not set(one.cues).isdisjoint(other.cues) and reverses(one.content, other.content)
