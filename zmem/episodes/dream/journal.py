"""The run log: a file of JSON lines for each run, with ids, checksums and counts, and no text."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from zmem.model.errors import Busy, NotFound
from zmem.model.json_values import record_of
from zmem.system.config import Config
from zmem.system.files import locked, touch_private

Event = dict[str, Any]


class Journal:
    """The log of one run. Without an id, it is that of a new run."""

    def __init__(self, config: Config, id: str = "") -> None:
        self.id = id or os.urandom(4).hex()
        self.path = config.data / "dream" / f"{self.id}.jsonl"

    def write(self, event: str, **details: Any) -> None:
        """Append an event, and wait until it is on disk."""
        touch_private(self.path)
        with open(self.path, "ab") as file:
            file.write(b"\n" + json.dumps({"event": event, **details}).encode())  # a torn line spoils no other
            file.flush()
            os.fsync(file.fileno())

    def events(self, *kinds: str) -> list[Event]:
        """Return the events of these kinds, oldest first."""
        with open(self.path, "rb") as file:
            return [event for event in map(record_of, file) if event and event.get("event") in kinds]

    def summary(self) -> dict[str, Any]:
        """Return the run's id, start, command and last status, with the sum of its counts."""
        facts: dict[str, Any] = {"id": self.id, "started": "", "order": 0, "command": "", "status": "unfinished"}
        counts: Counter[str] = Counter()
        for event in self.events("status", "counts"):
            if event.pop("event") == "counts":
                counts.update(event)
            else:
                facts.update(event)
        return facts | {"counts": dict(counts)}


def journals(config: Config) -> list[Journal]:
    return [Journal(config, path.stem) for path in (config.data / "dream").glob("*.jsonl")]


def runs(config: Config) -> list[dict[str, Any]]:
    """Return the summary of every run, newest first."""
    return sorted((journal.summary() for journal in journals(config)), key=lambda run: -run["order"])


def find(config: Config, prefix: str) -> Journal:
    """Return the log of the one run whose id starts with the prefix, or raise `NotFound`."""
    found = [journal for journal in journals(config) if len(prefix) >= 4 and journal.id.startswith(prefix.lower())]
    if len(found) != 1:
        raise NotFound(f"no single run has the id {prefix[:40]}; `zmem dream-log` lists them")
    return found[0]


@contextmanager
def alone(config: Config) -> Iterator[None]:
    """Hold the lock that lets one dream run at a time. Raises `Busy` at once if another has it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(config.lock("dream")))
        except Busy:
            raise Busy("another dream is running; `zmem dream-log` shows how far it is") from None
        yield
