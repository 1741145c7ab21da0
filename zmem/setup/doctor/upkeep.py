"""Checks that backups and consolidation are running."""

from __future__ import annotations

import time

from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.model.findings import Finding, passed, skipped, warned
from zmem.setup.doctor import facts
from zmem.setup.doctor.case import Case
from zmem.storage import recovery
from zmem.storage.identity import label_of

EMPTY = skipped("there are no memories to keep")
GRACE_DAYS = 7  # upkeep runs when a session starts, so a week away is no fault


def _is_late(stamp: str, interval: float) -> bool:
    return clock.age_in_days(stamp) > interval + GRACE_DAYS


def backup(case: Case) -> Finding:
    """Check that this store has a recent backup that can be used."""
    if not (case.contents and case.contents.sizes):
        return EMPTY
    config, fix = case.config, "run `zmem backup`"
    backups = recovery.backups_of(config)
    if not backups:
        if others := recovery.other_stores(config, config.backups):
            return warned(
                f"there is no backup of this store in {config.backups}; {others[0]} is another's", fix, count=0
            )
        return warned(f"there is no backup in {config.backups}", fix, count=0)
    unlabelled = [path for path in backups if path.name > backups[0].name and not label_of(path).store]
    newest = max([backups[0], *unlabelled])  # one that cannot be read has no number, and only its name to go by
    taken = clock.now(newest.stat().st_mtime - time.time())
    details = {"count": len(backups), "newest": str(newest), "at": taken}
    try:
        if not facts.contents_of(newest):
            return warned(f"the newest backup, {newest}, is empty", fix, **details)
        if case.slow:
            facts.verify(newest)
    except (ZmemError, OSError) as error:
        return warned(f"the newest backup cannot be used: {str(error).partition('; `zmem')[0]}", fix, **details)
    if _is_late(taken, config.number("backup_interval_days")):
        return warned(f"the last backup is from {taken}", fix, **details)
    return passed(f"{len(backups)} in {config.backups}; the last is from {taken}", **details)


def consolidation(case: Case) -> Finding:
    """Check that consolidation has run recently."""
    if not (case.contents and case.contents.sizes):
        return EMPTY
    last = case.contents.meta.get("last_consolidation")
    summary = f"it last ran at {last}" if last else "it has not run yet"
    if _is_late(last or case.contents.meta.get("created_at", ""), case.config.number("consolidate_min_interval_days")):
        return warned(summary, "run `zmem consolidate`", at=last)
    return passed(summary, at=last)
