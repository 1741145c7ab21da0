"""Vector arithmetic. It needs NumPy, so it is imported only where there is an embedder."""

from __future__ import annotations

from collections.abc import Sequence
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from zmem.model.memory import Embedding, Similarities
from zmem.storage.packed_vectors import Floats, pack, unpack

EXACT_ROWS = 3_000  # a larger partition is first narrowed by sign bits, which are an eighth of the size
SHORTLIST = 1_000


def embedding_of(model: str, parts: Floats) -> Embedding:
    """Return a memory's embedding, from the vector of its content followed by those of its cues."""
    if len(parts) == 1:
        return Embedding(model, pack(parts[0]), b"")
    return Embedding(model, pack(parts[0] + parts[1:].mean(axis=0)), pack(parts))


def content_vector(embedding: Embedding) -> Floats:
    """Return the vector of a memory's content alone, as a matrix of one row."""
    return unpack(embedding.parts or embedding.whole, len(embedding.whole))[:1]


def similarities_to(queries: Floats, embeddings: Sequence[Embedding]) -> list[Similarities]:
    """Return each embedding's cosines to a query. `queries` is the whole prompt's vector, then its passages'."""
    if not embeddings:
        return []
    size = queries.shape[1]
    blobs = [embedding.whole + (embedding.parts or embedding.whole) for embedding in embeddings]
    cosines = unpack(b"".join(blobs), size) @ queries.T
    to_prompt, best = cosines[:, 0].tolist(), cosines.max(axis=1).tolist()
    found, at = [], 0
    for blob in blobs:
        end = at + len(blob) // size
        found.append(Similarities(to_prompt[at], best[at], best[at + 1], max(best[at + 2 : end], default=best[at + 1])))
        at = end
    return found


def _sign_words(vectors: NDArray[np.generic]) -> NDArray[np.uint64]:
    """Return each vector's signs as 64-bit words, with one column for each vector."""
    signs = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), np.bool_)
    signs[:, : vectors.shape[1]] = np.greater(vectors, 0)
    return np.packbits(signs, axis=1).view(np.uint64).T


class Matrix:
    """One partition's vectors in memory. It only finds candidates, so a row that is out of date does no harm."""

    def __init__(self, dimensions: int, capacity: int) -> None:
        self.lock = Lock()
        self.seq = self.size = 0
        self._numbers = np.zeros(capacity, np.int64)
        self._scales = np.zeros(capacity, np.float32)
        self._vectors = np.zeros((capacity, dimensions), np.int8)
        self._signs = np.zeros((-(-dimensions // 64), capacity), np.uint64)

    def extend(self, rows: Sequence[tuple[int, int, bytes]]) -> None:
        """Append rows of (sequence number, memory's number, packed vector)."""
        start, end = self.size, self.size + len(rows)
        if end > len(self._numbers):
            more = end + end // 4 - len(self._numbers)
            self._numbers, self._scales = np.pad(self._numbers, (0, more)), np.pad(self._scales, (0, more))
            self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
            self._signs = np.pad(self._signs, ((0, 0), (0, more)))
        vectors = np.frombuffer(b"".join(row[2] for row in rows), np.int8).reshape(len(rows), -1)
        self._numbers[start:end] = [row[1] for row in rows]
        self._scales[start:end] = 1 / np.maximum(np.linalg.norm(vectors.astype(np.float32), axis=1), 1e-9)
        self._vectors[start:end], self._signs[:, start:end] = vectors, _sign_words(vectors)
        self.seq, self.size = rows[-1][0], end

    def nearest(self, queries: Floats, most: int) -> list[tuple[float, int]]:
        """Return (cosine, memory's number) for the rows that are closest to any of `queries`."""
        size = self.size
        if not size:
            return []
        rows = np.arange(size) if size <= EXACT_ROWS else self._shortlist(queries, size)
        blocks = (rows[start : start + 512] for start in range(0, len(rows), 512))  # each fits the processor's cache
        products = [(queries @ self._vectors[block].astype(np.float32).T).max(axis=0) for block in blocks]
        cosines = np.concatenate(products) * self._scales[rows]
        top = np.argpartition(-cosines, min(most, len(rows) - 1))[:most]
        return list(zip(cosines[top].tolist(), self._numbers[rows[top]].tolist()))

    def _shortlist(self, queries: Floats, size: int) -> NDArray[np.intp]:
        """Return the `SHORTLIST` rows whose signs differ least from any query's."""
        closest = np.full(size, 0xFFFF, np.uint16)
        for words in _sign_words(queries).T:
            differing = np.zeros(size, np.uint16)
            for stored, word in zip(self._signs, words):
                differing += np.bitwise_count(stored[:size] ^ word)
            np.minimum(closest, differing, out=closest)
        return np.argpartition(closest, SHORTLIST)[:SHORTLIST]
