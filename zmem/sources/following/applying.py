"""Carrying out a plan: new notes are saved, changed ones get a new version, and those that left are retired.

Each step can be repeated, and the ledger is written last, so the next run completes one that was cut short.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from zmem.model.errors import InvalidInput
from zmem.model.headline import headline_of
from zmem.model.memory import GLOBAL, MAX_CUES, Memory, Saved, join_tags
from zmem.model.progress import Progress, no_progress
from zmem.sources.following import ledger, pairing
from zmem.sources.following.ledger import SHARED, FileEntry, Ledger, file_name_of, is_imported
from zmem.sources.following.planning import Plan, keys_in
from zmem.sources.following.reading import Found
from zmem.store import write_path
from zmem.store.backend import Draft
from zmem.store.store import Store
from zmem.store.writing import LEFT_ITS_FILE

HELD_AS_GLOBAL = "it would hold in every project, and its file was written by an agent or is a repository's"
ONE_BY_ONE = 32  # up to so many new notes are each embedded at once, and compared with the other memories
BATCH = 500  # notes to a transaction


class Outcome(NamedTuple):
    """The notes that were saved, each with the result, and the number of memories that were retired."""

    saved: list[tuple[Found, Saved]]
    retired: int

    @property
    def held(self) -> int:
        """The number of saved notes that wait for review."""
        return sum(bool(saved.memory.held) for _, saved in self.saved)


def apply(store: Store, plan: Plan, progress: Progress = no_progress, earlier: Sequence[Memory] = ()) -> Outcome:
    """Bring the store in step with the files. `earlier` has old imports of them, which no ledger knows."""
    store = store.with_scope(store.scope._replace(agent=None))  # the words are the file's, whoever asked for them
    had = keys_in(plan.before.files)
    stored = dict(plan.stored)
    for key, memory in plan.stored.items():
        if key not in had and memory.supersede_reason == LEFT_ITS_FILE:
            stored[key] = store.restore(memory.id).memory
    returned = [plan.found[key] for key, memory in stored.items() if key not in had and memory.live]
    leaving = _leaving(store, plan, earlier)
    saved = []
    for old, note in _versions(leaving, [*plan.new, *returned]):
        if note.key in stored:
            _hand_over(store, old, stored[note.key])
        else:
            saved += _save(store, note, _new_version(plan, old, note))
    versions = {note.key for note, _ in saved}
    saved += _add(store, [note for note in plan.new if note.key not in versions], progress)
    gone = {memory.id: memory for memories in leaving.values() for memory in memories}
    for memory in gone.values():
        _report_guard_or_pin(store, store.supersede(memory.id, reason=LEFT_ITS_FILE))
    _report_own_memories(store, plan)
    _update_globs(store, plan, stored)
    _record(store, plan, stored | {note.key: each.memory for note, each in saved})
    return Outcome(saved, len(gone))


def _leaving(store: Store, plan: Plan, earlier: Sequence[Memory]) -> dict[str, list[Memory]]:
    """Return the live memories whose notes no file has any longer, by the name of the file that had them."""
    ids = plan.before.ids
    staying = {ids[key] for key in keys_in(plan.files) if key in ids}
    staying.update(plan.before.borrowed, (memory.id for memory in plan.stored.values()))
    leaving: dict[str, list[Memory]] = {}
    for path, entry in plan.before.files.items():
        for id in dict.fromkeys(ids[key] for key in entry.keys if key in ids and ids[key] not in staying):
            staying.add(id)  # so that a note of two files is listed once
            if (memory := store.find(id)) and memory.live:
                leaving.setdefault(os.path.basename(path), []).append(memory)
    for memory in earlier:
        if memory.id not in staying:
            leaving.setdefault(file_name_of(memory), []).append(memory)
    return leaving


def _versions(leaving: Mapping[str, list[Memory]], arrived: Sequence[Found]) -> Iterator[tuple[Memory, Found]]:
    """Yield each leaving memory with the note that took its place, if a note of its file has enough of its words."""
    for name, memories in leaving.items():
        notes = [note for note in arrived if os.path.basename(note.path) == name]
        for old, new in pairing.pairs([each.content for each in memories], [each.content for each in notes]):
            yield memories[old], notes[new]


def _hand_over(store: Store, old: Memory, returned: Memory) -> None:
    """Make a note that has come back, as after a switch of branch, the successor of the version that is leaving."""
    if is_imported(returned) and returned.namespace == old.namespace and not returned.held:
        fields = {"headline": returned.headline, "files": old.files if old.guard else returned.files}
        store.save(returned.content, fields, replaces=old.id, reason=LEFT_ITS_FILE, origin="import")


def _report_guard_or_pin(store: Store, retired: Memory) -> None:
    """Tell the user what has become of a guard or a pinned memory whose note has changed or gone."""
    if not (retired.guard or retired.pinned):
        return
    kind, file = "guard" if retired.guard else "pinned rule", file_name_of(retired)
    if successor := store.find(retired.superseded_by) if retired.superseded_by else None:
        store.warn(f"a {kind} has changed in {file}, and now says: {headline_of(successor)} ({successor.short_id})")
    else:
        store.warn(f"a {kind} from {file} is retired with its note: {headline_of(retired)} ({retired.short_id})")


def _report_own_memories(store: Store, plan: Plan) -> None:
    """Tell the user when a file rewords a rule that they saved or shared themselves. No file retires such a memory."""
    left = {plan.before.ids.get(key) for key in keys_in(plan.before.files) - keys_in(plan.files)}
    found = (store.find(id) for id in plan.before.borrowed if id in left)
    own = [memory for memory in found if memory and memory.live and not is_imported(memory)]
    if not own:
        return
    for old, new in pairing.pairs([memory.content for memory in own], [note.content for note in plan.new]):
        id = own[old].short_id
        store.warn(f"{plan.new[new].place} no longer says what {id} does; if that is out of date: zmem supersede {id}")


def _draft(note: Found) -> Draft:
    held = HELD_AS_GLOBAL if note.source.reviewed and note.fields["namespace"] == GLOBAL else ""
    return Draft(note.content, note.fields, origin="import", redacting=True, held=held)


def _new_version(plan: Plan, old: Memory, note: Found) -> Draft:
    """Return the draft of a changed note, with the cues and globs that the user gave the old one.

    Like any replacement, it inherits the commands, the guard and the pin.
    """
    globs = _globs(plan.before.files)
    from_file = {glob for key, id in plan.before.ids.items() if id == old.id for glob in globs.get(key, ())}
    kept_globs = [glob for glob in old.files if old.guard or glob not in from_file]
    fields = note.fields | {
        "cues": tuple(dict.fromkeys((*note.fields["cues"], *old.cues)))[:MAX_CUES],
        "files": tuple(dict.fromkeys((*note.fields["files"], *kept_globs)))[:MAX_CUES],
        "tags": join_tags(note.fields["tags"], old.tags),
    }
    return _draft(note)._replace(fields=fields, replaces=old.id, reason=LEFT_ITS_FILE)


def _save(store: Store, note: Found, draft: Draft) -> list[tuple[Found, Saved]]:
    """Save one note, and return it with the result. If it is not valid, tell the user and return nothing."""
    options = {name: value for name, value in draft._asdict().items() if name not in ("content", "fields")}
    try:
        return [(note, store.save(draft.content, draft.fields, **options))]
    except InvalidInput as error:
        store.warn(f"{note.place}: left out: {error}")
        return []


def _add(store: Store, notes: Sequence[Found], progress: Progress) -> list[tuple[Found, Saved]]:
    """Save new notes. Many are saved in batches, and the daemon or the upkeep embeds them later."""
    namespaces = {note.fields["namespace"] for note in notes}
    in_batches = len(notes) > ONE_BY_ONE and not any(map(store.is_remote, namespaces))
    step, save = (BATCH, _save_together) if in_batches else (1, _save_each)
    saved: list[tuple[Found, Saved]] = []
    for start in range(0, len(notes), step):
        saved += save(store, notes[start : start + step])
        progress(min(start + step, len(notes)), len(notes))
    return saved


def _save_each(store: Store, notes: Sequence[Found]) -> list[tuple[Found, Saved]]:
    return [result for note in notes for result in _save(store, note, _draft(note))]


def _save_together(store: Store, notes: Sequence[Found]) -> list[tuple[Found, Saved]]:
    """Save notes in one transaction. If one is not valid, save them one by one, which names it."""
    with suppress(InvalidInput):
        return list(zip(notes, write_path.save_many(store.local(), [_draft(note) for note in notes])))
    return _save_each(store, notes)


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
        is_global_twin = memory.namespace == GLOBAL and plan.found[key].fields["namespace"] != GLOBAL
        if is_global_twin or not is_imported(memory):
            borrowed.add(memory.id)
    having: dict[str, set[str]] = {checkout: set() for checkout in (SHARED, *plan.following.marks)}
    for entry in plan.files.values():
        having.setdefault(entry.checkout, set()).update(ids[key] for key in entry.keys if key in ids)
    shared = having.pop(SHARED)
    of_checkouts = set().union(*having.values()) - borrowed - shared
    hidden = {checkout: sorted(of_checkouts - own) for checkout, own in having.items() if of_checkouts - own}
    ledger.write(store, plan.following._replace(hidden=hidden), Ledger(plan.files, ids, sorted(borrowed)))
