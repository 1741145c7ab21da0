"""What has been proposed from an episode, kept in its notes as places and checksums, never as text."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

from zmem.episodes.dream.chunks import plain
from zmem.episodes.dream.extraction import PROFILE, Item
from zmem.episodes.dream.journal import Journal, journals
from zmem.episodes.episode_store import Episode
from zmem.storage.queue import Candidate
from zmem.store import review
from zmem.store.store import Store

SOURCE = review.DREAM
Mark = list[Any]  # about the user or not, the turn, the quote's start and end, the text's checksum


def checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def mark_of(item: Item) -> Mark:
    """Return the mark by which an item is known again. It holds none of the item's text."""
    turn, start, end = item.quoted
    return [item.kind == PROFILE, turn.position, start, end, checksum(plain(item.text))]


def repeats(mark: Mark, earlier: Sequence[Mark]) -> bool:
    """Return whether an earlier item had the same text, or was of the same kind and quoted the same passage.

    A model words an item differently each time, but draws on the same passage.
    """
    about_user, turn, start, end, text = mark
    for other_about_user, other_turn, other_start, other_end, other_text in earlier:
        same_passage = turn == other_turn and start < other_end and other_start < end
        if text == other_text or (about_user == other_about_user and same_passage):
            return True
    return False


def note(episode: Episode, name: str, default: Any = 0) -> Any:
    """Return one of the notes that dream keeps on an episode."""
    return (episode.notes or {}).get(name, default)


def log_sent(store: Store, journal: Journal, candidates: Sequence[Candidate]) -> None:
    """Log the details of the candidates that go to a server, which keeps only what a reviewer needs."""
    for item in candidates:
        if store.is_remote(item["namespace"]):
            journal.write(
                "sent", id=item["id"], episode=item["episode"], mark=item["mark"], automatic=item["automatic"]
            )


def waiting(store: Store) -> list[Candidate]:
    """Return this machine's dream candidates that wait here or on a server, each with its run, episode and mark."""
    dreamed = [item for item in store.candidates(None) if item.get("source") == SOURCE]
    own = [item for item in dreamed if "mark" in item]
    on_server = {item["id"]: item for item in dreamed if "mark" not in item and store.is_remote(item["namespace"])}
    if not on_server:
        return own
    for journal in journals(store.config):
        for event in journal.events("sent"):
            if item := on_server.pop(event["id"], None):
                unchanged = checksum(plain(item["message"])) == event["mark"][-1]  # only that text was verified
                automatic = event["automatic"] and unchanged
                item.update(
                    {"run": journal.id, "episode": event["episode"], "mark": event["mark"], "automatic": automatic}
                )
                own.append(item)
    return own
