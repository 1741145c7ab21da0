"""The embedder, and the vectors that a long-lived process keeps in memory."""

from __future__ import annotations

from _thread import allocate_lock
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Callable, NamedTuple

from zmem.config import Config
from zmem.model import Embedding, Memory
from zmem.storage.index import Shelf
from zmem.storage.tables import Tables

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from zmem.providers.embedder import Embedder
    from zmem.recall.vectors import Floats, Matrix


class Probe(NamedTuple):
    """A query's vectors: the whole text's, then its passages'."""

    model: str
    vectors: Floats


class Meaning:
    """Every method answers None or nothing where there is no embedder; `problem` then says why."""

    def __init__(self, config: Config, *, resident: bool, enabled: bool = True) -> None:
        self._config, self._resident = config, resident
        self._embedder: Embedder | None = None
        self._tried = not enabled
        self._lock = allocate_lock()
        self._matrices: dict[int, Matrix] = {}
        self._epoch: str | None = None
        self.problem = ""

    @property
    def embedder(self) -> Embedder | None:
        with self._lock:
            if not self._tried:
                from zmem.providers.embedder import EmbedderError, load_embedder

                self._tried = True
                try:
                    self._embedder = load_embedder(self._config)
                except EmbedderError as error:
                    self.problem = str(error)
        return self._embedder

    @property
    def loaded(self) -> bool:
        return bool(self._embedder) and not self.problem

    def probe(self, texts: Sequence[str]) -> Probe | None:
        embedder = self.embedder
        if not embedder:
            return None
        from zmem.providers.embedder import EmbedderError

        try:
            vectors = embedder.embed(texts)
        except EmbedderError as error:
            self.problem = str(error)
            return None
        self.problem = ""
        return Probe(embedder.name, vectors)

    def begin_probe(self, texts: Sequence[str]) -> Callable[[], Probe | None]:
        """Returns a function that waits for it, so that the keyword search can use the other core meanwhile."""
        return self._workers.submit(self.probe, texts).result if self.embedder else lambda: None

    @cached_property
    def _workers(self) -> ThreadPoolExecutor:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(8)

    def embed(self, memories: Sequence[Memory]) -> list[Embedding]:
        probe = self.probe([text for memory in memories for text in (memory.content, *memory.cues)])
        if not probe:
            return []
        from zmem.recall.vectors import embedding_of

        embeddings, start = [], 0
        for memory in memories:
            end = start + 1 + len(memory.cues)
            embeddings.append(embedding_of(probe.model, probe.vectors[start:end]))
            start = end
        return embeddings

    def nearest(self, tables: Tables, shelves: Sequence[Shelf], probe: Probe, most: int) -> list[int]:
        from zmem.recall.vectors import pack

        if shelves and not self._resident:
            queries = [pack(vector) for vector in probe.vectors]
            scanned = tables.vectors.nearest([shelf.n for shelf in shelves], probe.model, queries, most)
            if scanned is not None:
                return scanned
        epoch = tables.meta("epoch")
        if epoch != self._epoch:
            self._epoch, self._matrices = epoch, {}
        found = [pair for shelf in shelves for pair in self._matrix(tables, shelf, probe).nearest(probe.vectors, most)]
        return list(dict.fromkeys(n for _, n in sorted(found, reverse=True)))[:most]

    def _matrix(self, tables: Tables, shelf: Shelf, probe: Probe) -> Matrix:
        from zmem.recall.vectors import Matrix

        matrix = self._matrices.get(shelf.n)
        if matrix is None or matrix.size > shelf.size * 1.25 + 8:  # too many of its rows have since left the shelf
            matrix = self._matrices[shelf.n] = Matrix(probe.vectors.shape[1], shelf.size)
        with matrix.lock:
            for rows in tables.vectors.since(shelf.n, matrix.seq, probe.model):
                matrix.extend(rows)
        return matrix
