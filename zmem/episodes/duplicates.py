"""Recognising turns that were imported before. A fork starts with copies, and a shrunk transcript is read again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from zmem.episodes import files
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import Turn
from zmem.storage.passages import Source


class StoredTurns:
    """The keys of episodes' turns. One import reads each episode once, however many sessions ran beside it."""

    def __init__(self, episode_store: EpisodeStore) -> None:
        self._episode_store = episode_store
        self._read: dict[tuple[str, int], Counter[int]] = {}

    def of(self, episode: Source) -> Counter[int]:
        version = episode.key, episode.details["turns"]
        if version not in self._read:
            batches = files.batches(self._episode_store.path(episode.key))
            self._read[version] = Counter(_key(turn) for turns, _, _ in batches for turn in turns)
        return self._read[version]


class Duplicates:
    """The turns that some episodes hold, against which a transcript is checked as it is read from its start."""

    def __init__(self, stored: StoredTurns, episodes: Iterable[Source], own: Source | None) -> None:
        """`episodes` are those that the transcript may repeat, and `own` is its own episode, if it has one."""
        self._stored = stored
        self._unread = {each.key: each for each in episodes}
        self._held: list[Counter[int]] = []
        self._matched: Counter[int] = Counter()
        self._read_until = own.at if own else ""
        self._is_past_them = False

    def holds(self, turn: Turn) -> bool:
        """Return whether a turn was imported before. Copies come first, so all that follows a new turn is new."""
        if self._is_past_them:
            return False
        if turn.at < self._read_until:  # it may have been left out on purpose, and then stays out
            return True
        self._read_episodes_at(turn.at)
        for key in (_key(turn), _key(turn._replace(text=files.PURGED))):
            if self._matched[key] < sum(held[key] for held in self._held):
                self._matched[key] += 1
                return True
        self._is_past_them = True
        return False

    def _read_episodes_at(self, time: str) -> None:
        """Take in the turns of the episodes that were under way at a time."""
        for key in [key for key, each in self._unread.items() if each.details.get("started", "") <= time <= each.at]:
            self._held.append(self._stored.of(self._unread.pop(key)))


def _key(turn: Turn) -> int:
    return hash((turn.role, turn.at, turn.text))
