"""Keeping the store in step with a checkout's files. While they are unchanged, none is opened."""

from __future__ import annotations

import os
import time
import zlib
from contextlib import suppress
from typing import TYPE_CHECKING

from zmem import clock
from zmem.errors import ZmemError
from zmem.model import RECORDS, Filter, Memory
from zmem.records import folders

if TYPE_CHECKING:
    from zmem.storage.tables import Tables
    from zmem.store import Store

SETTLING = 2  # seconds within which a file may change again and keep its times
WAIT, HURRIED_WAIT = 2.0, 0.1
EMBEDDED_AT_ONCE = 32  # the daemon, or `zmem reembed`, does the rest
MOST_NAMED = 5


def _digest(raw: bytes) -> str:
    return f"{zlib.crc32(raw):08x}{zlib.crc32(raw[::-1]):08x}"  # hashlib would cost every prompt its import


def namespace_of(store: Store) -> str:
    return RECORDS + _digest(os.fsencode(store.project.root))


def refresh(store: Store) -> str:
    """The namespace of this checkout's records, or nothing if it could serve one that no longer holds."""
    namespace = namespace_of(store)
    try:
        files = folders.listing(store.project.root)
    except (ZmemError, OSError) as error:
        _tell_once(store, [f"no record is read: {error}"])
        return ""
    mark = _digest(ascii(files).encode())
    with store.reading() as tables:
        if (tables.meta(namespace) or _digest(b"{}")) == mark:
            return namespace
        stored = _stored(tables, namespace)
    wanted = _wanted(store, namespace, stored)
    if any(abs(time.time() - changed / 1e9) < SETTLING for _, changed, _, _ in files.values()):
        mark = "unsettled"
    try:
        with store.database.write(HURRIED_WAIT if store.hurried else WAIT) as tables:
            changed = _replace(tables, namespace, wanted, mark)
    except (ZmemError, OSError):
        return namespace if all(wanted.get(key) == row for key, row in stored.items() if row.live) else ""
    if fresh := [memory for memory in changed if memory.live][:EMBEDDED_AT_ONCE]:
        with suppress(ZmemError, OSError):
            store.embed(fresh)
    return namespace


def _stored(tables: Tables, namespace: str) -> dict[str, Memory]:
    rows = tables.memories.newest(Filter((namespace,), superseded=True, held=True), 1 << 30)
    return {row.id: row._replace(number=0) for row in rows}


def _wanted(store: Store, namespace: str, stored: dict[str, Memory]) -> dict[str, Memory]:
    from zmem.records.catalog import Catalog

    catalog, wanted = Catalog(store.project.root), {}
    _tell_once(store, [f"skipped the record {problem}" for problem in catalog.broken])
    for path, memory in catalog.memories(namespace).items():
        old = stored.get(memory.id)
        if not memory.valid_from:
            memory = memory._replace(valid_from=old.valid_from if old else clock.at(catalog.files[path][1] / 1e9))
        if old and memory.held and memory.live and _screened(old) == _screened(memory):  # a review's verdict stands
            memory = old if old.held and not old.live else memory._replace(held=old.held)
        wanted[memory.id] = memory
    return wanted


def _screened(memory: Memory) -> tuple[object, ...]:
    return memory.cues, memory.tags, memory.files, memory.entities


def _replace(tables: Tables, namespace: str, wanted: dict[str, Memory], mark: str) -> list[Memory]:
    stored = _stored(tables, namespace)
    for key in stored.keys() - wanted.keys():
        tables.memories.forget(key)
    changed = [row for key, row in wanted.items() if stored.get(key) != row and not tables.memories.was_purged(key)]
    for memory in changed:
        tables.memories.put(memory)
    if tables.meta(namespace) != mark:
        tables.set_meta(namespace, mark)
    return changed


def drop(store: Store) -> None:
    if store.database.exists():
        with store.writing() as tables:
            _replace(tables, namespace_of(store), {}, "")


def _tell_once(store: Store, lines: list[str], about: str = "problems") -> None:
    key, mark = f"{namespace_of(store)} {about}", _digest(ascii(lines).encode()) if lines else None
    if store.state.note(key) != mark:
        store.state.set_note(key, mark)
        store.notices += ["".join(filter(str.isprintable, line[:400])) for line in lines[:MOST_NAMED]]
        store.notices += ["`zmem records check` names the other broken records"] * (len(lines) > MOST_NAMED)


def offer_trust(store: Store) -> None:
    """For the user's eyes, once. Nothing that the repository wrote is quoted."""
    with suppress(ZmemError, OSError):
        if folders.listing(store.project.root):
            line = "this repository has decision records; see `zmem records list`, and `zmem records trust` to use them"
            _tell_once(store, [line], store.project.namespace)
