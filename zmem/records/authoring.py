"""All that writes into a repository, or changes the trust in it. Each function answers a request of the user's."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from zmem import clock
from zmem.admission import admit, checked_text, with_fields
from zmem.config import TRUSTED
from zmem.errors import Refused
from zmem.files import read_text, replacing
from zmem.model import LIST_FIELDS, RECORDS, Filter, Memory, Saved, one_line, split_tags
from zmem.records import folders, front, index
from zmem.records.catalog import Catalog
from zmem.records.reading import CODE, DEPRECATED, SUPERSEDED, Record, read
from zmem.redaction import redact
from zmem.store import Store

INHERITED = ("type", "signal", "tags", "pinned", *LIST_FIELDS)


def trust(store: Store, trusted: bool) -> None:
    if trusted and not store.project.in_git:
        raise Refused(f"{store.project.root} is not in a git repository")
    home = str(store.project.repository)
    others = {path: name for path, name in store.config.fresh().trusted.items() if path != home}
    store.config.save(TRUSTED, (others | {home: store.project.namespace} if trusted else others) or None)
    if not store.records():
        index.drop(store)


def init(store: Store, chosen: dict[str, str]) -> dict[str, str]:
    root = store.project.root
    places = {key: folders.inside(root, name) for key, name in (folders.configured(root) | chosen).items()}
    if files := [name for name in places.values() if (root / name).exists() and not (root / name).is_dir()]:
        raise Refused(f"{files[0]} is a file, not a folder")
    trust(store, True)
    if chosen or not (root / folders.SETTINGS_FILE).exists():
        _write(root / folders.SETTINGS_FILE, (json.dumps(places, indent=2) + "\n").encode())
    return places


def _write(path: Path, raw: bytes) -> None:
    """Whole or not at all, with the mode of an ordinary file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(raw)
        scratch.chmod(path.stat().st_mode if path.exists() else path.parent.stat().st_mode & 0o666)


def _portable(store: Store, text: str) -> str:
    """Without the paths of this machine."""
    for folder, short in ((store.project.root, "."), (store.project.repository, "."), (store.config.home, "~")):
        for form in {str(folder), folder.as_posix()} if folder != folder.parent else ():
            pattern = rf"(?<![\w.-]){re.escape(form)}"
            text = re.sub(rf"{pattern}[/\\](?=[\w.*])", "" if short == "." else "~/", text)
            text = re.sub(rf"{pattern}(?![\w-]|\.\w)", short, text)
    return re.sub(r"(?<![\w.~-])(?:/home/|/Users/|[A-Za-z]:[/\\]Users[/\\])[\w.-]+(?=[/\\])", "~", text)


def _reason(store: Store, reason: str) -> str:
    return one_line(_portable(store, redact(checked_text("reason", reason))))


def _record_of(store: Store, memory: Memory) -> Record:
    if memory.namespace != store.records():
        raise Refused(f"{memory.short_id} is a record of another checkout; change it there")
    if not memory.live:
        raise Refused(f"{memory.short_id} is already superseded; see `zmem history {memory.short_id}`")
    return read(store.project.root, memory.record, memory.type)


def _indexed(store: Store, path: str) -> Memory:
    store.records()
    return Catalog(store.project.root).memories(index.namespace_of(store))[path]


def save(store: Store, content: str, fields: dict[str, Any], *, replaces: str | None = None, reason: str = "") -> Saved:
    """Write a new record. It may take the place of a record, or of one of the project's memories."""
    root, old = store.project.root, None if replaces is None else store.get(replaces)
    earlier = _record_of(store, old) if old and old.namespace.startswith(RECORDS) else None
    if not (earlier or (root / folders.SETTINGS_FILE).exists()):
        raise Refused("records are off for this project; `zmem records init` turns them on")
    if not store.records():
        raise Refused("this repository's records are not trusted yet; read them, then run `zmem records trust`")
    home = fields.get("namespace") or (old.namespace if old and not earlier else None)
    if home and store.names(home)[0] != store.names()[0]:
        raise Refused(f"a record belongs to this repository, so it cannot be of {home[:100]}")
    if old and not earlier and (old.held or not old.live):
        raise Refused(f"{old.short_id} is {'held for review' if old.live else 'superseded'}")
    memory, warnings = _draft(store, content, fields, old)
    twins = store.newest(Filter((index.namespace_of(store),)), folders.MOST_ENTRIES)
    twin = next((each for each in twins if each.content == memory.content), None)
    if twin and earlier and twin.record == earlier.path:
        raise Refused(f"the text is the same; to change a field, edit the front matter of {earlier.path}")
    reason = _reason(store, reason) or "replaced"
    path = twin.record if twin else _create(store, memory, earlier, reason)
    if earlier:
        _mark(store, earlier, status=SUPERSEDED, superseded_by=Path(path).stem, superseded_reason=reason)
    written = _indexed(store, path)
    same = [] if earlier else store.newest(Filter(store.names()[:1]), folders.MOST_ENTRIES)
    moved = [each for each in same if each.content == content.strip()] + ([old] if old and not earlier else [])
    for key in {each.id for each in moved}:  # or it would be injected twice
        store.supersede(key, reason=f"moved to the record {path}")
    store.notices.append(f"{path} already says this" if twin else f"wrote {path}; commit it to share it")
    action = "replaced" if old else "refreshed" if twin else "added"
    return Saved(written, action, store.get(old.id) if old else twin, warnings=tuple(warnings))


