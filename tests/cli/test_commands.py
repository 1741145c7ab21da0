"""The everyday commands, and what ZMem 0.8's callers rely on."""

import json
import os
import re
import shlex

import pytest

from support.machine import SHOP
from zmem.cli.groups import MODULE_OF, find_command, full_help
from zmem.cli.main import parser_of
from zmem.setup.changing_settings import USUAL
from zmem.system.settings import SETTINGS

UUID = r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
RESULT_KEYS = {
    "id",
    "namespace",
    "type",
    "content",
    "tags",
    "confidence",
    "signal",
    "source_ref",
    "valid_from",
    "stale",
}
COLUMNS = {
    "id",
    "namespace",
    "type",
    "content",
    "tags",
    "source_ref",
    "source_hash",
    "confidence",
    "signal",
    "valid_from",
    "superseded_at",
    "ingestion_ts",
    "retrieval_count",
    "last_retrieved",
    "surfaced_count",
    "last_surfaced",
    "merged_from",
    "embedding_model",
    "supersede_reason",
}


def test_every_command_is_listed_and_has_an_example_that_parses():
    for name in MODULE_OF:
        example = find_command(name).example
        assert re.search(rf"(?m)^  {name} +\w", full_help()), name
        assert example in parser_of(name).format_help()
        assert parser_of(name).parse_intermixed_args([*shlex.split(example)[2:], "--json"]).json


def test_the_flags_and_lines_of_zmem_08_still_work(cli, machine):
    path = machine.data / "store.sqlite"
    assert cli.run("init").out == f"[zmem] store ready at {path}\n"
    assert cli.run("path").out == f"{path}\n"
    add = ("add", "--namespace", "project:x", "--type", "fact", "--content", "Redis evicts", "--tags", "a, b")
    line = cli.run(*add, "--signal", "lint", "--source-ref", "session:1", "--capture-mode", "manual").out
    id = re.fullmatch(rf"\[zmem] added memory ({UUID}) \(ns=project:x, type=fact, signal=lint, conf=0.85\)\n", line)[1]
    assert cli.run(*add).out.startswith(f"[zmem] dedup: existing memory {id} refreshed (similarity=1.000, ")

    block = f"--- [{id}] (conf=0.85, signal=lint, ns=project:x, type=fact)\n    Redis evicts\n    tags: a, b\n"
    block += "    checked: claimed\n"
    assert cli.run("recall", "--query", "redis").out == block
    assert cli.run("search", "--text", "red", "--no-bump").out == block
    assert cli.run("recent", "--namespace", "project:x").out == block
    row = json.loads(cli.run("get", "--id", id).out)
    assert row.keys() >= COLUMNS and (row["retrieval_count"], row["surfaced_count"]) == (2, 1)
    assert cli.json("recall", "--query", "redis")[0].keys() >= RESULT_KEYS | {"_score"}
    assert cli.json("recent")[0].keys() & (RESULT_KEYS | {"_score"}) == RESULT_KEYS
    assert cli.run("list").out == f"[{id}] live ns=project:x type=fact conf=0.85 sig=lint :: Redis evicts\n"
    assert cli.run("rebuild-fts").out == "[zmem] FTS5 index rebuilt\n"
    assert cli.contents("search", "redis") == ["Redis evicts"]

    assert cli.run("supersede", "--id", id, "--reason", "gone").out == f"[zmem] superseded {id}: gone\n"
    assert "] SUPERSEDED ns=" in cli.run("list", "--include-superseded").out
    assert "total=1 live=0 superseded=1" in cli.run("stats").out
    assert cli.run("list").out == "[zmem] (no memories)\n"
    assert cli.run("recent").out == "[zmem] no recent memories.\n"
    assert cli.run("recall", "--query", "redis").out == "[zmem] no matching memories found.\n"
    assert cli.run("reembed").out == "[zmem] embedded 0 memories\n"


def test_global_results_follow_the_projects_own_and_have_their_own_limit(cli):
    for text in ("Docker needs BuildKit", "Docker images are signed"):
        cli.add(text)
    cli.add("I dislike Docker Desktop", "--global")
    cli.add("Docker is banned", "--namespace", "project:other")

    rows = cli.json("recall", "docker", "--namespace", SHOP, "--limit", 1, "--include-global")
    assert [row["namespace"] for row in rows] == [SHOP, "user:global"]
    assert len(cli.json("recall", "docker")) == 4


def test_each_signal_has_its_confidence(cli):
    expected = {"test": 0.9, "compile": 0.9, "lint": 0.85, "reviewer": 0.6, "user": 0.6, "none": 0.2}
    assert {name: cli.json("add", f"by {name}", "--signal", name)["confidence"] for name in expected} == expected


