"""One call of a hook, whichever host made it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from zmem.history.events import Event, Record, field, reader, text_of
from zmem.hosts.catalog import Host
from zmem.store import Store

TAIL_BYTES = 256 << 10


class Call(NamedTuple):
    store: Store
    host: Host
    payload: Record

    def field(self, *path: str) -> Any:
        return field(self.payload, *path)

    def text(self, *path: str) -> str:
        return text_of(self.field(*path)).encode(errors="replace").decode()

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

    def said_later(self, text: str) -> str:
        """Keep it for the next prompt, where the host cannot pass it on now."""
        if text and self.host.embedded and not self.payload.get("delivered"):
            self.store.state.push(self.session, "later", f"{text}\n")
        return text

    def take_said_later(self) -> str:
        text = self.note("later") if self.host.embedded else ""
        if text:
            self.set_note("later", None)
        return text.strip()

    def recent_events(self) -> Iterator[Event]:
        source = reader(self.host.name)
        session = source.locate(self.store.config, self.text("session_id"), self.text("transcript_path"))
        yield from source.read(session, -TAIL_BYTES) if session else ()
