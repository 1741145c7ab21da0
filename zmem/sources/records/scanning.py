"""A checkout's files as records. What was read is cached, so that only a file that has changed is opened again."""

from __future__ import annotations

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zmem import __version__
from zmem.model.errors import ZmemError
from zmem.model.memory import Memory
from zmem.sources.records.folders import Listing, is_settled
from zmem.sources.records.reading import MAX_FILE, Record, parse
from zmem.system.files import read_text, write_text

ID_LENGTH = 24  # hexadecimal digits that are kept of a hash
_LAYOUT = [__version__, *Record._fields, *Memory._fields]


class Scanned(NamedTuple):
    """What reading one file gave: its record, or the reason why it has none."""

    record: Record | None
    problem: str  # why there is no record
    blobs: tuple[str, ...]  # the ids that git may have for this text; the first is its version


def blob_ids(text: str) -> tuple[str, ...]:
    """Return the ids that git gives a text: by either of its hashes, and with either line ending."""
    forms = [form.encode(errors="replace") for form in (text, text.replace("\n", "\r\n"))]
    blobs = [b"blob %d\0%s" % (len(form), form) for form in forms]
    return tuple(hashlib.new(name, blob).hexdigest()[:ID_LENGTH] for name in ("sha256", "sha1") for blob in blobs)


def scan_file(root: Path, path: str, kind: str) -> Scanned:
    """Read and parse one file. A problem is returned, not raised."""
    blobs: tuple[str, ...] = ()
    try:
        text = read_text(root / path, MAX_FILE)
        blobs = blob_ids(text)
        return Scanned(parse(text, path, kind), "", blobs)
    except (ZmemError, OSError) as error:
        return Scanned(None, f"{path}: {getattr(error, 'strerror', error)}".replace(f"{root / path} ", "it "), blobs)


def scan(root: Path, files: Listing, cache: Path | None = None) -> dict[str, Scanned]:
    """Return the record or the problem of each listed file, by path. Unchanged files come from the cache."""
    now, earlier = time.time_ns(), _load(cache) if cache else {}
    found, rows = {}, {}
    for path, facts in files.items():
        row = earlier.get(path)
        if row and tuple(row[0]) == facts:
            found[path], rows[path] = _restored(row[1]), row
            continue
        found[path] = scan_file(root, path, facts[0])
        if found[path].blobs and is_settled(facts[1], now):
            rows[path] = [facts, found[path]]
    if cache and rows != earlier:
        with suppress(OSError):  # then they are read again next time
            write_text(cache, json.dumps({"layout": _LAYOUT, "files": rows}))
    return found


def _load(cache: Path) -> dict[str, Any]:
    """Return the cached rows by path, or none if the cache is missing, damaged or from another release."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(cache.read_bytes())
        if saved["layout"] == _LAYOUT:
            return dict(saved["files"])
    return {}


def _restored(row: list[Any]) -> Scanned:
    """Return a `Scanned` from the lists that JSON made of it."""
    values, problem, blobs = row
    if values is None:
        return Scanned(None, problem, tuple(blobs))
    record = Record._make(_tuples(values))
    return Scanned(record._replace(memory=Memory._make(_tuples(record.memory))), problem, tuple(blobs))


def _tuples(values: Any) -> list[Any]:
    return [tuple(value) if isinstance(value, list) else value for value in values]
