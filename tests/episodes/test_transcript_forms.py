"""Transcripts in the forms that hosts really write give each typed turn once."""

import json
import sys
import time
from datetime import datetime, timezone

import pytest

from support import histories
from support.histories import CODEX_ID, PLACES, SAMPLES
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.importing import import_history
from zmem.episodes.periods import period_of
from zmem.hosts import claude, codex, hermes

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
PLAN = "<command-name>/plan</command-name>\n<command-message>plan</command-message>\n<command-args>{}</command-args>"
REMINDER = "<system-reminder>The date has changed.</system-reminder>"


def transcript(machine, *records, place=".claude/projects/shop/one.jsonl"):
    lines = (json.dumps({"cwd": str(machine.cwd)} | record) + "\n" for record in records)
    return histories.write(machine.home / place, "".join(lines))


def said(content, type="user", minute=0, **fields):
    return {"type": type, "message": {"content": content}, "timestamp": f"2026-06-06T02:{minute:02}:00Z", **fields}


def queued(prompt, mode="prompt"):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": mode}
    return {"type": "attachment", "attachment": attachment, "rowSource": "local"}


def answered(answer):
    question = {"question": "Which store?", "options": [{"label": "Redis"}, {"label": "Files, local"}]}
    result = {"questions": [question], "answers": {"Which store?": answer}}
    return said([{"type": "tool_result", "tool_use_id": "a", "content": "Answered."}], toolUseResult=result)


def imported(machine):
    """Import, and return the texts of each episode's turns by its session."""
    store = machine.store()
    import_history(store)
    episodes = EpisodeStore(store)
    return {each.session: [turn.text for turn in episodes.turns(each.id)] for each in episodes.listed()}


@pytest.mark.parametrize(
    ("record", "typed"),
    [
        (queued("no, use tabs"), "no, use tabs"),
        (queued([{"type": "text", "text": "no, use tabs"}]), "no, use tabs"),
        (queued("the build has ended", "task-notification"), None),
        (said(PLAN.format("split the billing service"), rowSource="local"), "/plan split the billing service"),
        (said(PLAN.format(""), rowSource="local"), None),
        (said("fix the tests", rowSource="local", promptSource="sdk"), "fix the tests"),
        (said("Compacted", rowSource="local"), None),
        (answered("neither, use Postgres"), "neither, use Postgres"),
        (answered("Files, local, and keep a copy"), "and keep a copy"),
        (answered("Files, local, Redis"), None),
        (said(f"{REMINDER}\nfix the tests"), "fix the tests"),
        (said([{"type": "text", "text": REMINDER}, {"type": "text", "text": f"fix it {REMINDER}"}]), "fix it"),
        (said(REMINDER), None),
    ],
)
def test_claude_codes_prompts_are_the_words_that_were_typed(machine, record, typed):
    items = claude.read(claude.session_at(transcript(machine, record)))

    assert [item.text for item in items if item.kind == "prompt"] == ([typed] if typed else [])


def legacy_rollout(machine, **header):
    def command(id, line, output):
        arguments = json.dumps({"cmd": line})
        yield {"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": id}
        yield {"type": "function_call_output", "call_id": id, "output": output}

    payloads = [
        {"cwd": str(machine.cwd), **header},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "no, use pnpm"}]},
        {"type": "user_message", "message": "# Open files\n- a.py\n## My request for Codex:\nno, use pnpm"},
        *command("a", "echo ok", "Chunk ID: e\nProcess exited with code 0\nOutput:\nExit code: 3\n"),
        *command("b", "make", "Chunk ID: f\nProcess exited with code 2\nOutput:\nNo rule\n"),
        *command("c", "sleep 99", "Process running with session ID 7\nOutput:\n"),
        *command("d", "git push", "exec command rejected by user"),
        {"type": "patch_apply_end", "call_id": "e", "stdout": "A a.txt", "success": True, "changes": {"a.txt": {}}},
        {"type": "agent_message", "message": "Done."},
    ]
    records = ({"type": "event_msg", "payload": payload} for payload in payloads)
    return transcript(machine, *records, place=PLACES["codex-session"])


@pytest.mark.parametrize("header", [{}, {"history_mode": "legacy"}])
def test_a_legacy_rollout_is_read_from_any_point(machine, header):
    session = codex.session_at(legacy_rollout(machine, **header))
    whole = list(codex.read(session))

    assert [(item.kind, item.command, item.text, item.edited) for item in whole] == [
        ("prompt", "", "no, use pnpm", ()),
        ("success", "echo ok", "Exit code: 3\n", ()),
        ("failure", "make", "Exit code 2\nNo rule\n", ()),
        ("rejection", "git push", "", ()),
        ("success", "", "A a.txt", ("a.txt",)),
        ("reply", "", "Done.", ()),
    ]
    after_the_call = sum(map(len, session.path.read_bytes().splitlines(keepends=True)[:6]))
    assert list(codex.read(session, after_the_call)) == whole[2:]
    assert codex.outcome(session.path, "b") == whole[2]


