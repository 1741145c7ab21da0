"""The result of one check. A warning or a failure always comes with its fix."""

from __future__ import annotations

from typing import Any, NamedTuple


class Finding(NamedTuple):
    status: str
    summary: str
    fix: str
    details: dict[str, Any]


def passed(summary: str, **details: Any) -> Finding:
    return Finding("pass", summary, "", details)


def skipped(summary: str, **details: Any) -> Finding:
    return Finding("skip", summary, "", details)


def warned(summary: str, fix: str, **details: Any) -> Finding:
    return Finding("warn", summary, fix, details)


def failed(summary: str, fix: str, **details: Any) -> Finding:
    return Finding("fail", summary, fix, details)


LEFT_OUT = skipped("left out, to be quick")
