"""Purging: erasing a memory or a text for good, from the store and from every copy that zmem has made."""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zmem.episodes import erasing
from zmem.episodes.episode_store import EpisodeStore
from zmem.maintenance import purge_derived, sync_clone
from zmem.maintenance.backup import write_readable
from zmem.maintenance.purge_derived import TextMatcher
from zmem.maintenance.scrubbing import Copies, Scrubber
from zmem.model import clock
from zmem.model.errors import Refused
from zmem.model.memory import EVERYTHING, Memory
from zmem.model.progress import Progress, no_progress
from zmem.model.redaction import secrets_in
from zmem.model.text import folded
from zmem.sources.records.places import cache_folder
from zmem.storage import identity, purge_record, recovery
from zmem.storage.database import Database
from zmem.storage.purge_record import PurgeRecord
from zmem.storage.purged import (
    CUE,
    LAST_PURGE,
    PHRASE,
    SHORTEST_QUOTE,
    TEXT_FIELDS,
    digest,
    digests_of_text,
    is_digest,
    removable_texts,
    without_removable,
    words_in,
    words_of,
)
from zmem.storage.queue import Candidate
from zmem.storage.tables import Tables
from zmem.store import history, profile, writing
from zmem.store.store import LocalStore
from zmem.system.files import locked
from zmem.system.log import rotated

SHORTEST_TEXT = 4
# These are erased whole, since a text may stand in them cut short or in pieces.
ALSO_ERASED = "every prompt logged for `why`, all hand-off notes, the log, and the means to undo past review decisions"


class PurgePlan(NamedTuple):
    """All that one purge erases."""

    memories: list[Memory]
    candidates: list[Candidate]
    facts: list[str]  # of the profile: zmem wrote those lines of core.md, and the rest is the user's own
    texts: list[str]
    trimmed: list[Memory]  # those that have the text only in cues or in their provenance, now without it
    record: PurgeRecord  # what is remembered of it
    matcher: TextMatcher

    def changes_the_store(self) -> bool:
        """Return whether it erases any memory, cue, candidate or fact. Episodes and backups are counted apart."""
        return bool(self.memories or self.trimmed or self.candidates or self.facts)


class Outcome(NamedTuple):
    """What a purge did, or in a dry run would do."""

    others: list[Memory]  # memories that stay, though they repeat the text
    copies: Copies


def select(store: LocalStore, ids: Sequence[str], text: str | None, episodes: Sequence[str] = ()) -> PurgePlan:
    """Return what a purge would erase. An id takes the memory's earlier versions with it; a text all that holds it."""
    if text is not None and len(folded(text)) < SHORTEST_TEXT:
        raise Refused(f"the text to purge needs at least {SHORTEST_TEXT} characters")
    with store.reading() as tables:
        named = [m for each in ids for m in history.earlier_versions(tables.memories, tables.memories.get(each))]
        holding, trimmed = _with_text(tables, text) if text else ([], [])
        trimmed = [each for each in trimmed if each.id not in {memory.id for memory in named}]
        removed = _digests_of_removed([tables.memories.get(each.id) for each in trimmed], trimmed)
    for path in dict.fromkeys(memory.record for memory in named + holding if memory.record):
        store.warn(f"a purge leaves the record {path}, its name and git's history; remove the text there")
    if any(len(memory.content) < SHORTEST_QUOTE for memory in named):
        store.warn("so short a text is not looked for in the queue or in episodes; `--text` does that")
    plan = plan_for(store, named + holding, quotes_of(named) + ([text] if text else []))
    digests = [digest(PHRASE, text), *removed] if text else []
    whole = frozenset(EpisodeStore(store).get(each, even_if_off=True).id for each in episodes)
    return plan._replace(
        trimmed=trimmed, record=plan.record.plus(PurgeRecord(digests=frozenset(digests), episodes=whole))
    )


def select_copies(store: LocalStore, ids: Sequence[str], cues_of: Sequence[str]) -> PurgePlan:
    """Return the plan that erases what a purge has left: these memories, and the cues and quotes of others."""
    with store.reading() as tables:
        whole, holders = list(map(tables.memories.get, ids)), list(map(tables.memories.get, cues_of))
        purged = tables.purged.texts()
    trimmed = [without_removable(each, purged.is_quoted_in) for each in holders]
    plan = plan_for(store, whole, quotes_of(whole))
    return plan._replace(
        trimmed=[each for each in trimmed if each not in holders],
        record=plan.record.plus(PurgeRecord(digests=_digests_of_removed(holders, trimmed))),
    )