def test_a_rollout_that_is_compressed_later_goes_on_in_its_episode(machine):
    zstd = pytest.importorskip(ZSTD)
    lines = (SAMPLES / "codex-session.jsonl").read_text("utf-8").splitlines(keepends=True)
    path = histories.write(machine.home / PLACES["codex-session"], "".join(lines[:15]))
    start = imported(machine)[CODEX_ID]
    packed = path.with_suffix(".jsonl.zst")
    packed.write_bytes(zstd.compress("".join(lines).encode()))
    path.unlink()

    [(session, turns)] = imported(machine).items()

    assert (session, turns[: len(start)]) == (CODEX_ID, start)
    assert "run everything" not in start and turns.count("run everything") == turns.count("fix the tests") == 1


@pytest.mark.parametrize(("suffix", "code"), [(".zst", 1), ("", 0)])
def test_a_file_that_cannot_be_read_is_named_and_the_others_are_read(machine, suffix, code):
    broken = histories.write(machine.home / f"{PLACES['codex-session']}{suffix}", "not a rollout\n")
    transcript(machine, said("fix the tests"))

    done = machine.run("history", "import", code=code)

    assert str(broken) in done.stderr and "1 new turns" in done.stdout + done.stderr


def test_a_fork_and_a_fork_of_it_add_only_their_own_turns(machine):
    records = [said("fix the tests"), said("Fixed.", "assistant", 1)]
    transcript(machine, *records)
    imported(machine)
    records += [said("now the docs", minute=2)]
    transcript(machine, *records, place=".claude/projects/shop/two.jsonl")
    transcript(machine, *records, said("fix the tests", minute=3), place=".claude/projects/shop/zz.jsonl")

    assert imported(machine) == {"one": ["fix the tests", "Fixed."], "two": ["now the docs"], "zz": ["fix the tests"]}


def test_a_transcript_that_has_shrunk_adds_only_what_is_new(machine):
    records = [said(f"step {n}", minute=n) for n in range(5)]
    transcript(machine, *records)
    imported(machine)
    transcript(machine, *records[3:], said("step 5", minute=4))

    assert imported(machine) == {"one": [f"step {n}" for n in range(6)]}


def test_a_subagent_is_left_out_until_it_does_something(machine):
    place, greeting = PLACES["claude-subagent"], said("Hello! I am ready to help.", "assistant")
    transcript(machine, greeting, place=place)
    assert imported(machine) == {}

    result = said([{"type": "tool_result", "tool_use_id": "a", "content": "a.py"}])
    transcript(machine, greeting, result, said("It is in a.py.", "assistant", 1), place=place)

    assert imported(machine)["agent-a3"][-1] == "It is in a.py."


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows takes its time zone from no variable")
def test_a_session_is_listed_and_found_on_the_users_own_day(machine, monkeypatch):
    machine.env["TZ"] = "PST8PDT,M3.2.0,M11.1.0"
    transcript(machine, said("tune the export"))  # at 19:00 on 5 June
    transcript(machine, said("tune the export", timestamp="2026-06-05T02:00:00Z"), place=".claude/projects/s/4th.jsonl")
    machine.run("history", "import")

    assert "2026-06-05" in machine.run("episodes").stdout.splitlines()[0]
    found = machine.json("recall", "the export on 5 June 2026", "--depth", "deep")["episodes"]
    assert [row["session"] for row in found] == ["one", "4th"]
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", machine.env["TZ"])
            patch.setattr(time, "time", datetime(2026, 6, 6, 2, tzinfo=timezone.utc).timestamp)
            time.tzset()
            assert period_of("what did we do today").first == "2026-06-05"
    finally:
        time.tzset()


@pytest.mark.parametrize(
    ("marks", "is_subagent"), [({"_branched_from": "h"}, False), ({"_delegate_from": "h"}, True), ({}, True)]
)
def test_hermes_own_mark_tells_a_branch_from_a_subagent(tmp_path, marks, is_subagent):
    path = tmp_path / "state.db"
    child = {"id": "child", "source": "cli", "parent_session_id": "h", "model_config": marks}
    histories.insert(path, "sessions", {"id": "h", "source": "cli"}, child)
    histories.insert(path, "messages", {"session_id": "child", "role": "user", "content": "hi", "timestamp": 1})

    assert [session.subagent for session in hermes.sessions_in(path, "child")] == [is_subagent]
