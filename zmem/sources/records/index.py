"""Keeping the store in step with a checkout's files. While they and the branches are unchanged, none is opened."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.fields import FREE_TEXTS
from zmem.model.memory import RECORDS, Filter, Memory
from zmem.sources.records import branches, folders
from zmem.sources.records.places import cache_file, checkout_namespace, digest, repository_key, unmerged_namespace

if TYPE_CHECKING:
    from zmem.sources.records.approval import Approved
    from zmem.storage.tables import Tables
    from zmem.store.store import LocalStore

WAIT, HOOK_WAIT = 2.0, 0.1
EMBEDDED_AT_ONCE = 32  # the daemon, or `zmem reembed`, does the rest
MOST_NAMED = 5


class Position(NamedTuple):
    """Where a checkout stands in relation to the default branch."""

    on_default: bool
    default: str  # the default branch's name
    tips: list[str]  # its last commits, here and on the remotes


def namespace_of(store: LocalStore) -> str:
    """Return the namespace that holds the records of the store's checkout."""
    return checkout_namespace(store.project.root)


def refresh(store: LocalStore) -> str:
    """Bring the store up to date with the checkout's records, and return their namespace.

    Returns an empty text if the store could not be updated and might serve a record that no longer holds.
    """
    try:
        return _refreshed(store, namespace_of(store))
    except (ZmemError, OSError) as error:
        _tell_once(store, [f"no record is read: {error}"])
        return ""


def _refreshed(store: LocalStore, namespace: str) -> str:
    """Do the work of `refresh`, and raise if the files cannot be listed or read."""
    now, files = time.time_ns(), folders.listing(store.project.root)
    signature = branches.signature(store.project.root)
    with store.reading() as tables:
        changes = tables.meta(repository_key(store, "changes"))
        mark = digest(ascii((files, signature, changes)).encode())
        if tables.meta(namespace) == mark:
            return namespace
        stored = _stored(tables, namespace)
    from zmem.sources.records import unmerged

    position = position_of(store)
    records = _records(store, namespace, files, position, stored)
    try:
        standing_in, copies = unmerged.reconcile(store, namespace, files, records, on_default=position.on_default)
    except ZmemError:  # git gave no answer; the checkout's own files still hold
        standing_in, copies, mark = [], {}, folders.UNSETTLED
    wanted = {memory.id: memory for memory in (*records.values(), *standing_in)}
    if not all(folders.is_settled(modified, now) for _, modified, _, _ in files.values()):
        mark = folders.UNSETTLED
    try:
        with store.database.write(HOOK_WAIT if store.scope.in_hook else WAIT) as tables:
            changed = _replace(tables, namespace, wanted, mark)
            purged = {path: None for path in unmerged.copies(store, tables) if _was_purged(tables, records.get(path))}
            unmerged.update(store, tables, copies | purged)
            tables.set_meta(repository_key(store, "default"), position.default)
    except (ZmemError, OSError):
        return namespace if all(wanted.get(key) == row for key, row in stored.items() if row.live) else ""
    if fresh := [memory for memory in changed if memory.live][:EMBEDDED_AT_ONCE]:
        with suppress(ZmemError, OSError):
            store.embed(fresh)
    return namespace


def _was_purged(tables: Tables, memory: Memory | None) -> bool:
    return bool(memory and tables.memories.was_purged(memory.id))


def position_of(store: LocalStore) -> Position:
    """Return where the checkout stands. Git is asked only after HEAD or a branch has moved."""
    key, signature = f"{namespace_of(store)} position", branches.signature(store.project.root)
    noted = json.loads(store.state.note(key) or "null")
    if noted and noted[0] == signature:
        return Position(*noted[1])
    with store.reading() as tables:
        earlier = tables.meta(repository_key(store, "default")) or ""
    git = branches.Git(store.project.root, store.config.env)
    try:
        current = git.current_branch()
        default, tips = git.default_branch(earlier, current)
    except ZmemError:  # git is missing, or refuses another user's checkout; the default branch needs no comparison
        current = branches.branch_in_head_file(store.project.root)
        if current not in ((earlier,) if earlier else branches.USUAL_DEFAULTS):
            raise
        return Position(True, current, [])
    position = Position(bool(current) and current == default, default, tips)
    store.state.set_note(key, json.dumps([signature, position]))
    return position


def approved(store: LocalStore, files: folders.Listing, position: Position) -> Approved:
    """Read the listed files, and return which are usable on this branch and which wait for the user."""
    from zmem.sources.records.approval import Approved, approve
    from zmem.sources.records.scanning import scan

    scanned = scan(store.project.root, files, cache_file(store.config, namespace_of(store)))
    return Approved(scanned, []) if position.on_default or not files else approve(store, files, scanned, position.tips)


def waiting(store: LocalStore) -> list[str]:
    """Return the paths of the records that are new or changed on this branch, and that the user has not accepted."""
    return approved(store, folders.listing(store.project.root), position_of(store)).waiting


