"""The embedder, and the vectors that a long-lived process keeps in memory."""

from __future__ import annotations

from _thread import allocate_lock
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Callable, NamedTuple, cast

from zmem.model.memory import Embedding, Memory
from zmem.model.redaction import mask
from zmem.search.embedders.protocol import Embedder, EmbedderError
from zmem.storage.index import Partition
from zmem.storage.tables import Tables
from zmem.system import cores
from zmem.system.config import Config

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from zmem.search.embedders.endpoint import Endpoint
    from zmem.search.vectors import Matrix
    from zmem.storage.packed_vectors import Floats
    from zmem.storage.passages import Passages

# The seconds for which each kind of caller waits for an endpoint.
QUERY_WAIT, WRITE_WAIT, COMMAND_WAIT = 1.0, 3.0, 30.0
MOST_REFUSALS = 20


class QueryEmbedding(NamedTuple):
    """A query's vectors: the whole text's, then its passages'."""

    model: str
    vectors: Floats


class VectorSearch:
    """Embeds texts and finds the nearest vectors. Without an embedder it returns nothing, and `problem` says why."""

    def __init__(self, config: Config, *, resident: bool, enabled: bool = True) -> None:
        self._config, self._resident = config, resident
        self._embedder: Embedder | None = None
        self._endpoint: Endpoint | None = None  # the same, where it is one
        self._tried = not enabled
        self._lock = allocate_lock()
        self._matrices: dict[object, tuple[object, Matrix]] = {}
        self.problem = ""
        self.refusals: list[str] = []  # the latest lines about texts that an endpoint refused

    @property
    def embedder(self) -> Embedder | None:
        """The embedder, loaded and with its name known, or None. An endpoint's is known once it has answered."""
        embedder = self._load()
        if self._endpoint:
            try:
                self._endpoint.prepare(QUERY_WAIT if self._resident else COMMAND_WAIT)
            except EmbedderError as error:
                self.problem = str(error)
                return None
        return embedder

    def _load(self) -> Embedder | None:
        """Return the embedder, or None. Loading it is tried only once."""
        with self._lock:
            if not self._tried:
                from zmem.search.embedders.embedder import is_endpoint, load_embedder

                self._tried = True
                try:
                    self._embedder = load_embedder(self._config)
                    self._endpoint = cast("Endpoint", self._embedder) if is_endpoint(self._config) else None
                except EmbedderError as error:
                    self.problem = str(error)
        return self._embedder

    @property
    def loaded(self) -> bool:
        return bool(self._embedder) and not self.problem

    def probe(self, texts: Sequence[str], timeout: float | None = QUERY_WAIT) -> QueryEmbedding | None:
        """Return a vector for each text, or None if there is no embedder or it gives no answer within `timeout`."""
        embedder = self._load()
        if not embedder:
            return None

        try:
            vectors = self._endpoint.embed(texts, timeout) if self._endpoint else embedder.embed(texts)
        except EmbedderError as error:
            self.problem = str(error)
            return None
        self.problem = ""
        return QueryEmbedding(embedder.name, vectors)

    @property
    def knows_only_english(self) -> bool:
        """Whether the embedder is the local model. Whoever sets up an endpoint picks a model for their language."""
        return self._config.text("embedder") == "local"

    def outgoing(self, text: str) -> str:
        """Return a query as the embedder may see it: masked, if that is an endpoint.

        It is masked whole, since cutting it first could part a secret from what marks it as one.
        """
        return text if self._config.text("embedder") == "local" else mask(text)

    def begin_embedding(self, texts: Sequence[str]) -> Callable[[], QueryEmbedding | None]:
        """Start embedding a query, and return a function that waits for the result.

        The keyword search can use another core meanwhile.
        """
        if not self._load():
            return lambda: None
        if not self._endpoint and cores.usable() < 2:
            return partial(self._embed_query, texts)
        sent = self._endpoint.for_query(texts) if self._endpoint else texts
        return self._workers.submit(self._embed_query, sent).result

    def _embed_query(self, texts: Sequence[str]) -> QueryEmbedding | None:
        """Return a query's vectors, or None if the endpoint refuses it, so that it is ranked by keywords."""
        probe = self.probe(texts)
        return probe if probe and probe.vectors[0].any() else None

    def report_refusal(self, name: str, text: str) -> None:
        """If the endpoint refused this text, which was just embedded, say so under `name` in `refusals` and the log."""
        if self._endpoint and (outcome := self._endpoint.refusal_of(text)):
            from zmem.system.log import log

            line = f"the embedding endpoint refused {name}: {outcome}"
            self.refusals = [*self.refusals, line][-MOST_REFUSALS:]
            log(self._config.log, line)

    @cached_property
    def _workers(self) -> ThreadPoolExecutor:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(8)

    def embed(self, memories: Sequence[Memory]) -> list[Embedding]:
        """Return an embedding for each memory, made from its content and cues, or none at all if that fails."""
        texts = [text for memory in memories for text in (memory.content, *memory.cues)]
        probe = self.probe(texts, WRITE_WAIT if len(memories) == 1 else None)
        if not probe:
            return []
        from zmem.search.vectors import embedding_of

        embeddings, start = [], 0
        for memory in memories:
            end = start + 1 + len(memory.cues)
            embeddings.append(embedding_of(probe.model, probe.vectors[start:end]))
            start = end
            self.report_refusal(f"memory {memory.short_id}", memory.content)
            for cue in memory.cues:
                self.report_refusal(f"a cue of memory {memory.short_id}", cue)
        return embeddings

    def nearest(
        self, tables: Tables | Passages, partitions: Sequence[Partition], probe: QueryEmbedding, most: int
    ) -> list[int]:
        """Return the numbers of the `most` rows whose vectors are closest to any of the query's.

        The database searches if it can, unless this process is long-lived and does better from memory.
        """
        from zmem.storage.packed_vectors import pack

        if partitions and (tables.vectors.searches or not self._resident):
            queries = [pack(vector) for vector in probe.vectors]
            scanned = tables.vectors.nearest(partitions, probe.model, queries, most)
            if scanned is not None:
                return scanned
        found = [
            pair
            for partition in partitions
            for pair in self._matrix(tables, partition, probe).nearest(probe.vectors, most)
        ]
        return list(dict.fromkeys(n for _, n in sorted(found, reverse=True)))[:most]

    def _matrix(self, tables: Tables | Passages, partition: Partition, probe: QueryEmbedding) -> Matrix:
        """Return a partition's vectors in memory, brought up to date with the table."""
        from zmem.search.vectors import Matrix

        place, epoch = (type(tables), partition.namespace, partition.live), (tables.epoch(), partition.n, probe.model)
        held, matrix = self._matrices.get(place, (None, None))
        if not matrix or held != epoch or matrix.size > partition.size * 1.25 + 8:  # too many rows have since left
            matrix = Matrix(probe.vectors.shape[1], partition.size)
            self._matrices[place] = epoch, matrix
        with matrix.lock:
            for rows in tables.vectors.since(partition.n, matrix.seq, probe.model):
                matrix.extend(rows)
        return matrix
