"""The review queue: a JSON file for each namespace, in ZMem 0.8's format.

It lies outside the store so that a hook can add to it while the store is locked. A new candidate is first written
to a file of its own, and whoever next holds the queue's lock folds it in, so a hook neither waits nor loses it.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict, cast

from zmem.model import clock
from zmem.model.errors import Busy, InvalidInput
from zmem.model.sameness import canonical_form
from zmem.model.text import encodable
from zmem.system.files import locked, read_json, replacing, write_text

MAX_CORRECTIONS = 100
LIVE_CAPTURE, MINED = "live-capture", "history-mine"
# Types of what waits for review and is never queued: a held memory, and two memories that say the same.
HELD, MERGE = "held", "merge"
QUEUE_FULL = f"the review queue keeps {MAX_CORRECTIONS} corrections, and dropped its oldest: `zmem review`"
_ESCAPES = {"_": "__", ":": "_c", "/": "_s", "\\": "_b"}


class _EveryCandidate(TypedDict):
    id: str
    namespace: str
    message: str


class Candidate(_EveryCandidate, total=False):
    """Something that waits for review, as the queue's files hold it. Those of ZMem 0.8 may lack any of these keys."""

    schema_version: int
    type: str
    source: str
    timestamp: str
    session: str
    host: str
    author: str  # the token that sent it
    decay_days: int
    stale: bool  # it is older than its `decay_days`
    evidence: str  # what the reviewer is shown
    proposed: dict[str, Any]  # the fields of the memory that it would become
    replaces: str  # the memory, or the key of the profile's fact, that it updates
    secret_warning: bool
    # A correction
    patterns: str
    confidence: float
    sentiment: str
    kind: str
    # A failure that was fixed
    passed: str  # the command that passed afterwards
    # A conflict
    memories: list[str]  # the older one's id, then the newer one's
    relation: str
    # What a dream extracted
    run: str
    episode: str
    mark: list[Any]
    verified: bool
    suspect: bool
    automatic: bool  # it may be saved without review


def new_candidate(namespace: str, type: str, message: str, source: str, **details: Any) -> Candidate:
    """Return a candidate with a new id. `details` are any other keys of `Candidate`."""
    candidate: Candidate = {
        "schema_version": 1,
        "id": os.urandom(16).hex(),
        "message": message,
        "type": type,
        "patterns": "",
        "confidence": 0.6,
        "sentiment": "correction",
        "decay_days": 90,
        "timestamp": clock.now(),
        "session": "",
        "namespace": namespace,
        "host": "cli",
        "source": source,
    }
    return cast("Candidate", {**candidate, **details})


def with_staleness(items: list[Candidate]) -> list[Candidate]:
    """Set `stale` on each candidate, by whether it is older than its `decay_days`, and return them."""
    for item in items:
        days = item.get("decay_days")
        item["stale"] = isinstance(days, (int, float)) and clock.age_in_days(str(item.get("timestamp"))) > days
    return items


def file_stem(namespace: str) -> str:
    """Return a namespace escaped as the name of its queue's file, without the suffix."""
    stem = "".join(
        char
        if char.isascii() and (char.isalnum() or char in ".-")
        else _ESCAPES.get(char) or "".join(f"_x{byte:02x}" for byte in char.encode())
        for char in namespace
    )
    return stem if len(stem) <= 200 else f"{stem[:190]}_h{zlib.crc32(stem.encode()):08x}"


