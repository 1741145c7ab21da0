"""Taking followed files along when their memories go to another namespace or another database."""

from __future__ import annotations

from collections.abc import Callable

from zmem.model.memory import GLOBAL
from zmem.sources.following import ledger, updating
from zmem.sources.following.ledger import Following, Ledger
from zmem.store.store import Store


def move(store: Store, source: str, target: str) -> None:
    """Have `target` follow the files of `source` in its place, unless one is the global namespace."""
    if source == target or GLOBAL in (source, target):
        return
    with updating.lock(store, store.scope.timeout):
        if following := ledger.every_following(store).get(source):
            _add(store, following._replace(namespace=target), ledger.read_ledger(store, source))
            ledger.forget(store, source)


def copy(source: Store, target: Store, wanted: Callable[[str], bool]) -> None:
    """Have another store follow the files of the wanted namespaces too."""
    for namespace, following in ledger.every_following(source).items():
        if wanted(namespace):
            _add(target, following, ledger.read_ledger(source, namespace))


def _add(store: Store, added: Following, added_notes: Ledger) -> None:
    """Add files and their notes to those that a namespace follows. Where both have a file or a note, its own stays."""
    own = ledger.every_following(store).get(added.namespace, Following(added.namespace))
    own_notes = ledger.read_ledger(store, added.namespace)
    paths = {source.path for source in own.sources}
    following = own._replace(
        sources=(*own.sources, *(source for source in added.sources if source.path not in paths)),
        marks=dict.fromkeys((*own.marks, *added.marks), ""),  # so that each checkout is compared again
        searched={**added.searched, **own.searched},
    )
    borrowed = sorted({*own_notes.borrowed, *added_notes.borrowed})
    notes = Ledger(added_notes.files | own_notes.files, added_notes.ids | own_notes.ids, borrowed)
    ledger.write(store, following, notes)
