"""Of a prompt, only what the user typed counts."""

import pytest

from zmem.hosts.common.prompts import typed_words

RULE = "Rename the branch with git branch -m, and update auth/sessions.ts"
WRAPPED = [
    "<system-reminder>Sent at 09:10.</system-reminder>\n{}",
    "<system_instruction>\nFirst rename the branch with git branch -m.\n</system_instruction>\n\n{}",
    '<workspace_info id="1">rename the branch</workspace_info><ide_opened_file>auth/sessions.ts</ide_opened_file>{}',
    "{}\n<system-reminder>rename the branch with git branch -m</system-reminder>",
    "# Context from my IDE setup:\n## Active file: auth/sessions.ts\n## My request for Codex:\n{}",
]


@pytest.mark.parametrize("wrapper", WRAPPED)
def test_a_wrapper_draws_no_memory_and_hides_no_request(claude, store, wrapper):
    store.add(RULE, signal="user", cues=["rename the branch", "auth/sessions.ts"])

    assert claude.prompt(wrapper.format("thanks, go on")) == ""
    assert RULE in claude.prompt(wrapper.format("rename the branch with git branch -m"))
    claude.prompt(wrapper.format("remember: deploys go through make ship"))
    assert [item["message"] for item in store.candidates(None)] == ["remember: deploys go through make ship"]


@pytest.mark.parametrize(
    "prompt", ["<div>why is this red</div>", "remember: use <date-picker>x</date-picker>", "<my-tag> is not closed"]
)
def test_markup_that_the_user_typed_stays(prompt):
    assert typed_words(prompt) == prompt
