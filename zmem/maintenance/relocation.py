"""Moving the store, and all that lies beside it, to another place.

Everything is copied first, then the new place is recorded, and only then is the old one cleared. A move that is
interrupted has lost nothing, and can be run again.
"""

from __future__ import annotations

import filecmp
import glob
import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from zmem.maintenance import sync_clone
from zmem.model.errors import Refused
from zmem.model.progress import Progress, no_progress
from zmem.search.embedders.embedder import MODEL_FILES
from zmem.sources.records.places import cache_folder
from zmem.storage import snapshots
from zmem.storage.connections import connect, translated
from zmem.storage.location import check_location
from zmem.storage.recovery import snapshot_of
from zmem.system import daemon_client
from zmem.system.config import (
    MACHINE_SETTINGS,
    PLUGIN_OPTION,
    STORE_NAME,
    SWITCH_KEYS,
    Config,
    moved_marker,
    read_config,
)
from zmem.system.files import locked, private_dir, replacing, write_text

WAIT = 15.0
_HEX, _STAMP = "[0-9a-f]", "-????????T??????Z*"
# By pattern, not by folder: the data directory may be one in which the user has a `code` or `backups` of their own.
BESIDE_THE_STORE = (
    "core.md",
    "core.from-backup.md",
    "core.md.preupgrade",
    "usage.sqlite",
    "zmem-bg.log*",
    ".native-nudge-shown-*",
    "queue/*.json",
    "queue/*.new",
    "queue/*.unreadable",
    f"episodes/{_HEX * 12}.jsonl",
    "episodes/index.sqlite*",
    "dream/*.jsonl",
    f"briefs/{_HEX * 16}*.md",
    f"code/{_HEX * 16}.sqlite*",
    f"revoked/{_HEX * 16}*",
    "promotion-candidates/**/*",
    f"backups/*{_STAMP}",
    "backups/purged-*.txt",
    "backups/episodes-*/**/*",
)
MODEL = tuple(f"models/{name}" for name in (*MODEL_FILES, "tokenizer.json"))
NAMED_AFTER_THE_STORE = (".state", ".identity", ".purged")


def relocate(config: Config, name: str, value: str | None, progress: Progress = no_progress) -> str:
    """Change the setting `data` or `store`, move the files to the new place, and return what to tell the user.

    A value of None means the default place.
    """
    variables = ("ZMEM_DATA", "ZMEM_STORE", PLUGIN_OPTION)
    env = {key: each for key, each in config.env.items() if key not in variables}
    old = Config(env)
    changes = {name: value} | ({"store": None} if name == "data" and value else {})
    recorded = read_config(old.machine_file) | changes
    target = old.store_at(recorded.get("store"), recorded.get("data")) or old.machine_file.with_name(STORE_NAME)
    check_location(target, env)
    if os.path.realpath(target) == os.path.realpath(old.store):
        old.save_in(old.machine_file, changes)
        return ""
    new = Config(env | {"ZMEM_STORE": str(target)}, follow_move=False)
    if _holds_memories(target):
        old.save_switches(old.projects, old.folders)
        old.save_in(old.machine_file, changes)
        if not _holds_memories(old.store):
            return ""
        return left_in(old.store, target)
    daemon_client.stop(old)
    with ExitStack() as held:
        if old.data.is_dir():
            for work in ("cadence", "dream", "sync", "backup", "restore", "episodes"):
                held.enter_context(locked(old.lock(work), WAIT))
            held.enter_context(locked(old.data / "queue" / ".lock", WAIT))
        has_store = old.store.is_file()
        if has_store:  # no write can fall between the copy and the switch
            held.enter_context(translated(old.store))
            held.enter_context(closing(connect(old.store, WAIT))).execute("BEGIN IMMEDIATE")
        files = dict(_files(old, new))
        for done, (source, copy) in enumerate(files.items()):
            _copy(source, copy)
            progress(done + 1, len(files))
        moved_settings = _copy_settings(old, new)
        if has_store:
            snapshots.copy(old.store, target)
        moved_marker(target).unlink(missing_ok=True)
        old.save_in(old.machine_file, changes)
    if has_store:
        write_text(moved_marker(old.store), f"{target}\n")
    for source, copy in _files(old, new):  # what a hook wrote meanwhile
        if source not in files:
            _copy(source, copy)
            files[source] = copy
    _clear(old, files, moved_settings)
    return f"the memories, and all that was beside them, have moved from {old.store} to {target}" if has_store else ""


