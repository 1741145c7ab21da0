"""What has been proposed from an episode, kept in its notes as places and checksums, never as text."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

from zmem.episodes.dream.chunks import plain
from zmem.episodes.dream.extraction import PROFILE, Item
from zmem.episodes.episode_store import Episode
from zmem.storage.queue import Candidate
from zmem.store import review
from zmem.store.store import Store

SOURCE = review.DREAM
Mark = list[Any]  # about the user or not, the turn, the quote's start and end, the text's checksum


def checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def mark_of(item: Item) -> Mark:
    turn, start, end = item.quoted
    return [item.kind == PROFILE, turn.position, start, end, checksum(plain(item.text))]


def repeats(mark: Mark, earlier: Sequence[Mark]) -> bool:
    """A model words an item differently each time, but draws on the same passage."""
    return any(mark[4] == e[4] or (mark[:2] == e[:2] and mark[2] < e[3] and e[2] < mark[3]) for e in earlier)


def note(episode: Episode, name: str, default: Any = 0) -> Any:
    return (episode.notes or {}).get(name, default)


def waiting(store: Store) -> list[Candidate]:
    return [item for item in store.candidates(None) if item.get("source") == SOURCE and "mark" in item]
