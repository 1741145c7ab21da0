"""Writing records into a repository, and changing the trust in it. Only a request of the user's leads here."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from zmem.model import clock
from zmem.model.errors import Refused
from zmem.model.memory import LIST_FIELDS, RECORDS, Filter, Memory, Saved, split_tags
from zmem.model.redaction import redact
from zmem.model.text import one_line
from zmem.sources.records import approval, folders, frontmatter, index, unmerged
from zmem.sources.records.catalog import Catalog
from zmem.sources.records.reading import CODE, Record, read
from zmem.sources.records.status import DEPRECATED, SUPERSEDED
from zmem.store.staleness import follows_source
from zmem.store.store import LocalStore
from zmem.store.validation import HEADLINE_DROPPED, NOTHING_TO_GUARD, checked_text, validate, with_fields
from zmem.system.config import TRUSTED
from zmem.system.files import read_text, replacing

INHERITED = ("type", "signal", "tags", "pinned", "guard", "valid_until", *LIST_FIELDS)


def trust(store: LocalStore, trusted: bool) -> None:
    """Start or stop using this repository's records. Stopping also removes them from the store."""
    if trusted and not store.project.in_git:
        raise Refused(f"{store.project.root} is not in a git repository")
    home = str(store.project.repository)
    repositories = {path: name for path, name in store.config.fresh().trusted.items() if path != home}
    if trusted:
        repositories[home] = store.project.namespace
    store.config.save(TRUSTED, repositories or None)
    if not store.scope.trusts_records():
        index.drop(store)


def accept(store: LocalStore, id: str | None = None) -> list[str]:
    """Use the records that wait on this branch as they are now: all of them, or one. Returns their paths."""
    root, paths = store.project.root, index.waiting(store)
    if id is not None:
        ids = {path: memory.id for path, memory in Catalog(root).memories(index.namespace_of(store)).items()}
        paths = [path for path in paths if path == id or (len(id) >= 4 and ids.get(path, "").startswith(id.lower()))]
        if len(paths) != 1:
            raise Refused(f"{id[:100]} names no single record that waits; see `zmem records list`")
    settings = [folders.SETTINGS_FILE] if id is None and (root / folders.SETTINGS_FILE).exists() else []
    approval.accept(store, [*paths, *settings])
    refresh(store)
    return paths


def init(store: LocalStore, chosen: dict[str, str]) -> dict[str, str]:
    """Turn records on for this repository: trust it and write its settings file. Return the folders by kind."""
    root = store.project.root
    places = {key: folders.inside(root, name) for key, name in (folders.configured(root) | chosen).items()}
    if files := [name for name in places.values() if (root / name).exists() and not (root / name).is_dir()]:
        raise Refused(f"{files[0]} is a file, not a folder")
    was_trusted = store.scope.trusts_records()
    trust(store, True)
    if chosen or not (root / folders.SETTINGS_FILE).exists():
        write_in_repository(root / folders.SETTINGS_FILE, (json.dumps(places, indent=2) + "\n").encode())
        approval.accept(store, [folders.SETTINGS_FILE])
    if not was_trusted:
        accept(store)
    return places


def write_in_repository(path: Path, raw: bytes) -> None:
    """Write a file atomically, with the permissions of an ordinary file of the repository."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(raw)
        scratch.chmod(path.stat().st_mode if path.exists() else path.parent.stat().st_mode & 0o666)


def _portable(store: LocalStore, text: str) -> str:
    """Return the text with this machine's paths shortened: relative to the checkout, or starting with `~`."""
    for folder, short in ((store.project.root, "."), (store.project.repository, "."), (store.config.home, "~")):
        for form in {str(folder), folder.as_posix()} if folder != folder.parent else ():
            pattern = rf"(?<![\w.-]){re.escape(form)}"
            text = re.sub(rf"{pattern}[/\\](?=[\w.*])", "" if short == "." else "~/", text)
            text = re.sub(rf"{pattern}(?![\w-]|\.\w)", short, text)
    return re.sub(r"(?<![\w.~-])(?:/home/|/Users/|[A-Za-z]:[/\\]Users[/\\])[\w.-]+(?=[/\\])", "~", text)


def _reason(store: LocalStore, reason: str) -> str:
    """Return a reason as it may be committed: on one line, without secrets or this machine's paths."""
    return one_line(_portable(store, redact(checked_text("reason", reason))))


def _record_of(store: LocalStore, memory: Memory) -> Record | None:
    """Return the record behind a memory that is to be changed, or None if its file is on another branch."""
    if memory.namespace != refresh(store):
        raise Refused(f"{memory.short_id} is a record of another checkout; change it there")
    if not memory.live:
        raise Refused(f"{memory.short_id} is already superseded; see `zmem history {memory.short_id}`")
    if not (store.project.root / memory.record).exists():
        return None
    if memory.record in index.waiting(store):
        raise Refused(f"{memory.record} was changed on this branch; read it, then run `zmem records trust`")
    return read(store.project.root, memory.record, memory.type)


