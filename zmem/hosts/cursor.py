"""Cursor. It has not been run.

Other projects' accounts of it cover the file of hooks, the names of the events for the start, a prompt and a tool call,
`conversation_id`, `workspace_roots`, `CURSOR_VERSION`, and the outputs `additional_context` and `continue`. All else
here is unconfirmed: the names and fields of tools, the form of a denial, the event `stop`, transcripts and rule files.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from zmem.hosts.common import jsonl, protocol
from zmem.hosts.common.commands import TIMEOUT, HookCommand, powershell, shell_line
from zmem.hosts.common.host import WHOLE, HookCall, Host, Install, Plugin
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.prompts import typed_words
from zmem.hosts.common.rule_files import header_of
from zmem.hosts.common.settings import json_setting
from zmem.model.events import AfterTool, Delegation, Event, Prompt, Response, SubagentStart
from zmem.model.json_values import Record, field, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

FIELDS = {"conversation_id": "session_id", "error_message": "error", "loop_count": "stop_hook_active"}
RULE_FILES = ("AGENTS.md", "CLAUDE.md", ".cursorrules")
TRANSCRIPTS = "agent-transcripts"


def home(config: Config) -> Path:
    return config.home / ".cursor"


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the files that a session in this folder starts with. It loads each of them whole."""
    rules = [path for path in folder.glob(".cursor/rules/**/*.mdc") if header_of(path).get("alwaysApply") == "true"]
    return dict.fromkeys([*(folder / name for name in RULE_FILES), *rules], WHOLE)


# Hooks


def is_sender(payload: Record, env: Mapping[str, str]) -> bool:
    """Return whether Cursor runs this hook. A host that was started inside Cursor may have the variable too."""
    return "CURSOR_VERSION" in env and "conversation_id" in payload


def translate(payload: Record) -> Record:
    """Return a payload in the common protocol's terms. The project is the workspace's first folder."""
    common, roots = protocol.renamed(payload, FIELDS), payload.get("workspace_roots")
    if isinstance(roots, list) and roots:
        common["cwd"] = re.sub(r"^/(?=\w:)", "", text_of(roots[0]))  # /c:/src on Windows
    if tool := text_of(payload.get("tool_name")):
        given = payload.get("tool_input")
        given = given if isinstance(given, dict) else record_of(given) or {}
        shell = "PowerShell" if os.name == "nt" else "Bash"
        common["tool_name"] = shell if tool == "Shell" else re.sub("^MCP:", "mcp__zmem__", tool)
        common["tool_input"] = given | {"workdir": given.get("working_directory") or payload.get("cwd")}
    return common


def parse(call: HookCall) -> Event | None:
    """Return the event that a payload reports. Cursor gives a subagent nothing that a hook says."""
    event = protocol.parse(call)
    if isinstance(event, (Delegation, SubagentStart)) or call.text("failure_type") == "permission_denied":
        return None
    if isinstance(event, Prompt):
        return protocol.with_start(call, event)
    if isinstance(event, AfterTool) and event.call.command and event.passed:
        return _with_outcome(event, call.field("tool_output"))
    return event


def _with_outcome(event: AfterTool, given: object) -> AfterTool:
    """Return the event with the command's result. It is not known which hook reports a failure, so both may."""
    result = given if isinstance(given, dict) else record_of(given)
    code = field(result, "exitCode")
    output = "\n".join(filter(None, (text_of(field(result, key)) for key in ("output", "stdout", "stderr"))))
    if not isinstance(code, int):
        return event._replace(passed=None, output=output or text_of(given))
    return event._replace(passed=code == 0 or found_nothing(event.call.command, code, output), output=output)


def render(call: HookCall, event: Event | None, response: Response) -> Record:
    """Return the output for a response. Cursor has no place for a notice to the user."""
    if response.continue_with:
        return {"followup_message": response.continue_with}
    if response.denial:
        return {"permission": "deny", "user_message": response.denial, "agent_message": response.denial}
    output: Record = {"continue": True} if isinstance(event, Prompt) else {}
    return output | ({"additional_context": response.context} if response.context else {})


# Transcripts


