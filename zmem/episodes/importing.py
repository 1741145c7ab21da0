"""Reading the hosts' sessions into episodes, each from where the last import stopped."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Callable

from zmem.episodes import erasing
from zmem.episodes.duplicates import Duplicates, StoredTurns
from zmem.episodes.episode_store import EpisodeStore, episode_id
from zmem.episodes.files import Turn
from zmem.hosts.catalog import NAMES, host_named
from zmem.model import clock
from zmem.model.error_lines import error_lines
from zmem.model.errors import InvalidInput, UnknownShape, ZmemError
from zmem.model.progress import Progress, no_progress
from zmem.model.redaction import mask_ends
from zmem.model.text import one_line
from zmem.model.transcript import Item, Session
from zmem.storage.passages import Source
from zmem.store.store import Store
from zmem.system.config import Config
from zmem.system.log import log_error

MAX_TURN = 16_000  # characters; of a longer turn, the middle is left out
MAX_TURNS = 1_000_000  # in an episode
NO_PROJECT = "project:unknown"  # what is learned from a session with no folder is not for every project
BATCH_CHARS = 400_000
# What zmem injected, or Hermes did on its behalf. A host may record it as a part of the prompt.
_OWN_BLOCK = r"(?s)<(zmem-(?:notes|core|index|brief|handoff)|memory-context)>.{0,12000}?</\1>"
_OWN_COMMAND = r"(?:\bzmem|store\.py'?) +[a-z]"


def import_history(
    store: Store, hosts: Sequence[str] = NAMES, *, rebuild: bool = False, progress: Progress = no_progress
) -> dict[str, int]:
    """Import the new turns of these hosts' sessions, expire old episodes, and return counts of what was done.

    With `rebuild`, the index is first made again from the episodes' files.
    """
    episode_store, counts = EpisodeStore(store), Counter(sessions=0, episodes=0, turns=0, skipped=0, unreadable=0)
    with episode_store.locked(store.scope.timeout):
        if rebuild:
            episode_store.index.erase()
        known = episode_store.reindex_all(progress)
        counts["expired"] = erasing.expire(episode_store, known)
        sessions = []
        for host in hosts:
            try:
                sessions += [each for each in host_named(host).sessions(store.config) if not each.guest]
            except (ZmemError, OSError) as error:
                store.warn(f"{host}'s history cannot be read: {error}")
                counts["unreadable"] += 1
        by_id = {episode_id(each.host, each.id): each for each in sorted(sessions, key=lambda each: each.modified)}
        oldest = erasing.oldest_kept(store)
        grown = {
            id: session
            for id, session in by_id.items()
            if clock.at(session.modified) >= oldest
            and (id not in known or known[id].details.get("version") != session.version)
        }
        counts["sessions"] = len(by_id)

        def tick(done: int, session: Session, cursor: int) -> None:
            """Report progress. In a transcript a cursor counts bytes, so one long session shows progress too."""
            size = session.path.stat().st_size if session.path.suffix == ".jsonl" else 0
            progress(100 * done + (min(99, 100 * cursor // size) if size else 0), 100 * len(grown))

        stored = StoredTurns(episode_store)
        for done, (id, session) in enumerate(grown.items()):
            try:
                _import(episode_store, id, session, known, stored, counts, partial(tick, done, session))
            except (FileNotFoundError, PermissionError) as error:
                store.warn(f"{session.path} cannot be read: {error.strerror}")
                counts["unreadable"] += 1
            except InvalidInput as error:
                store.warn(str(error))
                counts["unreadable"] += 1
        progress(len(grown), len(grown))
    return dict(counts)


def _import(
    episode_store: EpisodeStore,
    id: str,
    session: Session,
    episodes: dict[str, Source],
    stored: StoredTurns,
    counts: Counter[str],
    tick: Callable[[int], None],
) -> None:
    """Append a session's new turns to its episode in batches, and update `episodes` and `counts`."""
    store, known = episode_store.store, episodes.get(id)
    before = known.details if known else {}
    reading = host_named(session.host).read(session, before.get("cursor", 0))
    oldest = erasing.oldest_kept(store)
    room = MAX_TURNS - before.get("turns", 0)
    turns: list[Turn] = []
    cursor, added, size = reading.cursor, 0, 0
    is_idle = session.subagent and before.get("idle", not known)
    duplicates = None

    def flush(**state: object) -> int:
        """Write the turns read so far, and return how many were kept.

        Those of a project that is switched off are passed over for good.
        """
        directory = reading.directory or before.get("directory", "")
        namespace = _namespace(store.config, known, directory)
        wanted = store.is_on(namespace, directory) and not before.get("purged")
        kept = turns[: room - added] if wanted else []
        about = {"namespace": namespace, "host": session.host, "session": session.id, "directory": directory}
        episode_store.append(id, kept, about | state | ({"idle": is_idle} if session.subagent else {}))
        tick(reading.cursor)
        return len(kept)

    for item in reading:
        is_idle = is_idle and item.kind in ("prompt", "reply")
        if duplicates is None:  # only now is the session's folder known
            is_from_start = reading.restarted or not before.get("turns")
            related = _related(episodes, session, reading.directory) if is_from_start else []
            duplicates = Duplicates(stored, related, known if reading.restarted else None)
        turn = _turn(item, session)
        if turn and turn.at >= oldest and not duplicates.holds(turn):
            turns.append(turn)
            size += len(turn.text) + 200
        if size > BATCH_CHARS and reading.cursor != cursor:  # only then has the cursor passed all of these
            added += flush(cursor=reading.cursor)
            turns, size = [], 0
        cursor = reading.cursor
    added += flush(cursor=reading.cursor, version=session.version)
    counts.update(turns=added, episodes=bool(added), skipped=reading.skipped)
    if source := episode_store.reindex(id):
        episodes[id] = source
    if reading.skipped and duplicates is None and not known:
        fault = UnknownShape(f"{session.path} gave no turns: {reading.skipped} of its records cannot be read")
        log_error(store.config.log, "importing history", fault)
        store.warn(str(fault))


