"""What fuzzing and long repetitive inputs have found. Work is counted in function calls, never timed."""

import cProfile
import json
import sys
import unicodedata
from types import SimpleNamespace

import pytest

from zmem.hooks import boundary
from zmem.hosts import claude, codex
from zmem.model import terms
from zmem.model.shell import read_command
from zmem.system.project import find_project
from zmem.transfer.importing import propose


def hook(machine, verb, payload, host="claude"):
    raw = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return json.loads(boundary.run([verb, host], raw, machine.env, machine.cwd))


def growth(work):
    """How many times the calls, for four times the input."""
    calls = []
    for size in (100, 400):
        profile = cProfile.Profile()
        profile.runcall(work, size)
        calls.append(sum(entry.callcount for entry in profile.getstats()))
    return calls[1] / calls[0]


def test_a_payload_nested_too_deeply_is_named_as_the_cause(machine):
    assert "not a JSON object" in hook(machine, "session-start", b"[" * 200_000)["systemMessage"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows resolves such paths without complaint")
@pytest.mark.parametrize("cwd", ["a\0b", "\ud800"], ids=ascii)
def test_a_folder_that_cannot_exist_is_named_as_the_cause(machine, cwd):
    assert "cannot be the path of a folder" in hook(machine, "session-start", {"cwd": cwd})["systemMessage"]


def test_a_transcript_name_that_is_too_long_is_only_a_missing_transcript(machine):
    payload = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "transcript_path": "x" * 300}

    assert hook(machine, "after-tool", payload, "codex") == {}
    assert not (machine.data / "zmem-bg.log").exists()


def test_a_worktree_link_that_a_crash_filled_with_zeros_still_gives_a_project(tmp_path):
    (tmp_path / ".git").write_bytes(bytes(40))

    assert find_project(tmp_path).repository == tmp_path.resolve()


@pytest.mark.parametrize("opening", ['<private reason="pay">', "<private>\n- <private>a</private>"])
def test_an_import_leaves_out_every_note_of_a_labelled_or_nested_private_span(store, tmp_path, opening):
    notes = tmp_path / "notes.md"
    notes.write_text(f"{opening}\n- My salary is low\n- My rent is high\n</private>\n- Deploy with make\n")

    [proposal] = propose(store, [notes], None, "user")

    [note] = proposal.plan.new
    assert note.content == "Deploy with make"
    assert note.place.endswith(f":{5 + opening.count(chr(10))}")


def test_comparing_two_long_shell_lines_takes_linear_work():
    assert growth(lambda size: read_command("a;" * size).covers(read_command("b;" * size))) < 6


RESULT = {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "lost", "content": "x"}]}}
ABORTED = {"type": "event_msg", "payload": {"type": "turn_aborted", "turn_id": "earlier"}}
KILLED = {
    "type": "event_msg",
    "payload": {"type": "item_completed", "turn_id": "now", "item": {"type": "CommandExecution", "exit_code": 137}},
}


@pytest.mark.parametrize(("reader", "records"), [(claude, [RESULT]), (codex, [ABORTED, KILLED])])
def test_records_that_each_look_back_in_vain_take_linear_work(tmp_path, reader, records):
    path = tmp_path / "session.jsonl"

    def read(size):
        path.write_text("".join(json.dumps(record) + "\n" for record in records) * size)
        assert len(list(reader.read(reader.session_at(path), -1 << 20))) == size

    assert growth(read) < 6


@pytest.mark.parametrize("marks", ["\u0316\u0301", "\u0f73", "\u05b0\uff9e"], ids=ascii)
def test_a_long_run_of_combining_marks_is_never_sorted_whole(monkeypatch, marks):
    runs = []

    def normalize(form, given):
        runs.extend(map(len, given.split()))
        return unicodedata.normalize(form, given)

    monkeypatch.setattr(terms, "unicodedata", SimpleNamespace(normalize=normalize))

    assert terms.terms(f"caf\u00e9 {marks * 2_000} deploy") == terms.terms("cafe deploy")
    assert max(runs) < 200
