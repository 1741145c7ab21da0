"""With no setting changed, a secret is never written; and one that is stored already is never shown by accident."""

import json

import pytest

from support.machine import SHOP
from zmem.model.memory import new_id
from zmem.model.redaction import REDACTED

TOKEN = "ghp_" + "a1B2" * 9
KEY_LINE = "Zm9v" * 16
PEM = "-----BEGIN RSA PRIVATE" + f" KEY-----\n{KEY_LINE}\n{KEY_LINE[::-1]}\n-----END RSA PRIVATE" + " KEY-----"
MANUAL = {"ZMEM_CAPTURE_MODE": "manual"}


def holding(machine, text):
    return [path.name for path in machine.data.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_each_writer_is_told_and_no_file_or_backup_has_the_secret(machine):
    key = machine.add("Deploys go through the gateway")
    notes = machine.home / "notes.txt"
    notes.write_text(f"The release job signs with this key\n{PEM}\n")
    for args in (
        ("add", f"Publish with {TOKEN}"),
        ("edit", key, "--cue", f"log in with {TOKEN}"),
        ("feedback", key, "--useful", "--prompt", f"deploy with {TOKEN}"),
        ("edit", key, f"Deploy with {TOKEN}"),
        ("import", notes, "--yes"),
    ):
        assert "redacted" in machine.run(*args).stderr, args
    assert "redacted" in machine.hook("recall", prompt=f"no, always use {TOKEN} here instead")["systemMessage"]
    machine.run("backup")

    assert machine.json("queue-list")["count"] == 1
    assert holding(machine, TOKEN) == holding(machine, KEY_LINE) == []


def test_python_callers_are_told(store):
    assert store.add(f"Publish with {TOKEN}").content == f"Publish with {REDACTED}"
    assert "redacted" in store.notices[-1]


def test_every_detail_of_a_candidate_is_redacted(machine, store):
    from zmem.storage.queue import new_candidate

    store.propose(new_candidate(SHOP, "auto", f"use {TOKEN}", "dream", evidence=TOKEN, proposed={"cues": [TOKEN]}))

    assert len(store.candidates([SHOP])) == 1 and holding(machine, TOKEN) == []


@pytest.mark.parametrize(
    "output",
    [f"bad input:\n{PEM}", PEM.split("\n", 1)[1], "<private>\n" + f"error at {KEY_LINE}\n" * 3_000 + "</private>"],
    ids=["key", "end of a key", "private span"],
)
def test_output_is_masked_before_its_lines_are_picked(machine, output):
    machine.hook("capture-failure", tool_name="Bash", tool_input={"command": "./sign.sh"}, error=output)
    assert holding(machine, "./sign.sh")
    assert holding(machine, KEY_LINE) == holding(machine, KEY_LINE[::-1]) == []

    machine.hook(
        "after-tool", tool_name="Bash", tool_input={"command": "KEY_FORMAT=pem ./sign.sh"}, tool_response={"stdout": ""}
    )

    assert machine.json("queue-list")["count"] == 1
    assert holding(machine, KEY_LINE) == holding(machine, KEY_LINE[::-1]) == []


def test_a_stored_secret_is_masked_in_plain_output_and_whole_on_request(machine):
    text = f"The gateway {'really ' * 7}takes {TOKEN}"  # a preview ends inside it
    key = machine.add(text, env=MANUAL)
    machine.prompt(f"remember: the proxy takes {TOKEN}", env=MANUAL)

    for args in (["recall", "gateway"], ["search", "gateway"], ["recent"], ["list"], ["history", key], ["review"]):
        shown = machine.run(*args).stdout
        assert "[REDACTED" in shown and "ghp_" not in shown, args
    for args in (["get", key], ["list", "--json"], ["export-jsonl"]):
        assert text in machine.run(*args).stdout
    assert machine.run("token", "create").stdout.startswith("zmem_")


def test_doctor_names_the_memories_that_hold_secrets(machine):
    def check():
        return next(c for c in machine.json("doctor", "--quick", code=None)["checks"] if c["id"] == "stored-secrets")

    machine.add("Nothing to hide")
    in_text = machine.add(f"Publish with {TOKEN}", env=MANUAL)
    in_cue = machine.add("Restart the gateway", cues=["redis-cli -a " + "Xy7pq9zzk"], env=MANUAL)

    found = check()
    assert found["status"] == "warn" and in_text[:8] in found["summary"] and "zmem purge" in found["fix"]
    assert set(found["details"]["memories"]) == {in_text, in_cue}
    for key in (in_text, in_cue):
        machine.run("purge", key, "--yes")
    assert check()["status"] == "pass"


def test_editing_a_memory_that_holds_a_secret_loses_nothing(machine):
    source = f"https://ci.example/?token={TOKEN}"
    key = machine.add(f"Publish with {TOKEN}", "--source-ref", source, cues=[f"use {TOKEN}"], env=MANUAL)
    before = machine.json("get", key)

    machine.run("edit", key, "--pin", "--cue", "cut a release")
    after = machine.json("get", key)
    assert after["cues"] == [*before["cues"], "cut a release"]
    assert [after[name] for name in ("content", "tags", "source_ref")] == [before["content"], "", source]

    newer = machine.json("edit", key, "Publish from CI")
    assert TOKEN not in json.dumps(newer) and "cut a release" in newer["cues"]
    assert machine.json("get", key)["content"] == before["content"]


def test_an_exported_row_with_a_secret_in_its_source_is_loaded(machine):
    row = {"id": new_id(), "namespace": SHOP, "type": "lesson", "content": "Use the mirror", "source_ref": TOKEN}
    path = machine.home / "rows.jsonl"
    path.write_text(json.dumps(row))

    assert "redacted" in machine.run("ingest-jsonl", path).stderr
    assert machine.contents() == ["Use the mirror"] and holding(machine, TOKEN) == []
