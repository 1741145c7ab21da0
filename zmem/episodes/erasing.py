"""Taking text out of episodes: by `purge`, and by age. The cursor stays, so that no import brings it back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Callable

from zmem.episodes import files
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import PURGED, Turn
from zmem.model import clock
from zmem.storage.passages import Source
from zmem.store.store import Store
from zmem.system.files import replacing

Test = Callable[[str], bool]  # whether a text holds something that is to be erased


def oldest_kept(store: Store) -> str:
    """Return the time before which episodes expire, or "" if they are kept for ever."""
    days = store.config.number("episode_retention_days")
    return clock.now(-min(days, 18_000) * clock.DAY) if days else ""


def expire(episode_store: EpisodeStore, known: dict[str, Source]) -> int:
    """Erase the turns of the episodes that are past the retention time, update `known`, and return how many."""
    oldest = oldest_kept(episode_store.store)
    old = [source.key for source in known.values() if source.details["turns"] and source.at < oldest]
    for id in old:
        _rewrite(episode_store, id, lambda turn: None, {"notes": {}})
        known[id] = episode_store.reindex(id) or known[id]
    if old:
        episode_store.index.scrub()
    return len(old)


def holding(episode_store: EpisodeStore, holds: Test) -> list[str]:
    """Return the episodes with a turn or a summary that passes the test."""
    return [path.stem for path in sorted(episode_store.folder.glob("*.jsonl")) if file_holds(path, holds)]


def file_holds(path: Path, holds: Test) -> bool:
    """Return whether an episode's file has a turn or a summary that passes the test."""
    return any(
        holds(state.get("summary", "")) or any(holds(turn.text) for turn in turns if turn.text != PURGED)
        for turns, state, _ in files.batches(path)
    )


def has_turns(path: Path) -> bool:
    return any(turns for turns, _, _ in files.batches(path))


def erase_in_file(path: Path, holds: Test, *, whole: bool) -> None:
    """Erase from a copy of an episode the turns that pass the test, or all of them."""
    if whole:
        _rewrite_file(path, lambda turn: None, {"purged": True})
    elif file_holds(path, holds):
        _rewrite_file(path, _blanking(holds), {})


def _blanking(holds: Test) -> Callable[[Turn], Turn]:
    """Return a function that replaces a turn's text by `PURGED` if it passes the test."""
    return lambda turn: turn._replace(text=PURGED) if holds(turn.text) else turn


def purge(episode_store: EpisodeStore, holds: Test, whole: Sequence[str]) -> None:
    """Erase the turns that pass the test, and all turns of the episodes `whole`, which then import no more."""
    if not episode_store.folder.exists():
        return
    with episode_store.locked():
        for id in holding(episode_store, holds):
            _rewrite(episode_store, id, _blanking(holds), {})
        for id in whole:
            _rewrite(episode_store, id, lambda turn: None, {"purged": True})
        _drop_leftovers(episode_store)
        episode_store.index.scrub()  # even if nothing was found: an earlier purge may have been killed just before this


def _drop_leftovers(episode_store: EpisodeStore) -> None:
    """Remove what killed writers left: scratch files, and turns after the last whole batch."""
    for path in episode_store.folder.glob(".*.tmp"):
        path.unlink()
    known = episode_store.reindex_all()
    for id, size in episode_store.sizes().items():
        end = known[id].details["bytes"] if id in known else 0
        if size > end:
            os.truncate(episode_store.path(id), end)


def _rewrite(episode_store: EpisodeStore, id: str, change: Callable[[Turn], Turn | None], more: files.State) -> None:
    """Rewrite an episode's file, having first taken it out of the index."""
    if source := episode_store.reindex(id):
        episode_store.forget(source)
    _rewrite_file(episode_store.path(id), change, more)


def _rewrite_file(path: Path, change: Callable[[Turn], Turn | None], more: files.State) -> None:
    """Change or drop each turn. The summary goes too, since that may say the same in other words."""
    with replacing(path) as scratch, open(scratch, "wb") as file:
        for turns, state, _ in files.batches(path):
            state.pop("summary", None)
            file.write(files.lines_of(list(filter(None, map(change, turns))), state))
        file.write(files.lines_of([], more))
