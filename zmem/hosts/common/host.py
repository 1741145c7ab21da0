"""The record that describes a host. Nothing outside `hosts/` asks which host it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from zmem.hosts.common.commands import HookCommand, posix_shell, without_shell
from zmem.hosts.common.settings import json_setting
from zmem.model.events import Event, HostTraits, Response
from zmem.model.json_values import Record, field, text_of
from zmem.model.text import encodable
from zmem.model.transcript import Reading, Session
from zmem.system.config import Config

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from zmem.model.findings import Finding

    RunHost = Callable[..., CompletedProcess[str]]  # runs the host's program with these arguments, or raises

WHOLE = 1 << 30  # as the number of a file's lines that a host loads

WHAT_TO_SAVE = (
    "zmem is your memory across sessions, shared with the user's other agents. Save without being asked when the user "
    "states something that should change what you do in later, unrelated sessions: a rule, a preference, a way of "
    "working, or a decision or fact that the code will not show. Also save the fix of a failure that was hard to "
    "find. Do not save what is only about the task or feature at hand, a passing suggestion, progress or guesses.\n"
    "Write the rule so that it stands alone, in the user's terms and language, with no quotation marks. Give a "
    "headline (the rule itself, under 100 characters) and 3 to 5 cues (what a developer might type when it matters, "
    "in other words). Name the commands or file globs that it bears on, even wide ones such as *.py, and it comes "
    "back then. Make it a guard if breaking it is hard to undo, and replace a memory that it overturns."
)
BY_COMMAND = f"""{WHAT_TO_SAVE}
zmem add "rule, and why" --signal user|test --headline "..." --cue "..." [--command "git commit"] [--file GLOB] \
[--guard] [--replaces ID] [--global]
To look something up: zmem recall "query". The command `zmem` is: {{command}}"""
BY_TOOL = f"""{WHAT_TO_SAVE}
To save, call {{saver}}, with signal user, or test if you ran one."""
BY_BOTH = BY_TOOL + "\nFor all else, its command line is: {command}"


class TranscriptReader(Protocol):
    def __call__(self, session: Session, cursor: int = 0) -> Reading:
        """Return a session's items from a cursor on. A negative cursor means about that many bytes from the end."""


class Install(NamedTuple):
    """The copy of zmem that a host runs."""

    folder: Path
    switch_on: str = ""  # how to switch it on, if the host has it switched off


class ToolServer(NamedTuple):
    """How setup gives zmem's MCP tools to a host that would else save by command."""

    manifest: str  # the plugin's file that declares the server. Only setup's copy does, since it needs the packages.
    options: Mapping[str, object]  # of the server's entry there, besides its command
    prefix: str  # of each tool's name in the host
    settings: Callable[[Config], Path]  # the user's JSON file of settings
    allow_list: tuple[str, ...] = ()  # the keys of its list of allowed tools, if the host asks before each other one


class Plugin(NamedTuple):
    """How zmem is installed in one host, and how that is checked."""

    files: tuple[str, ...]  # its manifests and other files at the top of the repository, which setup copies
    find: Callable[[Config], Install | None]  # from the host's own files

    # Either the arguments of the host's program, with {} for the plugin's folder, or functions that do the same.
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    afterwards: str = ""  # what the user has to do once it is registered
    register: Callable[[Config, Path, RunHost], str] | None = None  # returns what to tell the user
    unregister: Callable[[Config, RunHost], list[str]] | None = None  # returns the steps that failed

    root_variable: str = ""  # the variable in which the host gives its hooks the plugin's folder, if it has one
    hook_entry: Callable[[HookCommand], Record] = without_shell  # a hook as setup writes it into the hook file
    windows_shell: Callable[[Mapping[str, str]], list[str]] = posix_shell  # what runs a hook's line on Windows
    mcp_file: str = ""  # the file that starts zmem's MCP server, for a host that can save only through it
    server: ToolServer | None = None
    # For a host that setup reaches through the user's own JSON files. setup/host_settings.py changes them.
    hooks_file: Callable[[Config], Path] | None = None  # gets the entries of zmem's hook file, by event
    tools_file: Callable[[Config], Path] | None = None  # gets the MCP entry that `zmem connect` has for the host
    leftovers: Callable[[Config], Iterable[tuple[Path, str, str]]] = lambda config: ()  # file and keys, after `remove`
    # For a host with no hook file: Python code that saves and recalls a memory through a copy, and its variables.
    trial: Callable[[Config, Path], tuple[str, dict[str, str]]] | None = None
    # Doctor's checks of this host alone, by id. Each is given the install and the time of the last hook.
    checks: Mapping[str, Callable[[Config, Install, str | None], Finding]] = {}
    data_folders: tuple[str, ...] = ()  # patterns, under the host's home, of the folders where a store may lie
    store_option: Callable[[Config], str] | None = None  # the store's folder, if the host's own settings name one


