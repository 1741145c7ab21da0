"""Replacing, history, duplicates, and writers that race or die."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.parts import ROOT

CHANGED = [
    ("CI runs on Node 18.", "CI runs on Node 22.", "which node version in CI"),
    ("The dev Postgres listens on port 5432.", "The dev Postgres listens on port 5433.", "postgres port"),
    ("Always squash commits when merging.", "Never squash commits when merging.", "squash commits"),
    ("Use pnpm instead of yarn", "Use yarn instead of pnpm", "pnpm or yarn"),
]
FROM_CHECKOUT = {"PYTHONPATH": str(ROOT)}


def test_an_edit_is_found_at_once_and_the_old_text_only_in_history(cli):
    old = cli.add("Queue is RabbitMQ.", "--type", "fact", "--tags", "infra", "--cue", "send a job", signal="test")
    new = cli.json("edit", old[:8], "Queue is NATS.", "--reason", "moved")

    assert (new["type"], new["tags"], new["cues"], new["signal"]) == ("fact", "infra", ["send a job"], "test")
    assert cli.contents("search", "NATS") == ["Queue is NATS."]
    assert cli.contents("search", "RabbitMQ") == []
    assert "finds a match in history" in cli.run("search", "RabbitMQ").err
    assert cli.contents("search", "RabbitMQ", "--include-superseded") == ["Queue is RabbitMQ."]
    for id in (old, new["id"]):
        chain = [(row["id"], row["superseded_by"], row["supersede_reason"]) for row in cli.json("history", id)]
        assert chain == [(old, new["id"], "moved"), (new["id"], None, "")]
    assert "already superseded" in cli.error("add", "Queue is Kafka.", "--replaces", old, code=2)


def test_fields_change_in_place(cli):
    id = cli.add("Use uv", "--cue", "one")
    row = cli.json("edit", id, "--cue", "two", "--pin", "--global")
    assert (row["id"], row["cues"], row["pinned"], row["namespace"]) == (id, ["one", "two"], True, "user:global")
    row = cli.json("edit", id, "--clear-cues", "--unpin")
    assert (row["cues"], row["pinned"]) == ([], False)


def test_superseding_twice_keeps_the_first_reason_and_can_be_undone(cli):
    id = cli.add("Deploy with make ship")
    cli.run("supersede", id[:8], "--reason", "first")
    assert cli.json("supersede", id, "--reason", "second")["supersede_reason"] == "first"
    cli.run("supersede", id, "--undo")
    assert cli.contents("recall", "deploy") == ["Deploy with make ship"]


def test_undoing_a_replacement_leaves_one_version_live(cli):
    first = cli.add("Indent with tabs.")
    cli.add("Indent with two spaces.", "--replaces", cli.add("Indent with spaces.", "--replaces", first))
    cli.run("supersede", first, "--undo")
    assert cli.contents() == ["Indent with tabs."]
    assert len(cli.json("history", first)) == 3


def test_history_follows_the_links_within_one_second(cli, machine):
    row = {"namespace": "project:x", "type": "fact", "ingestion_ts": "2024-01-01T00:00:00Z"}
    new = row | {"id": "a" * 36, "content": "new"}
    old = row | {"id": "b" * 36, "content": "old", "superseded_at": row["ingestion_ts"], "superseded_by": new["id"]}
    file = machine.home / "rows.jsonl"
    file.write_text(f"{json.dumps(new)}\n{json.dumps(old)}\n")
    cli.run("ingest-jsonl", file)
    assert cli.contents("history", "aaaa") == ["old", "new"]


def test_as_of_reads_what_was_true_then(cli):
    old = cli.add("Queue is RabbitMQ.", "--valid-from", "2020-01-01")
    cli.add("Queue is NATS.", "--replaces", old, "--valid-from", "2023-01-01")
    past = {day: cli.contents("recall", "queue", "--as-of", day) for day in ("2019-12-31", "2022-12-31", "2023-01-01")}
    assert past == {"2019-12-31": [], "2022-12-31": ["Queue is RabbitMQ."], "2023-01-01": ["Queue is NATS."]}
    assert cli.json("get", old)["ingestion_ts"] > "2024"


@pytest.mark.parametrize("model", [False, True])
def test_a_changed_fact_is_never_swallowed(cli, machine, model):
    if model:
        machine.with_model()
    for old, new, query in CHANGED:
        id = cli.add(old)
        assert f"CONFLICT with {id[:8]}" in cli.run("add", new, "--signal", "user").out
        rows = cli.json("recall", query, "--limit", 2)
        assert [row["content"] for row in rows] == [new, old] and rows[0]["conflict"].startswith("newer")


def test_with_the_model_distinct_facts_and_rewordings_stay_and_are_named(cli, machine):
    machine.with_model()
    export = cli.add("Export timeout is 30 s.")
    reply = cli.run("add", "Import timeout is 30 s.", "--signal", "user").out
    assert ", embedded)" in reply and f"similar to {export[:8]}" in reply and "both are kept" in reply

    old = cli.add("Run the database migrations before starting the API server.")
    saved = cli.json("add", "Before the API server boots, apply the database migrations.", "--signal", "user")
    assert (saved["action"], [row["id"] for row in saved["similar"]]) == ("added", [old])
    assert len(cli.contents()) == 4


def test_the_same_text_is_one_memory_with_the_stronger_signal(cli):
    id = cli.add("Use uv", "--tags", "b", "--cue", "one")
    assert cli.add("Use uv", "--tags", "a", "--cue", "two", signal="test") == cli.add("use  uv.", signal="none") == id
    (row,) = cli.json("list")
    assert (row["content"], row["signal"], row["tags"], row["cues"]) == ("Use uv", "test", "a,b", ["one", "two"])


def test_a_rewording_wins_and_keeps_what_made_the_old_one_count(cli):
    old = cli.add("Run ruff before committing", "--type", "convention", "--cue", "commit this", "--pin")
    saved = cli.json("add", "run ruff before committing.", "--signal", "user")

    assert (saved["type"], saved["cues"], saved["pinned"]) == ("convention", ["commit this"], True)
    assert cli.contents() == ["run ruff before committing."]
    assert cli.contents("history", old) == ["Run ruff before committing", "run ruff before committing."]
    cli.run("supersede", old, "--undo")
    assert len(cli.contents()) == 2


def test_a_weaker_rewording_displaces_nothing(cli):
    old = cli.add("Run ruff before committing", signal="test")
    saved = cli.json("add", "run ruff before committing.", "--signal", "user")
    assert (saved["id"], saved["signal"]) == (old, "test")
    assert cli.contents() == ["Run ruff before committing"]


@pytest.mark.parametrize("statement", ["UPDATE memory SET", "INSERT INTO term", "COMMIT"])
def test_a_replacement_that_is_killed_midway_leaves_exactly_one_live(machine, store, statement):
    old = store.add("Indent with tabs.", signal="user")
    script = f"""
