"""How alike two texts are, and whether they contradict each other. Neither answer ever retires a memory by itself."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from zmem.model.stemmer import stem
from zmem.model.terms import terms

# Words that say little about the subject. Those of direction, order and extent (before, off, only) are not here.
GLUE = frozenset(
    map(
        stem,
        """a an the this that these those it its they them their we our us you your i my is are was were be been being
        am has have had do does did done will would shall should must can could to of in on at by for with from as
        into through via within inside under and or so but then than because since otherwise when whenever if which
        who what where there here s each every all any always also just please per
        use need require run ran make made keep kept store live set get got go goe gone put take come hold held happen
        found find located belong sit contain give given call named handled ensure sure remember note want like prefer
        """.split(),  # noqa: SIM905
    )
)
_NEGATIONS = frozenset(map(stem, ("not", "no", "never", "dont", "avoid", "without", "cannot", "nicht", "kein", "nie")))
_OPPOSITES = (
    "enable disable",
    "before after",
    "allowed forbidden",
    "true false",
    "required optional",
    "off on",
    "automatically manually",
    "tabs spaces",
    "include exclude",
    "sync async",
)
_OPPOSED = [frozenset(map(stem, pair.split())) for pair in _OPPOSITES]
# Words that say which of several like things is meant. Texts that differ in one are about different things.
_QUALIFIERS = frozenset(
    map(
        stem,
        """production prod staging development dev local ci preview sandbox debug release unit integration mock
        read write import export input output request response client server upload download inbound outbound
        frontend backend min max minimum maximum primary replica public private internal external admin
        windows linux macos android ios mobile desktop web daily weekly monthly nightly except
        """.split(),  # noqa: SIM905
    )
)
_CONTRASTS = frozenset(map(stem, ("instead", "rather", "over", "before", "after", "not", "never", "than")))
# A number, a word (C++ too), or a sign that changes the meaning, such as a comparison, a minus or a currency.
_WORD = re.compile(r"\d+(?:[.:]\d+)*|[^\W\d_]+[+#]*|[<>=!]=?|(?<![\w-])-(?=\w)|[%$€£]")
# A name: code, a capital inside a sentence, an identifier or path, or a word with a digit.
_NAME = re.compile(r"`[^`]+`|(?<![.!?] )(?<!^)\b[A-Z]\w*|\b\w+[_/][\w/]+|\b[^\W\d]*\d\w*")
MAX_WORDS = 400  # longer texts are not checked for contradictions
KNOWN_TO_THE_MODEL = 0.9  # the share of a text's letters that must be unaccented Latin ones
FOREIGN_OVERLAP = 0.3


class Reading(NamedTuple):
    """The parts of a text that are compared with another's."""

    words: tuple[str, ...]
    keys: tuple[str, ...]  # the words that carry meaning, each once, in order
    numbers: tuple[str, ...]
    negated: bool


@lru_cache(maxsize=4096)
def read(text: str) -> Reading:
    """Return a text's stems, its meaningful words, its numbers, and whether it is negated."""
    plain = re.sub(r"n['\u2019]t\b", " not", text.casefold().replace("can't", "cannot").replace("won't", "will not"))
    words = tuple(stem(word) for word in _WORD.findall(plain))
    keys = tuple(dict.fromkeys(word for word in words if word not in GLUE and word not in _NEGATIONS))
    negated = not _NEGATIONS.isdisjoint(words) or any(mark in text for mark in ("不", "别", "禁止", "ない"))
    numbers = tuple(word for word in words if word[0].isdigit())
    names = frozenset(stem(word) for name in _NAME.findall(text) for word in _WORD.findall(name.casefold()))
    keys += tuple(word for word in sorted(names & GLUE) if word in ("a", "i", "get", "put", "go"))  # "region A", "GET"
    return Reading(words, keys, numbers, negated)


def overlap(first: str, second: str) -> float:
    """Return the share of their meaningful words that two texts have in common."""
    shared = _share_in_common(set(read(first).keys), set(read(second).keys))
    if first.isascii() and second.isascii():
        return shared
    # Search terms also split the scripts that are written without spaces.
    return max(shared, _share_in_common(set(terms(first)), set(terms(second))))


def _share_in_common(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(1, len(one | other))


def cosine_counts(first: str, second: str) -> bool:
    """Return whether a high cosine between two texts says that they are alike.

    The model puts all texts of a script that it does not know close together, so those must share words too.
    """
    letters = [char for char in first[:500] + second[:500] if char.isalpha()]
    known = sum(map(str.isascii, letters)) >= KNOWN_TO_THE_MODEL * len(letters)
    return known or overlap(first[:4000], second[:4000]) >= FOREIGN_OVERLAP


def _missing(reading: Reading, other: Reading) -> set[str]:
    """Return the meaningful words of one text that the other lacks."""
    return set(reading.keys) - set(other.words)


def _swapped(old: Reading, new: Reading) -> bool:
    """Return whether two texts have the same words in other roles, as in "A instead of B" and "B instead of A"."""
    if set(old.words) == set(new.words) and len(old.words) == len(new.words):
        moved = [(one, other) for one, other in zip(old.words, new.words) if one != other]
        if moved and all((other, one) in moved for one, other in moved):
            return True
    for pivot in set(old.words) & set(new.words) & (_CONTRASTS | {"to", "from"}):
        (old_left, old_right), (new_left, new_right) = _sides(old, pivot), _sides(new, pivot)
        if (old_left - old_right) & (new_right - new_left) and (old_right - old_left) & (new_left - new_right):
            return True
    return False


def _sides(reading: Reading, pivot: str) -> tuple[set[str], set[str]]:
    """Return the two meaningful words on each side of `pivot`."""
    words = [word for word in reading.words if word == pivot or word in reading.keys]
    at = words.index(pivot)
    return set(words[max(0, at - 2) : at]), set(words[at + 1 : at + 3])


def _opposed(old: Reading, new: Reading) -> frozenset[str] | None:
    """Return a pair of opposite words of which each text has one, if there is such a pair."""
    lost, gained = set(old.words) - set(new.words), set(new.words) - set(old.words)
    return next((pair for pair in _OPPOSED if pair & lost and pair & gained), None)


def disagree(first: str, second: str) -> bool:
    """Return whether two texts on one subject contradict each other.

    They do so by a number, an opposite, a negation or swapped roles.
    """
    old, new = read(first), read(second)
    if max(len(old.words), len(new.words)) > MAX_WORDS:
        return False
    values = {*old.numbers, *new.numbers, *(_opposed(old, new) or ())}
    lost, gained = _missing(old, new) - values, _missing(new, old) - values
    shared = len(set(old.keys) & set(new.keys) - values)
    if not shared or (lost and gained) or len(lost | gained) > shared / 2 or (lost | gained) & _QUALIFIERS:
        return False
    changed_number = bool(set(old.numbers) - set(new.numbers) and set(new.numbers) - set(old.numbers))
    flipped = (old.negated != new.negated) != bool(_opposed(old, new) or _swapped(old, new))
    return changed_number or flipped
