"""Taking text out of episodes: by `purge`, and by age. The cursor stays, so that no import brings it back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Callable

from zmem import clock
from zmem.episodes import files
from zmem.episodes.files import Turn
from zmem.episodes.library import Library
from zmem.files import replacing
from zmem.model import folded
from zmem.storage.passages import Source
from zmem.store import Store

PURGED = "[purged]"


def oldest_kept(store: Store) -> str:
    days = store.config.number("episode_retention_days")
    return clock.now(-min(days, 18_000) * clock.DAY) if days else ""


def expire(library: Library, known: dict[str, Source]) -> int:
    oldest = oldest_kept(library.store)
    old = [source.key for source in known.values() if source.details["turns"] and source.at < oldest]
    for id in old:
        _rewrite(library, id, lambda turn: None, {"notes": {}})
        known[id] = library.follow(id) or known[id]
    if old:
        library.index.scrub()
    return len(old)


def holding(library: Library, texts: Sequence[str]) -> list[str]:
    """The episodes with a turn or a summary that has one of these texts, in any letter case and spacing."""
    holds = _test(texts)
    return [
        path.stem
        for path in (sorted(library.folder.glob("*.jsonl")) if texts else ())
        if any(
            holds(state.get("summary", "")) or any(holds(t.text) for t in turns)
            for turns, state, _ in files.batches(path)
        )
    ]


def _test(texts: Sequence[str]) -> Callable[[str], bool]:
    plain = [folded(text) for text in texts]

    def holds(text: str) -> bool:
        words = folded(text)
        return any(each in words for each in plain)

    return holds


def purge(library: Library, texts: Sequence[str], whole: Sequence[str]) -> None:
    """Erase the turns that hold these texts, and the episodes `whole`, with all that their sessions may yet say."""
    if not library.folder.exists():
        return
    holds = _test(texts)
    with library.locked():
        for id in holding(library, texts):
            _rewrite(library, id, lambda turn: turn._replace(text=PURGED) if holds(turn.text) else turn, {})
        for id in whole:
            _rewrite(library, id, lambda turn: None, {"purged": True})
        _drop_leftovers(library)
        library.index.scrub()  # even if nothing was found: an earlier purge may have been killed just before this


def _drop_leftovers(library: Library) -> None:
    """What killed writers left: scratch files, and turns after the last whole batch."""
    for path in library.folder.glob(".*.tmp"):
        path.unlink()
    known = library.follow_all()
    for id, size in library.sizes().items():
        end = known[id].details["bytes"] if id in known else 0
        if size > end:
            os.truncate(library.path(id), end)


def _rewrite(library: Library, id: str, change: Callable[[Turn], Turn | None], more: files.State) -> None:
    """Its summary goes too, since that may say the same in other words."""
    if source := library.follow(id):
        library.forget(source)
    with replacing(library.path(id)) as scratch, open(scratch, "wb") as file:
        for turns, state, _ in files.batches(library.path(id)):
            state.pop("summary", None)
            file.write(files.lines_of(list(filter(None, map(change, turns))), state))
        file.write(files.lines_of([], more))
