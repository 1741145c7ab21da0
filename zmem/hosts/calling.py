"""Tool calls from a host that has zmem's tools as its own."""

from __future__ import annotations

import inspect
from typing import Any

from zmem import views
from zmem.errors import InvalidInput, ZmemError
from zmem.hosts.call import Call
from zmem.tools import TOOLS, Tool

WAIT = 5.0


def run_tool(call: Call) -> dict[str, Any]:
    store, tool, arguments = call.store, TOOLS.get(call.text("tool")), call.payload.get("arguments")
    store.wait, store.hurried = WAIT, False
    try:
        if not tool or tool.group != "memory" or not isinstance(arguments, dict):
            raise InvalidInput("there is no such tool")
        arguments = _checked(tool, arguments)
        if tool.placed:
            arguments.setdefault("namespace", store.project.namespace)
        result = tool.run(store, **arguments)
    except (ZmemError, OSError, UnicodeError) as error:
        result = {"error": str(error)}
    return {"result": views.masked(result)}


def _checked(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Such a host passes on whatever its model wrote."""
    checked = {}
    for name, parameter in list(inspect.signature(tool.run).parameters.items())[1:]:
        value, hint = arguments.get(name), str(parameter.annotation)
        if value is None:
            if parameter.default is parameter.empty and name != "namespace":
                raise InvalidInput(f"{name} is missing")
            continue
        if hint.startswith("list"):
            value = [value] if isinstance(value, str) else value
            fits = isinstance(value, list) and all(isinstance(each, str) for each in value)
        else:
            fits = isinstance(value, int if hint == "int" else str)
        if not fits:
            raise InvalidInput(f"{name} has the wrong type")
        checked[name] = value
    return checked
