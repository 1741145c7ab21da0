"""The stretch of time that a question names, such as "last month" or "on 7 May 2023"."""

from __future__ import annotations

import re
from datetime import date, timedelta
from typing import NamedTuple

from zmem.model import clock

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_DATES = (
    r"(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?",
    rf"{_DAY} (?:of )?{_MONTH},? (?P<year>\d{{4}})",
    rf"{_MONTH} {_DAY}, ?(?P<year>\d{{4}})",
    rf"{_MONTH},? (?P<year>\d{{4}})",
    rf"in {_MONTH}",
)
_RELATIVE = (
    r"\b(?:(today)|(yesterday)|(this|last|past) (week|month|year)|(\d{1,3}|a|two|three) (day|week|month)s? ago)\b"
)
_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}


class Period(NamedTuple):
    since: str
    until: str
    rest: str  # the question without it
    first: str  # the days that were meant, without the margin
    last: str


def period_of(question: str) -> Period | None:
    """Return the period that a question names, or None.

    It has a margin at each end: people misremember, and a day elsewhere is not a day in UTC.
    """
    today = date.fromisoformat(clock.local_day(clock.now()))
    for pattern in (*_DATES, _RELATIVE):
        if found := re.search(rf"(?i)\b{pattern}\b", question[:2000]):
            try:
                first, last = _relative(found, today) if pattern == _RELATIVE else _dated(found.groupdict(), today)
                since, until = first - timedelta(1), last + timedelta(2)
            except (ValueError, OverflowError):
                continue
            rest = question[: found.start()] + question[found.end() :]
            return Period(since.isoformat(), until.isoformat(), rest, first.isoformat(), last.isoformat())
    return None


def _dated(parts: dict[str, str], today: date) -> tuple[date, date]:
    """Return the first and last day of a date or a month. A month with no year is the latest one of that name."""
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.index(parts["month"].lower()) + 1
    latest_year = today.year - 1 if month > today.month else today.year
    first = date(int(parts.get("year") or latest_year), month, int(parts.get("day") or 1))
    return first, first + timedelta(0 if parts.get("day") else 30)


def _relative(found: re.Match[str], today: date) -> tuple[date, date]:
    """Return the first and last day of a phrase such as "yesterday" or "two weeks ago"."""
    now, yesterday, which, unit, count, ago = ((group or "").lower() for group in found.groups())
    if now or yesterday:
        day = today - timedelta(1) if yesterday else today
        return day, day
    if unit:
        return today - timedelta(_DAYS[unit] * (2 if which == "last" else 1)), today
    back = _DAYS[ago] * int({"a": 1, "two": 2, "three": 3}.get(count) or count)
    return today - timedelta(back + _DAYS[ago] // 2), today - timedelta(back - _DAYS[ago] // 2)
