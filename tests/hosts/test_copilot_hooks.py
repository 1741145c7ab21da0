"""Copilot CLI's hooks, rule files and transcripts, in the cases that a scripted session does not reach."""

import json

import pytest

from support.histories import SAMPLES, write
from zmem.episodes.finding import in_file
from zmem.hooks import boundary
from zmem.hosts import copilot
from zmem.system.config import Config

PIN = "Run make migrate before starting the API"


def hook(machine, verb, host="copilot", **payload):
    env = machine.env | {"COPILOT_PROJECT_DIR": str(machine.cwd)}
    raw = json.dumps({"sessionId": "one", "cwd": str(machine.cwd)} | payload).encode()
    return json.loads(boundary.run([verb, host], raw, env, machine.home))


def test_claude_codes_hooks_answer_as_copilots_until_copilot_has_its_own(machine):
    machine.add(PIN, "--pin")
    assert PIN in hook(machine, "session-start", "claude")["additionalContext"]

    source = {"zmem": {"source": {"path": str(machine.home)}}}
    settings = {"enabledPlugins": {"zmem@zmem": True}, "extraKnownMarketplaces": source}
    write(machine.home / ".copilot/settings.json", json.dumps(settings))

    assert hook(machine, "session-start", "claude") == {}
    inside_its_shell = machine.hook("session-start", host="claude", env={"COPILOT_CLI": "1"})
    assert PIN in inside_its_shell["hookSpecificOutput"]["additionalContext"]


def test_a_prompt_that_overtakes_the_start_does_not_repeat_a_pin(machine):
    machine.add(PIN, "--pin")

    assert PIN not in str(hook(machine, "recall", prompt="run make migrate and start the API"))
    assert PIN in hook(machine, "session-start", source="new")["additionalContext"]


def test_a_guard_stops_a_patch(machine):
    machine.add("The client is generated", "--file", "api/*.py", "--guard")
    patch = "*** Begin Patch\n*** Update File: api/client.py\n@@\n+more\n*** End Patch"

    assert hook(machine, "before-tool", toolName="apply_patch", toolArgs=patch)["permissionDecision"] == "deny"


@pytest.mark.parametrize(
    ("header", "is_loaded"), [("", True), ('applyTo: "**"\r\n', True), ("applyTo: '**/*.py'\r\n", False)]
)
def test_instructions_for_some_files_are_not_loaded_at_the_start(machine, header, is_loaded):
    path = write(machine.cwd / ".github/instructions/a.instructions.md", f"\ufeff---\r\n{header}---\r\nUse tabs\r\n")

    assert (path in copilot.loaded_files(Config(machine.env), machine.cwd)) == is_loaded


def test_a_transcript_gives_no_hook_text_no_denied_call_and_nothing_that_a_subagent_was_told():
    [session] = in_file(SAMPLES / "copilot-session.jsonl")
    reading = copilot.read(session)
    items = list(reading)

    assert (session.host, reading.directory, reading.skipped) == ("copilot", "/home/dev/proj", 0)
    assert [item.text for item in items if item.kind in ("prompt", "reply")] == [
        "fix the tests",
        "fin",
        "again",
        "done",
    ]
    [failed] = [item for item in items if item.kind == "failure"]
    assert (failed.command, failed.text) == ("cat missing", "Exit code 1\ncat: missing: No such file or directory")
    assert [path for item in items for path in item.edited] == ["/home/dev/proj/a.py"]
    assert not any("CTX-" in item.text for item in items)


def test_a_reading_goes_on_from_any_item():
    session = copilot.session_at(SAMPLES / "copilot-session.jsonl")
    whole, reading = list(copilot.read(session)), copilot.read(session)

    for taken, _ in enumerate(reading, 1):
        assert list(copilot.read(session, reading.cursor)) == whole[taken:]


def test_a_number_too_long_to_be_an_exit_code_is_only_output(machine):
    result = {"textResultForLlm": f"<exited with exit code {'9' * 5_000}>"}

    assert hook(machine, "after-tool", toolName="bash", toolArgs={"command": "cat log"}, toolResult=result) == {}
    assert not (machine.data / "zmem-bg.log").exists()


def test_the_end_of_a_call_is_paired_only_with_its_own_start(machine):
    events = [
        ("start", {"toolCallId": "a", "toolName": "task"}),
        ("start", {"toolCallId": "b", "toolName": "view", "parentToolCallId": "a"}),
        ("complete", {"toolCallId": "b", "parentToolCallId": "a"}),
        ("complete", {"toolCallId": "a"}),
        ("complete", {"toolCallId": "a"}),
    ]
    lines = (json.dumps({"type": f"tool.execution_{kind}", "data": data}) + "\n" for kind, data in events)
    path = write(machine.home / "events.jsonl", "".join(lines))

    assert [item.tool for item in copilot.read(copilot.session_at(path))] == ["view", "task", ""]


def test_a_stop_waits_for_the_transcript_that_copilot_writes_late(tmp_path, monkeypatch):
    transcript = tmp_path / "events.jsonl"
    transcript.write_text('{"type":"user.message"}\n')
    late = ['{"type":"assistant.message"}\n', '{"type":"hook.start","data":{"hookType":"agentStop"}}\n', "never\n"]
    monkeypatch.setattr(copilot, "FLUSH_SECONDS", 60)
    monkeypatch.setattr(copilot.time, "sleep", lambda _: transcript.write_text(transcript.read_text() + late.pop(0)))

    copilot._await_transcript(str(transcript))

    assert late == ["never\n"]
