"""Fuzz zmem's readers with atheris: `python benchmarks/fuzz.py TARGET [SECONDS [SEED_FILE ...]]`.

The targets are hooks, transcripts, databases, jsonl, markdown, remotes and query. atheris is not among the development
tools; install it yourself. All runs in this process and a scratch home; nothing may start a program or open a socket.
A fault is any exception but ZmemError, or an input that takes over two seconds. Each kind is printed once with its
input, and makes the exit code 1.
"""

import json
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import atheris

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
with atheris.instrument_imports(include=["zmem"]):
    from zmem.system import daemon_client

    daemon_client.spawn = lambda *args, **options: None  # before the hooks import it

    from zmem.episodes import finding
    from zmem.episodes.importing import import_history
    from zmem.episodes.periods import period_of
    from zmem.hooks import boundary, tool_call  # noqa: F401
    from zmem.hosts import catalog, hermes, zcode
    from zmem.hosts.common.protocol import VERBS
    from zmem.model.error_lines import error_lines
    from zmem.model.errors import ZmemError
    from zmem.model.json_values import decoded, record_of
    from zmem.model.shell import read_command
    from zmem.model.text import encodable
    from zmem.session import prompt, start, stop, subagent, tool_use  # noqa: F401
    from zmem.sources.records.catalog import Catalog
    from zmem.store.store import open_store
    from zmem.system.config import Config
    from zmem.system.project import find_project
    from zmem.tools.definitions import TOOLS
    from zmem.transfer import importing, ingest, jsonl

SAMPLES = ROOT / "tests/samples"
HOME = Path(tempfile.mkdtemp(prefix="zmem-fuzz-")).resolve()
REPO, FILE = HOME / "shop", HOME / "input.jsonl"
ENV = {"HOME": str(HOME), "ZMEM_DAEMON": "0", "ZMEM_HISTORY_IMPORT": "0"}
ODD = (None, True, 0, -1, 1 << 70, 1e999, "", "\0", "\ud800", "x" * 300, "~x", "\u0130\u017f\xb2", [], {}, [[]], [{}])
PATHS = ("cwd", "transcript_path", "agent_transcript_path", "file_path", "notebook_path", "path")
RECORD = b"""---\nid: a\ndate: 2026-01-02\nstatus: accepted\nsignal: user\ncues: ["x", 'y']\nfiles:\n  - src/*.py
supersedes: 0001\nreason: >\n  slow\nprovenance: "a"\nsuperseded_by: b\n---\n# Decision\nUse `uv` <!-- c -->\n"""
ADR = b"# 1. Use queues\n\nDate: 2020-01-01\n\n## Status\n\nSuperseded by [2](0002-a.md)\n\n## Decision\n\nWe do.\n"
NOTES = b"Rules\n===\n**Never**\n- [2026-01] push to main\n1. run:\n```\nmake\n```\n<private>x</private>\n"
REMOTES = ("git@github.com:a/b.git", "https://u:p/w@a.visualstudio.com:8/b?c", "ssh://[::1]/git/a/b", '"file:///a"')
QUERIES = (
    'why did "uv sync" fail on 7 May 2023? C++ src/a_b.py NEAR(a*) \u6570\u636e\u5e93',
    "this week, a day ago, in may",
    "cd a && X=1 uv run pytest -q 'a b' 2>&1 | tail -3 || true",
    "\x1b[31merror: token=a1B2c3D4e5\nMay 3, 2024 2024-01",
)
TABLES = {}  # each with its columns, from the seeds
faults = set()


def confined(value, key=""):
    """Return a payload with its paths rewritten to lie in the scratch home."""
    if isinstance(value, dict):
        return {name: confined(each, name) for name, each in value.items()}
    return f"{REPO}/{str(value).replace('..', '')}" if key in PATHS and value else value


def fuzz_hooks(data):
    payload = record_of(data)
    verb, host = (str((payload or {}).get(key)) for key in ("verb", "host"))
    boundary.run([verb, host], json.dumps(confined(payload)).encode() if payload else data, ENV, REPO)