def left_in(before: Path, now: Path) -> str:
    """Return what the user is told when another store that has memories of its own comes into use."""
    return (
        f"{now} has memories of its own, and is in use from now on. Those so far stay in {before}. To bring them over, "
        "run `zmem export-jsonl --out FILE` with ZMEM_STORE set to that path, then `zmem ingest-jsonl --in FILE`"
    )


def _holds_memories(store: Path) -> bool:
    """Return whether a store has any memory. Another kind of file is refused, so that it is never overwritten."""
    if not store.is_file() or not store.stat().st_size:
        return False
    try:
        with closing(connect(store, WAIT, "ro")) as db:
            return bool(db.execute("SELECT 1 FROM memory LIMIT 1").fetchone())
    except sqlite3.Error as error:
        raise Refused(f"{store} cannot be read as a store ({error}); nothing was changed") from None


def _files(old: Config, new: Config) -> Iterator[tuple[Path, Path]]:
    """Yield each file that moves with the store, and where it goes."""
    before, after = old.store.stem, new.store.stem
    pairs = {snapshot_of(old): snapshot_of(new)}
    pairs |= {old.data / f"{before}{suffix}": new.data / f"{after}{suffix}" for suffix in NAMED_AFTER_THE_STORE}
    for path in old.data.glob(f"backups/{glob.escape(before)}{_STAMP}"):
        pairs[path] = new.data / "backups" / (after + path.name.removeprefix(before))
    patterns = BESIDE_THE_STORE if old.text("models_dir") else (*BESIDE_THE_STORE, *MODEL)
    for pattern in patterns:
        for path in old.data.glob(pattern):
            pairs.setdefault(path, new.data / path.relative_to(old.data))
    for source, copy in pairs.items():
        if source.is_file() and os.path.realpath(source) != os.path.realpath(copy):
            yield source, copy


def _copy(source: Path, copy: Path) -> None:
    """Copy one file. A different one that is already there is kept under another name."""
    if copy.is_file():
        if filecmp.cmp(source, copy, shallow=False):
            return
        copy.rename(copy.with_name(f"{copy.name}.before-move-{os.urandom(2).hex()}"))
    if source.is_symlink():  # such as a core.md that is kept among dotfiles
        private_dir(copy.parent)
        copy.symlink_to(source.resolve())
        return
    with replacing(copy) as scratch:
        shutil.copyfile(source, scratch)
        status = source.stat()
        os.utime(scratch, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_settings(old: Config, new: Config) -> list[str]:
    """Write the settings and the switches at the new place, and return the keys that the old one no longer needs."""
    if os.path.realpath(old.file) == os.path.realpath(new.file):
        return []
    staying = (*MACHINE_SETTINGS, *SWITCH_KEYS) if old.file == old.machine_file else SWITCH_KEYS
    settings = {key: value for key, value in read_config(old.file).items() if key not in staying}
    if settings:
        new.save_in(new.file, settings)
    if new.projects:
        new.save_switches(new.projects, new.folders)
    return list(settings)


def _clear(old: Config, files: Mapping[Path, Path], settings: list[str]) -> None:
    """Remove what was copied. A copy left behind would keep its text past any `purge`."""
    if settings:
        old.save_in(old.file, dict.fromkeys(settings))
    for path in (*files, *(Path(f"{old.store}{suffix}") for suffix in ("", "-journal", "-wal", "-shm"))):
        path.unlink(missing_ok=True)
    for cache in (cache_folder(old), old.data / sync_clone.FOLDER):  # both are made again when they are needed
        shutil.rmtree(cache, ignore_errors=True)
    folders = {folder for path in files for folder in path.parents if old.data in folder.parents}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
