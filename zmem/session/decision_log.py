"""Reading the log of what sessions were given, were stopped by, and saved."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from zmem.model.errors import NotFound
from zmem.storage.state import Decision
from zmem.store.store import Store


def with_content(store: Store, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a decision's rows with each memory's text, leaving out the memories that are gone."""
    found = []
    for row in rows:
        with suppress(NotFound):
            found.append(row | {"content": store.get(row["id"]).content})
    return found


def decisions_for(store: Store) -> list[Decision]:
    """Return what the last prompts and tool calls got, newest first."""
    return [each for each in logged_for(store) if each.kind not in ("opening", "save")]


def logged_for(store: Store) -> list[Decision]:
    """Return the log with its openings and saves, newest first. A caller from the network sees only its own."""
    scope = store.scope
    own = scope.session_key("") if scope.grant and not scope.grant.admin else ""
    return [each for each in store.state.decisions() if each.session.startswith(own) and scope.reaches(each.namespace)]