import os, sqlite3, zmem
connect, writing = sqlite3.connect, []
def trace(sql):
    if writing and sql.startswith({statement!r}):
        os._exit(9)
    if sql.startswith("INSERT INTO memory"):
        writing.append(sql)
def traced(*args, **options):
    db = connect(*args, **options)
    db.set_trace_callback(trace)
    return db
sqlite3.connect = traced
zmem.Store().add("Indent with spaces.", replaces={old.id!r})
"""
    machine.execute([sys.executable, "-c", script], code=9, env=FROM_CHECKOUT)
    assert store.list() == [old] == store.history(old.id)
    assert store.recall("spaces") == []


def test_eight_writers_at_once_lose_nothing(machine):
    script = "import os, zmem\nstore = zmem.Store()\nfor n in range(25): store.add(f'port {os.getpid()}{n:02}')"
    env = machine.env | FROM_CHECKOUT
    writers = [subprocess.Popen([sys.executable, "-c", script], cwd=machine.cwd, env=env) for _ in range(8)]
    assert [writer.wait(120) for writer in writers] == [0] * 8
    assert len(machine.store().list(limit=500)) == 200


def test_recall_answers_while_another_process_holds_the_write_lock(machine, store):
    store.add("Redis evicts keys", signal="user")
    with closing(sqlite3.connect(store.config.store, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert machine.contents("recall", "redis") == ["Redis evicts keys"]
