"""Keeping a project's notes and the global ones up to date. While their files are unchanged, none is opened."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from zmem import __version__
from zmem.model.errors import Busy, ZmemError
from zmem.model.memory import GLOBAL
from zmem.sources.following import ledger
from zmem.sources.following.ledger import Following, checkout_of, following_of, followings
from zmem.store.store import Store
from zmem.system.files import locked

WAIT = 3.0  # seconds; the two hooks of a session's start run side by side, and must see the same notes


def lock(store: Store, wait: float = WAIT) -> AbstractContextManager[None]:
    return locked(store.config.lock("following"), wait)


def update(store: Store) -> None:
    """Bring the store in step with the followed files. If that fails, the user is told once and the notes stay."""
    general, own = followings(store)
    for following in (general, own) if own.namespace != GLOBAL else (general,):
        problem = None
        try:
            if _is_behind(store, following) and store.is_on():
                with lock(store):
                    _catch_up(store, following_of(store, following.namespace))
        except Busy:
            return
        except (ZmemError, OSError) as error:
            problem = f"changes to the followed files are not read: {error}"
        key = f"following {following.namespace}"
        if store.state.note(key) != problem:
            store.state.set_note(key, problem)
            if problem:
                store.warn(problem)


def _is_behind(store: Store, following: Following) -> bool:
    """Return whether a namespace's files have changed since the store was last brought in step with them."""
    checkout = checkout_of(store, following)
    if _should_search(store, following, checkout):
        return True
    if not following.sources:
        return False
    from zmem.sources.following.listing import listing
    from zmem.sources.records.folders import UNSETTLED

    mark = listing(store.config, following, checkout, ledger.global_mark(store, following)).mark
    return mark == UNSETTLED or following.marks.get(checkout) != mark


def _search_mark(store: Store) -> str:
    """Return a text that changes whenever a search for the usual places could find others."""
    return f"{__version__} {store.config.flag('follow_notes')}"  # a release may know more places


def _should_search(store: Store, following: Following, checkout: str) -> bool:
    """Return whether the usual places may have to be added."""
    if following.searched.get(checkout) == _search_mark(store):
        return False
    return store.config.flag("follow_notes") or bool(_names_imported_by_1_0(store, following))


def _names_imported_by_1_0(store: Store, following: Following) -> set[str]:
    """Return the names of the files that a namespace has imports of, as long as it has never followed any."""
    if following.sources or following.searched or store.local().database.backend != "sqlite":
        return set()
    names = store.local().namespace_aliases(following.namespace)
    with store.local().reading() as tables:
        return {ledger.file_name_of(memory) for memory in tables.memories.imported(names)}


def _catch_up(store: Store, following: Following) -> None:
    """Add the usual places if that is due, and apply what has changed in the files. The caller holds the lock."""
    if not _is_behind(store, following):  # another process has just done it
        return
    from zmem.sources.following import adoption, applying, planning

    checkout = checkout_of(store, following)
    if _should_search(store, following, checkout):
        following = adoption.with_usual_places(store, following, checkout, _names_imported_by_1_0(store, following))
        following = following._replace(searched={**following.searched, checkout: _search_mark(store)})
    plan = planning.plan(store, following)
    outcome = applying.apply(store, plan, earlier=adoption.earlier_imports(store, plan))
    if outcome.held:
        store.warn(f"{outcome.held:,} new note(s) of the followed files wait for `zmem review`")


def hidden_here(store: Store) -> frozenset[str]:
    """Return the ids of the notes that only the project's other checkouts have, as on another branch."""
    return frozenset(following_of(store, store.project.namespace).hidden.get(str(store.project.root), ()))


def loaded_by_host(store: Store, loaded_files: Callable[[Path], Mapping[Path, int]]) -> set[str]:
    """Return the ids of the notes that a host has loaded itself. It is asked only if any file is followed."""
    with suppress(ZmemError, OSError):  # whatever reads the store next reports a broken one
        if not store.grant and (active := [following for following in followings(store) if following.sources]):
            ledgers = [ledger.read_ledger(store, following.namespace) for following in active]
            return ledger.ids_in(ledgers, loaded_files(Path(os.path.realpath(store.directory))))
    return set()
