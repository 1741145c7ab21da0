"""Codex. Its hooks are not told how a command ended, so that is read from its transcript.

Of a transcript, only the finished items are read: the raw records hide commands, and mix in the host's own text.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.hosts.common import jsonl, protocol
from zmem.hosts.common.commands import TIMEOUT, HookCommand, powershell, shell_line
from zmem.hosts.common.host import BY_TOOL, WHOLE, HookCall, Host, Install, Plugin
from zmem.hosts.common.legacy_rollouts import LegacyThread, is_legacy
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.patches import patched_files
from zmem.hosts.common.plans import plan_in, written_plan
from zmem.hosts.common.prompts import typed_words
from zmem.hosts.common.rule_files import folders_up_to_root, lines_within
from zmem.hosts.common.settings import json_object, without_comments
from zmem.model import clock
from zmem.model.errors import InvalidInput
from zmem.model.events import AfterTool, BeforeTool, Delegation, Event
from zmem.model.json_values import Record, field, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

if TYPE_CHECKING:
    from zmem.model.findings import Finding


HOST_WRITTEN = ("<subagent_notification>", "<turn_aborted>", "<hook_prompt", "<user_shell_command>")
RULE_FILES = ("AGENTS.override.md", "AGENTS.md")
PROJECT_DOC_BYTES = 32_768
REACH = 64 << 20
SHELL_FLAGS = ("-lc", "-c", "-command", "/c")


def home(config: Config) -> Path:
    return config.expand(config.env.get("CODEX_HOME") or "~/.codex")


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the files that a session in this folder starts with, and how many lines of each.

    A project's files share one budget, which is spent from its root down to the folder.
    """
    settings = _settings(config)
    loaded = dict.fromkeys(_first_file(home(config), RULE_FILES), WHOLE)
    if settings.get("features.memories") == "true" or re.search(r"[{,]memories=true", settings.get("features", "")):
        loaded[home(config) / "memories/memory_summary.md"] = WHOLE
    names = (*RULE_FILES, *re.findall(r"[^][,]+", settings.get("project_doc_fallback_filenames", "")))
    budget = settings.get("project_doc_max_bytes", "").replace("_", "")
    room = int(budget) if budget.isdecimal() else PROJECT_DOC_BYTES
    for each in reversed(folders_up_to_root(config, folder)):
        for path in _first_file(each, names):
            loaded[path] = lines_within(path, room)
            room = max(0, room - path.stat().st_size)
    return loaded


def _first_file(folder: Path, names: tuple[str, ...]) -> list[Path]:
    """Return the first of these files that the folder has, as a list that is empty if it has none."""
    return [folder / name for name in names if (folder / name).is_file()][:1]


def _settings(config: Config) -> dict[str, str]:
    """Return the values in config.toml by their dotted keys, both without quotes or spaces.

    It reads the file as Codex writes it, one value a line. Python 3.9 has no TOML reader.
    """
    settings, table = {}, ""
    for line in re.sub(r"""[ \t"']""", "", without_comments(home(config) / "config.toml")).split("\n"):
        if line.startswith("["):
            table = line.strip("[]") + "."
        else:
            key, _, value = line.partition("=")
            settings[table + key] = value
    return settings


# Hooks


def parse(call: HookCall) -> Event | None:
    """Return the event that a payload reports, with what Codex leaves out of it added."""
    event = protocol.parse(call)
    if isinstance(event, Delegation):
        return event._replace(inherits_context=call.text("tool_name").startswith("collaboration"))
    if not isinstance(event, (BeforeTool, AfterTool)):
        return event
    if call.text("tool_name") == "apply_patch":
        paths = patched_files(call.text("tool_input", "command"))
        return event._replace(call=event.call._replace(paths=paths, edits=True))
    event = event._replace(call=event.call._replace(is_powershell=os.name == "nt"))  # it names any shell Bash
    if isinstance(event, AfterTool) and event.call.command:
        return _with_recorded_outcome(event, call.text("transcript_path"))
    return event


