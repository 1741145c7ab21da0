import json
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from support import histories
from support.histories import CODEX_ID, ERROR, PLACES, SAMPLES
from zmem.episodes import finding
from zmem.hosts import claude, codex
from zmem.hosts.catalog import host_named
from zmem.hosts.common import jsonl
from zmem.system.config import Config

IDS = {"claude": "one", "codex": CODEX_ID, "zcode": "z", "hermes": "h", "gemini": histories.GEMINI_ID, "opencode": "o"}
PROMPTS = {
    "claude": [
        "fix the tests",
        "no, use pnpm instead of npm",
        "find the tests",
        "thanks",
        "ok",
        "remember: we deploy on Fridays",
    ],
    "codex": ["fix the tests", "no, use pnpm instead of npm", "thanks", "run everything"],
    "zcode": ["no, use tabs in Makefiles"],
    "hermes": ["no, use uv here"],
    "gemini": ["the invoice integration tests fail on my machine, can you look?"],
    "opencode": ["no, use bun here"],
}


@pytest.fixture
def find(machine):
    histories.gemini(machine)
    histories.opencode(machine)
    config = Config(histories.all_hosts(machine).env)
    return lambda host: host_named(host).locate(config, IDS[host], "")


@pytest.mark.parametrize("host", IDS)
def test_only_typed_prompts_and_real_failures_are_read_and_nothing_is_written(find, host):
    session = find(host)
    before = {path: path.stat().st_mtime_ns for path in session.path.parent.iterdir()}
    found = list(host_named(host).read(session))

    assert [event.text for event in found if event.kind == "prompt"] == PROMPTS[host]
    [failed] = [event for event in found if event.kind == "failure" and event.command]
    assert (failed.command, ERROR in failed.text, failed.at[-1]) == ("ls missing-dir", True, "Z")
    assert {path: path.stat().st_mtime_ns for path in session.path.parent.iterdir()} == before


@pytest.mark.parametrize("host", IDS)
def test_stopping_after_any_event_and_resuming_loses_and_repeats_nothing(machine, find, host):
    session = find(host)
    whole, reading = list(host_named(host).read(session)), host_named(host).read(session)

    for taken, _ in enumerate(reading, 1):
        rest = host_named(host).read(session, reading.cursor)
        assert list(rest) == whole[taken:]
        assert rest.directory in (str(machine.cwd), machine.cwd.as_posix())


@pytest.mark.parametrize("host", IDS)
def test_a_negative_cursor_reads_the_end(find, host):
    whole, reading = list(host_named(host).read(find(host))), host_named(host).read(find(host), -8_000)
    tail = list(reading)

    assert 0 < len(tail) < len(whole)
    assert (tail, reading.skipped) == (whole[-len(tail) :], 0)


@pytest.mark.parametrize("host", IDS)
def test_a_named_file_is_known_as_its_hosts(find, host):
    assert {session.host for session in finding.in_file(find(host).path)} == {host}


@pytest.mark.parametrize("host", ["gemini", "opencode"])
def test_what_a_hook_added_to_a_result_is_left_out(find, host):
    assert not any("hook_context" in item.text for item in host_named(host).read(find(host)))


def test_the_feedback_typed_with_a_refusal_in_opencode_is_read(find):
    refused = [item for item in host_named("opencode").read(find("opencode")) if item.kind == "rejection"]

    assert [(item.command, item.text) for item in refused] == [("rm -r build", "use make clean")]


@pytest.mark.parametrize("module", [claude, codex])
def test_a_subagent_has_no_prompts_and_none_of_its_parents_records(machine, module):
    [session] = [each for each in module.sessions(Config(histories.all_hosts(machine).env)) if each.subagent]

    assert [(event.kind, event.command) for event in module.read(session)] == [("failure", "ls nope"), ("reply", "")]


def test_bad_lines_are_counted_and_a_torn_one_is_read_once_it_is_whole(machine):
    path = histories.typed(machine, "first", "second")
    first, second = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"\xef\xbb\xbf" + first + b"\r\n[1]\n{}\n\xff\n" + second[:20])
    before = claude.session_at(path)
    reading = claude.read(before)
    assert ([event.text for event in reading], reading.skipped) == (["first"], 4)

    path.write_bytes(path.read_bytes() + second[20:])

    assert claude.session_at(path).version != before.version
    assert [event.text for event in claude.read(before, reading.cursor)] == ["second"]


def test_a_long_transcript_with_a_giant_line_streams(machine, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE", 50_000)
    reading = claude.read(claude.session_at(histories.typed(machine, "x" * 3_000_000, *["y" * 10_000] * 300)))
    tracemalloc.start()
    count, (_, peak) = sum(1 for _ in reading), tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (count, reading.skipped) == (300, 1)
    assert peak < 1_000_000


@pytest.mark.parametrize("filler", ["", 'a "line"\\\n' * 900_000], ids=["short", "very long"])
def test_the_outcome_of_a_codex_call_is_found_by_its_id(tmp_path, filler):
    text = (SAMPLES / "codex-session.jsonl").read_text("utf-8")
    text = text.replace('"aggregated_output":"ls:', f'"aggregated_output":{json.dumps(filler)[:-1]}ls:')
    path = histories.write(tmp_path / "rollout.jsonl", text)

    failed = codex.outcome(path, "exec-f3fa1ecb-fdea-4dee-ae3c-1c418d752855")
    assert (failed.kind, failed.command) == ("failure", "ls missing-dir")
    assert failed.text.startswith("Exit code 2\n") and failed.text.endswith(f"{ERROR}\n")
    assert codex.outcome(path, "exec-f1ac200a-7774-41b4-be18-8ed24e2b24c4").kind == "success"
    assert codex.outcome(path, "exec-7e448e64-e248-48cb-8824-ed755bf62dfc") is None  # interrupted
    assert codex.outcome(path, "exec-f3") is None
    assert codex.outcome(tmp_path / PLACES["codex-session"], "exec-f3") is None


def test_the_cursor_waits_for_a_zcode_call_that_is_still_running(find):
    session = find("zcode")
    histories.insert(session.path, "part", histories.zcode_call("c3", "make", status="running"))
    reading = host_named("zcode").read(session)
    assert "make" not in [event.command for event in reading]
    assert find("zcode").version != session.version

    with closing(sqlite3.connect(session.path)) as host:  # the host is open, and the change is only in its WAL
        host.execute("UPDATE part SET data = replace(data, 'running', 'error')")
        host.commit()
        rest = list(host_named("zcode").read(session, reading.cursor))

    assert [(event.kind, event.command) for event in rest] == [("failure", "make")]


def test_times_are_given_in_utc(machine):
    session = claude.session_at(histories.typed(machine, "hello", timestamp="2026-03-01T05:30:00+05:30"))

    assert [event.at for event in claude.read(session)] == ["2026-03-01T00:00:00Z"]
