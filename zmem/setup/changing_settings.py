"""Checking, recording and showing settings, as `zmem config` does. None of it needs a store that opens."""

from __future__ import annotations

import os
import shutil
from difflib import get_close_matches

from zmem.hosts.catalog import find_host
from zmem.model.errors import Refused
from zmem.model.progress import Progress, Warn
from zmem.model.redaction import mask
from zmem.setup.doctor.settings import Lenient
from zmem.storage.location import check_location
from zmem.system.config import STORE_NAME, Config
from zmem.system.project import migration_map
from zmem.system.settings import SETTINGS, convert

# The settings that people change, which `zmem config` shows even at their defaults.
USUAL = (
    "data",
    "backup_dir",
    "opt_in",
    "ctx_budget",
    "cross_project",
    "capture_mode",
    "embeddings",
    "daemon",
    "history_import",
    "llm_mode",
    "dream_auto",
    "url",
)
PATHS = ("data", "store", "core_md", "models_dir", "backup_dir")
SIMILARITIES = ("dedup_threshold", "consolidate_threshold", "consolidate_lexical_threshold")


def check_name(name: str) -> None:
    """Refuse a name that is no setting, and suggest the closest one that is."""
    if name not in SETTINGS:
        guess = "".join(f"did you mean `{near}`? " for near in get_close_matches(name[:40], SETTINGS, 1))
        raise Refused(f"{name[:40]!r} is not a setting; {guess}`zmem config --all` lists them")


def is_usual_or_set(config: Config, name: str) -> bool:
    """Return whether a setting is one that people often change, or is set in a file or a variable."""
    return name in USUAL or name in config.saved or bool(config.env.get(f"ZMEM_{name.upper()}"))


def change(config: Config, name: str, typed: str | None, warn: Warn, progress: Progress) -> None:
    """Record a setting as it was typed, or with None remove it. Changing `data` or `store` moves the memories."""
    value = None if typed is None else convert(name, typed)
    if value:
        value = _checked(config, name, value)
    if name in ("data", "store"):
        from zmem.maintenance.relocation import relocate

        if outcome := relocate(config, name, str(value) if value else None, progress):
            warn(outcome)
    else:
        config.save(name, value)
    if config.env.get(f"ZMEM_{name.upper()}"):
        warn(f"ZMEM_{name.upper()} is set here, and wins over config.json")


def _checked(config: Config, name: str, value: str | float) -> str | float:
    """Return the value to record, with a path made absolute. Refuses one that would stop later commands or hooks."""
    if name in ("data", "store"):
        chosen = config.expand(str(value))
        check_location(chosen / STORE_NAME if name == "data" else chosen, config.env)
    elif name.endswith("url") and name != "model_url":
        from zmem.system.http import host_of

        host_of(str(value))
    elif name == "host":
        find_host(str(value), config.env)
    elif name == "ns_migration_map":
        migration_map(str(value))
    elif name in SIMILARITIES and float(value) > 1:
        raise Refused(f"the setting {name} is a similarity, from 0 to 1")
    elif name == "python" and os.path.basename(str(value)) == value:
        value = shutil.which(str(value)) or value
    if name in (*PATHS, "python") or name.endswith("_file"):
        return str(config.expand(str(value)))
    return value


def displayed_values(config: Config, warn: Warn) -> dict[str, str | float | bool]:
    """Return every setting's value as the files give it now, with secrets hidden, and warn of those that are wrong."""
    now = Lenient(config.env)
    for fault in now.faults():
        warn(f"{fault}. Nothing is captured until that is corrected")
    paths = dict(zip(PATHS, map(str, (now.data, now.store, now.core, now.models, now.backups))))
    values = {}
    for name, setting in SETTINGS.items():
        value = paths.get(name) or now.get(name)
        if value and setting.secret:
            value = "(hidden)"
        elif isinstance(value, str) and "://" in value:
            value = mask(value)
        values[name] = value
    return values
