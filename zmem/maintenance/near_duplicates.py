"""Finding the pairs of memories that are alike, in time that grows about as their number does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zmem.storage.packed_vectors import Floats

Pairs = dict[tuple[int, int], float]

NEIGHBOURS = 2  # for each memory; a larger cluster shrinks over several runs
EXHAUSTIVE = 12_000  # up to here every pair of vectors is compared; beyond, those that share a cell
CELL = 500
CELLS_EACH = 3
RARE_TERMS = 4
RECENT = 6


def by_words(terms: Mapping[int, frozenset[str]], threshold: float) -> Pairs:
    """Return the pairs whose sets of terms overlap by at least the threshold (Jaccard), with that overlap.

    Texts with most words in common share one of their rarest, so only those are compared.
    """
    counts = Counter(term for each in terms.values() for term in each)
    buckets: dict[str, list[int]] = defaultdict(list)
    pairs: Pairs = {}
    for n, own in terms.items():
        rare = sorted((counts[term], term) for term in own if counts[term] > 1)[:RARE_TERMS]
        scores = []
        for other in {other for _, term in rare for other in buckets[term][-RECENT:]}:
            shared = len(own & terms[other])
            scores.append((shared / (len(own) + len(terms[other]) - shared), other))
        pairs.update(((other, n), score) for score, other in sorted(scores)[-NEIGHBOURS:] if score >= threshold)
        for _, term in rare:
            buckets[term].append(n)
    return pairs


def by_meaning(vectors: Mapping[int, bytes], threshold: float) -> Pairs:
    """Return each vector's closest neighbours whose cosine reaches the threshold, as pairs with that cosine."""
    import numpy as np

    from zmem.storage.packed_vectors import unpack

    if len(vectors) < 2:
        return {}
    numbers = list(vectors)
    matrix = unpack(b"".join(vectors.values()), len(vectors[numbers[0]]))
    closest: dict[int, dict[int, float]] = defaultdict(dict)
    for cell in _cells(matrix):
        members = matrix[cell]
        for start in range(0, len(cell), 512):
            cosines = members[start : start + 512] @ members.T
            rows = np.arange(len(cosines))
            cosines[rows, rows + start] = -1
            for _ in range(NEIGHBOURS):
                best = cosines.argmax(axis=1)
                for row in np.flatnonzero(cosines[rows, best] >= threshold).tolist():
                    closest[numbers[cell[start + row]]][numbers[cell[best[row]]]] = float(cosines[row, best[row]])
                cosines[rows, best] = -1
    return {
        (min(n, other), max(n, other)): found[other]
        for n, found in closest.items()
        for other in sorted(found, key=found.__getitem__)[-NEIGHBOURS:]
    }


def _cells(matrix: Floats) -> Iterator[Any]:
    """Yield the groups of rows within which every pair is compared.

    A large matrix is grouped around sampled centres. A row is in several groups, so that a border seldom parts a pair.
    """
    import numpy as np

    if len(matrix) <= EXHAUSTIVE:
        yield np.arange(len(matrix))
        return
    centres = matrix[np.random.default_rng(0).choice(len(matrix), len(matrix) * CELLS_EACH // CELL, replace=False)]
    blocks = (matrix[start : start + 2048] @ centres.T for start in range(0, len(matrix), 2048))
    homes = np.concatenate([np.argpartition(-block, CELLS_EACH)[:, :CELLS_EACH].copy() for block in blocks])
    for centre in range(len(centres)):
        yield np.flatnonzero((homes == centre).any(axis=1))