def fuzz_transcripts(data):
    FILE.write_bytes(data)
    for found in finding.in_file(FILE):
        for cursor in (0, -len(data) // 2):
            list(catalog.host_named(found.host).read(found, cursor))
        payload = {"session_id": str(random.random()), "transcript_path": str(FILE)}
        boundary.run(["reflect", found.host], json.dumps(payload).encode(), ENV, REPO, store)


def fuzz_databases(data):
    """Read a host's database. Each line of the data is one of its rows, and names its table."""
    rows = list(filter(None, map(record_of, data.split(b"\n"))))
    host = "hermes" if any(row.get("table") == "messages" for row in rows) else "zcode"
    path = {"hermes": hermes, "zcode": zcode}[host].database(store.config)
    for folder in (path.parent, store.config.data / "episodes"):
        shutil.rmtree(folder, ignore_errors=True)
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        for table, columns in TABLES.items():
            own = [row for row in rows if row.get("table") == table]
            names = [name for name in columns if any(name in row for row in own)]  # versions differ in their columns
            if names:
                db.execute(f"CREATE TABLE {table} ({', '.join(names)})")
                values = [[cell(row.get(name)) for name in names] for row in own]
                db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(names))})", values)
    for found in finding.in_file(path) if path.stat().st_size else ():
        for cursor in (0, 2, -4_000):
            list(catalog.host_named(host).read(found, cursor))
        boundary.run(["reflect", host], json.dumps({"session_id": found.id}).encode(), ENV, REPO, store)
    import_history(store, [host])


def cell(value):
    """Return a JSON value as SQLite can store it."""
    if isinstance(value, (dict, list)):
        return json.dumps(value)
    if isinstance(value, str):
        return value if encodable(value) == value else value.encode(errors="surrogatepass")
    return float(value) if isinstance(value, int) and abs(value) >= 1 << 63 else value


def host_rows(write):
    """Yield the rows of the database that one of the tests' functions writes."""
    with closing(sqlite3.connect(write(SimpleNamespace(home=HOME / "seeds", cwd=REPO)))) as db:
        db.row_factory = sqlite3.Row
        for (table,) in db.execute("SELECT name FROM sqlite_master").fetchall():
            for row in db.execute(f"SELECT * FROM {table}"):
                TABLES[table] = row.keys()
                yield {"table": table} | {name: decoded(row[name]) or row[name] for name in TABLES[table]}


def fuzz_jsonl(data):
    FILE.write_bytes(data.replace(b"00000000", b"%08x" % random.getrandbits(32)))  # a known id would be skipped
    ingest.ingest(store, FILE, tombstones=True)
    for memory in store.list(limit=1):
        jsonl.line_of(memory).encode()


def fuzz_markdown(data):
    path = REPO / "docs/decisions/0002-a.md"
    path.write_bytes(data)
    records = Catalog(REPO)
    json.dumps([records.findings(), records.memories("records:a")], ensure_ascii=False).encode()
    importing.propose(store, [path], None, "user")


def fuzz_remotes(data):
    (REPO / ".git/config").write_bytes(data)
    project = find_project(REPO)
    "".join((project.namespace, *project.other_names)).encode()
    project.resolve(data.decode(errors="replace").rpartition("= ")[2])


def fuzz_query(data):
    text = data.decode(errors="surrogateescape")
    command = read_command(text)
    command.covers(command), command.checks, command.only_asks, command.shown, period_of(text), error_lines(text)
    store.recall(text)


def seeds(target):
    """Return the valid inputs that a target starts from."""
    if target == "hooks":
        payloads = [json.loads(path.read_bytes()) for path in sorted(SAMPLES.glob("claude-code/*"))]
        given = {"content": "Use uv", "query": "uv", "id": known.id, "cues": ["a"], "limit": 3, "signal": "user"}
        calls = [{"verb": "tool", "tool": name, "arguments": given, "namespace": "a", "guest": 0} for name in TOOLS]
        for verb, (event, *_) in VERBS.items():
            calls += [each | {"verb": verb} for each in payloads if each["hook_event_name"] == event]
        places = {"cwd": "", "transcript_path": "session.jsonl"}
        return [json.dumps(call | places | {"host": host}).encode() for call in calls for host in catalog.NAMES]
    if target == "databases":
        from support import histories

        return ["\n".join(map(json.dumps, host_rows(write))).encode() for write in (histories.hermes, histories.zcode)]
    if target == "transcripts":
        lines = [line for path in SAMPLES.glob("transcripts/*") for line in path.read_bytes().splitlines(True)]
        return [b"".join(lines[at : at + 3]) for at in range(0, len(lines), 2)]
    return {
        "jsonl": [jsonl.line_of(known._replace(id="00000000" + known.id[8:], provenance='{"a": "b"}')).encode()],
        "markdown": [RECORD, ADR, NOTES],
        "remotes": [f'[remote "origin"]\n\turl = {url}\n'.encode() for url in REMOTES],
        "query": [text.encode() for text in QUERIES],
    }[target]


