"""What a memory does when its writer gives little more than its text."""

import os
import subprocess
import sys

import pytest

from zmem.model import clock


def type_at_a_terminal(machine, *args, env=None):
    import pty

    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    subprocess.run(machine.command(*args), cwd=machine.cwd, env=machine.env | (env or {}), check=True, **streams)
    os.close(ours)
    os.close(theirs)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_words_typed_at_a_terminal_have_the_signal_user(any_machine):
    type_at_a_terminal(any_machine, "add", "Use uv")
    type_at_a_terminal(any_machine, "add", "A hunch", "--signal", "none")
    type_at_a_terminal(any_machine, "add", "An agent's guess", env={"CLAUDECODE": "1"})
    any_machine.run("add", "A script's row")

    signals = {row["content"]: row["signal"] for row in any_machine.json("list")}
    assert signals == {"Use uv": "user", "A hunch": "none", "An agent's guess": "none", "A script's row": "none"}
    assert any_machine.contents("recall", "uv") == ["Use uv"]


def test_every_pinned_memory_opens_a_session(backend):
    store = backend.store()
    pins = [store.add(f"Rule number {number} holds", signal="user", pinned=True) for number in range(7)]
    opening = backend.context("session-start")
    assert all(pin.content in opening for pin in pins)


def test_pins_that_do_not_fit_are_named_on_pinning(machine):
    def pin(number):
        return machine.run("add", f"Rule {number}: " + f"word{number} " * 500, "--signal", "user", "--pin").stderr

    assert "do not all fit" not in pin(1) + pin(2)
    oldest = machine.json("list")[-1]["id"]
    assert f"it will lack {oldest[:8]}" in pin(3)
    opening = machine.context("session-start")
    whole, _, index = opening.partition("<zmem-index>")
    assert [number for number in (1, 2, 3) if f"Rule {number}:" in whole] == [2, 3]
    assert "Rule 1:" in index


def test_a_memory_that_is_dated_ahead_waits_for_its_day(backend, monkeypatch):
    text, day = "Deploy the invoices service with kubectl rollout", clock.now(30 * clock.DAY)[:10]
    backend.add(text, "--valid-from", day, "--pin", "--file", "*.py", cues=["deploy the invoices service"])

    assert text not in backend.context("session-start") + backend.prompt("deploy the invoices service")
    assert text not in backend.context("after-tool", tool_name="Read", tool_input={"file_path": "a.py"})
    assert backend.contents("recall", "deploy") == []
    assert backend.contents() == backend.contents("recall", "deploy", "--as-of", day) == [text]
    monkeypatch.setattr(clock, "now", lambda offset=0: f"{day}T00:00:01Z")
    assert [memory.content for memory in backend.store().recall("deploy")] == [text]


def test_a_text_that_is_dated_ahead_displaces_nothing(cli):
    old = cli.add("Deploy with make ship")
    assert "holds only from" in cli.error("edit", old, "Deploy with CI", "--valid-from", "2090-01-01", code=2)
    cli.add("deploy with make ship.", "--valid-from", "2090-01-01")
    assert cli.contents("recall", "deploy") == ["Deploy with make ship"]


def test_a_memory_that_a_fast_clock_saved_is_recalled(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda offset=0: "2090-01-01T00:00:00Z")
        saved = store.add("Deploy with make ship", signal="user")
    assert store.recall("deploy") == [saved]


def test_as_of_knows_of_a_retirement_that_was_undone(backend, monkeypatch):
    store = backend.store()
    id = store.add("Deploy with make ship", signal="user", valid_from="2020-01-01").id
    for day, change in (("2021-01-01", store.supersede), ("2022-01-01", store.undo)):
        monkeypatch.setattr(clock, "now", lambda offset=0, day=day: f"{day}T00:00:00Z")
        change(id)

    found = [len(backend.contents("recall", "deploy", "--as-of", f"{year}-06-01")) for year in (2020, 2021, 2022)]
    assert found == [1, 0, 1]