class Queue:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, namespace: str) -> Path:
        return self.folder / f"{file_stem(namespace)}.json"

    def add(self, *candidates: Candidate, wait: float = 0, capped: bool = False) -> int:
        """Queue candidates, and return how many old corrections had to make room.

        Nothing is dropped except here, and only with `capped`, whose caller must tell the user. So a queue may be over
        its limit for a while: after a move or an import, or while its lock is busy.
        """
        dropped = 0
        for namespace in {candidate["namespace"] for candidate in candidates}:
            path = self._path(namespace)
            own = [candidate for candidate in candidates if candidate["namespace"] == namespace]
            write_text(path.with_suffix(f".{time.time_ns():020}{os.urandom(3).hex()}.new"), _dump(own))
            with suppress(Busy, OSError):  # they are safe in their own file
                with self._editing(path, wait) as items:
                    doomed = too_old(items) if capped and any(map(may_be_dropped, own)) else set()
                    items[:] = [item for item in items if item["id"] not in doomed]
                dropped += len(doomed)
        return dropped

    def items(self, namespaces: Iterable[str] | None = None) -> list[Candidate]:
        """Return the candidates of these namespaces, or of all; oldest first within each."""
        return with_staleness([item for path in self._paths(namespaces) for item in _load(path, _arrivals(path))])

    def problems(self) -> list[str]:
        """Return why files could not be read whole.

        The next write sets such a file aside, and it is named here until it is removed.
        """
        return [
            problem for path in [*self._paths(None), *self.folder.glob("*.unreadable")] if (problem := _read(path)[1])
        ]

    def remove(self, candidates: Iterable[Candidate]) -> None:
        doomed = {candidate["id"] for candidate in candidates}
        for path in self._paths(None):
            if any(item["id"] in doomed for item in _load(path, _arrivals(path))):
                with self._editing(path, wait=10) as items:
                    items[:] = [item for item in items if item["id"] not in doomed]

    def put_back(self, candidate: Candidate) -> None:
        """Return a candidate that was removed to its place in the queue."""
        with self._editing(self._path(candidate["namespace"]), wait=10) as items:
            items[:] = [candidate, *(item for item in items if item["id"] != candidate["id"])]
            items.sort(key=lambda item: str(item.get("timestamp")))

    def erase_set_aside(self) -> None:
        """Remove the files that could not be read as a queue, and those that a killed writer left."""
        with locked(self.folder / ".lock", wait=10):
            for path in [*self.folder.glob("*.unreadable"), *self.folder.glob(".*.tmp")]:
                if path.suffix != ".tmp" or path.stat().st_mtime < time.time() - 60:
                    path.unlink(missing_ok=True)

    def move(self, source: str, target: str) -> int:
        """Move one namespace's candidates to another, and return how many.

        They are queued under the new name before they leave the old one, so an interruption loses none.
        """
        moving = self.items([source])
        if moving and self._path(source) != self._path(target):
            with self._editing(self._path(target), wait=10) as items:
                items += [item | {"namespace": target} for item in moving]
                items.sort(key=lambda item: str(item.get("timestamp")))
            moved = {item["id"] for item in moving}
            with self._editing(self._path(source), wait=10) as items:
                items[:] = [item for item in items if item["id"] not in moved or item["namespace"] == target]
        return len(moving)

    def _paths(self, namespaces: Iterable[str] | None) -> list[Path]:
        if namespaces is not None:
            return list(dict.fromkeys(map(self._path, namespaces)))
        waiting = (path.with_suffix("").with_suffix(".json") for path in self.folder.glob("*.new"))
        return sorted({*self.folder.glob("*.json"), *waiting})

    @contextmanager
    def _editing(self, path: Path, wait: float) -> Iterator[list[Candidate]]:
        """Yield a queue's candidates under the lock, and then write back the list as the block left it."""
        with locked(self.folder / ".lock", wait):
            arrivals = _arrivals(path)
            if _read(path)[1]:
                with replacing(path.with_suffix(f".{time.time_ns()}.unreadable")) as copy:
                    copy.write_bytes(path.read_bytes())
            items = _load(path, arrivals)
            yield items
            write_text(path, _dump(items))
            for arrival in arrivals:
                arrival.unlink()


def _dump(items: list[Candidate]) -> str:
    return encodable(json.dumps(items, ensure_ascii=False))


def _arrivals(path: Path) -> list[Path]:
    """Return the files of new candidates that are not yet folded into this queue, oldest first."""
    arrivals = path.parent.glob(f"{path.stem}.*.new")  # which also matches the queues whose names start with this one
    return sorted(each for each in arrivals if each.stem.rpartition(".")[0] == path.stem)


def _read(path: Path) -> tuple[list[Candidate], str]:
    """Return a file's sound candidates, and what is wrong with the rest of it."""
    try:
        items = read_json(path, [], limit=1 << 30)
    except FileNotFoundError:
        return [], ""
    except InvalidInput as error:
        return [], str(error)
    keys = ("id", "message", "namespace")
    sound = [
        item
        for item in (items if isinstance(items, list) else ())
        if isinstance(item, dict) and all(isinstance(item.get(key), str) for key in keys)
    ]
    problem = "" if sound == items else f"{path}: it should list objects, each with {', '.join(keys)}"
    return cast("list[Candidate]", sound), problem


def _load(path: Path, arrivals: list[Path]) -> list[Candidate]:
    """Return a queue's candidates with its arrivals. A message queued twice stands once, at its later place."""
    arrived = [item for arrival in arrivals for item in _read(arrival)[0]]  # first: they may be folded meanwhile
    items: dict[tuple[str, tuple[str, ...]], Candidate] = {}
    for item in _read(path)[0] + arrived:
        key = item["namespace"], canonical_form(item["message"])
        items.pop(key, None)
        items[key] = item
    return list(items.values())


def may_be_dropped(item: Candidate) -> bool:
    """Return whether a full queue may drop this: a typed correction, but never an explicit request to remember."""
    return item.get("source") == LIVE_CAPTURE and item.get("type") != "explicit"


def too_old(items: Iterable[Candidate]) -> set[str]:
    """Return the ids of the corrections that are past the limit. `items` are one namespace's, oldest first."""
    return {item["id"] for item in list(filter(may_be_dropped, items))[:-MAX_CORRECTIONS]}