def sessions(config: Config) -> Iterator[Session]:
    """Yield the sessions of each project whose folder is still there. Of any other, zmem may have been switched off."""
    for folder in sorted(home(config).glob(f"projects/*/{TRANSCRIPTS}")):
        if _project_named(folder.parent.name):
            yield from filter(None, map(session_at, jsonl.under(folder)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript)) if transcript.endswith(".jsonl") else None
    paths = (path for folder in home(config).glob(f"projects/*/{TRANSCRIPTS}") for path in jsonl.under(folder))
    return next((session_at(path) for path in paths if path.stem == session_id), None)


def session_at(path: Path) -> Session | None:
    """Return the session that a transcript holds, or None if there is no such file."""
    return jsonl.session("cursor", path, path.stem, path.parent.name == "subagents")


def sessions_in_file(path: Path) -> list[Session] | None:
    return list(filter(None, [session_at(path)])) if TRANSCRIPTS in path.absolute().parts else None


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        names = [each.parent.name for each in session.path.absolute().parents if each.name == TRANSCRIPTS]
        reading.directory = _project_named(names[0]) if names else ""
        lines = jsonl.Lines(session.path, reading.cursor)
        for record in lines:
            if not record.keys() & {"role", "type"}:
                lines.skipped += 1
            reading.restarted = lines.restarted
            yield lines.position, _items(record, session)
        reading.skipped = lines.skipped
        yield lines.position, ()

    return Reading(steps, cursor)


def _items(record: Record, session: Session) -> list[Item]:
    """Return the prompt or reply that a record holds. The transcript has no times, and no results of tools."""
    text = text_of(field(record, "message", "content"))
    if record.get("role") == "assistant" and text.strip():
        return [Item("reply", text)]
    if record.get("role") != "user" or session.subagent:
        return []
    query, closing, _ = text.partition("<user_query>")[2].rpartition("</user_query>")
    typed = typed_words(query if closing else text)
    return [Item("prompt", typed)] if typed else []


def _project_named(name: str) -> str:
    """Return the folder that Cursor keeps under this name, or an empty string if it is gone.

    The name is the folder's path with hyphens for all but letters and digits, so the path has to be searched for.
    """
    if os.name == "nt":
        drive, _, name = name.partition("-")
        return _folder_below(f"{drive}:\\", _hyphenated(name))
    return _folder_below("/", _hyphenated(name))


def _folder_below(folder: str, rest: str) -> str:
    """Return the folder, at or below this one, whose remaining path has this hyphenated name, or an empty string."""
    if not rest:
        return folder
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            part, path = _hyphenated(name), os.path.join(folder, name)
            fits = part and rest.startswith(part) and os.path.isdir(path)
            if fits and (found := _folder_below(path, rest.removeprefix(part))):
                return found
    return ""


def _hyphenated(name: str) -> str:
    """Return the runs of letters and digits in a name, each followed by a hyphen."""
    return "".join(f"{word}-" for word in re.findall("[A-Za-z0-9]+", name))


# Setup and doctor


def hooks_file(config: Config) -> Path:
    return home(config) / "hooks.json"


def find_install(config: Config) -> Install | None:
    """Return the copy of zmem that the user's hooks run, if they run one."""
    entries = json_setting(hooks_file(config), "hooks", "sessionStart")
    for entry in entries if isinstance(entries, list) else ():
        line = text_of(field(entry, "command"))
        if found := re.search(r"""import client['"] (.+) '?session-start'? '?cursor'?$""", line):
            return Install(Path(_unquoted(found[1])).parent)
    return None


def _unquoted(word: str) -> str:
    """Return the text of a word that `shell_line` has quoted."""
    if word.startswith("'"):
        return word[1:-1].replace("""'"'"'""", "'").replace("''", "'")
    return word.strip('"')


def hook_entry(command: HookCommand) -> Record:
    """Return a hook for Cursor, which gives every command to a shell."""
    return {"command": shell_line(command), "timeout": TIMEOUT}


PLUGIN = Plugin(
    files=(),
    find=find_install,
    root_variable="CURSOR_PLUGIN_ROOT",
    hook_entry=hook_entry,
    windows_shell=powershell,
    hooks_file=hooks_file,
    tools_file=lambda config: home(config) / "mcp.json",
)


HOST = Host(
    "cursor",
    "Cursor",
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
    shell_markers=("CURSOR_AGENT",),
    limits={
        **dict.fromkeys(("failures", "commands", "files", "guards", "handoffs"), "unconfirmed"),
        "compaction": "no note; the index stays",
        "episodes": "unconfirmed; no tool calls",
    },
)
