"""Erasing for good: the one operation that loses text, and so must lose all of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from zmem import writing
from zmem.context import profile
from zmem.episodes import erasing
from zmem.episodes.library import Library
from zmem.errors import Refused
from zmem.exchange.git import FOLDER, Clone
from zmem.exchange.jsonl import every
from zmem.files import locked
from zmem.log import rotated
from zmem.model import EVERYTHING, LIST_FIELDS, Memory, folded
from zmem.redaction import secrets_in
from zmem.storage import recovery
from zmem.storage.database import Database
from zmem.storage.queue import Candidate
from zmem.storage.tables import Tables
from zmem.store import Store
from zmem.upkeep import traces
from zmem.upkeep.backup import write_readable

SHORTEST_TEXT = 4
SHORTEST_QUOTE = 8  # a memory that says "test" is not what "pytest" or "latest" repeats
_TEXT_FIELDS = ("content", *LIST_FIELDS, "tags", "source_ref", "supersede_reason", "evidence", "provenance")
_BOOKKEEPING = ("id", "namespace", "type", "source", "host", "sentiment", "patterns", "timestamp", "stale")


class Doomed(NamedTuple):
    memories: list[Memory]
    candidates: list[Candidate]
    facts: list[str]  # of the profile: zmem wrote those lines of core.md, and the rest is the user's own
    texts: list[str]
    trimmed: list[Memory]  # those that have the text only in cues, without those cues
    episodes: tuple[str, ...] = ()  # to erase whole


def select(store: Store, ids: Sequence[str], text: str | None) -> Doomed:
    """An id takes the memory's earlier versions with it; a text takes all that holds it."""
    if text is not None and len(text.strip()) < SHORTEST_TEXT:
        raise Refused(f"the text to purge needs at least {SHORTEST_TEXT} characters")
    with store.reading() as tables:
        named = [m for each in ids for m in writing.earlier_versions(tables.memories, tables.memories.get(each))]
        holding, trimmed = with_text(tables, text) if text else ([], [])
    for path in dict.fromkeys(memory.record for memory in named + holding if memory.record):
        store.notices.append(f"a purge leaves the record {path}, its name and git's history; remove the text there")
    if any(len(memory.content) < SHORTEST_QUOTE for memory in named):
        store.notices.append("so short a text is not looked for in the queue or in episodes; `--text` does that")
    doomed = doomed_with(store, named + holding, quotes_of(named) + ([text] if text else []))
    return doomed._replace(trimmed=[each for each in trimmed if each.id not in {memory.id for memory in named}])


def quotes_of(memories: Sequence[Memory]) -> list[str]:
    """The texts by which these memories are known elsewhere: what they say, and any secret in that.

    A password such as "postgres" is also a word, and what has that word is no copy of it.
    """
    secrets = (secret for memory in memories for secret in secrets_in(memory.content) if not secret.isalpha())
    texts = (*(memory.content for memory in memories), *secrets)
    return [text for text in dict.fromkeys(texts) if len(text.strip()) >= SHORTEST_QUOTE]


def with_text(tables: Tables, text: str) -> tuple[list[Memory], list[Memory]]:
    """The memories to erase, and those to keep with fewer cues.

    Feedback makes a prompt into a cue, and a secret in that prompt is no reason to lose the memory.
    """
    whole, trimmed = [], []
    for memory in _containing(tables, [text]):
        rest = memory._replace(cues=tuple(cue for cue in memory.cues if folded(text) not in folded(cue)))
        if memory.record or folded(text) in _words_of(rest):
            whole.append(memory)
        else:
            trimmed.append(rest)
    return whole, trimmed


def _containing(tables: Tables, texts: Sequence[str]) -> list[Memory]:
    """In any letter case and spacing, as search would find them."""
    plain = list(map(folded, texts))
    return [memory for memory in every(tables, EVERYTHING) if any(map(_words_of(memory).__contains__, plain))]


