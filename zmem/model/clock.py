"""Times, kept as UTC text that sorts in time order."""

from __future__ import annotations

import time
from datetime import datetime, timezone

from zmem.model.errors import InvalidInput

DAY = 86_400


def now(offset: float = 0) -> str:
    """Return the current time, or the time `offset` seconds from now."""
    return at(time.time() + offset)


def at(seconds: float) -> str:
    """Return a Unix time as UTC text."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 2**35)))


def now_precisely() -> str:
    """Return the time with its microseconds, for events whose order within a second matters."""
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def parse(text: str, *, end_of_day: bool = False) -> str:
    """Return an ISO date or time as UTC text. With `end_of_day`, a date alone means its last second."""
    iso = text.strip().upper().replace("Z", "+00:00")
    whole, dot, rest = iso.partition(".")
    if dot and whole.count(":") == 2:  # before Python 3.11, a fraction had to have three or six digits
        iso = whole + rest.lstrip("0123456789")
    if end_of_day and len(iso) == len("2000-01-01"):
        iso += "T23:59:59"
    try:
        moment = datetime.fromisoformat(iso)
        if moment.tzinfo:
            moment = moment.astimezone(timezone.utc)
    except (ValueError, OverflowError):
        raise InvalidInput(f"{text[:40]!r} is not a date; write it as 2026-03-31 or 2026-03-31T14:00:00Z") from None
    return moment.replace(tzinfo=None, microsecond=0).isoformat() + "Z"


def local_day(stamp: str) -> str:
    """Return the date that a time had for the user, as 2026-03-31."""
    try:
        return datetime.fromisoformat(stamp.replace("Z", "+00:00")).astimezone().date().isoformat()
    except (ValueError, OverflowError, OSError):
        return stamp[:10]


def age_in_days(stamp: str) -> float:
    """Return the days since a time, or 0 if it is in the future or unreadable."""
    try:
        then = datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0
    return max(0.0, (time.time() - then) / DAY)


def is_due(last: str | None, days: float) -> bool:
    """Return whether something done at `last` is due again. A time in the future came from a wrong clock, so it is."""
    return not last or last > now(60) or age_in_days(last) >= days


def age(stamp: str) -> str:
    """Return how long ago a time was, in short: `today`, `3d`, `2mo` or `1y`."""
    days = age_in_days(stamp)
    for length, unit in ((365, "y"), (30, "mo"), (1, "d")):
        if days >= length:
            return f"{int(days // length)}{unit}"
    return "today"
