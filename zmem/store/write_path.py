"""The one way by which a memory is saved or changed: validate, embed, find near matches, then write.

Nothing slow runs inside a transaction. The rules that do run inside one are in `writing`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from zmem.model import clock
from zmem.model.errors import InvalidInput, Refused
from zmem.model.fields import INHERITED
from zmem.model.memory import GLOBAL, KEYED, RECORDS, Embedding, Filter, Memory, Saved, Similar, as_reported, new_id
from zmem.model.redaction import redact
from zmem.search.neighbours import neighbours
from zmem.search.vector_search import VectorSearch
from zmem.storage.tables import Tables
from zmem.store import masks, writing
from zmem.store.backend import Draft
from zmem.store.scope import Scope
from zmem.store.staleness import follows_source, relative_glob, with_named_paths, with_source_hash
from zmem.store.validation import HEADLINE_DROPPED, NOTHING_TO_GUARD, redacted_text, validate, with_fields


class Target(Protocol):
    """What a write needs of the local backend."""

    scope: Scope

    @property
    def vector_search(self) -> VectorSearch: ...

    def reading(self) -> AbstractContextManager[Tables]: ...

    def writing(self) -> AbstractContextManager[Tables]: ...

    def namespace_aliases(self, namespace: str | None) -> tuple[str, ...]: ...

    def get(self, id: str) -> Memory: ...


def save(target: Target, draft: Draft) -> Saved:
    """Save a new text. A replacement inherits the fields that are not given."""
    target.scope.check_write()
    old = None if draft.replaces is None else _refuse_record(target.get(draft.replaces))
    memory, warnings = _new_memory(target.scope, draft, old)
    reason = redacted_text("reason", draft.reason, warnings.append) if old else ""
    names = target.namespace_aliases(memory.namespace)
    memory = memory._replace(namespace=names[0])
    embedding = next(iter(target.vector_search.embed([memory])), None)
    is_keyed = memory.namespace.startswith(KEYED) and memory.source_ref.startswith("key:")
    similar = [] if old or is_keyed else _near_matches(target, memory, names, embedding)
    with target.writing() as tables:
        if old:
            saved = writing.replace(tables.memories, old.id, memory, reason)
        elif is_keyed:
            saved = writing.replace_keyed(tables.memories, memory)
        else:
            writable = [name for name in names if not name.startswith(RECORDS)]
            saved = writing.save(tables.memories, memory, writable, similar, typed=bool(draft.fields.get("type")))
        if saved.previous and saved.previous.id != saved.memory.id:
            tables.copy_feedback(saved.previous.id, saved.memory.id)
        stored = tables.memories.get(saved.memory.id)  # now with its number
        embedding_fits = (stored.content, stored.cues) == (memory.content, memory.cues)
        if embedding and embedding_fits:
            tables.vectors.put(stored.id, embedding)
    if embedding and not embedding_fits:  # it was merged with a stored memory, and has that one's cues too
        embed(target, [stored])
    return saved._replace(memory=stored, warnings=tuple(warnings), embedded=bool(embedding))


def save_many(target: Target, drafts: Sequence[Draft]) -> list[Saved]:
    """Save new texts in one transaction. They are neither embedded nor compared with memories in other words."""
    target.scope.check_write()
    memories = [_new_memory(target.scope, draft, None)[0] for draft in drafts]
    names = {name: target.namespace_aliases(name) for name in {memory.namespace for memory in memories}}
    saved = []
    with target.writing() as tables:
        for memory in memories:
            writable = [name for name in names[memory.namespace] if not name.startswith(RECORDS)]
            saved.append(
                writing.save(tables.memories, memory._replace(namespace=writable[0]), writable, (), typed=True)
            )
    return saved


def revise(target: Target, id: str, fields: dict[str, Any]) -> Saved:
    """Change the fields of a live memory in place."""
    if fields.get("namespace"):
        fields = fields | {"namespace": target.namespace_aliases(fields["namespace"])[0]}
    with target.writing() as tables:
        old = _refuse_record(writing.live(tables.memories, id))
        # What the local user adds is not screened, even to a memory that came from elsewhere.
        origin = "network" if target.scope.grant else ""
        memory, warnings = _validated(
            target.scope, old._replace(origin=origin), masks.unmasked_fields(old, fields), old, stored=old
        )
        memory = writing.revise(tables.memories, memory._replace(content=old.content, origin=old.origin))
    if memory.cues != old.cues:
        embed(target, [memory])
    return Saved(memory, "revised", old, warnings=tuple(warnings))


def supersede(target: Target, id: str, reason: str) -> Memory:
    """Retire a memory. Doing it twice keeps the first reason."""
    memory = target.get(id)  # read first: an unknown id should not create the store
    if not memory.held:
        _refuse_record(memory)
    reason = redacted_text("reason", reason, target.scope.warn)
    with target.writing() as tables:
        memory = tables.memories.get(id)
        return writing.retire(tables.memories, memory, reason) if memory.live else memory


def undo(target: Target, id: str, *, beside: bool) -> Saved:
    """Bring a superseded memory back. `previous` is the version that steps down for it, if there is one."""
    with target.writing() as tables:
        revived, retired = writing.revive(tables.memories, _refuse_record(tables.memories.get(id)), beside=beside)
    warnings = (f"{retired.short_id}, which had replaced it, is now superseded",) if retired else ()
    return Saved(revived, "restored", retired, warnings=warnings)


def release(target: Target, id: str) -> Memory:
    """Let a held memory be recalled."""
    from zmem.store.trust import was_held_for_the_user

    grant, memory = target.scope.grant, target.get(id)
    if not (grant and grant.name == memory.author and was_held_for_the_user(memory)):
        target.scope.check_admin()  # or whoever sent the text could also let it through
    with target.writing() as tables:
        released = writing.live(tables.memories, id)._replace(held="")
        tables.memories.put(released)  # with no new revision, or it would beat another machine's later edit
    return released


def hold_again(target: Target, id: str, why: str) -> None:
    """Hold a memory that was released."""
    with target.writing() as tables:
        memory = writing.live(tables.memories, id)
        tables.memories.put(memory._replace(held=memory.held or why))


def embed(target: Target, memories: Sequence[Memory]) -> int:
    """Store vectors for these memories, unless their cues have changed meanwhile. Returns how many were made."""
    embeddings = target.vector_search.embed(memories)
    if embeddings:
        with target.writing() as tables:
            for memory, embedding in zip(memories, embeddings):
                current = tables.memories.find(memory.id)
                if current and current.cues == memory.cues:
                    tables.vectors.put(memory.id, embedding)
    return len(embeddings)


def _new_memory(scope: Scope, draft: Draft, old: Memory | None) -> tuple[Memory, list[str]]:
    """Return the validated memory that a draft becomes, and the warnings for its writer."""
    now = clock.now()
    memory = Memory(new_id(), scope.project.namespace, "lesson", draft.content, valid_from=now, ingestion_ts=now)
    fields = {name: value for name, value in draft.fields.items() if value is not None}
    if old:
        if not draft.redacting:  # or else a file or an LLM wrote the text, and it is no edit of what was shown
            masks.check_no_mask("text", draft.content, old.content)
            fields = masks.unmasked_fields(old, fields)
        memory = memory._replace(**{name: getattr(old, name) for name in INHERITED})
        if old.has_ended:
            memory = memory._replace(valid_until="")
        # The source is passed as if it were given, so that its file is hashed again.
        fields.setdefault(
            "source_ref", redact(old.source_ref) if draft.redacting or scope.redacts() else old.source_ref
        )
    if scope.grant:
        memory = memory._replace(origin="network", author=scope.grant.name)
    else:
        memory = memory._replace(origin=draft.origin)
    memory, warnings = _validated(scope, memory._replace(held=draft.held), fields, old, redacting=draft.redacting)
    if old and old.headline and "headline" not in fields:
        warnings.append(HEADLINE_DROPPED)
    return memory, warnings


def _validated(
    scope: Scope,
    memory: Memory,
    fields: dict[str, Any],
    old: Memory | None,
    *,
    redacting: bool = False,
    stored: Memory | None = None,
) -> tuple[Memory, list[str]]:
    """Return the memory with these fields set and checked, and the warnings for its writer.

    `old` is the memory that it changes or replaces, and `stored` the same if it is changed in place.
    """
    memory, warnings = validate(with_fields(memory, fields), redacting=redacting or scope.redacts(), stored=stored)
    if fields.get("evidence") and scope.grant and not scope.grant.admin:
        memory = memory._replace(evidence=as_reported(memory.evidence))
    if fields.get("provenance") and scope.grant:
        memory = _without_foreign_replaces(memory, old)
    if memory.guard and not (memory.commands or memory.files):
        if fields.get("guard"):
            raise InvalidInput(NOTHING_TO_GUARD)
        memory = memory._replace(guard=False)
        warnings.append("it has no command or file left, so it is no longer a guard")
    if fields.get("valid_until") and memory.has_ended:
        warnings.append(f"its end date, {memory.valid_until[:10]}, has passed, so it is not recalled")
    is_local = not memory.origin  # no one else may have this machine read its files
    if fields.get("files") and is_local:
        memory = memory._replace(files=tuple(relative_glob(glob, scope.project.root) for glob in memory.files))
    if old and old.source_ref == memory.source_ref and _has_source_elsewhere(scope, old):
        return memory._replace(source_hash=old.source_hash, source_root=old.source_root), warnings
    if fields.get("source_ref") is not None:
        memory = memory._replace(source_hash="", source_root="")
        if is_local:
            memory = with_source_hash(memory, scope.directory, scope.project.root)
            if memory.source_ref.startswith(("file:", "symbol:")) and not memory.source_hash:
                warnings.append(f"{memory.source_ref} cannot be read, so a change to it will go unnoticed")
    is_here = is_local and memory.namespace in (scope.project.namespace, *scope.project.other_names)
    if is_here and (stored is None or fields.get("source_ref") is not None):
        memory = with_named_paths(memory, scope.project.root)
    return memory, warnings


def _without_foreign_replaces(memory: Memory, old: Memory | None) -> Memory:
    """Return a token's memory without the fact `replaces`, unless that names the memory that it really replaces.

    Whoever releases a held memory retires the one that it names, and may reach further than the token.
    """
    facts = memory.facts
    named = facts.pop("replaces", None)
    if named is None or (old and named in (old.id, old.facts.get("replaces"))):
        return memory
    return memory._replace(provenance=json.dumps(facts, ensure_ascii=False))


def _has_source_elsewhere(scope: Scope, memory: Memory) -> bool:
    """Return whether a memory's source was hashed in a checkout that this caller cannot hash it in again."""
    if scope.grant:
        return follows_source(memory)
    if not memory.source_hash or memory.namespace in (scope.project.namespace, *scope.project.other_names):
        return False
    if memory.source_root:
        return memory.source_root != str(scope.project.root)
    return not os.path.isabs(memory.source_ref.removeprefix("file:"))


def _near_matches(target: Target, memory: Memory, names: Sequence[str], embedding: Embedding | None) -> list[Similar]:
    where = Filter(tuple(dict.fromkeys((*names, GLOBAL))))
    min_cosine = target.scope.config.number("dedup_threshold")
    with target.reading() as tables:
        return neighbours(tables, memory, where, target.vector_search, embedding, min_cosine)


def _refuse_record(memory: Memory) -> Memory:
    """Return the memory, unless it only indexes a file: then the file is what has to change."""
    if memory.record:
        hint = f', or retire it with `zmem supersede {memory.short_id} --reason "why"`' if memory.live else ""
        raise Refused(f"{memory.short_id} is the record {memory.record}; edit the front matter of that file{hint}")
    return memory
