"""Tool calls from a host that has zmem's tools as its own."""

from __future__ import annotations

from typing import Any

from zmem.model.errors import InvalidInput, ZmemError
from zmem.session.call import Call
from zmem.store import serializers
from zmem.tools.calls import checked_arguments, result_of
from zmem.tools.definitions import TOOLS

WAIT = 5.0


def run_tool(call: Call) -> dict[str, Any]:
    store, tool, given = call.store, TOOLS.get(call.text("tool")), call.payload.get("arguments")
    store = store.with_scope(store.scope._replace(timeout=WAIT, in_hook=False))
    try:
        if not tool or tool.group != "memory" or not isinstance(given, dict):
            raise InvalidInput("there is no such tool")
        arguments = checked_arguments(tool, given)
        if tool.placed and not tool.writes:
            arguments["namespace"] = arguments["namespace"] or store.project.namespace
        return {"result": result_of(tool, store, arguments)}
    except (ZmemError, OSError, UnicodeError) as error:
        return {"result": serializers.masked({"error": str(error)})}
