"""Claude Code. Its hooks are the common protocol, and its transcripts are JSONL files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.hosts.common import jsonl, protocol
from zmem.hosts.common.host import WHOLE, Host, Install, Plugin, ToolServer
from zmem.hosts.common.plans import plan_in
from zmem.hosts.common.prompts import typed_words
from zmem.hosts.common.rule_files import header_of, lines_within
from zmem.hosts.common.settings import json_object, json_setting, text_or_empty
from zmem.model.json_values import Record, field, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

if TYPE_CHECKING:
    from zmem.model.findings import Finding
    from zmem.system.project import Project


INTERRUPTED = ("[Request interrupted", "[Tool call did not complete", "Interrupted by user")
TRANSCRIPT_DAYS = 30  # for which Claude Code keeps them by default
BULKY_INPUT = ("content", "old_string", "new_string", "edits", "new_source", "prompt")
RULE_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
RULES_FOLDER = ".claude/rules"
INCLUDE = r"(?s)```.*?```|`[^`\n]*`|<!--.*?-->|(?<!\S)@(\S+)"  # code and comments include nothing
INCLUDE_DEPTH = 4
MEMORY_LINES, MEMORY_BYTES = 200, 25_000  # how much of MEMORY.md is loaded
MAX_OPEN_CALLS = 1_000
MAX_LOOKS_BACK = 50  # each reads megabytes, and only the calls that were open at the cursor need one


def home(config: Config) -> Path:
    return config.expand(config.env.get("CLAUDE_CONFIG_DIR") or "~/.claude")


# Rule files and auto memory


def project_notes(config: Config, root: Path) -> list[Path]:
    """Return the places of Claude Code's own memory and instructions for a project."""
    return [_auto_memory(config, config.project(root)), *(root / name for name in (*RULE_FILES, RULES_FOLDER))]


def _auto_memory(config: Config, project: Project) -> Path:
    """Return the folder of a project's auto memory, which its worktrees share.

    Only the user's own settings can move it here. A cloned repository's could name any folder.
    """
    if moved := text_of(json_setting(home(config) / "settings.json", "autoMemoryDirectory")):
        return config.expand(moved)
    return home(config) / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project.repository)) / "memory"


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the files that a session in this folder starts with, and how many lines of each."""
    folders = (folder, *folder.parents)
    personal = home(config) / "CLAUDE.md"
    files = [each / name for each in folders for name in RULE_FILES if os.path.isfile(each / name)]
    if set(files) <= {personal}:
        files = [each / "AGENTS.md" for each in folders]
    for rules in (home(config) / "rules", *(each / RULES_FOLDER for each in folders)):
        # A rule with `paths` is loaded only once a matching file is touched.
        files += [path for path in rules.rglob("*.md") if "paths" not in header_of(path)]
    loaded = dict.fromkeys(_with_includes([personal, *files], folder), WHOLE)
    if _has_auto_memory(config, folder):
        index = _auto_memory(config, config.project(folder)) / "MEMORY.md"
        loaded[index] = min(MEMORY_LINES, lines_within(index, MEMORY_BYTES))
    return loaded


def _with_includes(files: list[Path], folder: Path) -> set[Path]:
    """Return the files, and those that they include with `@path`. One outside the folder needs an approval."""
    found, latest = set(files), set(files)
    for _ in range(INCLUDE_DEPTH):
        texts = {path: text_or_empty(path) for path in latest if os.path.isfile(path)}
        named = {
            Path(os.path.normpath(path.parent / name))
            for path, text in texts.items()
            if "@" in text
            for name in filter(None, re.findall(INCLUDE, text))
        }
        latest = {path for path in named - found if path.is_relative_to(folder) and os.path.isfile(path)}
        found |= latest
    return found


def _has_auto_memory(config: Config, folder: Path) -> bool:
    files = (folder / ".claude/settings.local.json", folder / ".claude/settings.json", home(config) / "settings.json")
    values = (json_setting(path, "autoMemoryEnabled") for path in files)
    is_on = next((value for value in values if value is not None), True)
    return bool(is_on) and config.env.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "").lower() not in ("1", "true")


# Transcripts


def sessions(config: Config) -> Iterator[Session]:
    return filter(None, map(session_at, jsonl.under(home(config) / "projects")))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    if transcript:
        return session_at(config.expand(transcript))
    return next((session for session in sessions(config) if session.id == session_id), None)


def session_at(path: Path) -> Session | None:
    """Return the session that a transcript holds, or None if there is no such file."""
    is_subagent = "subagents" in path.parts[-4:-1] or path.stem.startswith("agent-")
    return jsonl.session("claude", path, path.stem, is_subagent)


def sessions_in_file(path: Path) -> list[Session] | None:
    keys = jsonl.first_keys(path)
    if keys is None or "payload" in keys:
        return None
    return list(filter(None, [session_at(path)]))


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        directories = (text_of(record.get("cwd")) for record in islice(jsonl.Lines(session.path), 200))
        reading.directory = next(filter(None, directories), "")
        calls = _Calls(session.path, reading.cursor != 0)
        return jsonl.steps(session.path, reading, lambda record, end: list(_items(record, calls, end)))

    return Reading(steps, cursor)


class _Calls:
    """The tool and input of each call that awaits its result."""

    def __init__(self, path: Path, resumed: bool) -> None:
        self.path = path
        self.looks_back = MAX_LOOKS_BACK if resumed else 0
        self.open: dict[str, tuple[str, Record]] = {}

    def note(self, record: Record) -> None:
        """Remember the tool calls that a record begins."""
        for block in _blocks(record, "tool_use"):
            given = block["input"] if isinstance(block.get("input"), dict) else {}
            kept = {key: value for key, value in given.items() if key not in BULKY_INPUT}
            self.open[text_of(block.get("id"))] = text_of(block.get("name")), kept
            if len(self.open) > MAX_OPEN_CALLS:
                del self.open[next(iter(self.open))]

    def take(self, call_id: str, end: int) -> tuple[str, Record]:
        """Return the tool and input of the call that has just ended, and forget it."""
        if self.looks_back and call_id not in self.open:  # the call may stand before the cursor
            self.looks_back -= 1
            for record in jsonl.mentioning(self.path, call_id, end, reach=4 << 20):
                self.note(record)
                if call_id in self.open:
                    break
        return self.open.pop(call_id, ("", {}))


def _blocks(record: Record, type: str) -> list[Record]:
    """Return a message's content blocks of one type."""
    content = field(record, "message", "content")
    return [block for block in content if field(block, "type") == type] if isinstance(content, list) else []


