"""GitHub Copilot CLI. Its hooks have their own names for the protocol's fields, and its transcripts are JSONL files."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from zmem.hosts.common import jsonl, protocol
from zmem.hosts.common.commands import TIMEOUT, HookCommand, powershell, shell_line
from zmem.hosts.common.databases import opened
from zmem.hosts.common.host import WHOLE, HookCall, Host, Install, Plugin
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.patches import patched_files
from zmem.hosts.common.plans import plan_in
from zmem.hosts.common.prompts import typed_words
from zmem.hosts.common.rule_files import folders_up_to_root, header_of
from zmem.hosts.common.settings import json_object, json_setting
from zmem.model.errors import InvalidInput
from zmem.model.events import AfterTool, BeforeTool, Event, Prompt, Response, Stop
from zmem.model.json_values import Record, field, record_of, text_of
from zmem.model.transcript import Item, Plan, Reading, Session, Step
from zmem.system.config import Config

FLUSH_SECONDS = 1.0
FIELDS = {
    "sessionId": "session_id",
    "transcriptPath": "transcript_path",
    "toolName": "tool_name",
    "toolArgs": "tool_input",
    "toolResult": "tool_result",
    "agentId": "agent_id",
    "agentType": "agent_type",
}
TOOLS = {"bash": "Bash", "powershell": "PowerShell", "view": "Read"}
EXIT_LINE = r"\n?<[^<>\n]*with exit code (-?\d{1,10})>\s*\Z"  # ends the result of a command that has finished
HOOK_TEXT = r'\n\nTool "[^"\n]*" \w+\. Additional guidance from'  # starts what a hook added to a result
RULE_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
LOOK_BACK = 4 << 20  # bytes, for the start of a call that was open at the cursor


def home(config: Config) -> Path:
    return config.expand(config.env.get("COPILOT_HOME") or "~/.copilot")


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the files that a session in this folder starts with. It loads each of them whole."""
    folders = folders_up_to_root(config, folder)
    files = [home(config) / "copilot-instructions.md", *(each / name for each in folders for name in RULE_FILES)]
    rules = list(home(config).glob("instructions/**/*.instructions.md"))
    for each in folders:
        rules += [*each.glob(".github/instructions/**/*.instructions.md"), *each.glob(".claude/rules/**/*.md")]
    files += [path for path in rules if _applies_to_all_files(header_of(path))]
    return dict.fromkeys(files, WHOLE)


def _applies_to_all_files(header: Mapping[str, str]) -> bool:
    return "paths" not in header and header.get("applyTo", "**") in ("**", "**/*")


# Hooks


def is_sender(payload: Record, env: Mapping[str, str]) -> bool:
    """Return whether Copilot runs this hook. A host that is started in its agent's shell lacks the variable."""
    return "COPILOT_PROJECT_DIR" in env


def translate(payload: Record) -> Record:
    """Return a payload in the common protocol's terms. In a subagent, the session is its parent's."""
    common = protocol.renamed(payload, FIELDS)
    if parent := common.get("parentAgentId"):
        common["session_id"] = parent
    if common.get("source") == "new":
        common["source"] = "startup"
    if tool := text_of(common.get("tool_name")):
        given = _arguments(common.get("tool_input"))
        result = field(common, "tool_result", "textResultForLlm") or field(common, "tool_result", "text_result_for_llm")
        common["tool_name"] = TOOLS.get(tool) or re.sub("^zmem-", "mcp__zmem__", tool)
        common["tool_input"] = given | {"subagent_type": given.get("agent_type")}
        common["tool_response"] = result
    return common


def _arguments(given: object) -> Record:
    """Return a tool's arguments as an object. They may come as JSON text, and a patch comes as plain text."""
    return given if isinstance(given, dict) else record_of(given) or {"input": text_of(given)}


