"""ZCode. Its sessions are in an SQLite database, and a cursor is the rowid of the next part."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from zmem.hosts.common import message_parts, protocol
from zmem.hosts.common.commands import TIMEOUT, HookCommand, command_prompt
from zmem.hosts.common.databases import Database, has_table, opened, stamp
from zmem.hosts.common.host import WHOLE, HookCall, Host, Install, Plugin
from zmem.hosts.common.prompts import typed_words
from zmem.hosts.common.settings import json_setting
from zmem.model.events import Delegation, Event, Response
from zmem.model.json_values import Record, field, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

USAGE = "tool_call_id tool_name status exit_code approval_status cancelled_by_user error_message completed_at"


def home(config: Config) -> Path:
    return config.home / ".zcode"


def loaded_files(config: Config, folder: Path) -> dict[Path, int]:
    """Return the project's AGENTS.md, which ZCode starts a session with."""
    return {config.project(folder).root / "AGENTS.md": WHOLE}


# Hooks


def parse(call: HookCall) -> Event | None:
    """Return the event that a payload reports. ZCode has no hook for the start of a subagent."""
    event = protocol.parse(call)
    return event._replace(is_last_chance=True) if isinstance(event, Delegation) else event


def render(call: HookCall, event: Event | None, response: Response) -> Record:
    """Return the output for a response. What is meant for a subagent is added to its task."""
    if not (isinstance(event, Delegation) and response.context):
        return protocol.render(call, event, response)
    longer = call.payload["tool_input"] | {"prompt": f"{event.task}\n\n{response.context}"}
    output = protocol.render(call, event, response._replace(context=""))
    return output | {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": longer}}


# Transcripts


def database(config: Config) -> Path:
    return home(config) / "cli" / "db" / "db.sqlite"


def sessions(config: Config) -> Iterator[Session]:
    return iter(sessions_in(database(config)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    return next(iter(sessions_in(database(config), session_id)), None) if session_id else None


def sessions_in_file(path: Path) -> list[Session] | None:
    is_ours = any(has_table(path, table) for table in ("session", "tool_usage"))
    return sessions_in(path) if is_ours else None


def sessions_in(path: Path, only: str = "") -> list[Session]:
    """Return the sessions in a database, or only the one with this id."""
    if not path.is_file():
        return []
    with opened(path) as db:
        if db.columns("session"):
            rows = message_parts.session_rows(db, only)
        else:
            calls = db.rows("SELECT session_id AS id, max(rowid) AS last FROM tool_usage GROUP BY session_id")
            rows = [row for row in calls if only in ("", row["id"])]
    return [message_parts.session_of("zcode", path, row) for row in rows]


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        with opened(session.path) as db:
            start, usage = reading.cursor, _usage(db, session.id)

            def called(part: Record, at: str) -> list[Item]:
                return _call(part, usage.pop(text_of(part.get("callID")), {}), at)

            for step in message_parts.steps(db, session, reading, _said, called):
                if step is None:
                    return
                yield step
            if start == 0 or not db.columns("part"):  # calls of which only the usage row is there
                for call_id, used in usage.items() if start <= 0 else ():
                    yield max(reading.cursor, 1), _call({"callID": call_id}, used, stamp(used["completed_at"], 1000))
            yield max(reading.cursor, 0), ()

    return Reading(steps, cursor)


def _usage(db: Database, session: str) -> dict[str, Record]:
    """Return ZCode's record of each tool call of a session, by the call's id."""
    if not db.columns("tool_usage"):
        return {}
    rows = db.rows(f"SELECT rowid AS n, {db.pick('tool_usage', USAGE)} FROM tool_usage WHERE session_id = ?", session)
    return {str(row["tool_call_id"] or row["n"]): row for row in rows}


def _said(part: Record, message: Record | None, session: Session, at: str) -> list[Item]:
    """Return the prompt or reply that a text part holds, if any."""
    text, role = text_of(part.get("text")), field(message, "role")
    if role == "user":
        text = typed_words(text)
    if not text.strip() or part.get("synthetic"):
        return []
    if role == "user" and field(message, "semantics", "kind") == "user_prompt" and not session.subagent:
        return [Item("prompt", text, at)]
    return [Item("reply", text, at)] if role == "assistant" and not field(message, "summary") else []


def _call(part: Record, usage: Record, at: str) -> list[Item]:
    """Return the end of the tool call that a part and its usage row describe, unless it was cancelled."""
    statuses = (usage.get("status"), field(part, "state", "status"))
    text = text_of(field(part, "state", "error")) or text_of(field(part, "state", "output"))
    if usage.get("approval_status") in ("denied", "rejected"):
        kind, text = "rejection", ""
    elif "cancelled" in statuses or usage.get("cancelled_by_user"):
        return []
    elif "error" in statuses or usage.get("exit_code"):
        code = f"Exit code {usage['exit_code']}" if usage.get("exit_code") else ""
        kind, text = "failure", text or text_of(usage.get("error_message")) or code
    elif "completed" in statuses:
        kind = "success"
    else:
        return []
    tool, command = text_of(part.get("tool") or usage.get("tool_name")), field(part, "state", "input", "command")
    return [Item(kind, text, at, tool, text_of(command), text_of(part.get("callID")))]


# Setup and doctor


def find_install(config: Config) -> Install | None:
    """Return the copy of zmem that ZCode's settings list, or else the newest among its plugins, if there is one."""
    cli = home(config) / "cli"
    listed = json_setting(cli / "config.json", "plugins", "dirs")
    folders = [config.expand(text_of(each)) for each in listed] if isinstance(listed, list) else []
    manifests = [path for depth in range(1, 5) for path in cli.glob(f"plugins/{'*/' * depth}.zcode-plugin")]
    folders += [path.parent for path in sorted(manifests, key=os.path.getmtime, reverse=True)]
    for folder in folders:
        if json_setting(folder / ".zcode-plugin/plugin.json", "name") == "zmem":
            return Install(folder)
    return None


def hook_entry(command: HookCommand) -> Record:
    """Return a hook that ZCode starts with no shell."""
    return {"type": "process", "command": command.argv[0], "args": list(command.argv[1:]), "timeoutMs": 1000 * TIMEOUT}


PLUGIN = Plugin(
    files=(".zcode-plugin",),
    find=find_install,
    add=("plugins marketplace add {}", "plugins install zmem@zmem --scope user"),
    remove=("plugins uninstall zmem@zmem", "plugins marketplace remove zmem"),
    root_variable="ZCODE_PLUGIN_ROOT",
    hook_entry=hook_entry,
    windows_shell=command_prompt,
    data_folders=("memory", "cli/plugins/data/*zmem*"),
)


HOST = Host(
    "zcode",
    "ZCode",
    home=home,
    parse=parse,
    render=render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    loaded_files=loaded_files,
    can_deny=False,  # its documentation names no way to give the model a reason
    marker="ZCODE_PLUGIN_ROOT",
    project_variable="ZCODE_PROJECT_DIR",
    plugin=PLUGIN,
)