def _digests_of_removed(memories: Sequence[Memory], trimmed: Sequence[Memory]) -> frozenset[str]:
    """Return the digests of the texts that each memory has, and that its trimmed copy lacks."""
    return frozenset(
        digest(CUE, text)
        for before, after in zip(memories, trimmed)
        for text in set(removable_texts(before)) - set(removable_texts(after))
    )


def fields_holding(memory: Memory, plan: PurgePlan) -> list[str]:
    """Return the names of a memory's fields that hold a text of the plan."""
    return [name for name in TEXT_FIELDS if plan.matcher.is_in(words_in(memory, [name]))]


def other_versions(store: LocalStore, plan: PurgePlan) -> list[Memory]:
    """Return the versions of the plan's memories that it does not erase. Ask before the purge, which cuts the links."""
    found = {version.id: version for memory in plan.memories for version in store.history(memory.id)}
    return [version for id, version in found.items() if id not in plan.record.ids]


def quotes_of(memories: Sequence[Memory]) -> list[str]:
    """Return the texts by which these memories are known elsewhere: what they say, and any secret in that.

    A password such as "postgres" is also a word, and what has that word is no copy of it.
    """
    secrets = (secret for memory in memories for secret in secrets_in(memory.content) if not secret.isalpha())
    texts = (*(memory.content for memory in memories), *secrets)
    return [text for text in dict.fromkeys(texts) if len(text.strip()) >= SHORTEST_QUOTE]


def _with_text(tables: Tables, text: str) -> tuple[list[Memory], list[Memory]]:
    """Return the memories to erase, and those to keep without the cues and the quote that hold the text."""
    whole, trimmed = [], []
    for memory in _containing(tables, [text]):
        rest = without_removable(memory, lambda each: folded(text) in folded(each))
        if memory.record or folded(text) in words_in(rest):
            whole.append(memory)
        else:
            trimmed.append(rest)
    return whole, trimmed


def _containing(tables: Tables, texts: Sequence[str]) -> list[Memory]:
    """Return the memories that hold any of the texts in any letter case and spacing, as search would find them."""
    plain = list(map(folded, texts))
    worded = ((memory, words_in(memory)) for memory in tables.every_memory(EVERYTHING))
    return [memory for memory, words in worded if any(text in words for text in plain)]


def plan_for(store: LocalStore, memories: list[Memory], texts: list[str], learnt: Collection[str] = ()) -> PurgePlan:
    """Return the plan that erases these memories, texts and digests, with the candidates and facts that hold them."""
    matcher, by_id = TextMatcher(texts, learnt), {memory.id: memory for memory in memories}
    candidates = [
        item
        for item in store.queue.items()  # not `store.candidates`, which would first send what waits to a server
        if by_id.keys() & item.get("memories", ()) or matcher.is_in(words_of(item))
    ]
    facts = list(filter(matcher.is_in, profile.facts(store.config.core)))
    said = [*texts, *(memory.content for memory in memories)]
    record = PurgeRecord(frozenset(by_id), frozenset(learnt).union(*map(digests_of_text, said)))
    return PurgePlan(list(by_id.values()), candidates, facts, texts, [], record, matcher)


def episodes_of(store: LocalStore, plan: PurgePlan) -> list[str]:
    """Return the ids of the episodes that the purge would take turns from."""
    holding = erasing.holding(EpisodeStore(store), plan.matcher.is_in) if plan.matcher else []
    return sorted({*plan.record.episodes, *holding})


def apply(
    store: LocalStore,
    plan: PurgePlan,
    *,
    dry_run: bool = False,
    keep_backups: bool = False,
    also_in: Sequence[Path] = (),
    progress: Progress = no_progress,
) -> Outcome:
    """Carry out a purge in the store and in its own backups, and return where the text is left.

    With an empty plan, the backups are scrubbed of all that was purged before. `also_in` names other backups to scrub.
    """
    with store.reading() as tables:
        others = _containing(tables, plan.texts) if plan.texts else []
    changed = plan.record.ids.union(memory.id for memory in plan.trimmed)
    scrubber = _scrubber(store, plan, also_in)
    if any(plan.record) and not dry_run:
        erase_sync_clone(store)
        erase(store, plan)
    copies = scrubber.run(scrub=not (dry_run or keep_backups), progress=progress)
    return Outcome([memory for memory in others if memory.id not in changed], copies)


