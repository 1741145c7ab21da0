"""The stores here are built from the description of ZMem 0.8's schema 8."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from support.machine import SHOP
from support.parts import ROOT
from zmem.model.memory import new_id

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE memory (
    id TEXT PRIMARY KEY, namespace TEXT NOT NULL, type TEXT NOT NULL, content TEXT NOT NULL,
    tags TEXT NOT NULL DEFAULT '', source_ref TEXT NOT NULL DEFAULT '', source_hash TEXT NOT NULL DEFAULT '',
    confidence REAL NOT NULL DEFAULT 0.5, signal TEXT NOT NULL DEFAULT 'none', valid_from TEXT NOT NULL DEFAULT '',
    superseded_at TEXT, ingestion_ts TEXT NOT NULL, retrieval_count INTEGER NOT NULL DEFAULT 0, last_retrieved TEXT,
    surfaced_count INTEGER NOT NULL DEFAULT 0, last_surfaced TEXT, merged_from TEXT, content_norm TEXT,
    embedding BLOB, embedding_model TEXT DEFAULT '', embedded_at TEXT, consolidated_at TEXT,
    supersede_reason TEXT DEFAULT '');
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO meta VALUES ('schema_version', '8'), ('ns_migration_v5', '{"project:old": "project:github.com/acme/shop"}');
CREATE INDEX idx_memory_namespace ON memory (namespace);
CREATE VIRTUAL TABLE memory_fts USING fts5(content, tags, namespace, content='memory', tokenize='unicode61');
CREATE TRIGGER memory_ai AFTER INSERT ON memory BEGIN
    INSERT INTO memory_fts (rowid, content, tags, namespace) VALUES (new.rowid, new.content, new.tags, new.namespace);
END;
"""
# What sqlite-vec leaves in the file. Written by hand, so that a Python that cannot load it can run the test.
VEC0 = """
CREATE TABLE memory_vec_info (key TEXT PRIMARY KEY, value ANY);
CREATE TABLE memory_vec_chunks (chunk_id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER, validity BLOB, rowids BLOB);
CREATE TABLE memory_vec_rowids (rowid INTEGER PRIMARY KEY AUTOINCREMENT, id, chunk_id INTEGER, chunk_offset INTEGER);
CREATE TABLE memory_vec_vector_chunks00 (rowid PRIMARY KEY, vectors BLOB NOT NULL);
CREATE TABLE memory_vec_metadatachunks00 (rowid PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE memory_vec_metadatatext00 (rowid PRIMARY KEY, data TEXT);
INSERT INTO memory_vec_vector_chunks00 VALUES (1, zeroblob(1536));
PRAGMA writable_schema = ON;
INSERT INTO sqlite_master VALUES ('table', 'memory_vec', 'memory_vec', 0,
    'CREATE VIRTUAL TABLE memory_vec USING vec0(embedding float[384] distance_metric=cosine, memory_id TEXT)');
"""
KEEPER, ABSORBED = new_id(), new_id()
ROWS = [
    {"id": ABSORBED, "content": "Labels need libpango.", "superseded_at": "2025-02-01T00:00:00Z"}
    | {"supersede_reason": f"consolidated into {KEEPER}"},
    {"id": KEEPER, "content": "Labels need libpango and fontconfig.", "merged_from": ABSORBED, "retrieval_count": 4}
    | {"embedding": bytes(1536), "tags": "pdf, fonts"},
    {"id": new_id(), "content": "发布之前请先清理redis缓存", "confidence": 7, "namespace": "project:old"},
    {"id": new_id(), "content": ""},
]