def _items(record: Record, calls: _Calls, end: int) -> Iterator[Item]:
    """Yield what one record holds: a reply, the ends of tool calls, or a prompt."""
    content, at = field(record, "message", "content"), jsonl.time_of(record)
    if record["type"] == "assistant":
        calls.note(record)
        by_host = record.get("isApiErrorMessage") or field(record, "message", "model") == "<synthetic>"
        if text_of(content).strip() and not by_host:
            yield Item("reply", text_of(content), at)
    elif record["type"] == "user":
        results = _blocks(record, "tool_result")
        for result in results:
            ended = _ended_call(record, result, calls, end)
            if not _interrupted(record, ended.kind, ended.text):
                yield ended
        if text := _typed_answers(record) if results else _typed(record, content):
            yield Item("prompt", text, at)
    elif field(record, "attachment", "type") == "queued_command":  # it was typed while the agent worked
        queued = record["attachment"]
        is_prompt = queued.get("commandMode") == "prompt" and _is_from_person(record) and _is_from_person(queued)
        if is_prompt and (text := _words_in(queued.get("prompt"))):
            yield Item("prompt", text, at)


def _ended_call(record: Record, result: Record, calls: _Calls, end: int) -> Item:
    """Return the end of the tool call whose result is one of a record's blocks."""
    call_id = text_of(result.get("tool_use_id"))
    kind, text = _outcome(record, result)
    tool, given = calls.take(call_id, end)
    path = text_of(given.get("file_path") or given.get("notebook_path"))
    edited = (path,) if path and tool != "Read" else ()
    plan = plan_in(tool, given, record.get("toolUseResult")) if kind == "success" else None
    command, folder = text_of(given.get("command")), text_of(record.get("cwd"))
    return Item(kind, text, jsonl.time_of(record), tool, command, call_id, folder, edited, plan)


def _interrupted(record: Record, kind: str, text: str) -> bool:
    """Return whether a tool call ended because the user interrupted it."""
    marked = text.startswith(INTERRUPTED) or "\n[Request interrupted by user" in text[-200:]
    return (kind == "failure" and marked) or field(record, "toolUseResult", "interrupted") is True


def _outcome(record: Record, result: Record) -> tuple[str, str]:
    """Return how a tool call ended, as an item's kind and text."""
    output = text_of(result.get("content"))
    # A file that a command has printed may start with the same words, but that call is no error.
    reads_as_rejected = result.get("is_error") and output.startswith("The user doesn't want to proceed")
    if record.get("toolDenialKind") == "user-rejected" or reads_as_rejected:
        return "rejection", text_of(record.get("userFeedback")) or output.partition("the user said:")[2].strip()
    return "failure" if result.get("is_error") else "success", output


def _typed(record: Record, content: object) -> str:
    """Return what a person typed in a `user` record, or an empty string."""
    if not _is_from_person(record):
        return ""
    if command := _slash_command(text_of(content)):
        return command
    is_local_output = record.get("rowSource") == "local" and not record.get("promptSource")
    return "" if is_local_output else _words_in(content)


