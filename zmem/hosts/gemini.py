"""Gemini CLI. Its transcripts write a message again whenever it changes, so each part is taken at its first sight."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.hosts.common import jsonl, protocol
from zmem.hosts.common.commands import TIMEOUT, HookCommand, powershell, shell_line
from zmem.hosts.common.host import WHOLE, HookCall, Host, Install, Plugin, ToolServer
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.plans import plan_in
from zmem.hosts.common.prompts import typed_words, without_hook_context
from zmem.hosts.common.rule_files import folders_up_to_root
from zmem.hosts.common.settings import json_setting, text_or_empty
from zmem.model.errors import ZmemError
from zmem.model.events import AfterTool, Event, Response
from zmem.model.json_values import Record, field, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

if TYPE_CHECKING:
    from zmem.hosts.common.host import RunHost

EXTENSION = ".gemini-extension"
SHELL, TOOL_PREFIX = "run_shell_command", "mcp_zmem_"
# The common protocol's names for the tools.
TOOL_NAMES = {SHELL: "PowerShell" if os.name == "nt" else "Bash", "read_file": "Read"}
EDITING_TOOLS = ("write_file", "replace")
EVENT_NAMES = {"recall": "BeforeAgent", "after-tool": "AfterTool"}
HOST_WRITTEN = "System: "
SUMMARY = "<state_snapshot>"  # is in the model's summary at a compaction, which is recorded as a message of the user's
AFTER_SUMMARY = [{"text": "Got it. Thanks for the additional context!"}]  # the content of the message after it
ATTACHED_FILES = "--- Content from referenced files ---"
LOOK_BACK = 1 << 20  # bytes before a cursor, in which the messages that may be written again are looked for


def home(config: Config) -> Path:
    return config.expand(config.env.get("GEMINI_CLI_HOME") or "~") / ".gemini"


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the rule and memory files that a session in this folder starts with."""
    folders = [home(config), *folders_up_to_root(config, folder)]
    names = ["GEMINI.md", *_chosen_file_names(config, folder)]
    files = [each / name for name in names for each in folders]
    return dict.fromkeys([*files, *(each / "MEMORY.md" for each in project_notes(config, folder))], WHOLE)


def _chosen_file_names(config: Config, folder: Path) -> list[str]:
    """Return the names of rule files in the setting `context.fileName`. The project's setting wins over the user's."""
    for each in (folder / ".gemini", home(config)):
        if chosen := json_setting(each / "settings.json", "context", "fileName"):
            names = chosen if isinstance(chosen, list) else [chosen]
            return [name for name in names if name and isinstance(name, str)]
    return []


def project_notes(config: Config, folder: Path) -> list[Path]:
    """Return the folder of Gemini CLI's own memory for a project, if it knows the project."""
    name = text_of(json_setting(home(config) / "projects.json", "projects", str(folder)))
    return [home(config) / "tmp" / name / "memory"] if name else []


# Hooks


def translate(payload: Record) -> Record:
    """Return a payload with the common protocol's names of fields and tools, and only the typed part of a prompt."""
    common = protocol.renamed(payload, {"prompt_response": "last_assistant_message"})
    if tool := text_of(payload.get("tool_name")):
        common["tool_name"] = f"mcp__{tool}" if tool.startswith(TOOL_PREFIX) else TOOL_NAMES.get(tool, tool)
    if isinstance(payload.get("tool_input"), dict):
        common["tool_input"] = protocol.renamed(payload["tool_input"], {"dir_path": "workdir"})
    if prompt := text_of(payload.get("prompt")):
        common["prompt"] = _typed(prompt)
    return common


def parse(call: HookCall) -> Event | None:
    """Return the event that a payload reports. How a command ended is only in the text for the model."""
    event = protocol.parse(call)
    if not isinstance(event, AfterTool):
        return event
    if call.field("tool_response", "error"):
        return None  # the model would not get the answer
    if event.call.command:
        passed, output = _outcome(event.call.command, call.text("tool_response", "llmContent"))
        return event._replace(passed=passed, output=output)
    return event


def render(call: HookCall, event: Event | None, response: Response) -> Record:
    """Return the output for a response. A denial is a decision of the whole hook."""
    output = protocol.render(call, event, response._replace(denial=""))
    if "hookSpecificOutput" in output:
        output["hookSpecificOutput"]["hookEventName"] = EVENT_NAMES.get(call.verb, "SessionStart")
    if response.denial:
        output |= {"decision": "deny", "reason": response.denial}
    return output