def changed(value, rng):
    """Return a JSON value with one random part replaced."""
    if isinstance(value, (dict, list)) and value and rng.random() < 0.93:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = changed(value[key], rng)
        return value
    if isinstance(value, str) and rng.random() < 0.6:
        raw = value.encode(errors="replace")
        return atheris.Mutate(raw, len(raw) + 50).decode(errors="surrogateescape")
    return json.loads(json.dumps(rng.choice(ODD)))


def mutate(data, size, seed):
    """Return a changed input. Changed bytes are seldom still JSON, so mostly one value is changed."""
    rng, lines = random.Random(seed), data.split(b"\n")
    at = rng.randrange(len(lines))
    if (record := record_of(lines[at])) and rng.random() < 0.85:
        lines[at] = json.dumps(changed(record, rng)).encode()
        return b"\n".join(lines)[:size]
    return atheris.Mutate(data, size)


def guard(event, arguments):
    """Fail if a reader starts a program or opens a socket."""
    if event in ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "socket.connect", "socket.getaddrinfo"):
        raise AssertionError(f"a reader reached {event}")


def reraise(path, doing, error):
    raise error


def report(kind, data):
    if kind not in faults:
        faults.add(kind)
        print(f"FAULT {kind}\n  {data!r}", flush=True)


def attempt(data):
    """Run the target on one input, report any fault, and exit once the time is up."""
    global runs
    began, runs = time.monotonic(), runs + 1
    try:
        with suppress(ZmemError):
            globals()[f"fuzz_{target}"](data)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f"{Path(frame.filename).name}:{frame.name}" for frame in frames if str(ROOT) in frame.filename]
        report(f"{type(error).__name__} in {' > '.join(own[-3:])}", data)
    if time.monotonic() - began > 2:
        report("slow", data)
    if began - started > seconds:  # libFuzzer would exit without cleaning up
        print(f"{target}: {runs:,} executions in {seconds} s, {len(faults)} kinds of fault", flush=True)
        shutil.rmtree(HOME)
        os._exit(bool(faults))


if __name__ == "__main__":
    target = "".join(sys.argv[1:2])
    if f"fuzz_{target}" not in globals():
        HOME.rmdir()
        sys.exit(__doc__)
    seconds, runs, corpus = int([*sys.argv, 120][2]), 0, HOME / "corpus"
    for folder in (corpus, REPO / ".git", REPO / "docs/decisions"):
        folder.mkdir(parents=True)
    (REPO / ".git/HEAD").touch()
    (REPO / "docs/decisions/0001-b.md").write_bytes(ADR)
    shutil.copy(SAMPLES / "transcripts/codex-session.jsonl", REPO / "session.jsonl")
    os.environ["HOME"], boundary.log_error = str(HOME), reraise
    sys.addaudithook(guard)
    with closing(open_store(Config(ENV), REPO, resident=True, embed=False, warn=lambda message: None)) as store:
        known = store.add("Run uv sync before pytest", signal="user", cues=["tests fail"], files=["src/*.py"])
        for number, seed in enumerate([*seeds(target), *(Path(name).read_bytes() for name in sys.argv[3:])]):
            (corpus / str(number)).write_bytes(seed)
        options = ["-max_len=8192", "-timeout=30", "-verbosity=0", f"-artifact_prefix={HOME}/"]
        atheris.Setup([sys.argv[0], str(corpus), *options], attempt, custom_mutator=mutate)
        started = time.monotonic()
        atheris.Fuzz()
