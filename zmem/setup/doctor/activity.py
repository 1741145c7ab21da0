"""Checks of recent activity: the last injection, the last error, and input of an unknown shape."""

from __future__ import annotations

import time

from zmem.hosts.common.settings import text_or_empty
from zmem.model import clock
from zmem.model.errors import UnknownShape
from zmem.model.findings import Finding, passed, skipped, warned
from zmem.setup import staging
from zmem.setup.doctor.case import Case
from zmem.system.log import rotated

RECENT_DAYS = 7


def last_injection(case: Case) -> Finding:
    """Report when a hook last injected something."""
    last = case.activity.injection
    if not last:
        return skipped("none is on record; `zmem why` shows what recent prompts got")
    return passed(f"{last['chars']:,} characters at {last['at']}, in {last['namespace']}", **last)


def last_error(case: Case) -> Finding:
    """Report the last error in the log, as a warning if it is from the past week and from this installation."""
    return _last_logged(case, "", "if no other check explains it and it recurs, read {}")


def host_formats(case: Case) -> Finding:
    """Warn if a host has sent a payload or written a transcript of an unknown shape in the past week."""
    fix = "the host may have changed: upgrade zmem, and if that does not help, report this line of {}"
    return _last_logged(case, f": {UnknownShape.__name__}: ", fix)


def _last_logged(case: Case, sign: str, fix: str) -> Finding:
    """Report the last logged error that contains `sign`. The log's path is put into `fix`."""
    log = case.config.log
    if case.refusal:
        return skipped("the store's place is refused")
    for path in (log, rotated(log)):
        for line in reversed(text_or_empty(path).split("\n")):
            at, _, message = line.partition(" ")
            if message.startswith("error in ") and sign in message:
                summary, details = f"{at} {message[:400]}", {"at": at, "message": message, "log": str(path)}
                if clock.age_in_days(at) > RECENT_DAYS:
                    return passed(f"none this week; the last was {summary}", **details)
                if at < _installed_at(case):
                    return passed(f"none since zmem was last installed; the last was {summary}", **details)
                return warned(summary, fix.format(path), **details)
    return passed("nothing of an unknown shape is logged" if sign else "none is logged")


def _installed_at(case: Case) -> str:
    """Return when setup made the plugin's copy, or an empty string. An earlier version's errors need no fix."""
    try:
        copied = (staging.folder_of(staging.installation(case.config)) / "store.py").stat().st_mtime
    except OSError:
        return ""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(copied))
