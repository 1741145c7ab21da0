"""Carrying out a plan: new notes are saved, changed ones get a new version, and those that left are retired.

Each step can be repeated, and the ledger is written last, so the next run completes one that was cut short.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zmem.model.errors import InvalidInput
from zmem.model.memory import GLOBAL, MAX_CUES, Memory, Saved, join_tags
from zmem.model.progress import Progress, no_progress
from zmem.model.terms import terms
from zmem.sources.following import ledger
from zmem.sources.following.ledger import SHARED, FileEntry, Ledger
from zmem.sources.following.planning import Plan, keys_in
from zmem.sources.following.reading import Found
from zmem.store import write_path
from zmem.store.backend import Draft
from zmem.store.store import Store
from zmem.store.writing import LEFT_ITS_FILE

HELD_AS_GLOBAL = "it would hold in every project, and its file was written by an agent or is a repository's"
ONE_BY_ONE = 32  # so few new notes are embedded at once, and compared with the other memories
BATCH = 500  # notes to a transaction
MOST_COMPARED = 40_000  # pairs of an old and a new note in one file
LEAST_SHARED = 0.4  # of their terms, for a note to be a new version of another


class Outcome(NamedTuple):
    saved: list[tuple[Found, Saved]]
    retired: int


def is_imported(memory: Memory) -> bool:
    return memory.source_ref.startswith("import:")


def apply(store: Store, plan: Plan, progress: Progress = no_progress, earlier: Sequence[Memory] = ()) -> Outcome:
    """Bring the store in step with the files. `earlier` has old imports of them, which no ledger knows."""
    store = store.with_scope(store.scope._replace(agent=None))  # the words are the file's, whoever asked for them
    was, now = keys_in(plan.before.files), keys_in(plan.files)
    stored = dict(plan.stored)
    for key, memory in plan.stored.items():
        if key not in was and memory.supersede_reason == LEFT_ITS_FILE:
            stored[key] = store.restore(memory.id).memory
    leaving = _leaving(store, plan, now, earlier)
    arrived = [*plan.new, *(plan.found[key] for key, memory in stored.items() if key not in was and memory.live)]
    saved = []
    for old, note in _versions(leaving, arrived):
        twin = stored.get(note.key)
        if twin is None:
            saved += _saved(store, note, _new_version(store, plan, old, note))
        elif is_imported(twin) and twin.namespace == old.namespace and not twin.held:
            kept = {"headline": twin.headline, "files": twin.files, "guard": twin.guard, "pinned": twin.pinned}
            store.save(twin.content, kept, replaces=old.id, reason=LEFT_ITS_FILE, origin="import")
    versions = {note.key for note, _ in saved}
    saved += _add(store, [note for note in plan.new if note.key not in versions], progress)
    gone = {memory.id for memories in leaving.values() for memory in memories}
    for id in gone:
        store.supersede(id, reason=LEFT_ITS_FILE)
    _update_globs(store, plan, stored)
    _record(store, plan, stored | {note.key: each.memory for note, each in saved})
    return Outcome(saved, len(gone))


def _leaving(store: Store, plan: Plan, now: set[str], earlier: Sequence[Memory]) -> dict[str, list[Memory]]:
    """Return the live memories whose notes no file has any longer, by the name of the file that had them."""
    ids = plan.before.ids
    staying = {*plan.before.borrowed, *(ids.get(key) for key in now), *(each.id for each in plan.stored.values())}
    leaving: dict[str, list[Memory]] = {}
    for path, entry in plan.before.files.items():
        for id in dict.fromkeys(ids[key] for key in entry.keys if key in ids and ids[key] not in staying):
            staying.add(id)
            if (memory := store.find(id)) and memory.live:
                leaving.setdefault(os.path.basename(path), []).append(memory)
    for memory in earlier:
        if memory.id not in staying:
            leaving.setdefault(memory.source_ref.removeprefix("import:"), []).append(memory)
    return leaving


def _versions(leaving: Mapping[str, list[Memory]], arrived: Sequence[Found]) -> list[tuple[Memory, Found]]:
    """Return each leaving memory with the note that took its place, if a note of its file has enough of its words."""
    pairs = []
    for name, memories in leaving.items():
        notes = [note for note in arrived if os.path.basename(note.path) == name]
        if len(notes) * len(memories) > MOST_COMPARED:
            continue
        old_terms, new_terms = ([set(terms(each.content)) for each in side] for side in (memories, notes))
        shares = [
            (len(old & new) / len(old | new), old_at, new_at)
            for old_at, old in enumerate(old_terms)
            for new_at, new in enumerate(new_terms)
            if old & new
        ]
        old_taken, new_taken = set(), set()
        for share, old_at, new_at in sorted(shares, reverse=True):
            if share >= LEAST_SHARED and old_at not in old_taken and new_at not in new_taken:
                old_taken.add(old_at)
                new_taken.add(new_at)
                pairs.append((memories[old_at], notes[new_at]))
    return pairs


def _draft(note: Found) -> Draft:
    held = HELD_AS_GLOBAL if note.source.reviewed and note.fields["namespace"] == GLOBAL else ""
    return Draft(note.content, note.fields, origin="import", redacting=True, held=held)


def _new_version(store: Store, plan: Plan, old: Memory, note: Found) -> Draft:
    """Return the draft of a changed note, with the cues and triggers that the user gave the old one.

    It is no guard and is not pinned, since whoever can change the file would then choose those words.
    """
    if old.guard or old.pinned:
        store.warn(f"{note.place} has changed, so it is no longer a guard or pinned; `zmem edit` makes it one again")
    keys = [key for key, id in plan.before.ids.items() if id == old.id]
    from_file = {glob for entry in plan.before.files.values() for key in keys for glob in entry.globs.get(key, ())}
    fields = note.fields | {
        "cues": (*note.fields["cues"], *old.cues)[:MAX_CUES],
        "files": (*note.fields["files"], *(glob for glob in old.files if glob not in from_file))[:MAX_CUES],
        "tags": join_tags(note.fields["tags"], old.tags),
        "guard": False,
        "pinned": False,
    }
    return _draft(note)._replace(fields=fields, replaces=old.id, reason=LEFT_ITS_FILE)


def _saved(store: Store, note: Found, draft: Draft) -> list[tuple[Found, Saved]]:
    """Save one note, and return it with the result. If it is not valid, tell the user and return nothing."""
    options = {name: value for name, value in draft._asdict().items() if name not in ("content", "fields")}
    try:
        return [(note, store.save(draft.content, draft.fields, **options))]
    except InvalidInput as error:
        store.warn(f"{note.place}: left out: {error}")
        return []


def _add(store: Store, notes: Sequence[Found], progress: Progress) -> list[tuple[Found, Saved]]:
    """Save new notes. Many are saved in batches, and the daemon or the upkeep embeds them later."""
    saved: list[tuple[Found, Saved]] = []
    in_batches = len(notes) > ONE_BY_ONE and not any(map(store.is_remote, {n.fields["namespace"] for n in notes}))
    step = BATCH if in_batches else 1
    for start in range(0, len(notes), step):
        batch = notes[start : start + step]
        try:
            results = write_path.save_many(store.local(), [_draft(note) for note in batch]) if in_batches else []
        except InvalidInput:  # one by one, the note at fault is named
            results = []
        saved += zip(batch, results) if results else (each for n in batch for each in _saved(store, n, _draft(n)))
        progress(start + len(batch), len(notes))
    return saved


def _globs(files: Mapping[str, FileEntry]) -> dict[str, set[str]]:
    """Return the globs that the files give each note that has any."""
    globs: dict[str, set[str]] = {}
    for entry in files.values():
        for key, own in entry.globs.items():
            globs.setdefault(key, set()).update(own)
    return globs


def _update_globs(store: Store, plan: Plan, stored: Mapping[str, Memory]) -> None:
    """Give each unchanged note the globs that its file now has. The user's own stay, as do a guard's."""
    was, now = _globs(plan.before.files), _globs(plan.files)
    for key in (was.keys() | now.keys()) & stored.keys():
        memory, old, new = stored[key], was.get(key, set()), now.get(key, set())
        wanted = (set(memory.files) - old) | new
        is_ours = is_imported(memory) and memory.namespace == plan.found[key].fields["namespace"]
        if old != new and wanted != set(memory.files) and is_ours and memory.live and not memory.guard:
            store.change(memory.id, None, {"files": sorted(wanted)[:MAX_CUES]})


def _record(store: Store, plan: Plan, stored: Mapping[str, Memory]) -> None:
    """Write the ledger, and for each checkout the notes that it lacks."""
    ids = plan.before.ids | {key: memory.id for key, memory in stored.items()}
    borrowed = set(plan.before.borrowed)
    for key, memory in stored.items():
        is_covering = memory.namespace == GLOBAL != plan.found[key].fields["namespace"]
        if is_covering or not is_imported(memory):
            borrowed.add(memory.id)
    having: dict[str, set[str]] = {checkout: set() for checkout in (SHARED, *plan.following.marks)}
    for entry in plan.files.values():
        having.setdefault(entry.checkout, set()).update(ids[key] for key in entry.keys if key in ids)
    everywhere = set().union(*having.values()) - borrowed - having.pop(SHARED)
    hidden = {checkout: sorted(everywhere - own) for checkout, own in having.items() if everywhere - own}
    ledger.write(store, plan.following._replace(hidden=hidden), Ledger(plan.files, ids, sorted(borrowed)))