def _stored(tables: Tables, namespace: str) -> dict[str, Memory]:
    """Return all of a namespace's rows by id, without their numbers, so that they compare with fresh ones."""
    rows = tables.memories.newest(Filter((namespace,), superseded=True, held=True), 1 << 30)
    return {row.id: row._replace(number=0) for row in rows}


def _records(
    store: LocalStore, namespace: str, files: folders.Listing, position: Position, stored: dict[str, Memory]
) -> dict[str, Memory]:
    """Return the memories that the checkout's usable files stand for, by path."""
    from zmem.sources.records.catalog import Catalog

    usable, held_back = approved(store, files, position)
    catalog, records = Catalog(store.project.root, usable), {}
    _tell_once(store, [f"skipped the record {problem}" for problem in catalog.broken])
    line = (
        f"{len(held_back)} record(s) are new or changed on this branch, and wait until they are on the default one; "
        "see `zmem records list`, and `zmem records trust` to use them now"
    )
    _tell_once(store, [line] if held_back else [], "waiting")
    for path, memory in catalog.memories(namespace).items():
        old = stored.get(memory.id)
        if not memory.valid_from:
            memory = memory._replace(valid_from=old.valid_from if old else clock.at(files[path][1] / 1e9))
        # The verdict of a review stands for as long as what was reviewed is unchanged.
        if old and memory.held and memory.live and _screened_fields(old) == _screened_fields(memory):
            memory = old if old.held and not old.live else memory._replace(held=old.held)
        records[path] = memory
    return records


def _screened_fields(memory: Memory) -> tuple[object, ...]:
    """Return the fields besides the text that are screened for prompt injection."""
    return tuple(getattr(memory, name) for name in FREE_TEXTS)


def _replace(tables: Tables, namespace: str, wanted: dict[str, Memory], mark: str) -> list[Memory]:
    """Make a namespace hold exactly the wanted memories, and return those that were written.

    `mark` says which state of the files they stand for.
    """
    stored = _stored(tables, namespace)
    for key in stored.keys() - wanted.keys():
        tables.memories.forget(key)
    changed = [row for key, row in wanted.items() if stored.get(key) != row and not tables.memories.was_purged(key)]
    for memory in changed:
        tables.memories.put(memory)
    if tables.meta(namespace) != mark:
        tables.set_meta(namespace, mark)
    return changed


def _empty(store: LocalStore, namespaces: Iterable[str]) -> None:
    """Remove the rows and the cache file of each of these namespaces."""
    for namespace in namespaces:
        with store.writing() as tables:
            _replace(tables, namespace, {}, "")
        cache_file(store.config, namespace).unlink(missing_ok=True)


def drop(store: LocalStore) -> None:
    """Forget the repository's records, and what the user accepted of them."""
    if store.database.exists():
        repository = store.project.repository
        _empty(store, {namespace_of(store), *_namespaces_of(repository)})
        with store.writing() as tables:
            for subject in ("accepted", "default"):
                tables.set_meta(repository_key(store, subject), "")
        store.state.set_note(f"{namespace_of(store)} position", None)


def _namespaces_of(repository: Path) -> list[str]:
    return [unmerged_namespace(repository), *map(checkout_namespace, branches.checkouts(repository))]


def sweep(store: LocalStore, *, dry_run: bool = False) -> int:
    """Remove the rows of checkouts that are gone or no longer trusted. Returns how many checkouts."""
    if not store.database.exists():
        return 0
    with store.reading() as tables:
        names = {partition.namespace for partition in tables.index.partitions(Filter(superseded=True, held=True))}
    in_use = {name for repository in store.config.trusted for name in _namespaces_of(Path(repository))}
    gone = [name for name in names - in_use if name.startswith(RECORDS)]
    if store.database.backend != "sqlite":  # other machines' checkouts are there too
        gone = [name for name in gone if cache_file(store.config, name).exists()]
    if not dry_run:
        _empty(store, gone)
    return len(gone)


def _tell_once(store: LocalStore, lines: list[str], about: str = "problems") -> None:
    """Warn with these lines, unless they are the ones that were last given on this subject."""
    key, mark = f"{namespace_of(store)} {about}", digest(ascii(lines).encode()) if lines else None
    if store.state.note(key) != mark:
        store.state.set_note(key, mark)
        store.warn(*["".join(filter(str.isprintable, line[:400])) for line in lines[:MOST_NAMED]])
        if len(lines) > MOST_NAMED:
            store.warn("`zmem records check` names the other broken records")


def offer_trust(store: LocalStore) -> None:
    """Tell the user, once, that an untrusted repository has records. Nothing from the repository is quoted."""
    with suppress(ZmemError, OSError):
        if folders.listing(store.project.root):
            line = "this repository has decision records; see `zmem records list`, and `zmem records trust` to use them"
            _tell_once(store, [line], store.project.namespace)