def parse(call: HookCall) -> Event | None:
    """Return the event that a payload reports. A subagent's prompt and stop repeat what its own hooks have said."""
    event = protocol.parse(call)
    if isinstance(event, (Prompt, Stop)) and event.conversation.agent:
        return None
    if isinstance(event, Stop):
        _await_transcript(call.text("transcript_path"))
    if isinstance(event, Prompt):
        return protocol.with_start(call, event)
    if isinstance(event, (BeforeTool, AfterTool)) and call.text("tool_name") == "apply_patch":
        paths = patched_files(call.text("tool_input", "input") or call.text("tool_input", "patch"))
        return event._replace(call=event.call._replace(paths=paths, edits=True))
    if isinstance(event, AfterTool) and _is_about_todos(call.text("tool_name"), call.field("tool_input")):
        plan = _todo_list(_session_folder(call.config, event.conversation.id))
        return event._replace(call=event.call._replace(plan=plan))
    if isinstance(event, AfterTool) and event.call.command and event.passed:
        passed, output = _outcome(event.call.command, event.output)
        return event._replace(passed=passed, output=output)
    return event


def _await_transcript(path: str) -> None:
    """Wait until the transcript shows this stop, and so the reply before it. Copilot writes it a moment late."""
    deadline = time.monotonic() + FLUSH_SECONDS
    with suppress(OSError, ValueError):
        while os.path.isfile(path) and time.monotonic() < deadline:
            with open(path, "rb") as file:
                file.seek(max(0, os.path.getsize(path) - 4096))
                if any(b'"agentStop"' in line for line in file.readlines()[-2:]):
                    return
            time.sleep(0.02)


def _outcome(command: str, result: str) -> tuple[bool | None, str]:
    """Return whether a command passed, or None if it still runs, and its output. Copilot calls every one a success."""
    ending = re.search(EXIT_LINE, result)
    if not ending:
        return None, result
    code, output = int(ending[1]), result[: ending.start()]
    if code == 0 or found_nothing(command, code, output):
        return True, output
    return False, f"Exit code {code}\n{output}"


def render(call: HookCall, event: Event | None, response: Response) -> Record:
    """Return the output for a response: the protocol's, with nothing nested."""
    output = protocol.render(call, event, response)
    nested = output.pop("hookSpecificOutput", {})
    return output | {key: value for key, value in nested.items() if key != "hookEventName"}


def _is_about_todos(tool: str, given: object) -> bool:
    """Return whether a call may have changed the to-do list, which the agent keeps with SQL."""
    return tool == "sql" and "todos" in text_of(field(given, "query")).lower()


def _todo_list(folder: Path) -> Plan | None:
    """Return the to-do list in a session's folder as it is now, or None if there is none or it cannot be read."""
    with suppress(OSError, InvalidInput), opened(folder / "session.db") as db:
        rows = db.rows("SELECT id, title AS content, status FROM todos ORDER BY rowid")
        return plan_in("sql", {"todos": rows})
    return None


# Transcripts


def sessions(config: Config) -> Iterator[Session]:
    return filter(None, map(session_at, sorted(home(config).glob("session-state/*/events.jsonl"))))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript))
    return session_at(_session_folder(config, session_id) / "events.jsonl")


def _session_folder(config: Config, session_id: str) -> Path:
    return home(config) / "session-state" / os.path.basename(session_id)


def session_at(path: Path) -> Session | None:
    """Return the session that a transcript holds, or None if there is no such file."""
    return jsonl.session("copilot", path, path.parent.name if path.stem == "events" else path.stem, False)


def sessions_in_file(path: Path) -> list[Session] | None:
    if not {"data", "parentId"} <= (jsonl.first_keys(path) or set()):
        return None
    return list(filter(None, [session_at(path)]))


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        reading.directory = text_of(field(next(iter(jsonl.Lines(session.path)), None), "data", "context", "cwd"))
        return jsonl.steps(session.path, reading, lambda record, end: _items(record, session.path, end))

    return Reading(steps, cursor)


def _items(record: Record, path: Path, end: int) -> list[Item]:
    """Return the prompt, reply or end of a tool call that a record holds. Of a subagent, only its calls count."""
    data, at = record.get("data"), jsonl.time_of(record)
    if record["type"] == "tool.execution_complete":
        return _ended_call(data, _start_of(text_of(field(data, "toolCallId")), path, end), at)
    text = "" if record.get("agentId") else text_of(field(data, "content"))
    if record["type"] == "user.message" and field(data, "source") in (None, "user") and (typed := typed_words(text)):
        return [Item("prompt", typed, at)]
    return [Item("reply", text, at)] if record["type"] == "assistant.message" and text.strip() else []


