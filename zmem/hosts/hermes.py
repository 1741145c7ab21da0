"""Hermes. It loads `hermes-plugin`, which sends its events in the common protocol.

Its sessions are in an SQLite database, and a cursor is the id of the next message. The column `api_content`, which
holds what zmem injected, is not read.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from zmem.hosts.common import protocol
from zmem.hosts.common.databases import Database, has_table, opened, seconds, stamp
from zmem.hosts.common.host import BY_TOOL, Host
from zmem.hosts.common.outcomes import found_nothing
from zmem.hosts.common.settings import without_comments
from zmem.model.json_values import Record, decoded, field, record_of, text_of
from zmem.model.transcript import Item, Reading, Session, Step
from zmem.system.config import Config

HOST_WRITTEN = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY", "[System", "[SYSTEM", "[IMPORTANT:", "<memory-context>")
UNATTENDED = ("subagent", "tool", "cron")
COLUMNS = "role content tool_calls tool_call_id tool_name timestamp active compacted"


def home(config: Config) -> Path:
    local = config.env.get("LOCALAPPDATA") if os.name == "nt" else None
    return config.expand(config.env.get("HERMES_HOME") or (f"{local}/hermes" if local else "~/.hermes"))


def own_memory_switch(config: Config, project: Path) -> str:
    """Return how to switch Hermes' memory off, or an empty string if it is off."""
    file = home(config) / "config.yaml"
    section = "".join(re.findall(r"(?m)^memory:.*(?:\n(?:[ \t].*)?$)*", without_comments(file)))
    keys = ("memory_enabled", "user_profile_enabled")
    on = [key for key in keys if not re.search(rf"(?i)\b{key}: +(false|no|off)\b", section)]
    return f"set {' and '.join(f'memory.{key}' for key in on)} to false in {file}" if on else ""


# Transcripts


def database(config: Config) -> Path:
    return home(config) / "state.db"


def sessions(config: Config) -> Iterator[Session]:
    return iter(sessions_in(database(config)))


def locate(config: Config, session_id: str, transcript: str) -> Session | None:
    return next(iter(sessions_in(database(config), session_id)), None) if session_id else None


def sessions_in_file(path: Path) -> list[Session] | None:
    return sessions_in(path) if has_table(path, "messages") else None


def sessions_in(path: Path, only: str = "") -> list[Session]:
    """Return the sessions in a database, or only the one with this id."""
    if not path.is_file():
        return []
    with opened(path) as db:
        ending = "parent.end_reason" if "end_reason" in db.columns("sessions") else "NULL"
        rows = db.rows(
            f"""SELECT s.*, m.id AS last, m.timestamp AS modified, {ending} AS parent_ended
            FROM (SELECT {db.pick("sessions", "id source user_id parent_session_id started_at")} FROM sessions) s
            LEFT JOIN messages m ON m.id = (SELECT max(id) FROM messages WHERE session_id = s.id)
            LEFT JOIN sessions parent ON parent.id = s.parent_session_id {"WHERE s.id = ?" if only else ""}""",
            *([only] if only else []),
        )
    return [_session(path, row) for row in rows]


def _session(path: Path, row: Record) -> Session:
    # A session also has a parent when it carries on from one that the person compressed, branched or reset.
    delegated = row["parent_session_id"] and row["parent_ended"] not in ("compression", "branched", "session_reset")
    modified, subagent = seconds(row["modified"] or row["started_at"]), bool(delegated or row["source"] in UNATTENDED)
    guest = bool(row["user_id"]) or row["source"] not in (None, "cli", "tui", "desktop", "acp", *UNATTENDED)
    return Session("hermes", str(row["id"]), path, modified, str(row["last"]), subagent, guest)


def read(session: Session, cursor: int = 0) -> Reading:
    def steps(reading: Reading) -> Iterator[Step]:
        with opened(session.path) as db:
            reading.directory = text_of(db.one("sessions", "id", session.id).get("cwd"))
            calls: dict[str, tuple[str, str]] | None = None
            for row in db.stream("messages", db.pick("messages", COLUMNS), session.id, reading.cursor):
                if calls is None:
                    calls = _calls(_last_calls(db, session.id, row["after"]))
                calls = _calls(row["tool_calls"]) or calls
                if row["role"] not in ("user", "assistant", "tool", "system", "session_meta"):
                    reading.skipped += 1
                undone = row["active"] == 0 and not row["compacted"]
                yield row["after"], [] if undone else _items(row, calls, session)
            yield max(reading.cursor, 0), ()

    return Reading(steps, cursor)


def _last_calls(db: Database, session: str, before: int) -> object:
    """Return the tool calls of the last message before a cursor that made any."""
    sql = "SELECT tool_calls FROM messages WHERE session_id = ? AND id < ? AND tool_calls != '' ORDER BY id DESC"
    return next((row["tool_calls"] for row in db.rows(f"{sql} LIMIT 1", session, before)), None)


def _calls(column: object) -> dict[str, tuple[str, str]]:
    """Return the tool and command of each call in a message, by the call's id."""
    calls, found = decoded(column), {}
    for call in calls if isinstance(calls, list) else ():
        arguments = field(call, "function", "arguments")
        command = text_of(field(record_of(arguments) or arguments, "command"))
        found[text_of(field(call, "id"))] = text_of(field(call, "function", "name")), command
    return found


def _items(row: Record, calls: dict[str, tuple[str, str]], session: Session) -> list[Item]:
    """Return the prompt, reply or end of a tool call that a message holds, if any."""
    text, at = text_of(row["content"]), stamp(row["timestamp"])
    if text.startswith("\0json:"):
        text = text_of(decoded(text[6:]))
    if row["role"] == "tool":
        call_id = text_of(row["tool_call_id"])
        tool, command = calls.get(call_id, (text_of(row["tool_name"]), ""))
        ended = _outcome(text, command)
        return [Item(*ended, at, tool, command, call_id)] if ended else []
    if not text.strip() or text.lstrip().startswith(HOST_WRITTEN):
        return []
    if row["role"] == "user" and not session.subagent:
        return [Item("prompt", text, at)]
    return [Item("reply", text, at)] if row["role"] == "assistant" else []


def _outcome(text: str, command: str) -> tuple[str, str] | None:
    """Return how a tool call ended, as an item's kind and text, or None if it was interrupted."""
    result = record_of(text) or record_of(text.partition("\n\n")[0])  # the host may append advice
    if result is None:
        return None if text.startswith(("[Tool execution cancelled", "[Tool execution skipped")) else ("success", text)
    code, error = result.get("exit_code"), text_of(result.get("error"))
    output = "\n".join(filter(None, (text_of(result.get("output")), error)))
    if error.startswith("BLOCKED") and "denied" in error and "user" in error.lower():
        return "rejection", ""
    if code == 130 or result.get("status") == "interrupted":
        return None
    if code and not found_nothing(command, code, output):
        return "failure", f"Exit code {code}\n{output}"
    if error or result.get("success") is False:
        return "failure", output or text
    return "success", output if "output" in result else text


HOST = Host(
    "hermes",
    "Hermes",
    home=home,
    parse=protocol.parse,
    render=protocol.render,
    sessions=sessions,
    locate=locate,
    sessions_in_file=sessions_in_file,
    read=read,
    own_memory_switch=own_memory_switch,
    saver="the tool `zmem_add`",
    usage=BY_TOOL,
    embedded=True,
)