def old_store(folder, vec0=False):
    (folder / "queue").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "store.sqlite", isolation_level=None)) as db:
        db.executescript(SCHEMA)
        for row in ROWS:
            row = {"namespace": SHOP, "type": "fact", "signal": "test", "ingestion_ts": "2025-01-01T00:00:00Z"} | row
            db.execute(f"INSERT INTO memory ({','.join(row)}) VALUES ({','.join('?' * len(row))})", [*row.values()])
        db.executescript(VEC0 if vec0 else "")
    item = {"schema_version": 1, "id": "ab" * 16, "message": "no, use httpx", "type": "auto", "patterns": "no,"}
    item |= {"confidence": 0.7, "decay_days": 90, "sentiment": "correction", "timestamp": "2025-01-01T00:00:00Z"}
    item |= {"session": "one", "namespace": SHOP, "host": "claude", "source": "live-capture"}
    (folder / "queue/project_cgithub.com_sacme_sshop.json").write_text(json.dumps([item]))
    (folder / "core.md").write_text("- Never force-push.\n")
    return folder / "store.sqlite"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_whole(machine):
    store = machine.store()
    assert [store.get(row["id"]).content for row in ROWS] == [row["content"] for row in ROWS]
    assert [memory.id for memory in store.history(KEEPER)] == [ABSORBED, KEEPER]
    assert store.state.retrievals()[KEEPER] == 4
    assert [(memory.id, memory.tags) for memory in store.recall("libpango")] == [(KEEPER, "pdf, fonts")]
    assert [memory.confidence for memory in store.recall("缓存")] == [1]
    assert [item["message"] for item in machine.json("queue-list")["items"]] == ["no, use httpx"]
    assert store.config.core.read_text() == "- Never force-push.\n"
    store.add("It can be written to.")
    with closing(sqlite3.connect(store.config.store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not db.execute("SELECT name FROM sqlite_master WHERE name GLOB 'memory_vec*'").fetchall()


@pytest.mark.parametrize("vec0", [False, True])
def test_a_store_opens_whole_where_it_is_after_a_snapshot(machine, vec0):
    old_store(machine.data, vec0)
    assert_whole(machine)
    (snapshot,) = machine.data.glob("backups/preupgrade-*")
    with closing(sqlite3.connect(snapshot)) as db:
        assert db.execute("SELECT count(*), count(embedding) FROM memory").fetchone() == (4, 1)


@pytest.mark.parametrize("vec0", [False, True])
def test_import_store_copies_it_in_and_leaves_the_source_alone(machine, tmp_path, vec0):
    source = old_store(tmp_path / "old", vec0)
    before = files_in(source.parent)
    script = ROOT / "skills/memory/scripts/import-store.py"
    machine.execute([sys.executable, str(script), "--source", str(source), "--dest-dir", str(machine.data)])
    assert files_in(source.parent) == before
    assert_whole(machine)


def test_import_store_takes_what_is_still_in_the_write_ahead_log(machine, tmp_path):
    source = old_store(tmp_path / "old")
    with closing(sqlite3.connect(source, isolation_level=None)) as db:
        db.execute("UPDATE memory SET content = 'Written last.' WHERE content = ''")
        machine.run("import-store", "--source", source)
    assert "Written last." in machine.contents()


def test_import_store_replaces_a_store_only_by_force_and_keeps_it(machine, tmp_path):
    source = old_store(tmp_path / "old")
    machine.add("Already here.")
    assert "--force" in machine.run("import-store", "--source", source, code=1).stderr
    with closing(sqlite3.connect(machine.json("import-store", "--source", source, "--force")["kept"])) as kept:
        assert kept.execute("SELECT content FROM memory").fetchall() == [("Already here.",)]
    assert "Already here." not in machine.contents()


def test_a_newer_schema_is_refused_unchanged(machine):
    with closing(sqlite3.connect(old_store(machine.data), isolation_level=None)) as db:
        db.execute("UPDATE meta SET value = '12' WHERE key = 'schema_version'")
    before = (machine.data / "store.sqlite").read_bytes()
    assert "schema 12" in machine.run("list", code=2).stderr
    assert (machine.data / "store.sqlite").read_bytes() == before


def test_a_store_opens_where_sqlite_forbids_editing_the_schema(machine, monkeypatch):
    def defensive(*args, **options):
        db = connect(*args, **options)
        db.set_authorizer(lambda _, name, *rest: sqlite3.SQLITE_IGNORE * (name == "writable_schema"))
        return db

    old_store(machine.data, vec0=True)
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", defensive)

    assert machine.store().get(KEEPER).content == "Labels need libpango and fontconfig."
    machine.run("backup")
    machine.run("purge", KEEPER, "--yes", "--scrub-backups")