def _with_recorded_outcome(event: AfterTool, transcript: str) -> AfterTool:
    """Return the event with the outcome and folder from the transcript. The payload looks the same for a failure."""
    item = outcome(Path(transcript), event.call.id) if os.path.isfile(transcript) else None
    if item is None:
        return event._replace(passed=None)
    folder = os.path.join(event.conversation.folder, item.folder) if item.folder else event.call.folder
    passed = None if event.passed is None else {"success": True, "failure": False}.get(item.kind)
    return event._replace(call=event.call._replace(folder=folder), passed=passed)


# Transcripts


def sessions(config: Config) -> Iterator[Session]:
    for folder in ("sessions", "archived_sessions"):
        yield from filter(None, map(session_at, jsonl.under(home(config) / folder)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript))
    paths = jsonl.under(home(config) / "sessions")
    return next((session_at(path) for path in paths if _id(path) == session_id), None)


def session_at(path: Path) -> Session | None:
    """Return the session that a transcript holds, or None if there is no such file."""
    session = jsonl.session("codex", path, _id(path), False)
    try:
        if session:
            with jsonl.opened(path) as file:  # the marks come before the header's long instructions
                opening = file.readline(4_096).replace(b" ", b"")
            return session._replace(subagent=b'"thread_source":"subagent"' in opening or b'{"subagent":' in opening)
    except (OSError, InvalidInput):
        pass  # reading it will say why
    return session


def _id(path: Path) -> str:
    """Return the session id in a transcript's file name."""
    stem = Path(path.name.removesuffix(jsonl.COMPRESSED)).stem
    if stem.startswith("rollout-"):
        return stem[len("rollout-2000-01-01T00-00-00-") :] or stem
    return stem


def sessions_in_file(path: Path) -> list[Session] | None:
    if "payload" not in (jsonl.first_keys(path) or ()):
        return None
    return list(filter(None, [session_at(path)]))


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        header = _header(session.path)
        legacy = LegacyThread(session.path, reading.cursor != 0) if is_legacy(header) else None
        reading.directory = text_of(field(header, "cwd"))
        first = field(header, "subagent_history_start_ordinal")
        subagent = session.subagent or field(header, "thread_source") == "subagent"

        def items(record: Record, end: int) -> list[Item]:
            ordinal = record.get("ordinal")
            if isinstance(first, int) and isinstance(ordinal, int) and ordinal < first:
                return []
            item = _item(legacy.modernised(record, end) if legacy else record, session.path, end)
            return [item] if item and not (subagent and item.kind == "prompt") else []

        return jsonl.steps(session.path, reading, items)

    return Reading(steps, cursor)


def _header(path: Path) -> object:
    return field(next(iter(jsonl.Lines(path)), None), "payload")


def outcome(transcript: Path, call_id: str) -> Item | None:
    """Return how a tool call ended, or None if it was interrupted or is not in the transcript."""
    try:
        legacy = LegacyThread(transcript, resumed=True) if is_legacy(_header(transcript)) else None
        for written in jsonl.mentioning(transcript, call_id, reach=REACH):
            record = legacy.modernised(written, None) if legacy else written
            if field(record, "payload", "item", "id") == call_id and record["payload"].get("type") == "item_completed":
                return _item(record, transcript, None)
    except (OSError, ValueError, InvalidInput):
        pass
    return None


def _item(record: Record, path: Path, end: int | None) -> Item | None:
    """Return the prompt, reply or end of a tool call that a record holds, if any."""
    payload, at = record.get("payload"), jsonl.time_of(record)
    if field(payload, "type") != "item_completed":
        return _call_without_item(payload, at)
    item = field(payload, "item")
    type = field(item, "type")
    if type == "Plan":
        return Item("success", "", at, "plan", plan=written_plan(text_of(item.get("text"))))
    if type in ("UserMessage", "AgentMessage"):
        return _message(item, at)
    if type == "CommandExecution":
        code = item.get("exit_code")
        if code in (-1, 130) or (code in (137, 143) and _aborted(path, field(payload, "turn_id"), end)):
            return None  # the user interrupted it
    ended = _ended_call(item, at)
    return ended._replace(text="") if ended and ended.kind == "rejection" else ended


