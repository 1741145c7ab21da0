"""A host that has changed its payloads or transcripts breaks no session, and doctor says so."""

import json

import pytest

from support.histories import write
from zmem.hooks import boundary


def hook(machine, verb, host, **payload):
    return json.loads(boundary.run([verb, host], json.dumps(payload).encode(), machine.env, machine.cwd))


def formats(machine):
    [check] = [each for each in machine.json("doctor", "--quick", code=None)["checks"] if each["id"] == "host-formats"]
    return check


@pytest.mark.parametrize(
    ("host", "verb", "payload", "missing"),
    [
        ("claude", "recall", {"message": "my own words"}, "prompt"),
        ("copilot", "after-tool", {"tool": {"name": "my own words"}}, "tool_name"),
        ("cursor", "before-tool", {"tool_name": "Shell", "tool_input": {"line": "my own words"}}, "tool_input.command"),
    ],
)
def test_a_payload_is_reported_without_its_values(machine, host, verb, payload, missing):
    assert hook(machine, verb, host, **payload) == {}

    check = formats(machine)
    assert check["status"] == "warn" and f"sent a payload with no {missing};" in check["summary"]
    assert "my own words" not in (machine.data / "zmem-bg.log").read_text()


def test_a_transcript_is_reported_when_a_turn_ends(machine):
    path = write(machine.home / "events.jsonl", '{"type": "turn.input", "data": {"text": "fix the tests"}}\n')

    assert hook(machine, "reflect", "copilot", sessionId="one", transcriptPath=str(path)) == {}

    assert "Copilot CLI's transcript shows nothing of a turn" in formats(machine)["summary"]


def test_a_transcript_is_reported_when_it_is_imported(machine):
    write(machine.home / ".copilot/session-state/one/events.jsonl", '{"kind": "input"}\n')

    machine.run("history", "import")

    assert "events.jsonl gave no turns" in formats(machine)["summary"]
