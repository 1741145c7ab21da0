"""Embedding the memories that lack a vector of the current model. Each batch commits, so a rerun resumes."""

from __future__ import annotations

from threading import Event

from zmem.model.errors import Busy, ZmemError
from zmem.model.memory import EVERYTHING
from zmem.model.progress import Progress, no_progress
from zmem.store.store import LocalStore
from zmem.system.log import log_error


def embed_waiting(store: LocalStore, progress: Progress = no_progress, *, gentle: bool = False) -> int:
    """Embed the memories that lack a vector, and return how many were embedded.

    `gentle` takes small batches, so that the prompts of the same process do not wait behind them.
    """
    embedder = store.vector_search.embedder
    if not embedder or not store.database.exists():
        return 0
    with store.reading() as tables:
        if not tables.vectors.waiting(embedder.name, 1):
            return 0
    done, step = 0, 16 if gentle else 256
    with store.database.lock("embed", wait=0 if gentle else 3600):
        with store.reading() as tables:
            waiting = tables.vectors.waiting(embedder.name, 512 if gentle else 1 << 30)
        for start in range(0, len(waiting), step):
            with store.reading() as tables:
                memories = [row.memory for row in tables.memories.numbered(waiting[start : start + step], EVERYTHING)]
            embedded = store.embed(memories)
            if memories and not embedded:
                break
            done += embedded
            progress(done, len(waiting))
    if not gentle:  # in the background, the log names them
        store.warn(*store.vector_search.refusals)
    store.vector_search.refusals = []
    return done


def keep_embedding(store: LocalStore, stopping: Event) -> None:
    """Embed what other writers leave without a vector, until `stopping` is set. It runs in a thread of its own."""
    delay = 1.0
    while not stopping.wait(delay):
        try:
            embed_waiting(store, gentle=True)
            delay = 1.0
        except (ZmemError, OSError) as error:
            delay = min(delay * 4, 600)
            if not isinstance(error, Busy):
                log_error(store.config.log, "embedding", error)