def _call_without_item(payload: object, at: str) -> Item | None:
    """Return a patch that did not apply, or a change of the plan. Codex writes no finished item for either."""
    type = field(payload, "type")
    if type in ("custom_tool_call_output", "function_call_output"):
        output = text_of(field(payload, "output"))
        error = output.partition("Script error:\n")[2] if output.startswith("Script failed") else output
        if error.startswith("apply_patch verification failed"):
            return Item("failure", error, at, "apply_patch", "", text_of(field(payload, "call_id")))
    if type == "function_call" and field(payload, "name") == "update_plan":
        plan = plan_in("update_plan", record_of(field(payload, "arguments")))
        return Item("success", "", at, "update_plan", plan=plan)
    return None


def _message(item: Record, at: str) -> Item | None:
    """Return a prompt or a reply, unless it is empty or the host wrote it."""
    text = text_of(item.get("content"))
    if text.lstrip().startswith(HOST_WRITTEN):
        return None
    message = Item("prompt", typed_words(text), at) if item["type"] == "UserMessage" else Item("reply", text, at)
    return message if message.text.strip() else None


def _ended_call(item: object, at: str) -> Item | None:
    """Return how a command, a patch or a call of an MCP tool ended, or None for any other item."""
    if not isinstance(item, dict):
        return None
    type, call_id = item.get("type"), text_of(item.get("id"))
    kind = {"declined": "rejection", "failed": "failure"}.get(text_of(item.get("status")), "success")
    if type == "CommandExecution":
        command, code = _shell_line(item.get("command")), item.get("exit_code")
        output = text_of(item.get("aggregated_output"))
        if isinstance(code, int) and kind != "rejection":
            kind = "failure" if code and not found_nothing(command, code, output) else "success"
            output = f"Exit code {code}\n{output}" if kind == "failure" else output
        return Item(kind, output, at, "Bash", command, call_id, _folder(item.get("cwd")))
    if type == "FileChange":
        changed = tuple(item["changes"]) if isinstance(item.get("changes"), dict) else ()
        output = text_of(item.get("stderr")) or text_of(item.get("stdout"))
        return Item(kind, output, at, "apply_patch", "", call_id, edited=changed)
    if type == "McpToolCall":
        output = text_of(field(item, "error", "message")) or text_of(field(item, "result", "content"))
        tool = f"mcp__{text_of(item.get('server'))}__{text_of(item.get('tool'))}"
        return Item(kind, output, at, tool, "", call_id)
    return None