def _scrubber(store: LocalStore, plan: PurgePlan, also_in: Sequence[Path] = ()) -> Scrubber:
    """Return the scrubber for this purge, or for all earlier ones if the plan is empty.

    Backups that an earlier purge was told to keep stay as they are, unless this purge finds something there.
    """
    if any(plan.record):
        return Scrubber(store, plan.record, plan.texts, plan.record.digests, also_in)
    with store.reading() as tables:
        earlier = purge_record.in_store(tables)
    return Scrubber(store, earlier.plus(purge_record.read(purge_record.beside_store(store.config))), named=also_in)


def learn(store: LocalStore, ids: Collection[str], digests: Collection[str], spared: Container[str] = ()) -> list[str]:
    """Carry out the purges of another store here, in the backups too, and return the ids of what was erased.

    Only what is new to this store counts. `spared` has the ids that the other store still holds: a memory that merely
    says the same as a purged one, or was added again on purpose, stays.
    """
    with store.reading() as tables:
        new_ids = set(ids) - tables.memories.purged()
        new_digests = set(filter(is_digest, digests)) - tables.purged.digests()
        named = list(filter(None, map(tables.memories.find, new_ids)))
        matching, trimmed = purge_record.matching(tables, new_digests, spared)
    if not (new_ids or new_digests):
        return []
    memories = named + [each for each in matching if each.id not in spared]
    plan = plan_for(store, memories, quotes_of(named), new_digests)
    plan = plan._replace(
        texts=[],  # the backups are searched by digest, since only some of the texts are known here
        trimmed=[each for each in trimmed if each.id not in new_ids],
        record=plan.record.plus(PurgeRecord(frozenset(new_ids))),
    )
    erase(store, plan)
    copies = _scrubber(store, plan).run(scrub=True)
    store.warn(*[f"what was purged may still be in {path}" for path in (*copies.left, *copies.unreached)])
    return [memory.id for memory in plan.memories]


def erase(store: LocalStore, plan: PurgePlan) -> None:
    """Erase what the plan names everywhere but in the backups.

    The rows go last: after an interruption they are still there, so the same command finishes the job.
    """
    config, record = store.config, plan.record
    with locked(config.lock("backup"), store.scope.timeout), locked(config.lock("restore"), store.scope.timeout):
        store.queue.remove(plan.candidates)
        store.queue.erase_set_aside()
        store.state.erase_prompts()
        store.handoffs.erase_all()
        for fact in plan.facts:
            profile.change(config, remove=profile.key(fact))
        erasing.purge(EpisodeStore(store), plan.matcher.is_in, sorted(record.episodes))
        store.warn(*purge_derived.erase(config, plan.memories, plan.matcher))
        for path in (config.log, rotated(config.log), cache_folder(config), *recovery.leftovers(config)):
            recovery.discard(path)
        _record_outside(store, record)
        database = store.database
        has_snapshot = recovery.snapshot_of(config).exists()
        if isinstance(database, Database) and has_snapshot:
            write_readable(config, database, record.ids.union(each.id for each in plan.trimmed), record.digests)
        with database.write(store.scope.timeout, store.grant) as tables:
            for memory in plan.trimmed:
                if current := tables.memories.find(memory.id):
                    writing.revise(tables.memories, current._replace(cues=memory.cues, provenance=memory.provenance))
            purge_record.erase_rows(tables, record.ids, record.digests)
            tables.set_meta(LAST_PURGE, clock.now())
            if isinstance(database, Database):
                tables.attachments.replace({})  # which a backup has that was put in the store's place by hand
        if isinstance(database, Database) and has_snapshot and plan.trimmed:
            write_readable(config, database)
        database.vacuum(store.scope.timeout)


def _record_outside(store: LocalStore, record: PurgeRecord) -> None:
    """Write the record of purges beside the store and beside its backups, so that it outlasts the store's file."""
    config = store.config
    with store.database.read(store.scope.timeout) as tables:
        record = record.plus(purge_record.in_store(tables))
    purge_record.extend(purge_record.beside_store(config), record)
    own = recovery.known_identity(config)
    identity.remember(config, own)
    for folder in identity.folders_of(config, own):
        if own.id and recovery.backups_of(config, folder):
            with suppress(OSError):  # scrubbing names the backups that cannot be written
                for store_id in own.ids():
                    purge_record.extend(purge_record.beside_backups(folder, store_id), record)


def erase_sync_clone(store: LocalStore) -> None:
    """Remove the local clone. The next sync fetches it again, and takes the purge to the other machines."""
    with locked(store.config.lock("sync"), store.scope.timeout):
        sync_clone.erase(store.config.data / sync_clone.FOLDER)
