"""The user's verdicts, and the silence that a weak match gets."""

import pytest

from zmem.session.feedback import give_feedback
from zmem.session.injection import context_for

RULE = "Redis evicts carts when memory is short, so give them their own instance"
PLAIN, QUESTION = "carts vanish under load", "why do carts vanish under load?"


def injected(store, prompt):
    return list(context_for(store, prompt, store.recall_filter()).sizes)


def test_of_two_verdicts_on_like_prompts_the_exact_one_wins_and_then_the_newer(store):
    memory = store.add(RULE, signal="user")
    give_feedback(store, memory.id, "useful", PLAIN)
    give_feedback(store, memory.id, "wrong", QUESTION)

    assert injected(store, PLAIN) == [memory.id]
    assert injected(store, QUESTION) == injected(store, "so the carts vanish under load") == []


def test_a_verdict_follows_its_memory_through_an_edit(store):
    memory = store.add(RULE, signal="user", cues=[PLAIN])
    assert injected(store, PLAIN) == [memory.id]
    give_feedback(store, memory.id, "wrong", PLAIN)

    store.edit(memory.id, RULE.replace("short", "low"))

    assert injected(store, PLAIN) == []


@pytest.mark.parametrize("model", [False, True], ids=["keywords", "embeddings"])
def test_a_lesson_about_one_failing_test_does_not_come_when_another_fails(claude, machine, model):
    store = (machine.with_model() if model else machine).store()
    lesson = "When test_invoice_total fails with an AssertionError on the rounding, the locale is wrong: set LC_ALL=C"
    store.add(lesson, signal="test", cues=["pytest fails", "the invoice test failed", "assertion error in a test"])
    for topic in (
        "Use pnpm",
        "Deploy with make ship",
        "Logs are JSON",
        "Squash merges",
        "No mocks",
        "Tabs in Makefiles",
    ):
        store.add(topic, signal="user")

    def failing(test, message, session):
        error = f"Exit code 1\nE   {message}\nFAILED tests/{test} - {message}\n1 failed, 5 passed in 0.3s"
        call = {"tool_input": {"command": "pytest -q"}, "error": error, "session_id": session}
        return claude.send("capture-failure", "PostToolUseFailure", **call)

    assert failing("test_login.py::test_redirect", "AssertionError: assert 302 == 200", "one") == ""
    assert failing("test_cart.py::test_empty", "KeyError: 'items'", "two") == ""
    assert lesson in failing("test_invoice.py::test_invoice_total", "AssertionError: '1,50' != '1.50'", "three")