def _start_of(call_id: str, path: Path, end: int) -> object:
    """Return what was recorded at the start of the tool call that ends here.

    A subagent's calls mention the id too, as their parent's. An earlier end of a call with this id ends the search.
    """
    records = jsonl.mentioning(path, call_id, end, reach=LOOK_BACK)
    own = (record for record in records if field(record, "data", "toolCallId") == call_id)
    next(own, None)  # the end itself
    for record in own:
        if record.get("type") == "tool.execution_start":
            return record["data"]
        if record.get("type") == "tool.execution_complete":
            break
    return None


def _ended_call(ended: object, started: object, at: str) -> list[Item]:
    """Return how a tool call ended, unless it was not allowed to run."""
    if field(ended, "error", "code") in ("denied", "rejected"):
        return []
    tool, given = text_of(field(started, "toolName")), _arguments(field(started, "arguments"))
    command = text_of(given.get("command")) if TOOLS.get(tool) in protocol.SHELL_TOOLS else ""
    said = text_of(field(ended, "result", "content") or field(ended, "error", "message"))
    passed, output = bool(field(ended, "success")), re.split(HOOK_TEXT, said)[0]
    if command and passed:
        outcome, output = _outcome(command, output)
        if outcome is None:
            return []
        passed = outcome
    edits = field(ended, "fileEdits")
    edited = tuple(text_of(field(edit, "path")) for edit in edits) if isinstance(edits, list) else ()
    kind = "success" if passed else "failure"
    return [Item(kind, output, at, tool, command, text_of(field(ended, "toolCallId")), edited=edited)]


# Setup and doctor


def find_install(config: Config) -> Install | None:
    """Return the copy of zmem that Copilot's settings name, if there is one. It runs a local folder in place."""
    settings = home(config) / "settings.json"
    for name, is_on in json_object(settings, "enabledPlugins").items():
        plugin, _, marketplace = name.partition("@")
        local = text_of(json_setting(settings, "extraKnownMarketplaces", marketplace, "source", "path"))
        copied = home(config) / "installed-plugins" / marketplace / plugin
        if plugin == "zmem" and (local or copied.is_dir()):
            folder = copied if copied.is_dir() else Path(local)
            return Install(folder, "" if is_on else f"run `copilot plugin enable {name}`")
    return None


def leftovers(config: Config) -> list[tuple[Path, str, str]]:
    """Return the setting that stays when the plugin is removed: Copilot only switches it off."""
    return [(home(config) / "settings.json", "enabledPlugins", "zmem@zmem")]


def hook_entry(command: HookCommand) -> Record:
    """Return a hook for Copilot. It must exit with 0 even if Python is gone: a failing one would deny every call."""
    shell = "powershell" if command.windows else "bash"
    return {"type": "command", shell: f"{shell_line(command)}; exit 0", "timeoutSec": TIMEOUT}


PLUGIN = Plugin(
    files=(".plugin",),
    find=find_install,
    add=("plugin marketplace add {}", "plugin install zmem@zmem"),
    remove=("plugin uninstall zmem@zmem", "plugin marketplace remove zmem"),
    root_variable="COPILOT_PLUGIN_ROOT",
    hook_entry=hook_entry,
    windows_shell=powershell,
    # A plugin's own server would start in the plugin's folder, and not know the project. The manifest names no
    # servers with an empty object: without that, Copilot takes the one that setup declares for another host.
    tools_file=lambda config: home(config) / "mcp-config.json",
    leftovers=leftovers,
)


HOST = Host(
    "copilot",
    "Copilot CLI",
    home=home,
    parse=parse,
    render=render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    plugin=PLUGIN,
    is_sender=is_sender,
    translate=translate,
    shell_keeps_folder=False,
    session_variables=("COPILOT_AGENT_SESSION_ID",),
    shell_markers=("COPILOT_CLI",),
    personal_notes=("copilot-instructions.md",),
    tested_with="1.0.102",
)
