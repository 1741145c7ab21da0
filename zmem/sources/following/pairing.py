"""Telling which new note of a file is the reworded version of which old one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from zmem.model.terms import terms

MOST_COMPARED = 40_000  # pairs of an old and a new note
LEAST_SHARED = 0.4  # of their terms, for a note to be a new version of another


class _Terms(NamedTuple):
    whole: set[str]
    body: set[str]  # without the line of headings, which all the notes of a section have


def pairs(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the index of each old text that was reworded, with that of its new version. The most alike pair first."""
    if len(old) * len(new) > MOST_COMPARED:
        return []
    old_terms, new_terms = list(map(_terms_of, old)), list(map(_terms_of, new))
    alike = []
    for old_at, before in enumerate(old_terms):
        for new_at, after in enumerate(new_terms):
            body, whole = _share(before.body, after.body), _share(before.whole, after.whole)
            if body and max(body, whole) >= LEAST_SHARED:
                alike.append((body + whole, old_at, new_at))
    paired: dict[int, int] = {}
    for _, old_at, new_at in sorted(alike, reverse=True):
        if old_at not in paired and new_at not in paired.values():
            paired[old_at] = new_at
    return list(paired.items())


def _terms_of(text: str) -> _Terms:
    first, _, rest = text.partition("\n")
    return _Terms(set(terms(text)), set(terms(rest if rest and first.endswith(":") else text)))


def _share(one: set[str], other: set[str]) -> float:
    """Return the share of their terms that two texts have in common."""
    return len(one & other) / max(1, len(one | other))
