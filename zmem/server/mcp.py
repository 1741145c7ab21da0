"""The tools as an MCP server, on stdio or HTTP."""

from __future__ import annotations

import inspect
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Callable

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

from zmem import __version__, views
from zmem.errors import InvalidInput, NotFound, Refused, ZmemError
from zmem.history.events import field
from zmem.log import log_error
from zmem.model import encodable, one_line
from zmem.packaged import plugin_root
from zmem.store import Store
from zmem.tools import TOOLS, Tool

INSTRUCTIONS = (
    "zmem is the user's memory across sessions and agents. Recall before unfamiliar work. When the user corrects you, "
    "or a hard failure is fixed, add the lesson with cues."
)
UNAVAILABLE = "the store is busy or not available; try again, and see the server's log"
NAMESPACE = "project:HOST/OWNER/REPO, from the git remote; user:global for every project; * to read all"


def build(store: Store, groups: Collection[str], *, read_only: bool, local: bool) -> MCPServer[Any]:
    server: MCPServer[Any] = MCPServer(
        "zmem", version=__version__, instructions=INSTRUCTIONS, log_level="WARNING", subscriptions=False
    )
    for name, tool in TOOLS.items():
        offered = tool.group in ("memory", *groups) and (local or tool.group != "code")
        if offered and not (tool.writes and read_only):
            # Nothing here destroys: a change supersedes. Codex asks no approval for a tool that says so.
            hints = ToolAnnotations(read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False)
            hints.destructive_hint = name == "decide"  # a dropped candidate is gone
            hints.open_world_hint = tool.group == "code"  # an LLM, or an endpoint that embeds
            server.add_tool(
                _handler(store, tool, local), name, description=one_line(tool.run.__doc__ or ""), annotations=hints,
                structured_output=False,  # Hermes would send the model both copies
            )  # fmt: skip
    return server


def _handler(store: Store, tool: Tool, local: bool) -> Callable[..., str]:
    def handle(context: Context[Any, Any], directory: str | None = None, **arguments: Any) -> str:
        try:
            view = _local_view(store, context, directory) if local else _remote_view(store, context, directory)
            if tool.placed and local and not arguments["namespace"] and (directory or view.project.in_git):
                arguments["namespace"] = view.project.namespace
            if (tool.writes or tool.group == "code") and local and not view.config.enabled(view.project.namespace):
                raise Refused("memory is switched off for this project")
            result = tool.run(view, **arguments)
        except (ZmemError, OSError, UnicodeError) as error:
            result = {"error": str(error)}  # not `isError`: after three of those, Hermes blocks every tool
            if not (local or isinstance(error, (Refused, InvalidInput, NotFound, UnicodeError))):
                log_error(store.config.log, "the server", error)
                result = {"error": UNAVAILABLE}  # the cause names this machine's files
        return encodable(json.dumps(views.masked(result), ensure_ascii=False))

    def optional(name: str, description: str) -> inspect.Parameter:
        hint = Annotated[str | None, Field(description=description)]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)

    parameters = list(inspect.signature(tool.run, eval_str=True).parameters.values())[1 + tool.placed :]
    if tool.placed:
        parameters.append(optional("namespace", NAMESPACE))
        parameters.append(
            optional("directory", "the project's folder, in place of namespace" + " (stdio only)" * (not local))
        )
    elif tool.group == "code":
        parameters.append(optional("directory", "the project's folder, if it is not the current one"))
    parameters.append(inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context))
    handle.__dict__["__signature__"] = inspect.Signature(parameters)
    handle.__name__, handle.__annotations__ = tool.run.__name__, {each.name: each.annotation for each in parameters}
    return handle


def _remote_view(store: Store, context: Context[Any, Any], directory: str | None) -> Store:
    if directory:
        raise Refused(f"a server reads no directory for a caller; give the namespace: {NAMESPACE}")
    return store.for_caller(context.request_context.request.state.grant)  # type: ignore[union-attr]


def _local_view(store: Store, context: Context[Any, Any], directory: str | None) -> Store:
    """Codex starts the server in the plugin's folder, and names the project with each call."""
    workspaces = field(context.request_context.meta, "x-codex-turn-metadata", "workspaces")
    directory = directory or (next(iter(workspaces), None) if isinstance(workspaces, dict) else None)
    if not directory:
        in_plugin = store.directory.resolve() == plugin_root().resolve() and "plugins" in store.directory.parts
        return store.seen_from(Path(store.directory.anchor) if in_plugin else store.directory, store.config.fresh())
    path = store.directory / os.path.expanduser(directory)
    if not path.is_dir():
        raise Refused(f"{directory[:200]} is not a folder")
    return store.seen_from(path, store.config.fresh())
