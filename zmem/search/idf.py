"""Inverse document frequency. A young store has too few texts, so its counts are blended with a background corpus."""

from __future__ import annotations

import math
from functools import cache

from zmem import resources
from zmem.model.terms import is_unspaced

COMMON_TERMS = "search/common_terms.txt"  # written by benchmarks/fit_gate.py
BACKGROUND_WEIGHT = 150  # the background counts as this many memories
UNLISTED_SHARE = 1 / 3000
SHARE_BY_LENGTH = {1: 0.5, 2: 0.4, 3: 0.15, 4: 0.04, 5: 0.01, 6: 0.003}
# For a pair of letters with no, one or two hiragana. Pairs overlap, so each stands for only half a word.
PAIR_SHARES = (0.02, 0.15, 0.5)


@cache
def _background() -> dict[str, float]:
    """Return the share of everyday developer texts that have each common term.

    Each line of the file is a share, then the terms that occur in about that share.
    """
    shares: dict[str, float] = {}
    for share, *terms in map(str.split, resources.data(COMMON_TERMS).splitlines()):
        shares.update(dict.fromkeys(terms, float(share)))
    return shares


def is_common(term: str) -> bool:
    """Return whether a term is part of everyday developer talk in English."""
    return term in _background()


def idf(term: str, count: int = 0, size: int = 0, *, english: bool = True) -> float:
    """Return the inverse document frequency of a term that `count` of `size` memories have.

    `english` says whether the term comes from an English text, for which the background can say that it is rare.
    """
    share = _background().get(term) or (UNLISTED_SHARE if english and term.isascii() else _guessed_share(term))
    return min(8.0, -math.log((count + BACKGROUND_WEIGHT * share) / (size + BACKGROUND_WEIGHT)))


def _guessed_share(term: str) -> float:
    """Return the likely share of texts that have a term of another language. In any, short words are common."""
    if not is_unspaced(term[:1]):
        return SHARE_BY_LENGTH.get(len(term), UNLISTED_SHARE)
    hiragana = sum("\u3040" <= char <= "\u309f" for char in term)  # Japanese writes its grammar in these
    return PAIR_SHARES[2 if hiragana == len(term) else hiragana]
