"""Inverse document frequency. A young store has too few texts, so its counts are blended with a background corpus."""

from __future__ import annotations

import math
from functools import cache

from zmem import resources

COMMON_TERMS = "search/common_terms.txt"  # written by benchmarks/fit_gate.py
BACKGROUND_WEIGHT = 150  # the background counts as this many memories
UNLISTED_SHARE = 1 / 3000


@cache
def _background() -> dict[str, float]:
    """Return the share of everyday developer texts that have each common term.

    Each line of the file is a share, then the terms that occur in about that share.
    """
    shares: dict[str, float] = {}
    for share, *terms in map(str.split, resources.data(COMMON_TERMS).splitlines()):
        shares.update(dict.fromkeys(terms, float(share)))
    return shares


def idf(term: str, count: int = 0, size: int = 0) -> float:
    """Return the inverse document frequency of a term that `count` of `size` memories have."""
    expected = BACKGROUND_WEIGHT * _background().get(term, UNLISTED_SHARE)
    return min(8.0, -math.log((count + expected) / (size + BACKGROUND_WEIGHT)))
