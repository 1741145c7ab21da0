"""Which folders an MCP client on this machine works in. Editors start a server in the home folder, and Codex in the
plugin's, so the server's own working directory comes last."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp.types import InputRequiredResult, ListRootsRequest, ListRootsResult
from pydantic import ValidationError

from zmem.model.errors import Refused
from zmem.model.json_values import field
from zmem.store.store import Store

ROOTS_SECONDS = 5
ASKS_BY_RESULT = "2026-07-28"  # from this protocol on, a server asks by its result, and the client calls again


async def named_folders(context: Context[Any, Any]) -> list[str] | InputRequiredResult:
    """Return the folders that the client names, or the result that asks it for them."""
    workspaces = field(context.request_context.meta, "x-codex-turn-metadata", "workspaces")
    if isinstance(workspaces, dict) and workspaces:
        return list(workspaces)[:1]
    capabilities = context.client_capabilities
    if not capabilities or capabilities.roots is None:
        return []
    answer: object = None
    if (context.protocol_version or "") < ASKS_BY_RESULT:
        with anyio.move_on_after(ROOTS_SECONDS), suppress(MCPError, ValidationError):
            answer = await context.session.send_request(ListRootsRequest(), ListRootsResult)
    elif context.input_responses is None:
        return InputRequiredResult(input_requests={"roots": ListRootsRequest()})
    else:
        answer = context.input_responses.get("roots")
    return [_path_of(str(root.uri)) for root in answer.roots] if isinstance(answer, ListRootsResult) else []


def _path_of(uri: str) -> str:
    parts = urlsplit(uri)
    share = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return url2pathname(share + parts.path.replace("%3A", ":").replace("%3a", ":"))  # VS Code escapes a drive's colon


def views_of(store: Store, directory: str | None, named: Sequence[str]) -> list[Store]:
    """Return the store as seen from each project that a call may be about. There is always at least one."""
    config = store.config.fresh()
    if directory:
        path = store.directory / os.path.expanduser(directory)
        if not os.path.isdir(path):
            raise Refused(f"{directory[:200]} is not a folder")
        return [store.with_directory(path, config)]
    listed = config.env.get("WORKSPACE_FOLDER_PATHS", "")  # Cursor's
    folders = _existing(named) or _existing([listed]) or _existing(re.split(f"[,{os.pathsep}]", listed))
    views = {view.project.namespace: view for view in (store.with_directory(folder, config) for folder in folders)}
    own = store.with_directory(store.directory, config)
    return [own] if not views or own.project.namespace in views else list(views.values())


def _existing(paths: Sequence[str]) -> list[Path]:
    return [Path(path) for path in paths if os.path.isabs(path) and os.path.isdir(path)]