def _related(episodes: dict[str, Source], session: Session, directory: str) -> list[Source]:
    """Return the episodes whose turns a session may repeat: those of its host in its folder."""
    place = (session.host, directory)
    return [
        each
        for each in episodes.values()
        if (each.details.get("host"), each.details.get("directory")) == place and not each.details.get("idle")
    ]


def _namespace(config: Config, known: Source | None, directory: str) -> str:
    """Return an episode's namespace. It keeps its first one, unless that was set before it had a folder or a turn."""
    if known and (known.details.get("directory") or known.details["turns"]):
        return known.namespace
    with suppress(InvalidInput):  # no folder has such a name
        return config.project(Path(directory)).namespace if directory else NO_PROJECT
    return NO_PROJECT


def _turn(item: Item, session: Session) -> Turn | None:
    """Return an item as a turn, or None if it has nothing to keep.

    Of a tool call, the command and its errors are kept. Other output is most of a transcript, and says little.
    """
    role, text = {"prompt": "user", "reply": "assistant", "rejection": "user"}.get(item.kind, "tool"), item.text
    if role == "tool":
        errors = "\n".join(error_lines(_clean(text), or_last=True)) if item.kind == "failure" else ""
        if not (item.command or errors) or re.search(_OWN_COMMAND, item.command):
            return None
        call = f"$ {one_line(_clean(item.command))[:1000]}" if item.command else item.tool
        text = f"{call}\nfailed: {errors}" if item.kind == "failure" else call
    else:
        text = _clean(text)
    try:
        at = clock.parse(item.at)
    except ZmemError:
        at = clock.at(session.modified)
    return Turn(role, text, at) if text else None


def _clean(text: str) -> str:
    """Return the text masked, without the blocks that zmem injected, and cut to `MAX_TURN`."""
    text = mask_ends(text.replace("\0", " "), 2 * MAX_TURN)
    text = (re.sub(_OWN_BLOCK, "", text) if "</" in text else text).strip()
    return text if len(text) <= MAX_TURN else f"{text[: MAX_TURN // 2]}\n[…]\n{text[-MAX_TURN // 2 :]}"
