"""Memories that come with a tool call, and guards that stop one."""

import json

import pytest

from zmem.session.feedback import give_feedback

RULE = "Write conventional commit messages"
GUARD = "Never force-push: others build on these branches"


@pytest.fixture
def guard(store):
    return store.add(GUARD, signal="user", commands=["git push --force"], files=["migrations/"], guard=True)


def test_a_command_brings_its_memory_once_whether_it_passes_or_fails(claude, store):
    store.add("Publish with --access public", signal="user", commands=["npm publish"])

    assert claude.after(command="echo 'npm publish' && npm test") == ""
    assert "--access public" in claude.after(command="cd lib && CI=1 npm publish")
    assert claude.told == "zmem: recalled: Publish with --access public"
    assert claude.after(command="npm publish") == ""
    failed = {"tool_input": {"command": "npm publish"}, "error": "Exit code 1", "session_id": "two"}
    assert "--access public" in claude.send("capture-failure", "PostToolUseFailure", **failed)


def test_the_line_for_the_user_can_be_switched_off(claude, machine, store):
    store.add(RULE, signal="user", commands=["git commit"])
    machine.env["ZMEM_SHOW_RECALLED"] = "0"

    assert RULE in claude.after(command="git commit -m x") and claude.told == ""


@pytest.mark.parametrize("command", ["git status", "git diff --staged", "git add -A"])
def test_the_rules_for_a_commit_come_at_the_step_before_it(claude, store, command):
    store.add(RULE, signal="user", commands=["git commit"])
    store.add("Tag with v", signal="user", commands=["git tag"])

    context = claude.after(command=command)

    assert RULE in context and "Tag with v" not in context


def test_a_short_prompt_that_names_the_action_brings_its_rule(claude, store):
    store.add("Sign off with -s", signal="user", commands=["git commit"])

    assert claude.prompt("look at how the last commits changed the parser") == ""
    assert "Sign off with -s" in claude.prompt("ok, commit it")


def test_a_pinned_rule_comes_again_at_its_command(claude, store):
    store.add(RULE, signal="user", commands=["git commit"], pinned=True)

    assert RULE in claude.start()
    assert RULE in claude.after(command="git add .")
    assert RULE not in claude.after(command="git commit -m x")


def test_of_many_memories_about_a_file_those_that_match_the_task_come(claude, store):
    wanted = store.add("Round currency amounts with bankers rounding", signal="user", files=["src/"])
    for topic in ("logging", "imports", "naming", "errors", "typing"):
        store.add(f"Keep {topic} tidy", signal="user", files=["src/"])
    assert wanted.content not in claude.prompt(
        "the receipt page shows odd amounts in the footer, have a look at its layout"
    )

    context = claude.after("Read", file_path="src/receipt.py")

    assert wanted.content in context and context.count("\n- [") == 3


def test_a_guard_stops_a_command_once_in_a_session_and_the_retry_runs(claude, guard):
    assert claude.before(command="git push") == claude.before(command="echo 'git push --force'") == ""

    assert GUARD in claude.before(command="git push origin main -f")
    assert claude.told == f"zmem: stopped once: {GUARD}"
    assert claude.before(command="git push origin main -f") == ""
    claude.start("SessionStart.compact")
    assert claude.before(command="git push --force") == ""
    assert GUARD in claude.before("PowerShell", {"session_id": "two"}, command="if ($?) { git.exe push --force }")
    assert GUARD in claude.before("Bash", {"agent_id": "a1"}, command="git push --force")


def test_a_guard_stops_an_edit_though_its_rule_came_with_the_read(claude, machine, guard):
    path = str(machine.cwd / "migrations" / "001.sql")

    assert claude.before("Read", file_path=path) == "" and GUARD in claude.after("Read", file_path=path)
    assert GUARD in claude.before("Edit", file_path=path)
    assert claude.before("Edit", file_path=path) == ""


def test_a_guard_stops_a_patch_in_codex(machine, guard):
    patch = "*** Begin Patch\n*** Update File: migrations/001.sql\n*** End Patch"
    reply = machine.hook("before-tool", host="codex", tool_name="apply_patch", tool_input={"command": patch})

    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_a_host_that_cannot_deny_gets_the_text(machine, guard):
    call = {"host": "zcode", "tool_name": "Bash", "tool_input": {"command": "git push --force"}}

    assert machine.hook("before-tool", **call) == {}
    assert GUARD in machine.context("after-tool", **call)


def test_a_guard_whose_stop_cannot_be_recorded_lets_the_call_run(claude, store, guard):
    store.state.path.unlink(missing_ok=True)
    store.state.path.mkdir()

    assert claude.before(command="git push --force") == ""


def test_a_guard_longer_than_the_budget_gives_its_headline(claude, store):
    store.add("Why. " * 4_000, signal="user", commands=["terraform apply"], guard=True, headline="Plan first")

    denial = claude.before(command="terraform apply")

    assert "Plan first" in denial and len(denial) < 1_000


def test_a_denial_in_the_transcript_is_no_failure(claude, machine, store, guard):
    denial = claude.before(command="git push --force")
    use = {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "git push --force"}}
    result = {"type": "tool_result", "tool_use_id": "c1", "is_error": True, "content": f"PreToolUse error: {denial}"}
    records = [{"type": "assistant", "message": {"content": [use]}}, {"type": "user", "message": {"content": [result]}}]
    transcript = machine.home / "session.jsonl"
    transcript.write_text("".join(json.dumps(record) + "\n" for record in records))

    claude.send("reflect", "Stop", transcript_path=str(transcript))

    assert store.candidates(None) == [] and claude.told == ""


def test_a_trigger_that_was_marked_wrong_stays_quiet_for_that_command(claude, store, guard):
    claude.before(command="git push -f origin one")
    give_feedback(store, guard.id, "wrong")

    assert claude.before("Bash", {"session_id": "two"}, command="git push -f origin two") == ""


def test_the_start_of_a_subagent_is_a_command(claude, store):
    store.add("Subagents must not commit", signal="user", commands=["@subagent"])
    store.add("Give each subagent its own worktree", signal="user", commands=["@subagent"], guard=True)

    claude.send("subagent-task", "PreToolUse.agent")
    assert "own worktree" in claude.denial
    assert "must not commit" in claude.send("subagent-task", "PreToolUse.agent") and not claude.denial
    assert "must not commit" in claude.send("subagent-recall", "SubagentStart")


def test_a_guard_needs_a_command_or_a_file(machine):
    assert "needs something to stop" in machine.run("add", "Be careful", "--guard", code=1).stderr


def test_a_memory_keeps_its_lines_apart(claude, store):
    store.add("Release so:\n# build it\nmake wheel\n# upload it\nmake upload", signal="user", commands=["twine"])

    assert "\n  # build it\n  make wheel\n  # upload it\n  make upload\n" in claude.after(command="twine check")
