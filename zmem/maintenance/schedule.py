"""The maintenance that a session start sets off in the background: sweeping, backup, embedding and merging."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Callable

from zmem.maintenance import backup, consolidate
from zmem.maintenance.embedding import embed_waiting
from zmem.model import clock
from zmem.model.errors import Busy, ZmemError
from zmem.model.memory import Filter
from zmem.model.progress import no_progress
from zmem.sources.records import index
from zmem.storage import recovery
from zmem.storage.queue import LIVE_CAPTURE, MINED, Candidate
from zmem.store import review
from zmem.store.store import LocalStore
from zmem.system.log import log, log_error

MARKERS = (".capture-prompted-*", ".convention-prompted-*", ".convention-commit-prompted-*")  # ZMem 0.8's
DISPUTE_DAYS = 30
ABANDONED_AFTER = 3600  # seconds without a write, after which a scratch file is that of a killed process


def sweep(store: LocalStore, days: float, *, dry_run: bool = False) -> int:
    """Remove the state of old sessions, stale candidates and the files of killed processes. Return how many."""
    markers = [path for pattern in MARKERS for path in store.config.data.glob(pattern) if path.is_file()]
    old = [path for path in markers if _is_older(path, days * clock.DAY)]
    old += [path for path in recovery.leftovers(store.config) if _is_older(path, ABANDONED_AFTER)]
    if not dry_run:
        for path in old:
            recovery.discard(path)
    items = store.queue.items()
    noise = [item for item in items if _is_guess(item) and (item["stale"] or _is_old_dispute(item))]
    if conflicts := [item for item in items if item.get("type") == review.CONFLICT]:
        # review no longer shows these, so no one could drop them
        noise += [item for item in conflicts if review.is_moot(store, item)]
    if noise and not dry_run:
        store.queue.remove(noise)
    if not dry_run:
        store.handoffs.sweep()
    sessions = store.state.sweep(clock.now(-days * clock.DAY), dry_run=dry_run)
    return len(old) + len(noise) + sessions + index.sweep(store, dry_run=dry_run)


def _is_guess(item: Candidate) -> bool:
    """Return whether zmem queued a candidate on its own guess. What a person asked to keep never expires."""
    return item.get("source") in ("hook", LIVE_CAPTURE, MINED) and item.get("type") != "explicit"


def _is_old_dispute(item: Candidate) -> bool:
    """Return whether a correction has marked a memory as disputed for so long that nobody will settle it."""
    return bool(item.get("replaces")) and clock.age_in_days(str(item.get("timestamp"))) > DISPUTE_DAYS


def _is_older(path: Path, seconds: float) -> bool:
    try:
        return path.stat().st_mtime < time.time() - seconds
    except FileNotFoundError:
        return False


def run_cadence(store: LocalStore, retention: int | None = None) -> dict[str, str]:
    """Run the scheduled steps that are due, and return each one's outcome by name.

    A step that fails does not stop the next. The backup comes before anything is merged.
    """
    steps: dict[str, Callable[[], object]] = {
        "sweep": lambda: sweep(store, store.config.number("sentinel_sweep_days")),
        "backup": lambda: backup.back_up(store, None, retention)[0].name if backup.is_due(store) else "not due",
        "embedded": lambda: _embed(store),
        "merged": lambda: _consolidate(store),
    }
    outcomes = {}
    try:
        with store.database.lock("cadence"):
            for name, step in steps.items():
                try:
                    outcomes[name] = str(step())
                except (ZmemError, OSError) as error:
                    log_error(store.config.log, name, error)
                    outcomes[name] = f"failed ({error})"
    except Busy:
        return {"skipped": "another run is under way"}
    if store.config.flag("bg_log"):
        log(
            store.config.log, "session-cadence: " + ", ".join(f"{name}={outcome}" for name, outcome in outcomes.items())
        )
    return outcomes


def _embed(store: LocalStore) -> int:
    """Download the model if the settings ask for that, embed what waits, and return how many memories."""
    if store.config.flag("model_autodownload"):
        from zmem.search.embedders.download import download_model

        download_model(store.config, store.config.models, no_progress)
    return embed_waiting(store)


def _consolidate(store: LocalStore) -> object:
    """Consolidate the store if that is due, and return the number of merges or "not due"."""
    if not store.database.exists() or not consolidate.is_due(store):
        return "not due"
    plan = consolidate.plan(store, Filter(), consolidate.threshold_of(store))
    consolidate.apply(store, plan)
    return len(plan.merges)


def keep_tidy(store: LocalStore, stopping: Event) -> None:
    """Run the scheduled steps every ten minutes, until `stopping` is set.

    Each server on a shared database runs this in a thread. A lock lets one of them work at a time.
    """
    while not stopping.wait(600):
        with suppress(ZmemError):  # the database is away, and requests report that
            run_cadence(store)