class Host(NamedTuple):
    """How one host differs from the others. Its module has this record as `HOST`."""

    name: str
    title: str
    home: Callable[[Config], Path]  # the folder of its own files

    # Hooks
    parse: Callable[[HookCall], Event | None]  # None where there is nothing to answer
    render: Callable[[HookCall, Event | None, Response], Record]

    # Transcripts
    sessions: Callable[[Config], Iterable[Session]]
    locate: Callable[[Config, str, str], Session | None]  # by a session's id, or by the path of its transcript
    sessions_in_file: Callable[[Path], list[Session] | None]  # None if the file is not of this host's kind
    read: TranscriptReader

    plugin: Plugin
    # The rule and memory files that it starts a session in a folder with, and how many lines of each
    loaded_files: Callable[[Config, Path], Mapping[Path, int]] = lambda config, folder: {}
    subagent_loads_files: Callable[[str], bool] = lambda agent_type: False  # whether one of this type starts with them
    marker: str = ""  # a variable that only this host gives to hooks
    # For a host that also runs other hosts' hooks: whether it is the sender of a payload, given the hook's variables.
    # It is asked only if one of those starts with its name, in capitals.
    is_sender: Callable[[Record, Mapping[str, str]], bool] = lambda payload, env: False
    translate: Callable[[Record], Record] = lambda payload: payload  # into the fields of the common protocol
    project_variable: str = ""  # the variable that names the project's folder
    max_context: int = 9_900  # bytes; beyond it, the host cuts a hook's text or swaps it for a preview
    # These six are explained in `HostTraits`.
    saver: str = "`zmem add`"
    reader: str = "`zmem get ID`"
    usage: str = BY_COMMAND
    renames_sessions: bool = False
    can_deny: bool = True
    shell_keeps_folder: bool = True
    shell_markers: tuple[str, ...] = ()  # variables that show that a command runs in its agent's shell
    session_variables: tuple[str, ...] = ()  # variables that give the session's id to that shell and to an MCP server
    mcp_metadata: str = ""  # the key under which each MCP request names its session
    sandbox_markers: tuple[str, ...] = ()  # variables that show that the shell cannot write the store
    personal_notes: tuple[str, ...] = ()  # the files and folders, under its home, that `zmem import` reads
    project_notes: Callable[[Config, Path], list[Path]] | None = None  # those that it reads for one project
    embedded: bool = False  # zmem runs inside it, and it names the namespace

    # For the table in docs/hosts.md
    tested_with: str = ""  # the version that the tests run, if any
    limits: Mapping[str, str] = {}  # by the names in scripts/abilities.py, what to say where a plain yes or no is wrong

    @property
    def traits(self) -> HostTraits:
        return HostTraits(
            self.name,
            self.title,
            self.saver,
            self.reader,
            self.usage,
            self.renames_sessions,
            self.can_deny,
            self.shell_keeps_folder,
        )

    def traits_in(self, config: Config) -> HostTraits:
        """Return the traits for a hook's environment. They name zmem's tools if the host has been given them."""
        if self._has_tools_by_settings(config):
            return self.traits._replace(saver="zmem's MCP tool `add`", reader="zmem's MCP tool `get`", usage=BY_BOTH)
        if self.plugin.server and self._has_tools_by_plugin(config, self.plugin.server):
            prefix = self.plugin.server.prefix
            return self.traits._replace(
                saver=f"the tool `{prefix}add`", reader=f"the tool `{prefix}get`", usage=BY_BOTH
            )
        return self.traits

    def _has_tools_by_settings(self, config: Config) -> bool:
        """Return whether the user's file of MCP servers has an entry for zmem that can save."""
        if not self.plugin.tools_file:
            return False
        entry = json_setting(self.plugin.tools_file(config), "mcpServers", "zmem")
        return bool(entry) and "--read-only" not in str(field(entry, "args"))

    def _has_tools_by_plugin(self, config: Config, server: ToolServer) -> bool:
        """Return whether the copy of the plugin that the host runs declares zmem's MCP server."""
        if self.plugin.root_variable:
            root = config.env.get(self.plugin.root_variable)
        else:
            install = self.plugin.find(config)
            root = str(install.folder) if install else None
        return bool(root and json_setting(Path(root, server.manifest), "mcpServers", "zmem"))


class HookCall(NamedTuple):
    """One run of a hook, as its host made it."""

    host: Host
    verb: str
    payload: Record
    config: Config
    cwd: Path  # of the hook's process

    def field(self, *path: str) -> Any:
        """Return a value of the payload, or None."""
        return field(self.payload, *path)

    def text(self, *path: str) -> str:
        """Return a text of the payload, or an empty string."""
        return encodable(text_of(self.field(*path)))

    @property
    def directory(self) -> Path:
        """The folder that says which project the session is in."""
        return self.cwd / str(self.config.env.get(self.host.project_variable) or self.payload.get("cwd") or "")
