"""Telling whether a command or a tool call comes from an agent, and from which session."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from zmem.hosts.catalog import all_hosts, calling_agent
from zmem.model.events import HANDOFF_TOOL
from zmem.model.json_values import field, text_of
from zmem.session.agents import as_agent, noted_caller, typed_in
from zmem.store.store import Store

PLUGIN_MARKER = "CLAUDE_PLUGIN_ROOT"  # hosts give it to the server of a plugin, which has the hooks too


def for_environment(store: Store) -> Store:
    """Return the store for the agent in whose shell this process runs, or the store itself outside any."""
    caller = calling_agent(store.config.env)
    return as_agent(store, *caller) if caller else store


def mcp_caller(store: Store, given: Mapping[str, Any], meta: object) -> tuple[str, str] | None:
    """Return the host and session behind a call over stdio, if it comes from a host that has zmem's hooks.

    Any other client asks its user before each call, and is trusted as the user is.
    """
    if noted := noted_caller(store, str(given.get("content") or given.get("id") or HANDOFF_TOOL)):
        return noted
    for host in all_hosts():
        if metadata := field(meta, host.mcp_metadata):
            return host.name, text_of(field(metadata, "session_id") or field(metadata, "thread_id"))
    caller = calling_agent(store.config.env)
    return caller if caller and (PLUGIN_MARKER in store.config.env or typed_in(store, caller[1])) else None
