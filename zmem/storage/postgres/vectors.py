"""Vectors. pgvector finds those whose signs agree best with the query's, and their bytes settle the order."""

from __future__ import annotations

from collections.abc import Sequence

from zmem.model.memory import Embedding
from zmem.storage.index import Partition
from zmem.storage.postgres.migrations import SIGN_BITS
from zmem.storage.vectors import Vectors

SCANNED_ROWS = 20_000  # up to here a scan of the partitions is exact, and quicker than the graph with a filter
SHORTLIST = 300
MOST_QUERIES = 8
_DISTANCE = f"signs <~> ?::varbit::bit({SIGN_BITS})"
_SIGNS = bytes.maketrans(bytes(range(256)), b"0" + b"1" * 127 + b"0" * 128)


def signs_of(whole: bytes) -> str:
    """Return the signs of a packed vector as a string of `SIGN_BITS` bits."""
    return whole[:SIGN_BITS].translate(_SIGNS).decode().ljust(SIGN_BITS, "0")


class PostgresVectors(Vectors):
    searches = True

    def reset(self, n: int, partition: int) -> None:
        self.remove(n)
        self._db.execute("INSERT INTO vector (memory, shelf, model) VALUES (?, ?, '')", (n, partition))

    def move(self, n: int, partition: int) -> None:
        self._db.execute("UPDATE vector SET shelf = ? WHERE memory = ? AND shelf != ?", (partition, n, partition))

    def put_at(self, n: int, embedding: Embedding) -> None:
        query = "UPDATE vector SET model = ?, whole = ?, parts = ?, signs = ?::varbit WHERE memory = ?"
        self._db.execute(query, (*embedding, signs_of(embedding.whole), n))

    def nearest(self, partitions: Sequence[Partition], model: str, queries: Sequence[bytes], most: int) -> list[int]:
        import numpy as np

        from zmem.storage.packed_vectors import unpack

        size = sum(partition.size for partition in partitions)
        wanted = max(most, min(max(size // 8, SHORTLIST // 2), SHORTLIST))
        place, signs = ([partition.n for partition in partitions], model), list(map(signs_of, queries[:MOST_QUERIES]))
        numbers = self._by_graph(place, signs, wanted) if size > SCANNED_ROWS else []
        if len(numbers) < min(most, size):  # the graph gives up where these partitions are a small part of the table
            numbers = self._by_scan(place, signs, wanted)
        rows = self._db.execute("SELECT memory, whole FROM vector WHERE memory = ANY(?)", (numbers,)).fetchall()
        if not rows:
            return []
        stored, asked = (unpack(b"".join(blobs), len(queries[0])) for blobs in ([row[1] for row in rows], queries))
        return [rows[at][0] for at in np.argsort(-(stored @ asked.T).max(axis=1))[:most]]

    def _by_scan(self, place: tuple[list[int], str], signs: list[str], most: int) -> list[int]:
        """Return the rows whose signs are closest to any query's, by reading all of the partitions."""
        distance = f"least({', '.join([_DISTANCE] * len(signs))}) + 0"
        query = f"SELECT memory FROM vector WHERE shelf = ANY(?) AND model = ? ORDER BY {distance} LIMIT ?"
        return [n for (n,) in self._db.execute(query, (*place, *signs, most))]

    def _by_graph(self, place: tuple[list[int], str], signs: list[str], most: int) -> list[int]:
        """Return rows whose signs are close to a query's, by the approximate HNSW index."""
        self._db.execute(f"SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = {SHORTLIST}")
        test = "shelf + 0 = ANY(?) AND model || '' = ?"  # spelt so that the planner has only the graph to choose
        query = f"SELECT memory FROM vector WHERE {test} ORDER BY {_DISTANCE} LIMIT ?"
        found = (self._db.execute(query, (*place, each, most // len(signs))) for each in signs)
        return list({n for rows in found for (n,) in rows})
