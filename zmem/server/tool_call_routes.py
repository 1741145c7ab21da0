"""The REST route that answers an agent's tool calls, for a host that has no zmem on its own machine."""

from __future__ import annotations

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from zmem.model.events import AfterTool, Conversation, HostTraits, ToolCall
from zmem.model.text import storable
from zmem.server.calls import Body, Caller, Name, in_project, narrowed, reply
from zmem.session.guards import denial_of
from zmem.session.tool_use import recall_after

router = APIRouter(tags=["sessions"])
NETWORK = HostTraits(
    "network",
    "an agent",
    saver="",
    reader="",
    usage="",
    renames_sessions=False,
    can_deny=True,
    shell_keeps_folder=False,
)


class Call(Body):
    when: Literal["before", "after"]
    session: Name = Field(min_length=1, description="A guard stops a call once in a session.")
    namespace: str | None = None
    alone: bool = Field(False, description="Leave out `user:global`, as for someone who is not the token's owner.")
    command: str = Field("", max_length=20_000, description="The shell line, or `@subagent`.")
    paths: list[str] = Field([], max_length=50, description="The call's files, from the top of the repository.")
    edits: bool = Field(False, description="The call changes those files.")
    error: str = Field("", max_length=20_000, description="After a call that failed, the end of its output.")


@router.post("/tool-call")
def tool_call(store: Caller, asked: Call) -> Response:
    """Before a call, a `text` is a guard's reason not to run it. After a call, it has the memories for the model."""
    namespace = store.namespace_aliases(asked.namespace)[0]
    if not store.is_on(namespace):
        return reply({"text": ""})
    notices: list[str] = []
    if asked.alone:
        store = narrowed(store, namespace)
    store = in_project(store, namespace).warning_to(notices.append)
    conversation = Conversation(NETWORK, asked.session, "", "", lambda _: None)
    call = ToolCall("", storable(asked.command), paths=tuple(map(storable, asked.paths)), edits=asked.edits)
    if asked.when == "before":
        text = denial_of(store, conversation, call)
    else:
        text = recall_after(store, AfterTool(conversation, call, not asked.error, storable(asked.error)))
    store.state.count_injected(text)
    return reply({"text": text} | ({"notices": notices} if notices else {}))
