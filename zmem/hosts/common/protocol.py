"""The hook protocol that Claude Code brought in. Other hosts speak it too, and their modules adjust what differs."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial

from zmem.hosts.common.host import HookCall
from zmem.hosts.common.plans import plan_in
from zmem.hosts.common.prompts import typed_words
from zmem.model.errors import UnknownShape
from zmem.model.events import (
    HANDOFF_TOOL,
    AfterTool,
    BeforeTool,
    Compaction,
    Conversation,
    Delegation,
    Event,
    Prompt,
    Response,
    Start,
    StartOverflow,
    Stop,
    SubagentStart,
    ToolCall,
)
from zmem.model.json_values import Record
from zmem.model.transcript import Reading

SHELL_TOOLS = ("Bash", "PowerShell")
PATH_KEYS = ("file_path", "notebook_path", "path")
# The text without which a verb's payload means nothing.
NEEDED = {"recall": "prompt", "before-tool": "tool_name", "after-tool": "tool_name", "capture-failure": "tool_name"}


def parse(call: HookCall) -> Event | None:
    """Return the event that a hook's payload reports, or None if there is nothing to answer."""
    _, parser = VERBS[call.verb]
    if call.payload and call.verb in NEEDED:
        _expect_text(call, NEEDED[call.verb])
    if call.text("tool_name") in SHELL_TOOLS and call.verb == "before-tool":
        _expect_text(call, "tool_input", "command")
    return parser(call, conversation_of(call))


def _expect_text(call: HookCall, *path: str) -> None:
    """Raise `UnknownShape` unless the payload has a text at this place. The message has its keys, and no values."""
    if not isinstance(call.field(*path), (str, list)):
        keys = ", ".join(sorted(call.payload))[:300]
        raise UnknownShape(f"{call.host.title} sent a payload with no {'.'.join(path)}; it has {keys}")


def renamed(payload: Record, names: Mapping[str, str]) -> Record:
    """Return a payload with a host's own names of fields changed to the protocol's."""
    return {names.get(key, key): value for key, value in payload.items()}


def with_start(call: HookCall, prompt: Prompt) -> Prompt:
    """Return a prompt of a host whose hook for the session's start may still be running."""
    return prompt._replace(start=_start(call, prompt.conversation))


def render(call: HookCall, event: Event | None, response: Response) -> Record:
    """Return the JSON object that gives a response to the host."""
    event_name, _ = VERBS[call.verb]
    output: Record = {}
    if response.continue_with:
        output = {"decision": "block", "reason": response.continue_with}
    elif response.denial:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": response.denial}
        output["hookSpecificOutput"] = {"hookEventName": event_name} | decision
    elif response.context:
        output["hookSpecificOutput"] = {"hookEventName": event_name, "additionalContext": response.context}
    if response.notices:
        output["systemMessage"] = "\n".join(f"zmem: {notice}" for notice in response.notices)
    return output


def conversation_of(call: HookCall) -> Conversation:
    """Return the session that a payload belongs to. Its transcript is opened only if someone asks for it."""
    session_id = call.text("session_id")

    def read_transcript(cursor: int) -> Reading | None:
        path = call.text("agent_transcript_path") or call.text("transcript_path")
        session = call.host.locate(call.config, session_id, path)
        return call.host.read(session, cursor) if session else None

    folder = os.path.join(call.directory, call.text("cwd"))
    traits, loaded_files = call.host.traits_in(call.config), partial(call.host.loaded_files, call.config)
    return Conversation(traits, session_id, call.text("agent_id"), folder, read_transcript, loaded_files)


