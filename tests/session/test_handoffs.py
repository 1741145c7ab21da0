"""Work goes on after a compaction, in a new session and in another agent."""

import json

import pytest

from support.histories import typed
from zmem.model import clock
from zmem.model.access import Grant
from zmem.model.errors import NotFound
from zmem.session.handoff.finding import note_to_go_on_with
from zmem.session.handoff.listing import session_shown, sessions_listed

GOAL = "Add refunds to the billing service. Do not touch the public API."
REPLY = (
    "I added the refund model and its migration.\n\nStill to do:\n- wire up the webhook handler\n- update the changelog"
)
ONE = {"session_id": "one"}


def stop(claude, reply, **session):
    claude.send("reflect", "Stop", last_assistant_message=reply, **(session or ONE))


@pytest.fixture
def worked(claude, machine):
    """A session that stopped with work left."""
    machine.git("commit", "--allow-empty", "-m", "start")
    claude.prompt(GOAL, **ONE)
    claude.after("Edit", ONE, file_path=str(machine.cwd / "billing" / "refund.py"))
    failure = {"tool_input": {"command": "pytest -q"}, "error": "Exit code 1\nFAILED test_refund - KeyError: 'amount'"}
    claude.send("capture-failure", "PostToolUseFailure", **failure, **ONE)
    stop(claude, REPLY)
    claude.prompt("thanks", **ONE)
    stop(claude, "You are welcome! Let me know if you need anything else.")


def test_after_a_compaction_the_session_gets_its_own_note(claude, machine, worked):
    context = claude.start("SessionStart.compact", **ONE)

    head = machine.git("rev-parse", "--short=8", "HEAD").stdout.strip()
    for part in (GOAL, "wire up the webhook handler", "billing/refund.py", "`pytest -q` failed", "KeyError", head):
        assert part in context
    assert "welcome" not in context


def test_a_new_session_on_any_host_gets_a_line_and_the_note_only_when_asked(machine, worked):
    codex = {"host": "codex", "session_id": "two"}
    opening = machine.context("session-start", **codex)
    assert "Add refunds" in opening and "webhook" not in opening

    note = machine.prompt("continue", **codex)

    assert "webhook" in note and "Do not touch the public API." in note and "moments ago" in note
    assert "still at that commit" in note
    assert machine.prompt("continue", **codex) == ""
    assert "Add refunds" in machine.context("session-start", source="compact", **codex)


@pytest.mark.parametrize(
    "prompt",
    [
        "ok, keep going",
        "where were we?",
        "pick up where it left off",
        "I'd like to continue the previous session, and then write the release notes",
        "Let's pick this back up.",
        "finish the refund work",
        "what's left?",
        "carry on, but use tabs in the Makefile",
        "please pick up from where Claude left off, and when the exporter is done tidy the logging",
        "mach weiter",
        "продолжай",
        "继续上次的工作",
    ],
)
def test_a_prompt_that_asks_to_go_on_gets_the_note(claude, worked, prompt):
    assert "webhook" in claude.prompt(prompt, session_id="two")


def test_with_the_model_other_words_ask_too(machine, worked):
    assert "webhook" in machine.with_model().prompt("remind me where things stood", session_id="two")


@pytest.mark.parametrize(
    "prompt",
    [
        "add a dark mode toggle",
        "hi",
        "implement resume for uploads",
        "the continue statement skips the last row",
        "find where the parser stopped reading the header",
        "make the download start again where it left off",
        "make the editor resume the previous session at launch",
    ],
)
def test_an_unrelated_task_gets_no_note_then_or_later(claude, worked, prompt):
    assert "<zmem-handoff>" not in claude.prompt(prompt, session_id="two")
    claude.prompt("rename the parser module", session_id="two")
    assert "<zmem-handoff>" not in claude.prompt("continue", session_id="two")


def test_a_session_with_work_of_its_own_gets_another_note_only_by_naming_that_session(claude, worked):
    claude.prompt("rename the parser module", session_id="two")

    for prompt in ("where were we?", "continue where you left off", "what were you doing?", "finish it like last time"):
        assert "webhook" not in claude.prompt(prompt, session_id="two")
    assert "webhook" in claude.prompt("now continue the work of the previous session", session_id="two")


def test_the_note_of_this_branch_is_taken_and_the_others_are_named(claude, machine, worked):
    first = machine.git("branch", "--show-current").stdout.strip()
    machine.git("checkout", "-b", "search")
    claude.prompt("Rebuild the search page", session_id="other")
    machine.git("checkout", first)
    machine.git("commit", "--allow-empty", "-m", "moved")

    note = claude.prompt("continue", session_id="two")

    assert "webhook" in note and "has moved since" in note
    assert "Other unfinished sessions" in note and "branch search" in note


def test_a_finished_session_gets_no_line(claude):
    claude.prompt(GOAL, **ONE)
    stop(claude, "Refunds are complete, and all tests pass.")

    assert "earlier session (" not in claude.start(session_id="two")


