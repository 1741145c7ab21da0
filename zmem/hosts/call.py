"""One call of a hook, whichever host made it."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from zmem.history.events import Event, Lines, Record, field, text_of
from zmem.hosts.catalog import Host
from zmem.store import Store

TAIL_BYTES = 256 << 10


class Call(NamedTuple):
    store: Store
    host: Host
    payload: Record

    def text(self, *path: str) -> str:
        return text_of(field(self.payload, *path))

    @property
    def session(self) -> str:
        """A subagent has a context of its own, and so is a session of its own."""
        name = "/".join(filter(None, (self.text("session_id"), self.text("agent_id"))))
        return name[:200].encode(errors="replace").decode()

    def recent_events(self) -> Iterator[Event]:
        """From the end of the transcript."""
        path = Path(self.text("transcript_path"))
        if path.is_file():
            yield from import_module(f"zmem.history.{self.host.name}").events(Lines(path, -TAIL_BYTES))
