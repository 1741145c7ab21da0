"""An agent that calls zmem from a session: what the user has typed there, and what to tell them of its writes."""

from __future__ import annotations

import zlib
from typing import TypeVar

from zmem.model.redaction import storable_start, strip_private
from zmem.store.store import Store
from zmem.system.git_head import head_of

TYPED, TO_TELL = "typed", "to tell"
PROMPT_CHARS = 2_000
PROMPTS_READ = 200
AnyStore = TypeVar("AnyStore", bound=Store)


def note_typed(store: Store, session: str, text: str) -> None:
    """Keep what the user typed, without pasted code blocks, so that an agent's word for it can be checked."""
    prose = "".join(strip_private(text[: 8 * PROMPT_CHARS]).split("```")[::2])
    if session:
        store.state.push(store.scope.session_key(session), TYPED, storable_start(prose, PROMPT_CHARS).strip())


def typed_in(store: Store, session: str) -> tuple[str, ...]:
    """Return the user's last prompts in a session, oldest first."""
    notes = store.state.session_notes(store.scope.session_key(session), TYPED) if session else []
    return tuple(text for _, text in notes[-PROMPTS_READ:])


def as_agent(store: AnyStore, host: str, session: str) -> AnyStore:
    """Return the store for an agent's writes, which are trusted only as far as the user's words in its session go."""
    from zmem.model.vouching import Agent

    branch = head_of(store.project.root)[0] if store.project.in_git else ""
    return store.with_scope(store.scope._replace(agent=Agent(host, session, branch, typed_in(store, session))))


def note_caller(store: Store, subject: str, host: str, session: str) -> None:
    """Note which session is about to call one of zmem's tools with this text or id.

    An MCP server outlives a cleared or resumed session, and is never told the new one's id.
    """
    store.state.push(_call_key(subject), "caller", f"{host} {session}", alone=True)


def noted_caller(store: Store, subject: str) -> tuple[str, str] | None:
    """Return the host and session for which a hook has announced this call, if one has."""
    host, _, session = (store.state.pop(_call_key(subject), "caller") or "").partition(" ")
    return (host, session) if host else None


def _call_key(subject: str) -> str:
    return f"call {zlib.crc32(subject.encode(errors='replace'))}"


def tell_later(store: Store, line: str) -> None:
    """Have the next hook of the calling agent's session show the user a line. A command or a tool cannot."""
    agent = store.scope.agent
    if agent and agent.session:
        store.state.push(agent.session, TO_TELL, line)


def tell_now(store: Store, session: str) -> None:
    """Show the user the lines that are waiting for this session."""
    while line := store.state.pop(session, TO_TELL):
        store.warn(line)