def test_content_alone_is_enough_and_the_reply_says_what_it_lacks(cli):
    done = cli.run("add", "Staging is slow")
    assert f"ns={SHOP}" in done.out
    assert "will not be injected" in done.err and "--cue" in done.err
    assert cli.contents("search", "staging") == ["Staging is slow"]
    missed = cli.run("recall", "staging")
    assert "no matching" in missed.out and "`zmem search` finds" in missed.err

    cli.run(*re.search(r"zmem (edit \w+ --signal user)", done.err)[1].split())
    assert cli.contents("recall", "staging") == ["Staging is slow"]


@pytest.mark.parametrize("command", [("list",), ("search", "cache")])
def test_filters(cli, command):
    cli.add("The cache is Redis", "--type", "fact", "--tag", "infra", "--tag", "db, Speed", signal="test")
    cli.add("Warm the cache first", "--tags", "infrastructure")
    for flags in (("--type", "fact"), ("--tag", "infra"), ("--tag", "speed"), ("--signal", "test")):
        assert cli.contents(*command, *flags) == ["The cache is Redis"]


def test_search_reads_words_as_people_vary_them(cli):
    cases = {
        "Run the tests with tox": ["testing"],
        "Deploys go through Argo": ["deployed"],
        "getUserById": ["get_user_by_id"],
        "retry_backoff_ms": ["retryBackoffMs"],
        "HTTPClientFactory": ["client factory"],
        "ışık modu": ["IŞIK"],
        "Größe": ["GRÖSSE"],
        "C++": ["c++"],
        ".NET": [".net"],
        "发布之前请先清理redis缓存": ["缓存", "redis"],
    }
    for text in (*cases, "The network is flaky"):
        cli.add(text)
    for text, queries in cases.items():
        for query in queries:
            assert cli.contents("search", query) == [text], query


def test_cues_find_a_memory_and_survive_an_export(cli, machine, new_machine):
    old = cli.add("Use npm")
    cli.add("Use pnpm", "--cue", "install a dependency", "--replaces", old)
    cli.add("Use pnpm.", "--namespace", "project:x")
    file = machine.home / "out.jsonl"
    assert cli.json("export-jsonl", "--include-superseded", "--out", file)["rows"] == 3

    other = type(cli)(new_machine("other"))
    assert other.json("ingest-jsonl", "--in", file)["added"] == 3
    assert other.json("ingest-jsonl", "--in", file)["skipped"] == 3
    assert other.contents("recall", "dependency") == ["Use pnpm"]
    assert other.contents("history", old) == ["Use npm", "Use pnpm"]


def test_ingest_never_merges_by_similarity(cli, machine):
    cli.add("Use pnpm")
    file = machine.home / "in.jsonl"
    file.write_text(json.dumps({"id": "a" * 36, "namespace": SHOP, "type": "fact", "content": "Use pnpm"}))
    cli.run("ingest-jsonl", file)
    assert cli.contents() == ["Use pnpm"] * 2


@pytest.mark.parametrize("change", ["has changed", "is gone"])
def test_a_file_source_goes_stale(cli, machine, change):
    (machine.cwd / "src").mkdir()
    source = machine.cwd / "src" / "db.py"
    source.write_text("POOL = 5")
    id = cli.add("The pool is small", "--source-ref", "file:db.py:1", signal="test", cwd=source.parent)
    assert [(row["stale"], row["source_ref"]) for row in cli.json("recall", "pool")] == [(False, "file:src/db.py:1")]

    source.write_text("POOL = 50") if change == "has changed" else source.unlink()
    for cwd in (machine.cwd, machine.home):
        (row,) = cli.json("recall", "pool", cwd=cwd)
        assert (row["stale"], row["confidence"]) == (True, 0.45)
        assert change in machine.run("recall", "pool", cwd=cwd).stdout

    source.write_text("POOL = 6")
    cli.run("edit", id, "--source-ref", "file:src/db.py")
    assert not cli.json("get", id)["stale"]


def test_secrets_are_redacted_in_auto_mode_and_paths_and_hashes_are_not(cli):
    plain = "See src/main/java/com/acme/billing/invoices/InvoiceRenderer at " + "3f786850e3" * 4
    saved = cli.json("add", f"{plain} with ghp_{'a1B2' * 9}", "--capture-mode", "auto")
    assert saved["content"] == f"{plain} with [REDACTED_SECRET]"


