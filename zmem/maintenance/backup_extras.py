"""What a backup holds besides the store and the episodes: core.md, the settings with the switches, and the queue."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zmem.model.redaction import redact
from zmem.model.text import encodable, folded
from zmem.resources import plugin_root
from zmem.storage.purged import PurgedTexts, words_of
from zmem.store.store import LocalStore
from zmem.system.config import MACHINE_SETTINGS, OTHER_KEYS, SWITCH_KEYS, Config
from zmem.system.files import read_text, write_text
from zmem.system.settings import SETTINGS

CORE, CONFIG, QUEUE, LEFT_OUT = "core.md", "config.json", "queue.json", "left-out.json"


def gather(store: LocalStore) -> dict[str, str]:
    """Return the texts of core.md, the settings and the queue, by file name. Secret settings are only named."""
    config = store.config.fresh()
    settings = _portable(config)
    keys = [name for name, value in settings.items() if _holds_key(name, value)]
    values = {
        CONFIG: {name: value for name, value in settings.items() if name not in keys},
        LEFT_OUT: keys,
        QUEUE: store.queue.items(),
    }
    files = {name: _dump(value) for name, value in values.items()}
    return files | {CORE: _read_core(config)} if config.core.is_file() else files


def _read_core(config: Config) -> str:
    """Return the text of core.md. Bytes that are not UTF-8 are replaced, so that they stop no backup or restore."""
    return read_text(config.core, 1 << 30, errors="replace")


def _dump(value: object) -> str:
    return encodable(json.dumps(value, ensure_ascii=False))


def _portable(config: Config) -> dict[str, Any]:
    """Return the saved settings that would hold on another disk, with the switches from wherever they are kept."""
    values = {name: value for name, value in config.saved.items() if name not in (*MACHINE_SETTINGS, *SWITCH_KEYS)}
    return values | {name: each for name, each in zip(SWITCH_KEYS, (config.projects, config.folders)) if each}


def _holds_key(name: str, value: object) -> bool:
    """Return whether a setting may hold a secret, and so must stay out of backups."""
    if name not in SETTINGS:
        return name not in OTHER_KEYS  # perhaps a key under a misspelt name
    if SETTINGS[name].secret:
        return True
    return isinstance(value, str) and "://" in value and redact(value) != value


def without_purged(files: Mapping[str, str], purged: PurgedTexts, config: Config) -> dict[str, str]:
    """Return the files without the candidates and the lines of core.md that hold a purged text."""
    kept = dict(files)
    if purged and QUEUE in files:
        kept[QUEUE] = _dump([item for item in json.loads(files[QUEUE]) if not purged.is_in_candidate(item)])
    if purged and CORE in files:
        kept[CORE] = core_without_purged(files[CORE], purged, config)
    return kept


def core_without_purged(text: str, purged: PurgedTexts, config: Config) -> str:
    """Return the text of another core.md without the lines that hold a purged text.

    A rule that the user's own core.md still has is kept: it may say the same as a purged memory, but is no copy of it.
    """
    current = folded(_read_core(config)) if config.core.is_file() else ""

    def is_purged(line: str) -> bool:
        return purged.has_phrase(line) or (purged.is_quoted_in(line) and words_of(line) not in current)

    return "\n".join(line for line in text.split("\n") if not is_purged(line))


def bring_back(store: LocalStore, files: Mapping[str, str], *, own: bool) -> list[str]:
    """Put back what this data directory lacks, and return what to tell the user. Nothing that it has is replaced."""
    told = _bring_back_settings(store.config, files, own) if CONFIG in files else []
    if CORE in files:
        told += _bring_back_core(store.config.fresh(), files[CORE])
    waiting = {(item["namespace"], folded(item["message"])) for item in store.queue.items()}
    items = json.loads(files.get(QUEUE, "[]"))
    if lacking := [item for item in items if (item["namespace"], folded(item["message"])) not in waiting]:
        store.queue.add(*lacking, wait=store.scope.timeout)
        told.append(f"candidates back in the review queue: {len(lacking)}")
    return told


def _bring_back_settings(config: Config, files: Mapping[str, str], own: bool) -> list[str]:
    """Save the backup's settings and switches that are missing here, and return what to tell the user.

    `own` says that this store made the backup.
    """
    saved, current = json.loads(files[CONFIG]), _portable(config.fresh())
    if own and current:  # what is missing from a living config.json was unset on purpose
        differ = any(current.get(name) != value for name, value in saved.items())
        return ["the settings and switches have changed since this backup, and stay as they are"] if differ else []
    changes = {}
    for name, value in saved.items():
        now = current.get(name)
        merged = value | now if isinstance(value, dict) and isinstance(now, dict) else current.get(name, value)
        if merged != now:
            changes[name] = merged
    back = list(changes)
    projects, folders = (changes.pop(name, {}) for name in SWITCH_KEYS)
    if projects or folders:
        config.save_switches(projects, folders)
    for name, value in changes.items():
        config.save(name, value)
    told = [f"settings back: {', '.join(back)}"] if back else []
    if keys := [name for name in json.loads(files.get(LEFT_OUT, "[]")) if name not in current]:
        told.append(f"a backup holds no keys; set these again with `zmem config`: {', '.join(keys)}")
    return told


def core_from_backup(config: Config) -> Path:
    """Return where a backup's core.md is written when it cannot take the place of the current one."""
    return config.data / "core.from-backup.md"


def _bring_back_core(config: Config, text: str) -> list[str]:
    """Write a backup's core.md unless the user has rules of their own, and return what to tell the user."""
    template = read_text(plugin_root() / "templates" / "core.md")
    current = _read_core(config) if config.core.is_file() else None
    if current == text or (current is not None and text == template):
        return []
    if current is None or current == template or not current.strip():
        try:
            write_text(config.core.resolve(), text)  # it may be a link into the user's dotfiles
        except OSError as error:  # the setting may name a place on the lost disk
            write_text(core_from_backup(config), text)
            return [f"{config.core} cannot be written ({error.strerror}); its text is in {core_from_backup(config)}"]
        return [f"{config.core} is back"]
    write_text(core_from_backup(config), text)
    return [f"{config.core} differs from the backup's, and stays as it is; that one is in {core_from_backup(config)}"]
