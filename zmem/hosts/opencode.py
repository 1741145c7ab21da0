"""OpenCode 1. Its plugins are JavaScript, so /.opencode-plugin/index.js runs the hooks for it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.hosts.common import message_parts, protocol
from zmem.hosts.common.databases import has_table, opened
from zmem.hosts.common.host import WHOLE, HookCall, Host, Install, Plugin, ToolServer
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.patches import patched_files
from zmem.hosts.common.plans import plan_in
from zmem.hosts.common.prompts import typed_words, without_hook_context
from zmem.hosts.common.rule_files import folders_up_to_root
from zmem.hosts.common.settings import json_setting, text_or_empty
from zmem.model.errors import Refused
from zmem.model.events import AfterTool, BeforeTool, Event
from zmem.model.json_values import Record, decoded, field, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config
from zmem.system.files import write_text

if TYPE_CHECKING:
    from zmem.hosts.common.host import RunHost

SETTINGS_FILES = ("opencode.json", "opencode.jsonc")
TOOL_PREFIX = "zmem_"
TOOL_NAMES = {"bash": "Bash", "read": "Read"}  # as the common protocol has them
EDITING_TOOLS = ("edit", "write", "apply_patch")
REJECTED = "The user rejected permission"
LOADER = "// Written by `zmem setup`, and removed by `zmem uninstall`.\nexport {{ Zmem }} from {module};\n"


def home(config: Config) -> Path:
    return config.expand(config.env.get("XDG_CONFIG_HOME") or "~/.config") / "opencode"


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the rule files that a session in this folder starts with.

    Of the names that OpenCode knows, it takes the first that is in use, for the user and for the project.
    """
    folders = folders_up_to_root(config, folder)
    personal, names = [home(config) / "AGENTS.md"], ["AGENTS.md", "CONTEXT.md"]
    if not any(map(config.env.get, ("OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT"))):
        personal.append(config.home / ".claude" / "CLAUDE.md")
        names.insert(1, "CLAUDE.md")
    by_name = ([each / name for each in folders if (each / name).is_file()] for name in names)
    of_user = [path for path in personal if path.is_file()][:1]
    of_project = next((found for found in by_name if found), [])
    files = of_user + of_project
    for settings in (each / name for each in (home(config), *folders) for name in SETTINGS_FILES):
        listed = json_setting(settings, "instructions")
        for pattern in filter(None, map(text_of, listed)) if isinstance(listed, list) else ():
            files += _matching(config, folders, pattern)
    return dict.fromkeys(files, WHOLE)


def _matching(config: Config, folders: list[Path], pattern: str) -> list[Path]:
    """Return the files that an entry of the setting `instructions` names."""
    import glob

    if pattern.startswith("~/"):
        folders, pattern = [config.home], pattern[2:]
    patterns = (str(Path(glob.escape(str(folder)), pattern)) for folder in folders)
    return [Path(found) for each in patterns for found in glob.glob(each, recursive=True)]


# Hooks


def translate(payload: Record) -> Record:
    """Return a payload with the common protocol's name for its tool."""
    if tool := text_of(payload.get("tool_name")):
        return payload | {"tool_name": f"mcp__{tool}" if tool.startswith(TOOL_PREFIX) else TOOL_NAMES.get(tool, tool)}
    return payload


def parse(call: HookCall) -> Event | None:
    """Return the event that a payload reports."""
    event = protocol.parse(call)
    if not isinstance(event, (BeforeTool, AfterTool)):
        return event
    if paths := _paths(call.field("tool_input")):
        event = event._replace(call=event.call._replace(paths=paths, edits=call.text("tool_name") in EDITING_TOOLS))
    if isinstance(event, AfterTool) and event.call.command:
        output = call.text("tool_response", "output")
        passed = _passed(event.call.command, call.field("tool_response", "exit"), output)
        return event._replace(passed=passed, output=output)
    return event


def _paths(given: object) -> tuple[str, ...]:
    """Return the files that a tool's arguments name."""
    path = text_of(field(given, "filePath"))
    return (path,) if path else patched_files(text_of(field(given, "patchText")))


def _passed(command: str, code: object, output: str) -> bool | None:
    """Return whether a command passed, or None if it was ended before it had an exit code."""
    if not isinstance(code, int):
        return None
    return code == 0 or found_nothing(command, code, output.replace("(no output)", ""))


# Transcripts


def database(config: Config) -> Path:
    folder = config.expand(config.env.get("XDG_DATA_HOME") or "~/.local/share") / "opencode"
    return folder / (config.env.get("OPENCODE_DB") or "opencode.db")


