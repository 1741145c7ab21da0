"""The table of vectors. Every memory has a row; one whose model is not the current one waits to be embedded."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from zmem.model.memory import Embedding
from zmem.storage.connections import listed
from zmem.storage.index import Partition


class Vectors:
    searches = False  # whether `nearest` is better than a matrix in memory, even for a long-lived process

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def reset(self, n: int, partition: int) -> None:
        """Give a memory an empty row, so that it waits to be embedded."""
        self._db.execute("INSERT OR REPLACE INTO vector (memory, shelf, model) VALUES (?, ?, '')", (n, partition))

    def move(self, n: int, partition: int) -> None:
        """Move a vector to a partition. Like every change, this takes a new `seq`, by which other processes see it."""
        self._db.execute(
            "INSERT OR REPLACE INTO vector (memory, shelf, model, whole, parts) "
            "SELECT memory, ?, model, whole, parts FROM vector WHERE memory = ? AND shelf != ?",
            (partition, n, partition),
        )

    def put(self, memory_id: str, embedding: Embedding) -> None:
        for (n,) in self._db.execute("SELECT n FROM memory WHERE id = ?", (memory_id,)).fetchall():
            self.put_at(n, embedding)

    def put_at(self, n: int, embedding: Embedding) -> None:
        """Store the embedding of the row with this number."""
        self._db.execute(
            "INSERT OR REPLACE INTO vector (memory, shelf, model, whole, parts) "
            "SELECT memory, shelf, ?, ?, ? FROM vector WHERE memory = ?",
            (*embedding, n),
        )

    def in_partitions(self, numbers: Sequence[int], partitions: Sequence[Partition]) -> list[int]:
        """Return those of the numbers that are in one of the partitions, in the order given."""
        wanted = {partition.n for partition in partitions}
        found = dict(self._db.execute(f"SELECT memory, shelf FROM vector WHERE memory IN ({listed(numbers)})"))
        return [n for n in numbers if found.get(n) in wanted]

    def stored(self, n: int) -> Embedding | None:
        """Return a row's embedding, of whichever model, or None if it has none."""
        row = self._db.execute(
            "SELECT model, whole, parts FROM vector WHERE memory = ? AND model != ''", (n,)
        ).fetchone()
        return Embedding(*row) if row else None

    def remove(self, n: int) -> None:
        self._db.execute("DELETE FROM vector WHERE memory = ?", (n,))

    def waiting(self, model: str | None, most: int = 1 << 30) -> list[int]:
        """Return the numbers of the rows that lack a vector of this model, or with None, of any model."""
        if model is None:
            return [n for (n,) in self._db.execute("SELECT memory FROM vector WHERE model = '' LIMIT ?", (most,))]
        query = "SELECT memory FROM vector WHERE model < ? OR model > ? LIMIT ?"
        return [n for (n,) in self._db.execute(query, (model, model, most))]

    def model_of(self, memory_id: str) -> str:
        """Return the name of the model that embedded a memory, or ""."""
        query = "SELECT max(model) FROM vector WHERE memory = (SELECT n FROM memory WHERE id = ?)"
        return self._db.execute(query, (memory_id,)).fetchone()[0] or ""

    def count(self, partitions: Sequence[int]) -> int:
        """Return how many rows in these partitions have a vector."""
        query = f"SELECT count(*) FROM vector WHERE shelf IN ({listed(partitions)}) AND model || '' != ''"
        return int(self._db.execute(query).fetchone()[0])

    def of(self, numbers: Sequence[int], model: str) -> dict[int, Embedding]:
        """Return the embeddings that these rows have from this model, by number."""
        query = f"SELECT memory, whole, parts FROM vector WHERE memory IN ({listed(numbers)}) AND model || '' = ?"
        return {n: Embedding(model, whole, parts) for n, whole, parts in self._db.execute(query, (model,))}

    def since(self, partition: int, seq: int, model: str) -> Iterator[list[tuple[int, int, bytes]]]:
        """Return batches of (seq, memory, whole) for a partition's vectors that were written after `seq`."""
        query = "SELECT seq, memory, whole FROM vector WHERE shelf = ? AND seq > ? AND +model = ? ORDER BY seq"
        cursor = self._db.execute(query, (partition, seq, model))
        return iter(lambda: cursor.fetchmany(4096), [])

    def between(self, first: int, last: int, model: str) -> list[tuple[int, int, bytes]]:
        """Return (seq, memory, whole) for the vectors of the rows numbered from `first` to `last`."""
        query = "SELECT seq, memory, whole FROM vector WHERE memory BETWEEN ? AND ? AND +model = ?"
        return self._db.execute(query, (first, last, model)).fetchall()

    def nearest(
        self, partitions: Sequence[Partition], model: str, queries: Sequence[bytes], most: int
    ) -> list[int] | None:
        """Return the numbers of the rows closest to any query, or None if this Python cannot load sqlite-vec."""
        if not self._load_extension():
            return None
        distances = ", ".join(["2", *["vec_distance_cosine(vec_int8(whole), vec_int8(?))"] * len(queries)])
        numbers = listed(partition.n for partition in partitions)
        query = (
            f"SELECT memory FROM vector WHERE shelf IN ({numbers}) AND +model = ? "
            f"ORDER BY coalesce(min({distances}), 2) LIMIT ?"  # a refused text has zeros, and so no distance
        )
        return [n for (n,) in self._db.execute(query, (model, *queries, most))]

    def _load_extension(self) -> bool:
        """Load sqlite-vec into the connection, and return whether that worked."""
        package = find_spec("sqlite_vec") if hasattr(self._db, "enable_load_extension") else None
        if not (package and package.origin):
            return False
        try:
            self._db.execute("SELECT vec_version()")
        except sqlite3.OperationalError:
            try:
                self._db.enable_load_extension(True)
                self._db.load_extension(str(Path(package.origin).with_name("vec0")))
                self._db.enable_load_extension(False)
            except sqlite3.OperationalError:
                return False
        return True