def _is_from_person(record: Record) -> bool:
    """Return whether a record lacks every mark of what the host, a hook or another agent wrote."""
    if any(record.get(flag) for flag in ("isMeta", "isCompactSummary", "isSidechain")):
        return False
    return record.get("rowSource") not in ("harness", "hook") and field(record, "origin", "kind") in (None, "human")


def _words_in(content: object) -> str:
    """Return a message's text without the blocks that editors and the host put beside the person's."""
    texts = [text_of([block]) for block in content] if isinstance(content, list) else [text_of(content)]
    return "\n".join(filter(None, map(typed_words, texts)))


def _slash_command(text: str) -> str:
    """Return a slash command as it was typed, if words follow it. One word is only a setting, as in `/model opus`."""
    if not text.lstrip().startswith("<command-"):
        return ""
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    words = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
    return f"{name} {words}".strip() if len(words.split()) > 1 or not words.isascii() else ""


def _typed_answers(record: Record) -> str:
    """Return the answers that a person typed to the agent's questions. An option that they picked is its wording."""
    questions, answers = (field(record, "toolUseResult", key) for key in ("questions", "answers"))
    if not (isinstance(questions, list) and isinstance(answers, dict) and _is_from_person(record)):
        return ""
    typed = []
    for question in questions:
        answer, options = f"{text_of(answers.get(text_of(field(question, 'question'))))}, ", field(question, "options")
        labels = [f"{text_of(field(option, 'label'))}, " for option in options] if isinstance(options, list) else []
        while picked := next((label for label in labels if answer.startswith(label)), ""):
            answer = answer.removeprefix(picked)
        typed.append(answer.removesuffix(", ").strip())
    return "\n".join(filter(None, typed))


# Setup and doctor


def find_install(config: Config) -> Install | None:
    """Return the copy of zmem in Claude Code's list of installed plugins, if there is one."""
    plugins = home(config) / "plugins"
    for name, entries in json_object(plugins / "installed_plugins.json", "plugins").items():
        if name.startswith("zmem@") and entries:
            marketplace = json_setting(plugins / "known_marketplaces.json", name.partition("@")[2])
            folder = field(entries[0] if isinstance(entries, list) else entries, "installPath")
            if field(marketplace, "source", "source") == "directory":  # it then runs from there, not from its cache
                folder = field(marketplace, "source", "path")
            is_off = json_setting(home(config) / "settings.json", "enabledPlugins", name) is False
            return Install(Path(text_of(folder)), f"run `claude plugin enable {name}`" if is_off else "")
    return None


def store_option(config: Config) -> str:
    """Return the folder in the plugin's `storeDirectory` option, or an empty string."""
    for name, saved in json_object(home(config) / "settings.json", "pluginConfigs").items():
        if name.startswith("zmem@") and (folder := text_of(field(saved, "options", "storeDirectory"))):
            return folder
    return ""


def check_retention(config: Config, install: Install, last_hook: str | None) -> Finding:
    """Warn if Claude Code deletes its transcripts sooner than it does by default."""
    from zmem.model.findings import passed, warned

    path = home(config) / "settings.json"
    days = json_setting(path, "cleanupPeriodDays")
    if isinstance(days, int) and days < TRANSCRIPT_DAYS:
        summary = f"Claude Code keeps transcripts for {days} days, which leaves `zmem mine-history` little"
        return warned(summary, f'raise "cleanupPeriodDays" in {path}', days=days)
    return passed("Claude Code's keeping of transcripts is not shortened", days=days)


PLUGIN = Plugin(
    files=(".claude-plugin",),
    find=find_install,
    add=("plugin marketplace add {}", "plugin install zmem@zmem"),
    remove=("plugin uninstall zmem@zmem", "plugin marketplace remove zmem"),
    root_variable="CLAUDE_PLUGIN_ROOT",
    server=ToolServer(
        manifest=".claude-plugin/plugin.json",
        options={"alwaysLoad": True},
        prefix="mcp__plugin_zmem_zmem__",
        settings=lambda config: home(config) / "settings.json",
        allow_list=("permissions", "allow"),
    ),
    checks={"session-retention": check_retention},
    data_folders=("plugins/data/*zmem*",),
    store_option=store_option,
)


HOST = Host(
    "claude",
    "Claude Code",
    home=home,
    parse=protocol.parse,
    render=protocol.render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    subagent_loads_files=lambda agent_type: agent_type not in ("Explore", "Plan"),
    project_variable="CLAUDE_PROJECT_DIR",
    plugin=PLUGIN,
    session_variables=("CLAUDE_CODE_SESSION_ID",),
    shell_markers=("CLAUDECODE",),
    personal_notes=("CLAUDE.md", "rules"),
    project_notes=project_notes,
    tested_with="2.1.358",
)
