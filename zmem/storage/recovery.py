"""Finding a store's backups, and making the store again from one."""

from __future__ import annotations

import re
import shutil
from collections.abc import Container
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from zmem.model import clock
from zmem.model.errors import InvalidInput, StoreCorrupt
from zmem.storage import markdown_snapshot, purge_record, snapshots
from zmem.storage.database import Database
from zmem.storage.identity import Identity, Label, folders_of, identity_of, is_private, label_of, new_store_id, remember
from zmem.storage.purge_record import PurgeRecord
from zmem.storage.state import State, state_path
from zmem.storage.tokens import Token
from zmem.system.config import Config
from zmem.system.files import locked, replacing


class Prepared(NamedTuple):
    """What a backup held besides the store."""

    attachments: dict[str, str]
    unseen: frozenset[str]  # the digests of what was purged after it was made
    purged: PurgeRecord  # all that was purged, before and after
    held_purged: bool


def labelled_backups(config: Config, folder: Path) -> dict[Path, Label]:
    """Return the folder's backups of any store, the last one made first. A renamed one is the user's, and left out."""
    name = re.escape(config.store.stem) + r"-\d{8}T\d{6}Z(?:[_-]\d+)?\.sqlite"
    labels = {path: label_of(path) for path in folder.glob("*.sqlite") if re.fullmatch(name, path.name)}
    return dict(sorted(labels.items(), key=lambda each: (each[1].number, each[0].name), reverse=True))


def known_identity(config: Config) -> Identity:
    """Return the store's identity. zmem 1.0 kept none outside the store, so for its lost stores it is worked out."""
    identity = identity_of(config)
    if identity.id:
        return identity
    labels = {path: label for path, label in labelled_backups(config, config.backups).items() if label.store}
    if not is_private(config, config.backups):
        labels = _matching_the_snapshot(config, labels)
    last = next(iter(labels.values()), Label())
    return identity._replace(id=last.store, inherited=last.inherited)


def _matching_the_snapshot(config: Config, labels: dict[Path, Label]) -> dict[Path, Label]:
    """Return the backups with the same live memories as the readable snapshot, if they are all of one store."""
    ids: set[str] = set()
    with suppress(OSError, InvalidInput):
        if labels:
            ids = {memory.id for memory in markdown_snapshot.read(snapshot_of(config))}
    found = {path: label for path, label in labels.items() if ids and snapshots.memory_ids(path, live=True) == ids}
    return found if len({label.store for label in found.values()}) == 1 else {}


def backups_of(config: Config, folder: Path | None = None) -> list[Path]:
    """Return this store's own backups, the last one made first."""
    folder, identity = folder or config.backups, known_identity(config)
    labels = labelled_backups(config, folder)
    own = [
        path
        for path, label in labels.items()
        if identity.owns(path, label) or (not label.store and is_private(config, folder))
    ]
    return sorted(own, key=lambda path: labels[path].store != identity.id)


def other_stores(config: Config, folder: Path) -> list[Path]:
    """Return the last backup of each other store in the folder, except stores that a later one has succeeded."""
    labels, own = labelled_backups(config, folder), backups_of(config, folder)
    last: dict[str, Path] = {}
    for path, label in labels.items():
        if label.store and path not in own:
            last.setdefault(label.store, path)
    heirs = [Identity(inherited=labels[path].inherited) for path in last.values()]
    return [path for path in last.values() if not any(heir.owns(path, labels[path]) for heir in heirs)]


def sources_of(config: Config) -> list[Path]:
    """Return what the store can be rebuilt from, best first."""
    return [path for path in (*backups_of(config), snapshot_of(config)) if path.is_file() and path.stat().st_size]


def leftovers(config: Config) -> list[Path]:
    """Return the scratch files and folders of this store's copies that are under way, or were killed."""
    name = r"\..+\.(?:[0-9a-f]{8}|restoring)\.tmp(?:-journal|-wal|-shm)?|\.copy-\w{8}"
    found = {path for folder in (config.data, config.backups) for path in folder.glob(".*")}
    scratch = [path for path in found if re.fullmatch(name, path.name)]
    return [
        path for path in scratch if path.parent == config.data or label_of(path).store in ("", identity_of(config).id)
    ]


def discard(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def snapshot_of(config: Config) -> Path:
    """Return the path of the store's Markdown snapshot."""
    prefix = "" if config.store.stem == "store" else f"{config.store.stem}-"
    return config.data / f"{prefix}{markdown_snapshot.NAME}"


def revocation_of(config: Config, token: Token) -> Path:
    """Return the path of an empty file that outlives a damaged store, so that no backup brings the token back."""
    return config.data / "revoked" / token.hash


def recorded_purges(config: Config, identity: Identity) -> PurgeRecord:
    """Return what the files beside the store and beside its backups record as purged."""
    beside = (purge_record.beside_backups(each, id) for each in folders_of(config, identity) for id in identity.ids())
    return purge_record.read(purge_record.beside_store(config), *beside)


def rebuild_missing(config: Config, wait: float) -> list[str]:
    """Rebuild the store from its last sound backup, else from the readable snapshot. Return what to tell the user."""
    sources = sources_of(config)
    if not sources and not purge_record.beside_store(config).exists():
        return []
    with locked(config.lock("restore"), wait):
        if Database(config.store, config.backups).exists():
            return []
        identity = known_identity(config)
        identity = identity._replace(id=identity.id or new_store_id())
        purged = recorded_purges(config, identity)
        for source in sources:
            try:
                prepare(source, config.store, config, identity, purged)
            except StoreCorrupt:  # a full disk or a newer format is no reason to settle for an older backup
                continue
            remember(config, identity)
            return [f"the store {config.store} was missing; it has been rebuilt from {source}"]
        if any(purged):
            prepare(None, config.store, config, identity, purged)
    return [f"the store {config.store} is missing, and no backup of it can be read; it starts empty"]


def prepare(
    source: Path | None,
    target: Path,
    config: Config,
    identity: Identity,
    purged: PurgeRecord,
    spared: Container[str] | None = None,
) -> Prepared:
    """Make `target` a store of the current format, from a backup or a readable snapshot less `purged`, in one step."""
    is_readable = source is not None and source.suffix.lower() == ".md"
    with replacing(target) as scratch:
        if source and not is_readable:
            snapshots.copy_untouched(source, scratch)
        with closing(Database(scratch, None, State(state_path(config.store)))) as database:
            with database.write(0) as tables:
                if source and is_readable:
                    for memory in markdown_snapshot.read(source):
                        tables.memories.put(memory)
                    tables.purged.add(markdown_snapshot.digests(source))
                attachments, unseen = tables.attachments.all(), purged.digests - tables.purged.digests()
                tables.attachments.replace({})
                held = purge_record.catch_up(tables, purged, spared)
                prepared = Prepared(attachments, unseen, purged.plus(purge_record.in_store(tables)), held)
                for token in tables.tokens.all():
                    if not token.revoked_at and revocation_of(config, token).exists():
                        tables.tokens.put(token._replace(revoked_at=clock.now()))
                identity.stamp(tables)
                tables.new_epoch()
            if any(purged):
                database.vacuum(0)
        if target == config.store:  # a journal left by the old file would be played into the new one
            for suffix in ("-journal", "-wal", "-shm"):
                Path(f"{target}{suffix}").unlink(missing_ok=True)
    return prepared