def sessions(config: Config) -> list[Session]:
    return sessions_in(database(config))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    return next(iter(sessions_in(database(config), session_id)), None) if session_id else None


def sessions_in_file(path: Path) -> list[Session] | None:
    is_ours = has_table(path, "session_share") and not has_table(path, "tool_usage")  # ZCode's has the second
    return sessions_in(path) if is_ours else None


def sessions_in(path: Path, only: str = "") -> list[Session]:
    """Return the sessions in a database, or only the one with this id."""
    if not path.is_file():
        return []
    with opened(path) as db:
        return [message_parts.session_of("opencode", path, row) for row in message_parts.session_rows(db, only)]


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        with opened(session.path) as db:
            yield from filter(None, message_parts.steps(db, session, reading, _said, _called))
        yield max(reading.cursor, 0), ()

    return Reading(steps, cursor)


def _said(part: Record, message: Record | None, session: Session, at: str) -> list[Item]:
    """Return the prompt or reply that a text part holds, if any."""
    text, role = text_of(part.get("text")), field(message, "role")
    if part.get("synthetic") or not text.strip():
        return []
    if role == "user" and not session.subagent and (typed := typed_words(text)):
        return [Item("prompt", typed, at)]
    return [Item("reply", text, at)] if role == "assistant" and not field(message, "summary") else []


def _called(part: Record, at: str) -> list[Item]:
    """Return the end of the tool call that a part describes, unless it was interrupted."""
    tool, state = text_of(part.get("tool")), part.get("state")
    given, status, error = field(state, "input"), field(state, "status"), text_of(field(state, "error"))
    command = text_of(field(given, "command")) if tool == "bash" else ""
    kind, text = "success", without_hook_context(text_of(field(state, "output")))
    if error.startswith(REJECTED):
        kind, text = "rejection", error.partition("feedback: ")[2]
    elif status == "error" and not field(state, "metadata", "interrupted"):
        kind, text = "failure", error
    elif status != "completed":
        return []
    elif command:
        code = field(state, "metadata", "exit")
        if (passed := _passed(command, code, text)) is None:
            return []
        if not passed:
            kind, text = "failure", f"Exit code {code}\n{text}"
    edited = _paths(given) if tool in EDITING_TOOLS else ()
    plan = plan_in(tool, given) if kind == "success" else None
    call_id, folder = text_of(part.get("callID")), text_of(field(given, "workdir"))
    return [Item(kind, text, at, tool, command, call_id, folder, edited, plan)]


# Setup and doctor


def _loader(config: Config) -> Path:
    """Return the path of the one-line module through which OpenCode loads the plugin."""
    return home(config) / "plugins" / "zmem.js"


def find_install(config: Config) -> Install | None:
    """Return the copy of zmem that setup's loader names, if there is one."""
    named = re.search(r'export \{ Zmem \} from (".+");', text_or_empty(_loader(config)))
    return Install(Path(text_of(decoded(named[1]))).parent.parent) if named else None


def register(config: Config, plugin: Path, run: RunHost) -> str:
    """Put the loader among OpenCode's plugins, which changes none of its settings."""
    loader = _loader(config)
    if loader.exists() and not find_install(config):
        raise Refused(f"{loader} is not zmem's; move it away, and run setup again")
    loader.parent.mkdir(parents=True, exist_ok=True)
    write_text(loader, LOADER.format(module=json.dumps((plugin / ".opencode-plugin" / "index.js").as_posix())))
    return PLUGIN.afterwards


def unregister(config: Config, run: RunHost) -> list[str]:
    """Remove the loader, and return the steps that failed."""
    try:
        if find_install(config):
            _loader(config).unlink()
    except OSError as error:
        return [f"{_loader(config)} could not be removed: {error}"]
    return []


PLUGIN = Plugin(
    files=(".opencode-plugin",),
    find=find_install,
    register=register,
    unregister=unregister,
    server=ToolServer(
        manifest=".opencode-plugin/plugin.json",
        options={},
        prefix=TOOL_PREFIX,
        settings=lambda config: home(config) / "opencode.json",
    ),
)


HOST = Host(
    "opencode",
    "OpenCode",
    home=home,
    parse=parse,
    translate=translate,
    render=protocol.render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    plugin=PLUGIN,
    shell_keeps_folder=False,
    session_variables=("OPENCODE_SESSION_ID",),  # the plugin sets it
    shell_markers=("OPENCODE",),
    personal_notes=("AGENTS.md",),
    tested_with="1.19.5",
)
