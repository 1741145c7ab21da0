"""What a prompt gets, and in what order."""

import json

import pytest

from zmem.model import clock
from zmem.search.ranking import Hit, less_thresholds
from zmem.session.injection import assemble, context_for

PANGO = "src/billing/invoice_pdf.py needs libpango installed, or rendering fails."
NOISE = "".join(f'  File "/app/lib/layer{n}.py", line {n}, in call_{n}\n    return inner()\n' for n in range(3000))


def injected(store, prompt):
    return [store.get(key).content for key in context_for(store, prompt, store.recall_filter()).sizes]


@pytest.mark.parametrize(
    "prompt",
    [
        "fix src/billing/invoice_pdf.py:42",
        f"Traceback (most recent call last):\n{NOISE}OSError: cannot load library 'libpango'",
        "Tidy the changelog. " * 400 + "Also InvoicePdf rendering in billing fails. " + "Then bump the year. " * 400,
    ],
    ids=["path", "traceback", "buried"],
)
def test_the_whole_prompt_is_read(store, prompt):
    store.add(PANGO, signal="test", cues=["cannot load library libpango", "invoice pdf fails to render"])
    store.add("Squash commits when merging.", signal="user")

    assert injected(store, prompt) == [PANGO]


def test_a_long_traceback_gets_a_lesson_that_has_no_cues(store):
    store.add(PANGO, signal="user")

    assert injected(store, f"Traceback (most recent call last):\n{NOISE}OSError: cannot load libpango") == [PANGO]


def test_a_store_of_one_memory_stays_silent(any_machine):
    any_machine.add(PANGO, cues=["invoice pdf fails to render"])

    for prompt in ("how long do I boil an egg", "sounds good, carry on", "rename the users table"):
        assert any_machine.prompt(prompt) == ""


@pytest.mark.parametrize(("margins", "passing"), [((-0.1, -0.2), 0), ((0.1, 0.1), 1), ((2.0, 1.0), 2)])
def test_the_gate_asks_more_of_a_second_memory_than_of_the_first(store, margins, passing):
    memories = [store.add(text, signal="user") for text in (PANGO, "Squash commits when merging.")]

    context = assemble(
        store, less_thresholds([Hit(each, margin=margin) for each, margin in zip(memories, margins)]), {}
    )

    assert list(context.sizes) == [memory.id for memory in memories[:passing]]


def test_meaning_finds_what_shares_no_word(machine):
    machine.add("The canteen closes at noon.")
    machine.add("Automobiles must be parked behind the warehouse.")
    assert machine.contents("recall", "where do I leave my car") == []

    machine.with_model().run("reembed")

    assert machine.contents("recall", "where do I leave my car")[0].startswith("Automobiles")


def test_another_projects_memory_needs_an_opt_in_and_a_strong_match(machine):
    machine.add(PANGO, "--namespace", "project:other", cues=["invoice pdf rendering fails, libpango is missing"])
    strong = "invoice_pdf.py rendering fails, libpango is missing"
    assert machine.prompt(strong) == ""

    machine.run("config", "cross_project", "on")

    assert machine.prompt("the billing page is slow") == ""
    assert PANGO in machine.prompt(strong)


def test_do_it_takes_the_question_before_it(machine):
    machine.add(PANGO, cues=["render the invoice pdf"])
    reply = {"type": "assistant", "message": {"content": "Totals are fixed. Shall I render the invoice PDF now?"}}
    transcript = machine.home / "session.jsonl"
    transcript.write_text(json.dumps(reply) + "\n")

    assert machine.prompt("do it") == ""
    assert PANGO in machine.prompt("do it", transcript_path=str(transcript))


def test_the_newer_of_two_that_disagree_comes_first_and_both_are_marked(machine):
    machine.add("CI runs on Node 18.", "--valid-from", "2024-01-01", signal="test", cues=["which node version in CI"])
    machine.add("CI runs on Node 22.")

    entries = [line for line in machine.prompt("which node version in CI").split("\n") if line.startswith("- ")]

    assert [entry[-3:] for entry in entries] == ["22.", "18."]
    assert all("CONFLICT" in entry for entry in entries)


@pytest.mark.parametrize("weakness", ["signal", "age", "stale"])
def test_signal_age_and_staleness_shape_the_order(machine, store, weakness):
    source = machine.cwd / "cache.toml"
    source.write_text("before")
    weak = {
        "signal": {"signal": "user"},
        "age": {"valid_from": clock.now(-900 * clock.DAY)},
        "stale": {"source_ref": "file:cache.toml"},
    }[weakness]
    strong = store.add("Redis eviction hits the carts.", signal="test")
    store.add("Redis eviction hits the quotas.", **{"signal": "test"} | weak)
    source.write_text("after")

    assert store.recall("redis eviction")[0].id == strong.id


def test_being_injected_does_not_raise_a_memory(machine):
    machine.add(PANGO, cues=["invoice pdf fails to render"])
    before = machine.json("recall", "libpango")[0]["_score"]

    assert all(machine.prompt("the invoice pdf fails to render", session_id=str(n)) for n in range(3))
    assert machine.json("recall", "libpango")[0]["_score"] == pytest.approx(before, abs=0.001)
