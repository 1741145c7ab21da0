"""Tool calls from a host that has zmem's tools as its own."""

from __future__ import annotations

from zmem.hosts.common.host import HookCall
from zmem.model.errors import InvalidInput, ZmemError
from zmem.model.json_values import Record
from zmem.session.agents import as_agent
from zmem.store import serializers
from zmem.store.store import Store
from zmem.tools.calls import checked_arguments, result_of
from zmem.tools.definitions import TOOLS

LOCK_TIMEOUT = 5.0


def run_tool(store: Store, call: HookCall) -> Record:
    """Run the tool that a payload names, and return its result or its error."""
    tool, given = TOOLS.get(call.text("tool")), call.field("arguments")
    store = store.with_scope(store.scope._replace(timeout=LOCK_TIMEOUT, in_hook=False))
    if not store.grant:  # a guest writes only in a namespace of their own
        store = as_agent(store, call.host.name, call.text("session_id"))
    try:
        if not tool or tool.group != "memory" or not isinstance(given, dict):
            raise InvalidInput("there is no such tool")
        arguments = checked_arguments(tool, given)
        if tool.placed and not tool.writes:
            arguments["namespace"] = arguments["namespace"] or store.project.namespace
        return {"result": result_of(tool, store, arguments)}
    except (ZmemError, OSError, UnicodeError) as error:
        return {"result": serializers.masked({"error": str(error)})}
