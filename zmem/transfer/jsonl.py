"""Reading and writing memories as lines of JSON. A line has ZMem 0.8's keys, and then zmem's own."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zmem.model import clock
from zmem.model.errors import InvalidInput
from zmem.model.fields import FIELDS, Field
from zmem.model.memory import CONFIDENCE, SHARED_FIELDS, Memory
from zmem.model.progress import Progress, no_progress
from zmem.storage.legacy import keeper_named_in
from zmem.store.validation import end_date
from zmem.system.files import parse_json

MAX_LINE = 1_048_576
_ID = re.compile(r"[0-9a-f-]{36}")


def line_of(memory: Memory, *, with_edits: bool = False) -> str:
    """Return a memory as one line of JSON. `with_edits` adds the times of its changes, which sync needs."""
    row = dict(zip(SHARED_FIELDS, memory))
    if with_edits and memory.edits:
        row["edits"] = memory.edits
    line = json.dumps(row, ensure_ascii=False)
    return line.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029") + "\n"


def numbered_lines(path: Path, progress: Progress = no_progress) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number.

    A line past the limit is cut to just above it, so that `object_of` refuses it and it is never held in memory whole.
    """
    with open(path, "rb") as raw:
        size, encoding = path.stat().st_size, json.detect_encoding(raw.peek(4)[:4])
        text = io.TextIOWrapper(raw, encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 2), ""), 1):
            rest = line
            while len(rest) == MAX_LINE + 2 and not rest.endswith("\n"):
                rest = text.readline(MAX_LINE + 2)
            if line.strip():
                yield number, line.strip().lstrip("\ufeff") if len(line) <= MAX_LINE + 1 else line
            if size and not number % 200:
                progress(min(raw.tell(), size - 1), size)
        progress(size, size)


def object_of(line: str) -> dict[str, Any]:
    """Return the JSON object on a line, or raise `InvalidInput` with what is wrong."""
    if len(line) > MAX_LINE:
        raise InvalidInput(f"the line is longer than the limit of {MAX_LINE:,} characters")
    if not line.isascii() and re.search("[\ud800-\udfff]", line):
        raise InvalidInput("the line is not valid UTF-8; save the file as UTF-8 or UTF-16")
    row = parse_json(line)
    if not isinstance(row, dict):
        raise InvalidInput("the line is not a JSON object")
    return with_plain_keys(row)


def with_plain_keys(row: dict[str, Any]) -> dict[str, Any]:
    """Return the row with its keys trimmed and in lower case."""
    return {key.strip().lower(): value for key, value in row.items()}


def strings(row: dict[str, Any], key: str) -> tuple[str, ...]:
    """Return a row's list of texts under a key. A single text is a list of one."""
    value = row.get(key) or ()
    values = (value,) if isinstance(value, str) else value
    if not isinstance(values, (list, tuple)) or not all(isinstance(each, str) for each in values):
        raise InvalidInput(f"{key} must be text, or a list of texts")
    return tuple(values)


def text(row: dict[str, Any], key: str, *, required: bool = False) -> str:
    """Return a row's text under a key, or an empty text if it is missing and not required."""
    value = row.get(key)
    if not isinstance(value, (str, type(None))) or (required and not value):
        raise InvalidInput(f"{key} is missing, or is not text")
    return value or ""


def memory_of(row: dict[str, Any], origin: str) -> Memory:
    """Return the memory that a row describes, not yet validated. `origin` is used if the row names none."""
    memory_id = text(row, "id", required=True).strip().lower()
    successor = text(row, "superseded_by").strip().lower() or keeper_named_in(text(row, "supersede_reason"))
    if not _ID.fullmatch(memory_id) or not (not successor or _ID.fullmatch(successor)):
        raise InvalidInput("an id must be a UUID, of 36 characters")
    signal = text(row, "signal").strip().lower()
    signal = signal if signal in CONFIDENCE else "none"
    recorded = _time(row, "ingestion_ts")
    recorded = recorded if "" < recorded <= clock.now(clock.DAY) else clock.now()
    superseded = (_time(row, "superseded_at") or recorded) if row.get("superseded_at") else None
    values = {field.name: field_value(row, field) for field in FIELDS}
    values |= {
        "namespace": text(row, "namespace", required=True),
        "type": text(row, "type", required=True).strip().lower(),
        "signal": signal,
        "confidence": _confidence(row, signal),
        "valid_from": values["valid_from"] or recorded,
    }
    return Memory(
        id=memory_id,
        content=text(row, "content", required=True),
        ingestion_ts=recorded,
        superseded_at=superseded,
        superseded_by=(successor or None) if superseded else None,
        supersede_reason=text(row, "supersede_reason"),
        merged_from=_plain(row, "merged_from", 100_000) or None,
        held=_plain(row, "held", 200),
        origin=_plain(row, "origin", 200) or origin,
        revision=_count(row, "revision", 0),
        status_revision=_count(row, "status_revision", int(bool(superseded))),
        source_hash=_plain(row, "source_hash", 64),
        author=_plain(row, "author", 200),
        **values,
    )


def field_value(row: dict[str, Any], field: Field) -> Any:
    """Return a row's value for one of the fields that a writer can set, or an empty one if it has none."""
    if field.kind == "list":
        return strings(row, field.name)
    if field.kind == "tags":
        return ",".join(strings(row, field.name))
    if field.kind == "switch":
        return row.get(field.name) is True
    if field.name == "valid_until":  # without it, the memory would hold for ever
        return end_date(text(row, field.name))
    if field.kind == "date":
        written = str(row.get(field.name) or "").strip()
        return clock.parse(re.sub(r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3", written)) if written else ""
    if field.kind == "fraction":
        return row.get(field.name)
    return text(row, field.name)


def _confidence(row: dict[str, Any], signal: str) -> float:
    """Return the row's confidence within 0 to 1, or the signal's usual one if it has no valid number."""
    try:
        value = float(str(row.get("confidence")))
    except ValueError:
        value = math.nan
    return min(1.0, max(0.0, value)) if math.isfinite(value) else CONFIDENCE[signal]


def _plain(row: dict[str, Any], key: str, limit: int) -> str:
    """Return a row's text cut to the limit, without unprintable characters."""
    return "".join(filter(str.isprintable, text(row, key)[:limit]))


def _time(row: dict[str, Any], key: str) -> str:
    """Return a row's timestamp, or an empty text if it has no valid one."""
    try:
        return clock.parse(str(row.get(key) or ""))
    except InvalidInput:
        return ""


def _count(row: dict[str, Any], key: str, default: int) -> int:
    """Return a row's whole number, or the default if it is missing or out of range."""
    value = row.get(key)
    return value if isinstance(value, int) and 0 <= value < 1 << 40 else default