def survivors(store: Store, doomed: Doomed) -> list[Memory]:
    """Other memories that repeat a doomed text, such as a later version or a copy in another namespace."""
    ids = {memory.id for memory in doomed.memories}
    with store.reading() as tables:
        return [memory for memory in _containing(tables, doomed.texts) if memory.id not in ids]


def doomed_with(store: Store, memories: list[Memory], texts: list[str]) -> Doomed:
    """These memories, and the candidates and facts that refer to them or hold these texts."""
    plain, by_id = list(map(folded, texts)), {memory.id: memory for memory in memories}
    candidates = [
        item
        for item in store.queue.items()  # not `store.candidates`, which would first send what waits to a server
        if by_id.keys() & item.get("memories", ()) or any(each in _words(item) for each in plain)
    ]
    facts = [fact for fact in profile.facts(store.config.core) if any(each in folded(fact) for each in plain)]
    return Doomed(list(by_id.values()), candidates, facts, texts, [])


def _words_of(memory: Memory) -> str:
    return _words([getattr(memory, name) for name in _TEXT_FIELDS])


def _words(value: object) -> str:
    if isinstance(value, dict):
        return _words([each for key, each in value.items() if key not in _BOOKKEEPING])
    if isinstance(value, (list, tuple)):
        return " ".join(map(_words, value))
    return folded(str(value))


def erase(store: Store, doomed: Doomed) -> None:
    """The rows go last: after an interruption they are still there, so the same command finishes the job."""
    config, ids = store.config, [memory.id for memory in doomed.memories]
    with locked(config.lock("backup"), store.wait), locked(config.lock("restore"), store.wait):
        store.queue.remove(doomed.candidates)
        store.queue.erase_set_aside()
        store.state.erase_prompts()
        for fact in doomed.facts:
            profile.change(config, remove=profile.key(fact))
        erasing.purge(Library(store), doomed.texts, doomed.episodes)
        store.notices += traces.erase(config, doomed.memories, doomed.texts)
        for path in (config.log, rotated(config.log), *recovery.leftovers(config)):
            recovery.discard(path)
        if not store.database.exists():
            return
        database = store.database
        has_snapshot = recovery.snapshot_of(config).exists()
        if isinstance(database, Database) and has_snapshot:
            write_readable(config, database, without={*ids, *(memory.id for memory in doomed.trimmed)})
        with database.write(store.wait, store.grant) as tables:
            erase_rows(tables, ids, doomed.texts, doomed.trimmed)
        if isinstance(database, Database) and has_snapshot and doomed.trimmed:
            write_readable(config, database)
        database.vacuum(store.wait)


def erase_sync_clone(store: Store) -> None:
    """The next sync fetches it again, and takes the purge to the other machines."""
    with locked(store.config.lock("sync"), store.wait):
        Clone(store.config.data / FOLDER, "", {}).erase()


def purge(store: Store, ids: Sequence[str]) -> list[str]:
    """Erase these memories with their earlier versions, and return the ids of all."""
    doomed = select(store, ids, None)
    erase_sync_clone(store)
    erase(store, doomed)
    return [memory.id for memory in doomed.memories]


def erase_rows(tables: Tables, ids: Sequence[str], texts: Sequence[str], trimmed: Sequence[Memory]) -> None:
    for memory in trimmed:
        if current := tables.memories.find(memory.id):
            writing.revise(tables.memories, current._replace(cues=memory.cues))
    for memory_id in ids:
        erased = tables.memories.find(memory_id)
        if erased and erased.superseded_by:
            _hand_down(tables, memory_id, erased.superseded_by)
        tables.memories.erase(memory_id)
    for feedback in tables.feedback():
        if any(folded(text) in folded(feedback.prompt) for text in texts):
            tables.erase_feedback(feedback)
    tables.index.compact()
    tables.new_epoch()


def _hand_down(tables: Tables, memory_id: str, successor: str) -> None:
    """Link a memory's earlier versions to what follows it, so that their chain survives it."""
    for earlier in tables.memories.predecessors(memory_id):
        if earlier.id != successor:
            tables.memories.put(earlier._replace(superseded_by=successor, status_revision=earlier.status_revision + 1))
