"""What fuzz.py runs: each of zmem's readers in a scratch home, with the valid inputs that it starts from."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from text_readers import ADR, NOTES, READERS, RECORDS

from support import histories
from zmem.episodes import finding
from zmem.episodes.importing import import_history
from zmem.episodes.periods import period_of
from zmem.hooks import boundary
from zmem.hosts import catalog, hermes, opencode, zcode
from zmem.hosts.common.protocol import VERBS
from zmem.model.json_values import decoded, record_of
from zmem.model.text import encodable
from zmem.sources.records.catalog import Catalog
from zmem.store.store import open_store
from zmem.system.config import Config
from zmem.system.project import find_project
from zmem.tools.definitions import TOOLS
from zmem.transfer import importing, ingest, jsonl

SAMPLES = Path(__file__).resolve().parents[1] / "tests/samples"
PATH_FIELDS = ("cwd", "path", "paths", "dir", "directory", "roots")  # the endings of the fields that hold a path
DATABASES = {"hermes": hermes.database, "opencode": opencode.database, "zcode": zcode.database}
REMOTES = ("git@github.com:a/b.git", "https://u:p/w@a.visualstudio.com:8/b?c", "ssh://[::1]/git/a/b", '"file:///a"')
QUERIES = (
    'why did "uv sync" fail on 7 May 2023? C++ src/a_b.py NEAR(a*) \u6570\u636e\u5e93',
    "this week, a day ago, in may",
    "token=a1B2c3D4e5\nMay 3, 2024 2024-01",
)
CURSOR_LINES = (
    {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>no, use bun</user_query>"}]}},
    {"role": "assistant", "message": {"content": [{"type": "text", "text": "Done. Next: the tests."}]}},
)
PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n+b\n*** End Patch"
COMMAND = {"command": "cd src && pytest -q"}
# What each host's tool calls have in place of Claude Code's fields.
TOOL_CALLS = {
    "claude": [
        {"tool_name": "Edit", "tool_input": {"file_path": "src/a.py"}},
        {"tool_name": "TodoWrite", "tool_input": {"todos": [{"content": "Fix a", "status": "pending"}]}},
    ],
    "codex": [{"tool_name": "apply_patch", "tool_input": {"command": PATCH}}],
    "copilot": [
        {"toolName": "bash", "toolArgs": COMMAND, "toolResult": {"textResultForLlm": "error\n<a with exit code 1>"}},
        {"toolName": "apply_patch", "toolArgs": PATCH, "parentAgentId": "a", "agentId": "b"},
    ],
    "cursor": [
        {"tool_name": "Shell", "tool_input": COMMAND, "tool_output": '{"exitCode": 1, "output": "error: a"}'},
        {"tool_name": "MCP:add", "tool_input": "{}", "workspace_roots": ["."], "conversation_id": "a"},
    ],
    "gemini": [
        {
            "tool_name": "run_shell_command",
            "tool_input": COMMAND,
            "tool_response": {"llmContent": "Output: a\nSignal: 1"},
        }
    ],
    "opencode": [
        {"tool_name": "bash", "tool_input": COMMAND, "tool_response": {"exit": 1, "output": "error: a"}},
        {"tool_name": "apply_patch", "tool_input": {"patchText": PATCH}},
    ],
}


def as_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def cell(value):
    """Return a JSON value as SQLite can store it."""
    if isinstance(value, (dict, list)):
        return json.dumps(value)
    if isinstance(value, str):
        return value if encodable(value) == value else value.encode(errors="surrogatepass")
    return float(value) if isinstance(value, int) and abs(value) >= 1 << 63 else value


def read_text(read, data):
    read(data.decode(errors="replace"))


class Targets:
    """A scratch home with one repository and a store, and the readers that need them."""

    def __init__(self, home):
        self.home, self.repo = home, home / "shop"
        self.env = {"HOME": str(home), "ZMEM_DAEMON": "0", "ZMEM_HISTORY_IMPORT": "0"}
        for folder in (".git", "docs/decisions"):
            (self.repo / folder).mkdir(parents=True)
        (self.repo / ".git/HEAD").touch()
        (self.repo / "docs/decisions/0001-b.md").write_text(ADR)
        for path in SAMPLES.glob("transcripts/*-session.jsonl"):
            shutil.copy(path, self.repo)
        self.store = open_store(Config(self.env), self.repo, resident=True, embed=False, warn=lambda message: None)
        self.known = self.store.add(
            "Run uv sync before pytest", signal="user", cues=["tests fail"], files=["src/*.py"], commands=["pytest"]
        )
        self.columns = {}  # of each host's tables, from the seeds

    def by_name(self):
        """Return each target's function, which takes bytes, and the function that returns its seeds."""
        targets = {
            name: (partial(read_text, read), partial(map, str.encode, seeds)) for name, (read, seeds) in READERS.items()
        }
        return targets | {
            "hooks": (self.hooks, self.hook_seeds),
            "transcripts": (self.transcripts, self.transcript_seeds),
            "databases": (self.databases, self.database_seeds),
            "jsonl": (self.export, self.export_seeds),
            "markdown": (self.markdown, partial(map, str.encode, [*RECORDS, *NOTES])),
            "remotes": (self.remotes, lambda: [f'[remote "origin"]\n\turl = {url}\n'.encode() for url in REMOTES]),
            "query": (self.query, partial(map, str.encode, QUERIES)),
        }

    def confined(self, value, key=""):
        """Return a payload with its paths rewritten to lie in the scratch home."""
        if isinstance(value, dict):
            return {name: self.confined(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [self.confined(each, key) for each in value]
        if isinstance(value, str) and value and key.lower().endswith(PATH_FIELDS):
            return f"{self.repo}/{value.replace('..', '')}"
        return value

    def hooks(self, data):
        """Answer a payload that also names its verb and its host."""
        payload = record_of(data)
        verb, host = (str((payload or {}).get(key)) for key in ("verb", "host"))
        raw = json.dumps(self.confined(payload)).encode() if payload else data
        boundary.run([verb, host], raw, self.env, self.repo, self.store)

    def hook_seeds(self):
        samples = [json.loads(path.read_bytes()) for path in sorted(SAMPLES.glob("claude-code/*"))]
        given = {"content": "Use uv", "query": "uv", "id": self.known.id, "cues": ["a"], "limit": 3, "signal": "user"}
        calls = [{"verb": "tool", "host": "hermes", "tool": name, "arguments": given, "guest": 0} for name in TOOLS]
        for host in catalog.NAMES:
            common = {"host": host, "session_id": host, "cwd": "", "transcript_path": f"{host}-session.jsonl"}
            for verb, (event, _) in VERBS.items():
                payloads = [each for each in samples if each["hook_event_name"] == event]
                if verb in ("before-tool", "after-tool"):
                    payloads += TOOL_CALLS.get(host, [])
                calls += [each | common | {"verb": verb} for each in payloads]
        return [json.dumps(call).encode() for call in calls]

    def transcripts(self, data):
        """Read a transcript. Its content tells its host, except that Cursor's is known by its folder."""
        path = self.home / ("agent-transcripts" if data.startswith(b'{"role"') else "other") / "input.jsonl"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        for session in finding.in_file(path):
            self.read_session(
                session, -len(data) // 2, {"session_id": str(random.random()), "transcript_path": str(path)}
            )

    def transcript_seeds(self):
        seeds = [as_lines(CURSOR_LINES)]
        for path in SAMPLES.glob("transcripts/*"):
            first, *rest = path.read_bytes().splitlines(keepends=True)  # the first line tells the host
            seeds += [b"".join([first, *rest[at : at + 3]]) for at in range(0, len(rest), 2)]
        return seeds

    def read_session(self, session, cursor, payload):
        """Read a session whole and from a cursor, and then as the hook at the end of a turn does."""
        for start in (0, cursor):
            list(catalog.host_named(session.host).read(session, start))
        boundary.run(["reflect", session.host], json.dumps(payload).encode(), self.env, self.repo, self.store)

    def databases(self, data):
        """Read a host's database. Each line of the data is one of its rows, and names its host and its table."""
        rows = list(filter(None, map(record_of, data.split(b"\n"))))
        host = str(rows[0].get("host")) if rows else ""
        if host not in DATABASES:
            return
        path = DATABASES[host](self.store.config)
        for folder in (path.parent, self.store.config.data / "episodes"):
            shutil.rmtree(folder, ignore_errors=True)
        path.parent.mkdir(parents=True)
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            for table, columns in self.columns[host].items():
                own = [row for row in rows if row.get("table") == table]
                names = [name for name in columns if any(name in row for row in own)]  # versions differ in these
                if names:
                    db.execute(f"CREATE TABLE {table} ({', '.join(names)})")
                    values = [[cell(row.get(name)) for name in names] for row in own]
                    db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(names))})", values)
        for session in finding.in_file(path) if path.stat().st_size else ():
            self.read_session(session, -4_000, {"session_id": session.id})
        import_history(self.store, [host])

    def database_seeds(self):
        return [as_lines(self.rows_of(host)) for host in DATABASES]

    def rows_of(self, host):
        """Yield the rows of the database that the tests write for a host, and note its columns."""
        path = getattr(histories, host)(SimpleNamespace(home=self.home / "seeds", cwd=self.repo))
        with closing(sqlite3.connect(path)) as db:
            db.row_factory = sqlite3.Row
            for (table,) in db.execute("SELECT name FROM sqlite_master").fetchall():
                for row in map(dict, db.execute(f"SELECT * FROM {table}")):
                    self.columns.setdefault(host, {})[table] = list(row)
                    yield {"host": host, "table": table} | {name: decoded(each) or each for name, each in row.items()}

    def export(self, data):
        path = self.home / "input.jsonl"
        path.write_bytes(data.replace(b"00000000", b"%08x" % random.getrandbits(32)))  # a known id would be skipped
        ingest.ingest(self.store, path, tombstones=True)
        for memory in self.store.list(limit=1):
            jsonl.line_of(memory).encode()

    def export_seeds(self):
        return [jsonl.line_of(self.known._replace(id="00000000" + self.known.id[8:], provenance='{"a": "b"}')).encode()]

    def markdown(self, data):
        """Read a file as one of the repository's records, and as notes to import."""
        path = self.repo / "docs/decisions/0002-a.md"
        path.write_bytes(data)
        records = Catalog(self.repo)
        json.dumps([records.findings(), records.memories("records:a")], ensure_ascii=False).encode()
        importing.propose(self.store, [path], None, "user")

    def remotes(self, data):
        (self.repo / ".git/config").write_bytes(data)
        project = find_project(self.repo)
        "".join((project.namespace, *project.other_names)).encode()
        project.resolve(data.decode(errors="replace").rpartition("= ")[2])

    def query(self, data):
        text = data.decode(errors="surrogateescape")
        period_of(text)
        self.store.recall(text)
