"""Scoring passages, with the terms, the embedder and the fusion that rank memories; and embedding them."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable
from typing import Callable, NamedTuple

from zmem.model.access import Grant
from zmem.model.memory import Embedding, Filter
from zmem.model.progress import Progress, no_progress
from zmem.search import ranking
from zmem.search.candidates import keyword_scores, term_weights
from zmem.search.features import keyword_match
from zmem.search.query import read_query
from zmem.search.vector_search import QueryEmbedding, VectorSearch
from zmem.storage.passages import SHIFT, Passage, PassageFile, Passages, number_of
from zmem.system.files import locked

POSTINGS = 60_000
RELATED = 0.25  # with no word in common, a passage needs this cosine: less than a memory, which is one statement


class Scores(NamedTuple):
    of: dict[int, float]  # by passage; in standard deviations of each measure
    related: set[int]  # those that share a term with the query, or are close to it in meaning
    postings: dict[str, list[int]]  # for each term that was read, the passages that have it


def score(
    file: PassageFile,
    vector_search: VectorSearch,
    text: str,
    where: Filter,
    most: int,
    *,
    grant: Grant | None = None,
    widen: Callable[[set[int]], Iterable[int]] = iter,
    mode: str = "both",
    sources: Collection[int] | None = None,
) -> Scores:
    """Score about `most` passages found by keywords, and as many found by meaning, against a query.

    `widen` adds other passages that should be scored. `mode` is "keywords", "meaning" or "both". With `sources`,
    only the passages of the sources with those numbers are candidates.
    """
    query = read_query(vector_search.outgoing(text))
    if not query.terms or not file.exists():
        return Scores({}, set(), {})
    await_embedding = vector_search.begin_embedding([query.text]) if mode != "keywords" else lambda: None
    with file.read(grant) as passages:
        partitions = passages.index.partitions(where)
        counts, weights, spread = term_weights(passages.index, query, partitions, prefixes=True)
        postings: dict[str, list[int]] = {}
        budget = 0 if mode == "meaning" else POSTINGS
        rough = keyword_scores(passages.index, partitions, counts, weights, budget, postings)
        if sources is not None:
            rough = {n: value for n, value in rough.items() if n >> SHIFT in sources}
        found = set(
            passages.vectors.in_partitions(heapq.nlargest(most * 2, rough, key=rough.__getitem__), partitions)[:most]
        )
        probe, cosines = await_embedding(), {}
        if probe and sources is None:
            found.update(vector_search.nearest(passages, partitions, probe, most))
        elif probe and sources:
            found.update(_nearest_in(passages, sources, probe, most))
        terms = passages.terms(widen(found))
        if probe:
            from zmem.search.vectors import similarities_to

            vectors = passages.vectors.of(list(terms), probe.model)
            cosines = {
                n: close.whole for n, close in zip(vectors, similarities_to(probe.vectors, list(vectors.values())))
            }
    if mode == "meaning":
        bm25, min_cosine = dict.fromkeys(terms, 0.0), 0.0
    else:
        typical = sum(each.count(" ") + 1 for each in terms.values()) / max(1, len(terms))
        bm25 = {n: sum(keyword_match(each, weights, typical).values()) for n, each in terms.items()}
        min_cosine = RELATED
    related = {n for n in terms if bm25[n] or cosines.get(n, 0) >= min_cosine}
    return Scores({n: ranking.hybrid_score(bm25[n], spread, cosines.get(n)) for n in terms}, related, postings)


def _nearest_in(passages: Passages, sources: Collection[int], probe: QueryEmbedding, most: int) -> list[int]:
    """Return the numbers of the `most` passages of these sources whose vectors are closest to the query's."""
    from zmem.search.vectors import Matrix

    matrix = Matrix(probe.vectors.shape[1], 0)
    for source in sources:
        if rows := passages.vectors.between(number_of(source, 0), number_of(source + 1, -1), probe.model):
            matrix.extend(rows)
    return [n for _, n in matrix.nearest(probe.vectors, most)]


def embed_waiting(
    file: PassageFile, vector_search: VectorSearch, text_of: Callable[[Passage], str], progress: Progress = no_progress
) -> int:
    """Embed the passages that have no current vector, and return how many.

    Each batch commits, so a rerun resumes. Raises `Busy` if another process is at it.
    """
    embedder = vector_search.embedder if file.exists() else None
    if not embedder:
        return 0
    from zmem.storage.packed_vectors import pack

    done = 0
    with locked(file.path.with_suffix(".embedding")):
        with file.read() as passages:
            waiting = sorted(passages.vectors.waiting(embedder.name), reverse=True)
        for start in range(0, len(waiting), 256):
            with file.read() as passages:
                batch = list(passages.numbered(waiting[start : start + 256]).values())
            probe = vector_search.probe([text_of(passage) for passage in batch], None) if batch else None
            if not (probe and file.exists()):
                break
            with file.write() as passages:
                current = passages.numbered(passage.n for passage in batch)
                for passage, vector in zip(batch, probe.vectors):
                    if current.get(passage.n) == passage:
                        passages.vectors.put_at(passage.n, Embedding(probe.model, pack(vector), b""))
            for passage in batch:
                vector_search.report_refusal(f"passage {passage.n} of {file.path.name}", text_of(passage))
            done += len(batch)
            progress(done, len(waiting))
    return done