def test_a_write_that_may_disappoint_says_so(cli):
    assert "no project's namespace" in cli.run("add", "Use uv", "--namespace", "shop").err
    assert "not recalled before then" in cli.run("add", "API v1 is off", "--valid-from", "2999-01-01T00:00:00.5Z").err
    assert "will go unnoticed" in cli.run("add", "Ports", "--source-ref", "file:missing.py").err
    assert "user:global" in cli.run("list", "--namespace", "global").err


def test_reading_creates_no_store_and_writing_a_private_one(cli, machine):
    for command in (("list",), ("recall", "x"), ("stats",), ("queue-list",), ("export-jsonl",)):
        cli.run(*command)
    assert not (machine.data / "store.sqlite").exists()
    cli.add("Use uv")
    if os.name != "nt":
        assert [path.stat().st_mode & 0o777 for path in (machine.data, machine.data / "store.sqlite")] == [0o700, 0o600]


def test_text_survives_standard_input_and_a_windows_code_page(machine):
    text, env = "Đà Nẵng ışık 🚀", {"PYTHONIOENCODING": "cp1252"}
    machine.run("add", text, env=env)
    machine.run("add", "-", stdin=f"{text}\r\nand more lines\r\n".encode("utf-8-sig"), env=env)
    rows = json.loads(machine.run("--json", "list", env=env).stdout)
    assert [row["content"] for row in rows] == [f"{text}\nand more lines", text]


@pytest.mark.parametrize(
    ("words", "hint"),
    [("forget x", "`supersede`"), ("remember x", "`add`"), ("lst", "`list`"), ("config backup_dri x", "`backup_dir`")],
)
def test_a_wrong_word_is_answered_with_the_right_one(machine, words, hint):
    assert f"did you mean {hint}" in machine.run(*words.split(), code=2).stderr


def test_review_points_to_the_candidates_of_other_projects(machine):
    machine.prompt("no, use uv instead of pip")

    assert f"correction in {SHOP}" in machine.run("review").stdout
    assert "other projects have 1 candidate;" in machine.run("review", cwd=machine.home).stderr


def test_two_dashes_end_the_options(machine):
    machine.run("add", "--signal", "user", "--", "--no-verify")

    assert [row["content"] for row in json.loads(machine.run("search", "--json", "--", "--no-verify").stdout)] == [
        "--no-verify"
    ]
    assert "does not exist" in machine.run("import", "--", "-a.md", "~$notes.md", code=1).stderr


def test_flags_that_differ_in_case_are_different_memories(any_machine):
    for flag in ("-d", "-D"):
        any_machine.add(f"Remove branches with git branch {flag}")

    assert len(any_machine.contents()) == 2


def test_config_shows_no_password_in_an_address(machine):
    assert "hunter2x" not in machine.run("config", "sync_remote", "https://me:hunter2x@example.com/a.git").stdout


def test_standard_input_that_is_not_utf8_is_refused(machine):
    assert "not valid UTF-8" in machine.run("add", "-", stdin="Größe".encode("utf-16"), code=1).stderr
    assert machine.contents() == []


def test_the_short_help_has_sixteen_commands_and_the_full_one_all_even_with_broken_settings(machine):
    machine.data.mkdir(exist_ok=True)
    (machine.data / "config.json").write_text("{")

    def listed(*words):
        return re.findall(r"(?m)^  ([\w-]+)  +\w", machine.run(*words).stdout)

    usual = "add edit supersede recall list history review why report feedback off ui setup import doctor config"
    assert listed("--help") == usual.split()
    assert listed("help", "--all") == list(MODULE_OF)


def test_config_shows_the_usual_settings_and_those_that_are_set(machine):
    def names(*flags):
        lines = machine.run("config", *flags, env={"ZMEM_LLM_CAP": "3"}).stdout
        return set(re.findall(r"(?m)^(\w+) = ", lines))

    machine.run("config", "dream_pending", "4")

    assert names() == {*USUAL, "dream_pending", "llm_cap", "python"}
    assert names("--all") == machine.json("config").keys() == SETTINGS.keys()


def test_a_database_that_cannot_be_opened_stops_no_command_that_could_repair_it(machine):
    (machine.home / "psycopg.py").write_text("raise ImportError('not installed')")
    machine.env["PYTHONPATH"] = str(machine.home)
    machine.run("config", "database", "postgresql://zmem@127.0.0.1/zmem")
    assert "needs psycopg" in machine.run("list", code=2).stderr

    assert "zmem doctor: " in machine.run("doctor", "--quick", code=None).stdout
    machine.run("uninstall")
    machine.run("config", "database", "--unset")
    assert machine.contents() == []