def _typed(prompt: str) -> str:
    """Return what the user typed of a prompt, without the files that an `@` made the host attach."""
    text = typed_words(prompt.partition(ATTACHED_FILES)[0])
    return "" if text.startswith(HOST_WRITTEN) else text


def _outcome(command: str, report: str) -> tuple[bool | None, str]:
    """Return whether a command passed, and its output, from the report that the model gets.

    The first is None for a command that was cancelled, was killed, or goes on in the background.
    """
    body = without_hook_context(report).strip().removeprefix("<untrusted_context>").removesuffix("</untrusted_context>")
    lines = body.strip().split("\n")
    facts = {}
    while lines and (fact := re.fullmatch(r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)", lines[-1])):
        facts[fact[1]] = fact[2]
        lines.pop()
    text = "\n".join(lines)
    if not text.startswith("Output: ") or "Signal" in facts:
        return None, text
    output = "" if text == "Output: (empty)" else text.removeprefix("Output: ")
    code = facts.get("Exit Code")
    if code is None or (code == "1" and found_nothing(command, 1, output)):
        return True, output
    return False, f"Exit code {code}\n{output}"


# Transcripts


def sessions(config: Config) -> Iterator[Session]:
    for folder in sorted(home(config).glob("tmp/*/chats")):
        yield from filter(None, map(session_at, jsonl.under(folder)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript))
    return next((session for session in sessions(config) if session.id == session_id), None)


def session_at(path: Path) -> Session | None:
    """Return the session that a transcript holds, or None if the file is missing or is none of Gemini CLI's."""
    if not os.path.isfile(path):
        return None
    with jsonl.opened(path) as file:
        header = record_of(file.readline(jsonl.CHUNK)) or {}
    if not (text_of(header.get("sessionId")) and "projectHash" in header):
        return None
    return jsonl.session("gemini", path, header["sessionId"], header.get("kind") == "subagent")


def sessions_in_file(path: Path) -> list[Session] | None:
    session = session_at(path)
    return [session] if session else None


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        chats = next((folder for folder in session.path.parents if folder.name == "chats"), None)
        reading.directory = text_or_empty(chats.with_name(".project_root")).strip() if chats else ""
        messages, lines = _Messages(session), jsonl.Lines(session.path, reading.cursor)
        messages.catch_up(reading.cursor)
        for record in lines:
            if not any(key in ("type", "sessionId") or key.startswith("$") for key in record):
                lines.skipped += 1
            reading.skipped, reading.restarted = lines.skipped, lines.restarted
            yield lines.position, messages.new_items(record)
        reading.skipped = lines.skipped
        yield lines.position, ()

    return Reading(steps, cursor)


class _Messages:
    """The messages of one reading, which tells what is new from what Gemini CLI has written again.

    A message that changes is written again under its id. After a compaction's summary, the messages that stay in the
    context are written again under new ids, up to the next record that is no message.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: set[str] = set()
        self._is_copying = False

    def catch_up(self, cursor: int) -> None:
        """Go through the last records that an earlier reading took."""
        if not 0 < cursor <= self._session.path.stat().st_size:
            return
        lines = jsonl.Lines(self._session.path, max(0, cursor - LOOK_BACK))
        for record in lines:
            if lines.position > cursor:
                break
            self.new_items(record)

    def new_items(self, record: Record) -> list[Item]:
        """Return the items of the next record that no earlier one had."""
        if "type" not in record:
            self._is_copying = False
        elif record.get("content") == AFTER_SUMMARY:
            self._is_copying = True
        items = {key: item for key, item in _items(record, self._session) if key not in self._seen}
        self._seen.update(items)
        return [] if self._is_copying else list(items.values())


def _items(record: Record, session: Session) -> Iterator[tuple[str, Item]]:
    """Yield the prompt, the reply and the ended tool calls of a message, each with a key that its copies share."""
    id, content, at = text_of(record.get("id")), record.get("content"), jsonl.time_of(record)
    is_prompt = record.get("type") == "user" and not session.subagent and SUMMARY not in text_of(content)
    if is_prompt and (typed := _typed(text_of(content))):
        yield id, Item("prompt", typed, at)
    if record.get("type") != "gemini":
        return
    if isinstance(content, str) and content.strip():  # the host's own messages have a list of parts
        yield id, Item("reply", content, at)
    calls = record.get("toolCalls")
    for call in calls if isinstance(calls, list) else ():
        if item := _ended_call(call, at):
            yield f"{id} {item.call_id}", item


def _ended_call(call: object, at: str) -> Item | None:
    """Return the end of a tool call, or None if it has not ended or was interrupted."""
    tool, given, status = text_of(field(call, "name")), field(call, "args"), field(call, "status")
    parts = field(call, "result")
    response = field(parts[0], "functionResponse", "response") if isinstance(parts, list) and parts else None
    text = without_hook_context(text_of(field(response, "error") or field(response, "output")))
    command = text_of(field(given, "command")) if tool == SHELL else ""
    if status == "cancelled" and "User denied" in text:
        kind, text = "rejection", ""
    elif status == "error":
        kind = "failure"
    elif status != "success":
        return None
    elif command:
        passed, text = _outcome(command, text)
        if passed is None:
            return None
        kind = "success" if passed else "failure"
    else:
        kind = "success"
    edited = (text_of(field(given, "file_path")),) if tool in EDITING_TOOLS else ()
    plan = plan_in(tool, given) if kind == "success" else None
    call_id, folder = text_of(field(call, "id")), text_of(field(given, "dir_path"))
    return Item(kind, text, at, tool, command, call_id, folder, edited, plan)


# Setup and doctor


def find_install(config: Config) -> Install | None:
    """Return the copy of zmem whose extension Gemini CLI links to, if there is one."""
    source = text_of(json_setting(home(config) / "extensions/zmem/.gemini-extension-install.json", "source"))
    if not source:
        return None
    settings, switch_on = home(config) / "settings.json", ""
    overrides = json_setting(home(config) / "extensions/extension-enablement.json", "zmem", "overrides")
    if json_setting(settings, "hooksConfig", "enabled") is False:
        switch_on = f"set hooksConfig.enabled to true in {settings}"
    elif isinstance(overrides, list) and overrides and all(text_of(each).startswith("!") for each in overrides):
        switch_on = "run `gemini extensions enable zmem`"
    return Install(Path(source).parent, switch_on)


def register(config: Config, plugin: Path, run: RunHost) -> str:
    """Link the extension, and return what to tell the user.

    Its hooks must be in hooks/hooks.json, which Claude Code would load too, so it has a folder of its own.
    """
    import shutil

    extension, install = plugin / EXTENSION, find_install(config)
    (extension / "hooks").mkdir(exist_ok=True)
    shutil.copy(plugin / "hooks" / "gemini.json", extension / "hooks" / "hooks.json")
    if install and install.folder != plugin:
        run(["extensions", "uninstall", "zmem"], config.env)
    if not install or install.folder != plugin:
        # In a folder that it does not trust, --consent would make Gemini CLI record that the user trusts it.
        in_own_folder = config.env | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        run(["extensions", "link", str(extension), "--consent"], in_own_folder, cwd=extension)
    return PLUGIN.afterwards


def unregister(config: Config, run: RunHost) -> list[str]:
    """Remove the link to the extension, and return the steps that failed."""
    try:
        if find_install(config):
            run(["extensions", "uninstall", "zmem"], config.env)
    except ZmemError as error:
        return [str(error)]
    return []


def hook_entry(command: HookCommand) -> Record:
    """Return a hook for Gemini CLI's shell. It always exits 0: a missing program's 127 would discard the prompt."""
    return {"name": "zmem", "type": "command", "command": f"{shell_line(command)}; exit 0", "timeout": 1000 * TIMEOUT}


PLUGIN = Plugin(
    files=(EXTENSION,),
    find=find_install,
    register=register,
    unregister=unregister,
    hook_entry=hook_entry,
    windows_shell=powershell,
    server=ToolServer(
        manifest=f"{EXTENSION}/gemini-extension.json",
        options={},
        prefix=TOOL_PREFIX,
        settings=lambda config: home(config) / "settings.json",
        allow_list=("tools", "allowed"),
    ),
)


HOST = Host(
    "gemini",
    "Gemini CLI",
    home=home,
    parse=parse,
    render=render,
    translate=translate,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    plugin=PLUGIN,
    shell_keeps_folder=False,
    shell_markers=("GEMINI_CLI",),
    personal_notes=("GEMINI.md",),
    project_notes=project_notes,
    tested_with="0.72.0",
    # Its hook for an automatic one runs before every request, whether or not anything is compressed.
    limits={"compaction": "only `/compress`"},
)