def _folder(place: object) -> str:
    """Return the path that a `file:` URL names. Older releases of Codex wrote the path itself."""
    text = text_of(place)
    if not text.startswith("file://"):
        return text
    from urllib.parse import unquote

    path = unquote(text.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path  # /C:/src on Windows


def _aborted(path: Path, turn: object, end: int | None) -> bool:
    """Return whether the user interrupted a turn. A command that this killed is recorded afterwards, as failed."""
    records = jsonl.mentioning(path, "turn_aborted", end, reach=1 << 20)
    return any(field(record, "payload", "turn_id") == turn for record in islice(records, 5))


def _shell_line(argv: object) -> str:
    """Return the command line that the agent wrote, without the shell that Codex put around it."""
    if not isinstance(argv, list):
        return text_of(argv)
    words = [text_of(word) for word in argv]
    program = "".join(words[:1]).lower().removesuffix(".exe")
    if len(words) >= 3 and words[-2].lower() in SHELL_FLAGS and program.endswith(("sh", "powershell", "cmd")):
        return words[-1]
    import shlex

    return shlex.join(words)


# Setup and doctor


def find_install(config: Config) -> Install | None:
    """Return the newest copy of zmem in Codex's cache of plugins, if there is one."""
    folder = max(home(config).glob("plugins/cache/*/zmem/*/"), key=os.path.getmtime, default=None)
    if not folder:
        return None
    name = f"zmem@{folder.parents[1].name}"
    if _settings(config).get(f"plugins.{name}.enabled") == "false":
        return Install(folder, f'set enabled = true under [plugins."{name}"] in {home(config) / "config.toml"}')
    return Install(folder)


def check_trust(config: Config, install: Install, last_hook: str | None) -> Finding:
    """Check that the user has trusted each of zmem's hooks. Codex skips the others in silence.

    Its hashes cannot be checked without running it, but a hook that has run since the install proves them.
    """
    from zmem.model.findings import failed, passed, warned

    settings, fix = _settings(config), "start `codex` and approve zmem's hooks"
    events = json_object(install.folder / "hooks/codex.json", "hooks")
    if not events:
        return failed(f"{install.folder} has no hooks for Codex", "run `zmem setup --host codex`")
    untrusted = []
    for event, groups in events.items():
        key = f"hooks.state.zmem@{install.folder.parents[1].name}:hooks/codex.json:"
        key += re.sub(r"\B(?=[A-Z])", "_", event).lower()
        hooks = [f"{key}:{at}:{n}" for at, group in enumerate(groups) for n in range(len(group["hooks"]))]
        if any(f"{hook}.trusted_hash" not in settings or settings.get(f"{hook}.enabled") == "false" for hook in hooks):
            untrusted.append(event)
    if untrusted:
        return failed(f"Codex silently skips the untrusted hooks: {', '.join(untrusted)}", fix, untrusted=untrusted)
    installed = clock.now(os.path.getmtime(install.folder) - time.time())
    if not last_hook or last_hook < installed:
        return warned("trust is recorded, but no hook has run since the install, and an upgrade voids it", fix)
    return passed(f"trust is recorded, and a hook ran at {last_hook}")


def hook_entry(command: HookCommand) -> Record:
    """Return a hook for Codex, which gives every command to the user's shell."""
    line = shell_line(command)
    entry: Record = {"type": "command", "command": line, "timeout": TIMEOUT}
    if command.windows:
        entry["commandWindows"] = line
    return entry


PLUGIN = Plugin(
    files=(".codex-plugin", ".agents", "codex.mcp.json"),
    find=find_install,
    add=("plugin marketplace add {}", "plugin add zmem@zmem"),
    remove=("plugin remove zmem@zmem", "plugin marketplace remove zmem"),
    afterwards="Start `codex` and trust zmem's hooks when it asks, now and after each upgrade: until then it skips "
    "them, and `codex exec` does so silently.",
    root_variable="PLUGIN_ROOT",
    hook_entry=hook_entry,
    windows_shell=powershell,
    mcp_file="codex.mcp.json",
    checks={"codex-hook-trust": check_trust},
    data_folders=("plugins/data/*zmem*",),
)


HOST = Host(
    "codex",
    "Codex",
    home=home,
    parse=parse,
    render=protocol.render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    subagent_loads_files=lambda agent_type: True,
    marker="PLUGIN_ROOT",
    saver="zmem's MCP tool `add`",
    reader="zmem's MCP tool `get`",
    usage=BY_TOOL + "\nGive the project's folder as `directory`. Sandboxed, its command line only reads: {command}",
    shell_keeps_folder=False,
    plugin=PLUGIN,
    session_variables=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
    mcp_metadata="x-codex-turn-metadata",
    shell_markers=("CODEX_SESSION_ID", "CODEX_THREAD_ID"),
    sandbox_markers=("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    personal_notes=("AGENTS.md", "memories/MEMORY.md", "memories/memory_summary.md"),
    tested_with="0.177.3",
    limits={"failures": "not with `--ephemeral`", "files": "at a patch"},
)
