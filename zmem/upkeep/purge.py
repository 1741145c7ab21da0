"""Erasing for good: the one operation that loses text, and so must lose all of it."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zmem import writing
from zmem.context import profile
from zmem.episodes import erasing
from zmem.episodes.library import Library
from zmem.errors import Refused, StoreError
from zmem.exchange.git import Clone
from zmem.exchange.jsonl import every
from zmem.files import locked
from zmem.log import rotated
from zmem.model import LIST_FIELDS, Filter, Memory, one_line
from zmem.storage import recovery, snapshots
from zmem.storage.database import Database
from zmem.storage.queue import Candidate
from zmem.storage.tables import Tables
from zmem.store import Store
from zmem.upkeep.backup import write_readable

SHORTEST_TEXT = 4
_TEXT_FIELDS = ("content", *LIST_FIELDS, "tags", "source_ref", "supersede_reason", "evidence", "provenance")
_BOOKKEEPING = ("id", "namespace", "type", "source", "host", "sentiment", "patterns", "timestamp", "stale")


class Doomed(NamedTuple):
    memories: list[Memory]
    candidates: list[Candidate]
    texts: list[str]
    episodes: tuple[str, ...] = ()  # to erase whole


def select(store: Store, ids: Sequence[str], text: str | None) -> Doomed:
    """An id takes the memory's earlier versions with it; a text takes all that holds it."""
    if text is not None and len(text.strip()) < SHORTEST_TEXT:
        raise Refused(f"the text to purge needs at least {SHORTEST_TEXT} characters")
    with store.reading() as tables:
        memories = [m for each in ids for m in writing.earlier_versions(tables.memories, tables.memories.get(each))]
        texts = [memory.content for memory in memories] + ([text] if text else [])
        memories += _containing(tables, [text]) if text else []
    for path in dict.fromkeys(memory.record for memory in memories if memory.record):
        store.notices.append(f"a purge leaves the record {path} and git's history as they are; remove the text there")
    return doomed_with(store, memories, texts)


def _containing(tables: Tables, texts: Sequence[str]) -> list[Memory]:
    """In any letter case and spacing, as search would find them."""
    plain = [_words(text) for text in texts]
    found = []
    for memory in every(tables, Filter(superseded=True, held=True)):
        words = _words([getattr(memory, name) for name in _TEXT_FIELDS])
        if any(text in words for text in plain):
            found.append(memory)
    return found


def survivors(store: Store, doomed: Doomed) -> list[Memory]:
    """Other memories that repeat a doomed text, such as a later version or a copy in another namespace."""
    ids = {memory.id for memory in doomed.memories}
    with store.reading() as tables:
        return [memory for memory in _containing(tables, doomed.texts) if memory.id not in ids]


def doomed_with(store: Store, memories: list[Memory], texts: list[str]) -> Doomed:
    """These memories, and the candidates that refer to them or hold these texts."""
    texts = [text for text in texts if text.strip()]
    plain, doomed = [one_line(each).casefold() for each in texts], {memory.id for memory in memories}
    candidates = [
        item
        for item in store.queue.items()  # not `store.candidates`, which would first send what waits to a server
        if doomed.intersection(item.get("memories", ())) or any(each in _words(item) for each in plain)
    ]
    return Doomed(list({memory.id: memory for memory in memories}.values()), candidates, texts)


def _words(value: object) -> str:
    if isinstance(value, dict):
        return _words([each for key, each in value.items() if key not in _BOOKKEEPING])
    if isinstance(value, (list, tuple)):
        return " ".join(map(_words, value))
    return one_line(str(value)).casefold()


def erase(store: Store, doomed: Doomed) -> None:
    """The rows go last: after an interruption they are still there, so the same command finishes the job."""
    config, ids = store.config, [memory.id for memory in doomed.memories]
    with locked(config.lock("backup"), store.wait), locked(config.lock("restore"), store.wait):
        store.queue.remove(doomed.candidates)
        store.queue.erase_set_aside()
        store.state.erase_prompts()
        _erase_profile_facts(store, doomed.texts)
        erasing.purge(Library(store), doomed.texts, doomed.episodes)
        for path in (config.log, rotated(config.log), *recovery.leftovers(config)):
            recovery.discard(path)
        if not store.database.exists():
            return
        if isinstance(store.database, Database) and recovery.snapshot_of(config).exists():
            write_readable(config, store.database, without=set(ids))
        with store.database.write(store.wait, store.grant) as tables:
            _erase_rows(tables, ids, doomed.texts)
        store.database.vacuum(store.wait)


def _erase_profile_facts(store: Store, texts: Sequence[str]) -> None:
    """zmem wrote those lines of core.md. The rest of the file is the user's own."""
    for fact in profile.facts(store.config.core):
        if any(_words(text) in _words(fact) for text in texts):
            profile.change(store.config, remove=profile.key(fact))


def erase_sync_clone(store: Store) -> None:
    """The next sync fetches it again, and takes the purge to the other machines."""
    with locked(store.config.lock("sync"), store.wait):
        Clone(store.config.data / "sync", "", {}).erase()


def purge(store: Store, ids: Sequence[str]) -> list[str]:
    """Erase these memories with their earlier versions, and return the ids of all."""
    doomed = select(store, ids, None)
    erase_sync_clone(store)
    erase(store, doomed)
    return [memory.id for memory in doomed.memories]


def _erase_rows(tables: Tables, ids: Sequence[str], texts: Sequence[str]) -> None:
    for memory_id in ids:
        tables.memories.erase(memory_id)
    for feedback in tables.feedback():
        if any(_words(text) in _words(feedback.prompt) for text in texts):
            tables.erase_feedback(feedback)
    tables.index.compact()
    tables.new_epoch()


def backups_holding(store: Store, ids: Sequence[str], texts: Sequence[str]) -> list[Path]:
    files = [path for path in sorted(store.config.backups.glob("[!.]*")) if path.is_file() and path.stat().st_size]
    return [path for path in files if snapshots.holds(path, ids, texts) or _has_bytes(path, texts)]


def _has_bytes(path: Path, texts: Sequence[str]) -> bool:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        return any(raw.find(text.encode()[:200]) >= 0 for text in texts)


def scrub(backup: Path, ids: Sequence[str], text: str | None, texts: Sequence[str]) -> bool:
    """False for a file that cannot be opened as a store. One of ZMem 0.8 becomes one of zmem."""
    database = Database(backup, None)
    try:
        with database.write(5) as tables:
            holding = [memory.id for memory in _containing(tables, [text])] if text else []
            _erase_rows(tables, [*ids, *holding], texts)
        database.vacuum(5)
    except StoreError:
        return False
    finally:
        database.close()
    return True
