"""One call of a hook, whichever host made it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from zmem.hosts.catalog import Host
from zmem.hosts.history import Event, Record, field, reader, text_of
from zmem.model.errors import ZmemError
from zmem.model.text import encodable
from zmem.store.store import Store

TAIL_BYTES = 256 << 10


class Call(NamedTuple):
    store: Store
    host: Host
    payload: Record

    def field(self, *path: str) -> Any:
        return field(self.payload, *path)

    def text(self, *path: str) -> str:
        return encodable(text_of(self.field(*path)))

    @property
    def session(self) -> str:
        """A subagent has a context of its own, and so is a session of its own."""
        return "/".join(filter(None, (self.text("session_id"), self.text("agent_id"))))[:200]

    @property
    def command(self) -> str:
        return self.text("tool_input", "command") if self.text("tool_name") in ("Bash", "PowerShell") else ""

    def note(self, key: str) -> str:
        return "".join(value for _, value in self.store.state.session_notes(self.session, key))

    def set_note(self, key: str, value: str | None) -> None:
        self.store.state.push(self.session, key, value, alone=True)

    def recent_events(self) -> Iterator[Event]:
        """Empty where the host's history cannot be read."""
        source = reader(self.host.name)
        with suppress(ZmemError, OSError):
            session = source.locate(self.store.config, self.text("session_id"), self.text("transcript_path"))
            yield from source.read(session, -TAIL_BYTES) if session else ()
