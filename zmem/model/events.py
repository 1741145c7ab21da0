"""What happens in a session, and what zmem answers, in the same terms for every host.

A host's module turns its payloads into these events, `session.handle` answers each with a `Response`, and the host's
module turns that into its own output.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, Union

from zmem.model.transcript import Plan, Reading

MAX_SESSION_KEY = 200
HANDOFF_TOOL = "handoff"  # it is given no text or id, so its name is the subject of its calls


class HostTraits(NamedTuple):
    """What `session/` needs to know of a host."""

    name: str
    title: str
    saver: str  # how its model saves a memory, as a sentence names it
    reader: str  # how its model reads a memory whole, likewise
    usage: str  # the note that tells its model how to use zmem, with {command} and {saver} to fill in
    renames_sessions: bool  # a session has a new id after a compaction
    can_deny: bool  # it lets a hook stop a tool call
    shell_keeps_folder: bool  # its shell stays where a `cd` left it, so the folder that it reports follows the command


class Conversation(NamedTuple):
    """The session in which an event happened."""

    host: HostTraits
    id: str
    agent: str  # the subagent's id, or empty in the main conversation
    folder: str
    read_transcript: Callable[[int], Reading | None]  # from a cursor; a negative one counts bytes from the end
    # The files that the host loads itself in a folder, with the number of lines of each
    loaded_files: Callable[[Path], Mapping[Path, int]] = lambda folder: {}

    @property
    def key(self) -> str:
        """The key of the session's state. A subagent has a context of its own, and so has a key of its own."""
        return "/".join(filter(None, (self.id, self.agent)))[:MAX_SESSION_KEY]


class ToolCall(NamedTuple):
    """One use of a tool by the agent."""

    id: str
    command: str = ""  # the shell line, for a tool that runs one
    is_powershell: bool = False
    paths: tuple[str, ...] = ()  # the files that a tool reads or changes, as the agent named them
    edits: bool = False  # whether it changes those files
    folder: str = ""  # where the host says that it ran
    plan: Plan | None = None  # what the call says of the session's to-do list or plan
    zmem_subject: str = ""  # for a call of one of zmem's own tools, the text or id that it was given


class Start(NamedTuple):
    """A session begins, or goes on with a new context."""

    conversation: Conversation
    source: str  # startup, resume, fork, clear or compact


class StartOverflow(NamedTuple):
    """The second hook of a session's start. A host limits each hook's text, so the index may need one of its own."""

    conversation: Conversation
    source: str


class Compaction(NamedTuple):
    """The context is about to be compacted, in a host that reports no `Start` afterwards."""

    conversation: Conversation


class Prompt(NamedTuple):
    """The user, or a subagent's parent, has sent a prompt."""

    conversation: Conversation
    text: str
    start: Start | None = None  # given by a host that does not wait for the hook of the session's start


class BeforeTool(NamedTuple):
    """A tool call is about to run, and the response may stop it."""

    conversation: Conversation
    call: ToolCall


class AfterTool(NamedTuple):
    """A tool call has ended."""

    conversation: Conversation
    call: ToolCall
    passed: bool | None  # None where the host does not say, as for a command that goes on in the background
    output: str


class Delegation(NamedTuple):
    """The agent is about to give a task to a subagent."""

    conversation: Conversation
    call_id: str
    task: str
    agent_type: str
    inherits_context: bool = False  # the subagent starts with its parent's history
    is_last_chance: bool = False  # no `SubagentStart` will follow, so the response's context goes with the task


class SubagentStart(NamedTuple):
    """A subagent has started. Its task came with an earlier `Delegation`."""

    conversation: Conversation
    agent_type: str


class Stop(NamedTuple):
    """The agent, or a subagent, has ended its turn."""

    conversation: Conversation
    was_continued: bool  # a hook has already made it go on once
    reply: str = ""  # its last message, if the host gives that


Event = Union[Start, StartOverflow, Compaction, Prompt, BeforeTool, AfterTool, Delegation, SubagentStart, Stop]


class Response(NamedTuple):
    """What zmem answers to an event. Every part may be empty."""

    context: str = ""  # for the model
    notices: tuple[str, ...] = ()  # for the user
    denial: str = ""  # before a tool call, why it must not run
    continue_with: str = ""  # at a stop, what makes the agent take one more turn