def _indexed(store: LocalStore, path: str) -> Memory:
    """Refresh the records, and return the memory that stands for this file."""
    refresh(store)
    root = store.project.root
    usable = index.approved(store, folders.listing(root), index.position_of(store)).usable
    return Catalog(root, usable).memories(index.namespace_of(store))[path]


def _keep_copy(store: LocalStore, written: Memory, replaced: str) -> None:
    """Keep a copy of a new record in the store, so that it holds on every branch until it is merged.

    A record that replaces a merged one gets no copy, and holds only on its own branch.
    """
    with store.writing() as tables:
        if not replaced or replaced in unmerged.copies(store, tables):
            changes: dict[str, Memory | None] = {replaced: None} if replaced else {}
            copy = written._replace(source_root=str(store.project.root))
            unmerged.update(store, tables, changes | {written.record: copy})


def save(
    store: LocalStore, content: str, fields: dict[str, Any], *, replaces: str | None = None, reason: str = ""
) -> Saved:
    """Write a new record. It may take the place of a record, or of one of the project's memories."""
    root, old = store.project.root, None if replaces is None else store.get(replaces)
    replaced = old.record if old and old.namespace.startswith(RECORDS) else ""
    earlier = _record_of(store, old) if old and replaced else None
    if not (replaced or (root / folders.SETTINGS_FILE).exists()):
        raise Refused("records are off for this project; `zmem records init` turns them on")
    if not refresh(store):
        raise Refused("this repository's records are not trusted yet; read them, then run `zmem records trust`")
    home = fields.get("namespace") or (old.namespace if old and not replaced else None)
    if home and store.namespace_aliases(home)[0] != store.namespace_aliases()[0]:
        raise Refused(f"a record belongs to this repository, so it cannot be of {home[:100]}")
    if old and not replaced and (old.held or not old.live):
        raise Refused(f"{old.short_id} is {'held for review' if old.live else 'superseded'}")
    memory, warnings = _draft(store, content, fields, old)
    twins = store.newest(Filter((index.namespace_of(store),)), folders.MOST_ENTRIES)
    twin = next((each for each in twins if each.content == memory.content), None)
    if twin and twin.record == replaced:
        raise Refused(f"the text is the same; to change a field, edit the front matter of {replaced}")
    reason = _reason(store, reason) or "replaced"
    path = twin.record if twin else _create(store, memory, replaced, reason)
    if earlier:
        _mark(store, earlier, status=SUPERSEDED, superseded_by=Path(path).stem, superseded_reason=reason)
    written = twin or _indexed(store, path)
    if not twin:
        _keep_copy(store, written, replaced)
    elif replaced and not earlier:
        _drop_copy(store, replaced)
    same = [] if replaced else store.newest(Filter(store.namespace_aliases()[:1]), folders.MOST_ENTRIES)
    moved = [each for each in same if each.content == content.strip()] + ([old] if old and not replaced else [])
    for key in {each.id for each in moved}:  # or it would be injected twice
        store.supersede(key, reason=f"moved to the record {path}")
    store.warn(f"{path} already says this" if twin else f"wrote {path}; commit it to share it")
    if old:
        old = _ended(old, reason) if replaced and not earlier else store.get(old.id)
        return Saved(written, "replaced", old, warnings=tuple(warnings))
    return Saved(written, "refreshed" if twin else "added", twin, warnings=tuple(warnings))


def _drop_copy(store: LocalStore, path: str) -> None:
    """Remove the store's copy of an unmerged record."""
    with store.writing() as tables:
        unmerged.update(store, tables, {path: None})


def _ended(memory: Memory, reason: str) -> Memory:
    """Return the memory marked as superseded now. Nothing is stored."""
    return memory._replace(superseded_at=clock.now(), supersede_reason=reason)


def _draft(store: LocalStore, content: str, fields: dict[str, Any], old: Memory | None) -> tuple[Memory, list[str]]:
    """Return the validated memory that a new record will hold, and the warnings for its writer."""
    draft = Memory("", "record", "decision", content, signal="user", valid_from=clock.now())
    if old:
        draft = draft._replace(**{name: getattr(old, name) for name in INHERITED})
        if old.has_ended:
            draft = draft._replace(valid_until="")
    memory, warnings = validate(
        with_fields(draft, fields | {"namespace": None})._replace(origin="record"), redacting=True
    )
    if memory.held:
        raise Refused(f"this cannot be a record: {memory.held}")
    if fields.get("guard") and not (memory.commands or memory.files):
        raise Refused(NOTHING_TO_GUARD)
    if old and old.headline and fields.get("headline") is None:
        warnings.append(HEADLINE_DROPPED)
    memory = memory._replace(
        headline=_portable(store, memory.headline), guard=memory.guard and bool(memory.commands or memory.files)
    )
    lists: dict[str, Any] = {
        name: tuple(_portable(store, each) for each in getattr(memory, name)) for name in LIST_FIELDS
    }
    content = _portable(store, memory.content)
    if content != memory.content:
        warnings.append("a path under a home folder or this checkout was shortened; check it in the record")
    if old and follows_source(old):
        warnings.append(f"a record does not go stale when {old.source_ref} changes, as the memory did")
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    return memory._replace(content=content, tags=_portable(store, memory.tags), **lists), warnings


