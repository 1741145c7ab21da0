"""Each host's history in a scratch home. The transcripts are real; the databases follow the documented schemas."""

import json
import sqlite3
import time
from contextlib import closing

from support.parts import ROOT

SAMPLES = ROOT / "tests" / "samples" / "transcripts"
CODEX_ID = "01a2abca-20c9-7c50-ba1b-3c10d4e1af73"
GEMINI_ID = "bb91d990-bb0a-4c96-b1c2-834b2a7aa13a"
PLACES = {
    "claude-session": ".claude/projects/shop/one.jsonl",
    "claude-subagent": ".claude/projects/shop/one/subagents/agent-a3.jsonl",
    "codex-session": f".codex/sessions/2026/12/25/rollout-2026-12-25T06-01-20-{CODEX_ID}.jsonl",
    "codex-subagent": ".codex/sessions/2026/12/25/rollout-2026-12-25T06-01-22-child.jsonl",
}
ERROR = "ls: cannot access 'missing-dir': No such file or directory"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def typed(machine, *prompts, name="typed", cwd=None, **fields):
    records = [{"type": "user", "cwd": str(cwd or machine.cwd), "message": {"content": text}} for text in prompts]
    lines = "".join(json.dumps(record | fields) + "\n" for record in records)
    return write(machine.home / f".claude/projects/shop/{name}.jsonl", lines)


def insert(path, table, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = OFF")
        columns = ", ".join(dict.fromkeys(name for row in rows for name in row))
        key = "id INTEGER PRIMARY KEY, " if table == "messages" else ""
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({key}{columns})")
        for row in rows:
            values = [json.dumps(value) if isinstance(value, (dict, list)) else value for value in row.values()]
            db.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({','.join('?' * len(row))})", values)


def zcode_part(message, **data):
    return {"session_id": "z", "message_id": message, "time_created": time.time() * 1000, "data": data}


def zcode_call(id, command, **state):
    return zcode_part("a", type="tool", tool="Bash", callID=id, state={"input": {"command": command}, **state})


def zcode(machine):
    path = machine.home / ".zcode/cli/db/db.sqlite"
    insert(path, "session", {"id": "z", "directory": str(machine.cwd), "time_updated": time.time() * 1000})
    insert(
        path,
        "message",
        {"id": "u", "data": {"role": "user", "semantics": {"kind": "user_prompt"}}},
        {"id": "r", "data": {"role": "user", "semantics": {"kind": "system_reminder"}}},
        {"id": "a", "data": {"role": "assistant"}},
    )
    insert(
        path,
        "part",
        zcode_part("u", type="text", text="no, use tabs in Makefiles"),
        zcode_part("r", type="text", text="no, use what was injected"),
        zcode_call("c1", "ls missing-dir", status="completed", output=ERROR),
        zcode_call("c2", "sleep 20", status="error", error="aborted"),
        zcode_part("a", type="text", text="Done."),
    )
    insert(
        path,
        "tool_usage",
        {"session_id": "z", "tool_call_id": "c1", "status": "completed", "exit_code": 2},
        {"session_id": "z", "tool_call_id": "c2", "status": "cancelled"},
    )
    return path


def gemini(machine):
    folder = machine.home / ".gemini/tmp/shop"
    write(folder / ".project_root", str(machine.cwd))
    return write(folder / "chats/session-one.jsonl", (SAMPLES / "gemini-session.jsonl").read_text("utf-8"))


def opencode(machine):
    def part(message, **data):
        return zcode_part(message, **data) | {"session_id": "o"}

    def bash(id, command, status, **state):
        return part(
            "a", type="tool", tool="bash", callID=id, state={"status": status, "input": {"command": command}} | state
        )

    path = machine.home / ".local/share/opencode/opencode.db"
    insert(path, "session", {"id": "o", "directory": str(machine.cwd), "time_updated": time.time() * 1000})
    insert(path, "session_share", {"session_id": "o"})
    insert(path, "message", {"id": "u", "data": {"role": "user"}}, {"id": "a", "data": {"role": "assistant"}})
    injected = "\n\n<hook_context>\nno, use what was injected\n</hook_context>"
    refusal = "The user rejected permission to use this specific tool call with the following feedback: use make clean"
    insert(
        path,
        "part",
        part("u", type="text", text="no, use bun here"),
        part("u", type="text", text="no, use what was injected", synthetic=True),
        bash("c1", "ls missing-dir", "completed", output=ERROR + injected, metadata={"exit": 2}),
        bash("c2", "sleep 20", "error", error="Tool execution aborted", metadata={"interrupted": True}),
        bash("c3", "grep nothing README.md", "completed", output="(no output)", metadata={"exit": 1}),
        bash("c4", "rm -r build", "error", error=refusal),
        part("a", type="text", text="Done."),
    )
    return path


def hermes(machine):
    path, cwd = machine.home / ".hermes/state.db", str(machine.cwd)
    insert(
        path,
        "sessions",
        {"id": "h", "source": "cli", "cwd": cwd, "parent_session_id": None},
        {"id": "guest", "source": "telegram", "cwd": cwd},
    )
    calls = [
        {"id": id, "function": {"name": "terminal", "arguments": json.dumps({"command": command})}}
        for id, command in (("c1", "ls missing-dir"), ("c2", "sleep 20"))
    ]
    rows = [
        {"role": "user", "content": '\0json:[{"text": "no, use uv here"}]', "api_content": "no, use what was injected"},
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "c1", "content": {"output": ERROR, "exit_code": 2, "error": None}},
        {"role": "tool", "tool_call_id": "c2", "content": {"output": "", "exit_code": 130}},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "no, use a stranger's rule", "session_id": "guest"},
    ]
    insert(path, "messages", *({"session_id": "h", "timestamp": time.time()} | row for row in rows))
    return path


def all_hosts(machine):
    for name, place in PLACES.items():
        text = (SAMPLES / f"{name}.jsonl").read_text("utf-8")
        write(machine.home / place, text.replace("/home/dev/proj", machine.cwd.as_posix()))
    zcode(machine)
    hermes(machine)
    machine.env["HERMES_HOME"] = str(machine.home / ".hermes")
    return machine
