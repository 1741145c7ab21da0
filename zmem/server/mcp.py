"""The tools as an MCP server, on stdio or HTTP."""

from __future__ import annotations

import inspect
import json
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Callable

import anyio.to_thread
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations
from pydantic import Field

from zmem import __version__
from zmem.model.errors import InvalidInput, NotFound, Refused, ZmemError
from zmem.model.memory import GLOBAL
from zmem.model.text import encodable, one_line
from zmem.server.workspace import named_folders, views_of
from zmem.session.agents import as_agent
from zmem.store import serializers
from zmem.store.destination import known_project
from zmem.store.store import Store
from zmem.system.log import log_error
from zmem.tools.callers import mcp_caller
from zmem.tools.calls import checked_arguments, result_of
from zmem.tools.definitions import TOOLS, Result, Tool

INSTRUCTIONS = (
    "zmem is the user's memory across sessions and agents. Recall before unfamiliar work. When the user corrects you, "
    "or a hard failure is fixed, add the lesson with cues."
)
UNAVAILABLE = "the store is busy or not available; try again, and see the server's log"
NAMESPACE = "project:HOST/OWNER/REPO, from the git remote; user:global for every project; * to read all"
EVERYDAY = ("add", "recall", "get")
SWITCHED_OFF = "memory is switched off for this project"


def build(store: Store, groups: Collection[str], *, read_only: bool, local: bool) -> MCPServer[Any]:
    """Return an MCP server that offers the memory tools, and those of these other groups."""
    offered = {
        name: tool
        for name, tool in TOOLS.items()
        if tool.group in ("memory", *groups) and (local or not tool.local_only) and not (tool.writes and read_only)
    }
    return _Server(store, offered, local)


class _Server(MCPServer[Any]):
    """An MCP server that answers calls itself.

    The SDK reports a bad argument with `isError`, and after three of those Hermes blocks every tool.
    """

    def __init__(self, store: Store, offered: dict[str, Tool], local: bool) -> None:
        super().__init__(
            "zmem", version=__version__, instructions=INSTRUCTIONS, log_level="WARNING", subscriptions=False
        )
        self._store, self._offered, self._local = store, offered, local
        for name, tool in offered.items():
            hints = ToolAnnotations(
                read_only_hint=not tool.writes,
                # A change supersedes, and only a dropped candidate is gone. Codex asks no approval for the others.
                destructive_hint=name == "decide",
                open_world_hint=tool.group == "code",  # an LLM, or an endpoint that embeds
            )
            self.add_tool(
                _declaration(tool, local),
                name,
                description=one_line(tool.run.__doc__ or ""),
                annotations=hints,
                meta={"anthropic/alwaysLoad": name in EVERYDAY},  # Claude Code loads the others on demand
                structured_output=False,  # Hermes would send the model both copies
            )

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if name not in self._offered or context is None:
            return await super().call_tool(name, arguments, context)
        folders = await named_folders(context) if self._local and not arguments.get("directory") else []
        if isinstance(folders, InputRequiredResult):
            return folders
        result = await anyio.to_thread.run_sync(self._answer, self._offered[name], arguments, context, folders)
        return CallToolResult(
            content=[TextContent(type="text", text=encodable(json.dumps(result, ensure_ascii=False)))]
        )

    def _answer(self, tool: Tool, given: dict[str, Any], context: Context[Any, Any], folders: Sequence[str]) -> Result:
        """Return a tool's result, or its error as an ordinary result."""
        try:
            arguments, directory = checked_arguments(tool, given), given.get("directory")
            if not isinstance(directory, str | None):
                raise InvalidInput("directory must be text")
            if self._local:
                views = views_of(self._store, directory, folders)
                if tool.needs_caller and (caller := mcp_caller(views[0], given, context.request_context.meta)):
                    views = [as_agent(view, *caller) for view in views]
                return _local_result(tool, views, arguments)
            if directory:
                raise Refused(f"a server reads no directory for a caller; give the namespace: {NAMESPACE}")
            grant = context.request_context.request.state.grant  # type: ignore[union-attr]
            return result_of(tool, self._store.with_grant(grant), arguments)
        except (ZmemError, OSError, UnicodeError) as error:
            if self._local or isinstance(error, (Refused, InvalidInput, NotFound, UnicodeError)):
                return {"error": serializers.masked(str(error))}
            log_error(self._store.config.log, "the server", error)
            return {"error": UNAVAILABLE}  # the cause names this machine's files


def _local_result(tool: Tool, projects: Sequence[Store], arguments: dict[str, Any]) -> Result:
    """Run a tool for a client on this machine, which has these projects open."""
    switched_on = [view for view in projects if view.is_on()]
    view = (switched_on or projects)[0]
    project, named = known_project(view), arguments.get("namespace")
    changes = tool.writes or tool.group == "code"
    if not switched_on and (changes or project):
        raise Refused(SWITCHED_OFF)
    if tool.writes and named not in (None, "*", GLOBAL) and not view.is_on(view.namespace_aliases(named)[0]):
        raise Refused(SWITCHED_OFF)
    if tool.placed and not tool.writes:
        arguments["namespace"] = named or project
    is_implied = tool.group == "code" or (tool.placed and (named is None or (tool.writes and named == "*")))
    if len(projects) == 1 or not is_implied or arguments.get("replaces"):
        return result_of(tool, view, arguments)
    choices = ", ".join(str(each.directory) for each in projects)
    if tool.writes:
        raise Refused(f"several projects are open; give one as directory: {choices}")
    return result_of(tool, view, arguments) | {"note": f"this is for {view.directory}; directory may be {choices}"}


def _declaration(tool: Tool, local: bool) -> Callable[..., Result]:
    """Return a function with the arguments that a client may give, from which the SDK writes the tool's schema."""

    def declared(**arguments: Any) -> Result:
        raise TypeError("a tool needs the context of a request")

    def optional(name: str, description: str) -> inspect.Parameter:
        hint = Annotated[str | None, Field(description=description)]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)

    parameters = list(inspect.signature(tool.run, eval_str=True).parameters.values())[1 + tool.placed :]
    if tool.placed:
        folder = "the project's folder, in place of namespace"
        parameters.append(optional("namespace", NAMESPACE))
        parameters.append(optional("directory", folder if local else f"{folder} (stdio only)"))
    elif tool.group == "code":
        parameters.append(optional("directory", "the project's folder, if it is not the current one"))
    declared.__dict__["__signature__"] = inspect.Signature(parameters)
    declared.__name__ = tool.run.__name__
    declared.__annotations__ = {each.name: each.annotation for each in parameters}
    return declared