def _draft(store: Store, content: str, fields: dict[str, Any], old: Memory | None) -> tuple[Memory, list[str]]:
    draft = Memory("", "record", "decision", content, signal="user", valid_from=clock.now())
    if old:
        draft = draft._replace(**{name: getattr(old, name) for name in INHERITED})
    memory, warnings = admit(with_fields(draft, fields | {"namespace": None})._replace(origin="record"), redacting=True)
    if memory.held:
        raise Refused(f"this cannot be a record: {memory.held}")
    lists: dict[str, Any] = {
        name: tuple(_portable(store, each) for each in getattr(memory, name)) for name in LIST_FIELDS
    }
    content = _portable(store, memory.content)
    if content != memory.content:
        warnings.append("a path under a home folder or this checkout was shortened; check it in the record")
    if old and old.source_hash:
        warnings.append(f"a record does not go stale when {old.source_ref} changes, as the memory did")
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    return memory._replace(content=content, tags=_portable(store, memory.tags), **lists), warnings


def _provenance(store: Store, memory: Memory) -> str:
    """Sessions, quotes and folders are private to this machine."""
    host = json.loads(memory.provenance or "{}").get("host", "")
    source = _portable(store, memory.source_ref)
    shared = re.match(r"https?://|(?:file|symbol):(?![/\\~]|\.\.|\w:)", source)
    return ", ".join(filter(None, (f"a {host} session" if host else "saved with zmem", source if shared else "")))


def _create(store: Store, memory: Memory, earlier: Record | None, reason: str) -> str:
    root, decision, date = store.project.root, memory.type == "decision", memory.valid_from[:10]
    words = "-".join(re.findall("[a-z0-9]+", memory.content[:200].lower())[:7])[:50].strip("-")
    name = "-".join(filter(None, (date, words, os.urandom(3).hex())))
    path = f"{folders.inside(root, folders.configured(root)['decisions' if decision else 'lessons'])}/{name}.md"
    fields: dict[str, Any] = {"id": name, "date": date, "status": "accepted", "type": memory.type}
    fields |= {"signal": memory.signal, "pinned": memory.pinned, "tags": split_tags(memory.tags)}
    fields |= {key: getattr(memory, key) for key in LIST_FIELDS} | {"provenance": _provenance(store, memory)}
    if earlier:
        fields |= {"supersedes": Path(earlier.path).stem, "reason": reason}
    parts = re.split(CODE, memory.content, flags=re.S)  # outside code, a forge would take List<T> for HTML and hide it
    text = "".join(part if at % 2 else part.replace("<", "\\<") for at, part in enumerate(parts))
    lines = ["---", *front.lines_of(fields), "---", "", "# Decision" if decision else "# Lesson", "", text, ""]
    _write(root / path, "\n".join(lines).encode())
    try:
        read(root, path, memory.type)
    except Exception:
        (root / path).unlink()
        raise
    return path


def _mark(store: Store, record: Record, **fields: str) -> None:
    """Change the front matter alone. An ADR that has none is left as its own tools expect it."""
    path = store.project.root / record.path
    if not record.has_front:
        store.notices.append(f"{record.path} is left as it is; note under its Status that it is superseded")
        return
    lines, body = front.split(read_text(path))
    lines = front.with_fields(lines or [], fields | {"superseded_on": clock.now()[:10]})
    ending = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
    _write(path, "\n".join(("---", *lines, "---", body)).replace("\n", ending).encode())
    store.notices.append(f"marked {record.path} as {fields['status']}")


def retire(store: Store, memory: Memory, reason: str) -> Memory:
    record = _record_of(store, memory)
    if not record.has_front:
        raise Refused(f"{record.path} is an ADR that zmem does not edit; set its Status to Deprecated")
    _mark(store, record, status=DEPRECATED, superseded_reason=_reason(store, reason))
    return _indexed(store, record.path)


def promote(store: Store, memory: Memory) -> Saved:
    if memory.record:
        raise Refused(f"{memory.short_id} is already the record {memory.record}")
    fields = {name: getattr(memory, name) for name in ("source_ref", "provenance", "valid_from")}
    return save(store, memory.content, {name: value for name, value in fields.items() if value}, replaces=memory.id)