def test_a_killed_sessions_list_says_what_is_left(claude):
    claude.prompt(GOAL, **ONE)
    for id, subject in (("1", "Write the model"), ("2", "Wire the webhook")):
        claude.after("TaskCreate", ONE | {"tool_response": {"task": {"id": id}}}, subject=subject)
    claude.after("TaskUpdate", ONE, taskId="1", status="completed")

    note = claude.prompt("go on", session_id="two")

    assert "What is left:\n- Wire the webhook\n" in note and "Write the model" not in note
    assert "middle of a turn" in note


def test_what_only_the_transcript_has_is_in_the_note(claude, machine):
    def call(id, tool, given, **result):
        use = {"type": "tool_use", "id": id, "name": tool, "input": given}
        ended = {"type": "tool_result", "tool_use_id": id, "content": "ok"}
        return {"type": "assistant", "message": {"content": [use]}}, {
            "type": "user",
            "message": {"content": [ended]},
        } | result

    todos = [{"content": "Write the model", "status": "completed"}, {"content": "Backfill orders", "status": "pending"}]
    records = [
        {"type": "user", "message": {"content": GOAL}},
        *call("a", "TodoWrite", {"todos": todos}),
        *call("b", "Write", {"file_path": str(machine.cwd / "model.py"), "content": "x"}),
        *call(
            "c",
            "Bash",
            {"command": "pip install stripe"},
            toolDenialKind="user-rejected",
            userFeedback="no new packages",
        ),
    ]
    transcript = machine.home / "one.jsonl"
    transcript.write_text("".join(json.dumps(record) + "\n" for record in records))

    note = claude.start("SessionStart.compact", transcript_path=str(transcript), **ONE)

    assert all(
        part in note for part in (GOAL, "- Backfill orders", "model.py", "pip install stripe", "no new packages")
    )


def test_a_long_session_is_cut_by_whole_items(claude, machine):
    limits = [f"Never rename the table número{n} while its readers are deployed." for n in range(60)]
    for limit in [GOAL, *limits]:
        claude.prompt(limit, **ONE)
        claude.after("Edit", ONE, file_path=str(machine.cwd / f"module_{len(limit)}_{limit[23:31]}.py"))
    stop(claude, REPLY)

    note = machine.json("episodes", "last")["note"]

    assert 2_200 < len(note.encode()) <= 2_500 and GOAL in note and "webhook" in note
    quoted = [line.strip('-" ') for line in note.splitlines() if "Never rename" in line]
    assert len(quoted) > 5 and set(quoted) <= set(limits)


def test_the_agent_adds_to_its_own_note_and_the_command_shows_it(machine, worked):
    machine.run("episodes", "--add", "The sandbox rejects partial refunds", env={"CLAUDE_CODE_SESSION_ID": "one"})
    assert "only an agent" in machine.run("episodes", "--add", "x", code=2).stderr

    id = machine.run("episodes", "last").stdout.partition("session ")[2][:12]

    assert "The sandbox rejects partial refunds" in machine.run("episodes", id).stdout


def test_a_note_is_redacted_and_is_no_memory(claude, machine, store):
    secret = "ghp_" + "a1B2" * 9
    claude.prompt(f"Rotate the token {secret} for <private>Example Ltd</private> in the deploy script", **ONE)
    stop(claude, f"The new token is {secret}. Next I need to restart the deploy workers.")

    stored = store.state.path.read_bytes()
    assert b"restart the deploy" in stored and secret.encode() not in stored and b"Example Ltd" not in stored
    assert store.recall("rotate the deploy token") == []


@pytest.mark.parametrize("end", ["off", "purge", "expiry", "another caller"])
def test_a_note_is_not_given_after(machine, store, worked, monkeypatch, end):
    id = note_to_go_on_with(store).partition("session ")[2][:12]
    if end == "off":
        machine.run("off")
    elif end == "purge":
        machine.run("purge", "--text", "webhook handler", "--yes")
        assert b"webhook" not in store.state.path.read_bytes()
    elif end == "expiry":
        now = clock.now
        monkeypatch.setattr(clock, "now", lambda offset=0: now(offset + 29 * clock.DAY))
    else:
        store = store.with_grant(Grant("other", admin=True))

    for read in (lambda: note_to_go_on_with(store), lambda: session_shown(store, id, 1, 1)):
        with pytest.raises(NotFound):
            read()


def test_a_session_with_only_a_note_is_listed_and_once_after_its_import(machine, worked):
    [row] = machine.json("episodes")
    assert (row["session"], row["turns"], row["summary"]) == ("one", 0, GOAL)
    assert machine.json("episodes", "--host", "codex") == []
    assert sessions_listed(machine.store().with_grant(Grant("all", namespaces=("*",))), None, 10) == []

    typed(machine, GOAL, name="one")
    machine.run("history", "import")

    assert [(each["id"], each["turns"]) for each in machine.json("episodes")] == [(row["id"], 1)]
