"""Keeping what was purged out of the review queue."""

from __future__ import annotations

from zmem.storage.purged import words_of
from zmem.storage.queue import Candidate
from zmem.store.store import Store


def without_purged(store: Store, candidates: list[Candidate], *, quoting: bool) -> list[Candidate]:
    """Return the candidates that bring no purged text back. With `quoting`, one that merely quotes it goes too."""
    texts = [(each["message"], words_of(each)) for each in candidates]
    asked = [(each["namespace"], text) for each, own in zip(candidates, texts) for text in own]
    purged = store.purged_among(asked, quoting=quoting)
    return [each for each, own in zip(candidates, texts) if purged.isdisjoint(own)]
