"""Reading JSON that another program wrote, whose shape cannot be relied on."""

from __future__ import annotations

import json
from typing import Any

Record = dict[str, Any]


def decoded(value: object) -> Any:
    """Return the value of JSON text or bytes, or None for anything else."""
    text = value.decode("utf-8-sig", "replace") if isinstance(value, bytes) else value
    try:
        return json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None


def record_of(value: object) -> Record | None:
    """Return the object that JSON text or bytes hold, or None if they hold anything else."""
    record = decoded(value)
    return record if isinstance(record, dict) else None


def field(record: Any, *path: str) -> Any:
    """Return the value under a path of keys, or None wherever the record has another shape."""
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def text_of(value: Any) -> str:
    """Return a string as it is, the joined text of a list of content blocks, and an empty string for anything else."""
    if isinstance(value, list):
        return "\n".join(text for text in (field(block, "text") for block in value) if isinstance(text, str))
    return value if isinstance(value, str) else ""