def _provenance(store: LocalStore, memory: Memory) -> str:
    """Return the line that says where a record came from. Sessions, quotes and local paths are left out."""
    host = json.loads(memory.provenance or "{}").get("host", "")
    source = _portable(store, memory.source_ref)
    shared = re.match(r"https?://|(?:file|symbol):(?![/\\~]|\.\.|\w:)", source)
    return ", ".join(filter(None, (f"a {host} session" if host else "saved with zmem", source if shared else "")))


def _create(store: LocalStore, memory: Memory, replaced: str, reason: str) -> str:
    """Write a new record's file, and return its path in the checkout."""
    root, decision, date = store.project.root, memory.type == "decision", memory.valid_from[:10]
    words = "-".join(re.findall("[a-z0-9]+", memory.content[:200].lower())[:7])[:50].strip("-")
    name = "-".join(filter(None, (date, words, os.urandom(3).hex())))
    path = f"{folders.inside(root, folders.configured(root)['decisions' if decision else 'lessons'])}/{name}.md"
    fields: dict[str, Any] = {"id": name, "date": date, "status": "accepted", "type": memory.type}
    fields |= {"signal": memory.signal, "pinned": memory.pinned, "tags": split_tags(memory.tags)}
    fields |= {"headline": memory.headline, "guard": memory.guard, "valid_until": memory.valid_until[:10]}
    fields |= {key: getattr(memory, key) for key in LIST_FIELDS} | {"provenance": _provenance(store, memory)}
    if replaced:
        fields |= {"supersedes": Path(replaced).stem, "reason": reason}
    parts = re.split(CODE, memory.content, flags=re.S)  # outside code, a forge would take List<T> for HTML and hide it
    text = "".join(part if at % 2 else part.replace("<", "\\<") for at, part in enumerate(parts))
    lines = ["---", *frontmatter.lines_of(fields), "---", "", "# Decision" if decision else "# Lesson", "", text, ""]
    write_in_repository(root / path, "\n".join(lines).encode())
    try:
        read(root, path, memory.type)
    except Exception:
        (root / path).unlink()
        raise
    approval.accept(store, [path])
    return path


def _mark(store: LocalStore, record: Record, **fields: str) -> None:
    """Write these fields, and today as `superseded_on`, to a record's front matter, unless it is an ADR with none."""
    path = store.project.root / record.path
    if not record.has_front:
        store.warn(f"{record.path} is left as it is; note under its Status that it is superseded")
        return
    lines, body = frontmatter.split(read_text(path))
    lines = frontmatter.with_fields(lines or [], fields | {"superseded_on": clock.now()[:10]})
    ending = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    write_in_repository(path, "\n".join(("---", *lines, "---", body)).replace("\n", ending).encode())
    approval.accept(store, [record.path])
    store.warn(f"marked {record.path} as {fields['status']}")


def retire(store: LocalStore, memory: Memory, reason: str) -> Memory:
    """Mark a record as deprecated in its file, and return its memory, now superseded."""
    record = _record_of(store, memory)
    if not record:
        _drop_copy(store, memory.record)
        store.warn(f"{memory.record} is on another branch, and holds there until you retire it there too")
        return _ended(memory, _reason(store, reason))
    if not record.has_front:
        raise Refused(f"{record.path} is an ADR that zmem does not edit; set its Status to Deprecated")
    _mark(store, record, status=DEPRECATED, superseded_reason=_reason(store, reason))
    return _indexed(store, record.path)


def promote(store: LocalStore, memory: Memory) -> Saved:
    """Turn a memory into a record, which supersedes it."""
    if memory.record:
        raise Refused(f"{memory.short_id} is already the record {memory.record}")
    fields = {
        name: getattr(memory, name) for name in ("source_ref", "provenance", "valid_from", "valid_until", "headline")
    }
    return save(store, memory.content, {name: value for name, value in fields.items() if value}, replaces=memory.id)


def refresh(store: LocalStore) -> str:
    """Index the records again, and return their namespace, or an empty text if they are not to be read."""
    return index.refresh(store) if store.scope.trusts_records() else ""