def _tool_call(call: HookCall, conversation: Conversation) -> ToolCall:
    tool = call.text("tool_name")
    folder = os.path.join(conversation.folder, call.text("tool_input", "workdir"))
    if tool in SHELL_TOOLS:
        command = call.text("tool_input", "command")
        return ToolCall(call.text("tool_use_id"), command, is_powershell=tool == "PowerShell", folder=folder)
    if tool.startswith("mcp__"):  # the hooks are registered for zmem's only
        subject = call.text("tool_input", "content") or call.text("tool_input", "id")
        if not subject and tool.endswith(HANDOFF_TOOL):
            subject = HANDOFF_TOOL
        return ToolCall(call.text("tool_use_id"), folder=folder, zmem_subject=subject)
    if plan := plan_in(tool, call.field("tool_input"), call.field("tool_response")):
        return ToolCall(call.text("tool_use_id"), folder=folder, plan=plan)
    paths = tuple(filter(None, (call.text("tool_input", key) for key in PATH_KEYS)))
    return ToolCall(call.text("tool_use_id"), paths=paths, edits=bool(paths) and tool != "Read", folder=folder)


def _start(call: HookCall, conversation: Conversation) -> Start:
    return Start(conversation, call.text("source"))


def _start_overflow(call: HookCall, conversation: Conversation) -> StartOverflow:
    return StartOverflow(conversation, call.text("source"))


def _compaction(call: HookCall, conversation: Conversation) -> Compaction:
    return Compaction(conversation)


def _before_tool(call: HookCall, conversation: Conversation) -> BeforeTool:
    return BeforeTool(conversation, _tool_call(call, conversation))


def _prompt(call: HookCall, conversation: Conversation) -> Prompt | None:
    text = typed_words(call.text("prompt"))
    return Prompt(conversation, text) if text else None


def _after_success(call: HookCall, conversation: Conversation) -> AfterTool:
    streams = f"{call.text('tool_response', 'stdout')}\n{call.text('tool_response', 'stderr')}"
    is_unfinished = (
        call.field("tool_input", "run_in_background")
        or call.field("tool_response", "interrupted")
        or call.field("tool_response", "backgroundTaskId")
    )
    has_failed = bool(call.field("tool_response", "exitCode"))  # earlier ZCode builds have no event for a failure
    passed = None if is_unfinished else not has_failed
    return AfterTool(conversation, _tool_call(call, conversation), passed, call.text("tool_response") or streams)


def _after_failure(call: HookCall, conversation: Conversation) -> AfterTool | None:
    if call.field("is_interrupt"):
        return None
    return AfterTool(conversation, _tool_call(call, conversation), False, call.text("error"))


def _delegation(call: HookCall, conversation: Conversation) -> Delegation | None:
    task = call.text("tool_input", "prompt") or call.text("tool_input", "message")
    if not task:
        return None
    return Delegation(conversation, call.text("tool_use_id"), task, call.text("tool_input", "subagent_type"))


def _subagent_start(call: HookCall, conversation: Conversation) -> SubagentStart:
    agent_type = call.text("agent_type")
    if not call.host.subagent_loads_files(agent_type):
        conversation = conversation._replace(loaded_files=lambda folder: {})
    return SubagentStart(conversation, agent_type)


def _stop(call: HookCall, conversation: Conversation) -> Stop:
    return Stop(conversation, bool(call.field("stop_hook_active")), call.text("last_assistant_message"))


# For each verb of `zmem hook`: the protocol's name for the event, and the function that reads its payload.
VERBS: dict[str, tuple[str, Callable[[HookCall, Conversation], Event | None]]] = {
    "session-start": ("SessionStart", _start),
    "session-index": ("SessionStart", _start_overflow),
    "compaction": ("PreCompact", _compaction),
    "before-tool": ("PreToolUse", _before_tool),
    "recall": ("UserPromptSubmit", _prompt),
    "after-tool": ("PostToolUse", _after_success),
    "capture-failure": ("PostToolUseFailure", _after_failure),
    "subagent-task": ("PreToolUse", _delegation),
    "subagent-recall": ("SubagentStart", _subagent_start),
    "reflect": ("Stop", _stop),
    "subagent-reflect": ("SubagentStop", _stop),
}
