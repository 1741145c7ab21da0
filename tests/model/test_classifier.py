"""Which prompts are queued, and about which the agent is asked."""

import pytest

from zmem.model.classifier import classify, may_be_correction


@pytest.mark.parametrize(
    "prompt",
    ["commit and push", "please fix these", "Please fix these lint errors", "still failing", "继续", "```\nx\n```"],
)
def test_an_order_or_a_follow_up_is_neither_queued_nor_asked_about(prompt):
    assert (classify(prompt), may_be_correction(prompt)) == (None, False)


@pytest.mark.parametrize(
    "prompt",
    [
        "Nah, by hand? We have a script for that",
        "no, we moved to bun last week, stop using pnpm",
        "we use pnpm here",
        "remember: deploys go through make ship",
    ],
)
def test_the_agent_is_asked_about_a_correction(prompt):
    assert may_be_correction(prompt)


def test_a_rule_at_the_end_of_a_long_task_is_asked_about_but_not_queued():
    task = "Please add a page that lists the invoices, with a filter by date and a button to export them. " * 7
    prompt = f"{task}We never use floats for money here."

    assert (classify(prompt), may_be_correction(prompt)) == (None, True)


@pytest.mark.parametrize(
    ("prompt", "is_asked"),
    [
        ("we moved to bun last week", True),
        ("the deploy is done, but never run it on a Friday", True),
        ("next time put the fixtures in the shared folder", True),
        ("never mind, open the settings page", False),
        ("the settings page never loads", False),
    ],
)
def test_a_standing_order_is_asked_about_whatever_its_other_words_are(prompt, is_asked):
    assert may_be_correction(prompt) == is_asked


@pytest.mark.parametrize("opening", ["No, ", "No, that's wrong, ", "nope. "])
def test_a_ban_after_a_no_is_queued(opening):
    assert classify(f"{opening}never log the request bodies")
