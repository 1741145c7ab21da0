"""The learning loop: recall at a failure, reflection, checked signals and stops."""

import json

import pytest

from support.machine import SHOP
from zmem.model.shell import read_command
from zmem.model.triggers import matches_path
from zmem.session.agents import as_agent

ERROR = "Exit code 1\nError: error:0308010C:digital envelope routines::unsupported\n    at new Hash (node:internal)"
LESSON = "If webpack says 'digital envelope routines::unsupported', build with Node 16."


def fail(claude, command="npm test", error=ERROR, **changes):
    return claude.send("capture-failure", "PostToolUseFailure", tool_input={"command": command}, error=error, **changes)


def succeed(claude, command="npm test", output="ok"):
    return claude.send("after-tool", "PostToolUse", tool_input={"command": command}, tool_response={"stdout": output})


def touch(claude, path, tool="Read"):
    given = {"file_path": str(claude.machine.cwd / path)}
    return claude.send("after-tool", "PostToolUse", tool_name=tool, tool_input=given)


def stop(claude, **changes):
    assert claude.send("reflect", "Stop", **changes) == ""
    return claude.told


def queued(store):
    return [item["type"] for item in store.candidates([SHOP])]


def test_the_lesson_that_quotes_an_error_comes_at_once_and_only_once(claude, store):
    key = store.add(LESSON, signal="user").id
    store.add("Exports fail with 'No such file or directory' unless the reports folder exists.", signal="user")

    assert fail(claude, "cat notes.txt", "Exit code 1\ncat: notes.txt: Permission denied") == ""
    assert LESSON in fail(claude)
    assert fail(claude) == ""
    assert succeed(claude) == "" and queued(store) == []  # there is nothing new to save
    assert store.state.helped() == {key: 1}


def test_a_fixed_failure_asks_once_and_queues_its_evidence(claude, store):
    assert succeed(claude) == ""
    fail(claude, "cd web && npm test -- cart.test.js")
    assert succeed(claude, "npm run build") == ""

    assert "passes now" in succeed(claude, "CI=1 npm test")

    fail(claude, "cd web && npm test -- cart.test.js")
    assert succeed(claude) == ""
    (item,) = store.candidates([SHOP])
    assert "digital envelope" in item["evidence"] and "CI=1 npm test" in item["evidence"]
    assert stop(claude) == ""


def test_a_pipe_hides_the_exit_code_so_the_output_decides(claude, store):
    assert succeed(claude, "pytest | tail -3", "FAILED test_db.py: connection refused\n1 failed") == ""
    assert succeed(claude, "pytest || true", "") == ""

    assert "passes now" in succeed(claude, "pytest | tail -3", "5 passed in 0.1s")


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("pytest", "E   assert 3 == 4\nFAILED tests/test_cart.py::test_total\n1 failed, 5 passed"),
        ("npm test", "FAIL src/cart.test.js\nExpected: 3\nReceived: 2\nTests: 1 failed, 5 passed"),
        ("go test ./...", "--- FAIL: TestTotal (0.00s)\nFAIL"),
        ("go build ./...", "./cart.go:12:3: undefined: total"),
        ("cargo build", "error[E0308]: mismatched types"),
        ("npx tsc", "src/cart.ts(3,1): error TS2304: Cannot find name 'total'."),
        ("ruff check", "cart.py:1:8: F401 `os` imported but unused\nFound 1 error."),
        ("zmem add 'Use uv' --guard", "[zmem] error: a guard needs a command or a file"),
    ],
)
def test_a_check_that_fails_and_passes_in_ordinary_work_is_left_alone(claude, store, command, error):
    fail(claude, command, f"Exit code 1\n{error}")

    assert (succeed(claude, command), stop(claude), queued(store)) == ("", "", [])


def test_a_failing_test_is_hard_if_it_persists_or_needs_a_variable(claude, store):
    error = "Exit code 1\nAssertionError: the day is off by one"
    for _ in range(3):
        fail(claude, "pytest", error)
    fail(claude, "npm test", error)

    assert "passes now" in succeed(claude, "pytest")
    assert "passes now" in succeed(claude, "TZ=UTC npm test")
    assert queued(store) == ["fixed_failure", "fixed_failure"]


def test_secrets_in_a_failure_are_stored_nowhere(claude, machine):
    secret = "ghp_" + "a1B2" * 9
    fail(claude, f"deploy --token {secret}", f"error: bad token {secret}")
    succeed(claude, f"deploy --token {secret}")

    assert machine.json("queue-list")["count"] == 1
    assert not [path for path in machine.data.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_a_signal_is_verified_only_by_a_run_of_that_kind(claude, machine):
    def checked(text, signal):
        return machine.json("get", machine.add(text, signal=signal))["checked"]

    assert checked("Alpha holds.", "test") == "claimed"
    succeed(claude, "uv run pytest -q")
    assert [checked("Beta holds.", "test"), checked("Gamma holds.", "lint"), checked("Delta.", "user")] == [
        "verified",
        "claimed",
        "",
    ]
    machine.add("Beta holds.", "--pin", signal="test")
    assert "test verified today] Beta" in claude.start()
    fail(claude, "uv run pytest -q")
    assert checked("Epsilon holds.", "test") == "claimed"


def test_saving_the_lesson_clears_the_fixed_failure(claude, machine, store):
    fail(claude)
    succeed(claude)

    machine.add(LESSON, signal="test")

    assert queued(store) == []


def test_remember_asks_for_a_save_which_clears_the_candidate(claude, machine, store):
    assert "Save it now" in claude.prompt("remember: deploys go through make ship")
    source = claude.prompt("remember: no Fridays").partition("source ref ")[2].partition(".")[0]
    machine.add("Squash commits when merging.")
    assert queued(store) == ["explicit", "explicit"]

    machine.add("Deploys go through make ship, never by hand.")
    machine.add("Release only early in the week.", "--source-ref", source)

    assert queued(store) == []


def test_stops_are_silent_and_queue_no_failure_until_it_is_fixed(claude, store):
    assert {stop(claude) for _ in range(20)} == {""}
    fail(claude, "grep -q TODO notes.txt")
    fail(claude, is_interrupt=True)
    assert stop(claude) == ""
    fail(claude)

    assert [bool(stop(claude)) for _ in range(3)] == [False, False, False]
    assert queued(store) == []
    succeed(claude)
    assert queued(store) == ["fixed_failure"]


def test_forcing_a_turn_is_opt_in_and_happens_once(machine):
    machine.env["ZMEM_REFLECT_TURN"] = "1"
    machine.hook("capture-failure", tool_name="Bash", tool_input={"command": "make"}, error="Exit code 2\nno rule")

    assert [machine.hook("reflect").get("decision") for _ in range(2)] == ["block", None]


def rejected_with(machine, feedback):
    result = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": "no"}
    record = {"type": "user", "message": {"content": [result]}, "toolDenialKind": "user-rejected"}
    transcript = machine.home / "session.jsonl"
    transcript.write_text(json.dumps(record | {"userFeedback": feedback}) + "\n")
    return str(transcript)


def test_feedback_typed_with_a_rejection_is_a_correction(claude, machine, store):
    transcript = rejected_with(machine, "we use pnpm here")

    assert [stop(claude, transcript_path=transcript) for _ in range(2)] == ["", ""]
    assert [item["message"] for item in store.candidates([SHOP])] == ["we use pnpm here"]


def test_feedback_typed_with_a_rejection_backs_a_save_in_the_same_turn(claude, machine, store):
    session = {"session_id": "one", "transcript_path": rejected_with(machine, "never npm, we use pnpm here")}
    rule = "Use pnpm here, never npm."

    claude.before("mcp__plugin_zmem_zmem__add", session, content=rule)
    saved = as_agent(store, "claude", "one").save(rule, {"signal": "user", "commands": ["npm"], "guard": True}).memory

    assert (saved.held, saved.checked) == ("", "verified")


def test_a_memory_tied_to_files_comes_when_one_is_first_touched(claude, machine):
    machine.add("Amounts are integer cents.", "--file", "src/billing/**/*.py")
    machine.add("An unconfirmed guess.", "--file", "*.py", signal="none")

    assert touch(claude, "src/cart.py") == ""
    assert [line[-26:] for line in touch(claude, "src/billing/tax.py").split("\n")[2:-1]] == [
        "Amounts are integer cents."
    ]
    assert touch(claude, "src/billing/tax.py", "Edit") == ""


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("*.sql", "db/one.sql", True),
        ("migrations/", "app/migrations/1.py", True),
        ("a/*.py", "a/b/c.py", False),
        ("app/[id].tsx", "app/[id].tsx", True),
        ("/Makefile", "sub/Makefile", False),
        ("src/**", "lib/src/a", False),
    ],
)
def test_globs_read_as_in_gitignore(glob, path, expected):
    assert matches_path([glob], path) is expected


def test_a_subagent_gets_what_its_own_task_needs(claude, store):
    store.add(LESSON, signal="user", cues=["the webpack build fails"])
    assert LESSON in claude.prompt("the webpack build fails")
    for task in ("count the lines of the README", "find out why the webpack build fails"):
        claude.send("subagent-task", "PreToolUse.agent", tool_input={"prompt": task})

    first, second = (claude.send("subagent-recall", "SubagentStart", agent_id=name) for name in "ab")

    assert first == "" and LESSON in second


def test_the_convention_reminder_comes_once_in_a_session(claude, machine):
    machine.env["ZMEM_CONVENTION_INTERVAL"] = "3"

    assert [bool(touch(claude, "a.py", tool)) for tool in ["Read"] * 3 + ["Edit"] * 7].count(True) == 1
    assert succeed(claude, "git commit -m done") == ""


def test_agents_md_is_injected_only_when_asked(claude, machine):
    (machine.cwd / "AGENTS.md").write_text("Speak plainly.")
    assert "Speak plainly." not in claude.start()

    machine.env["ZMEM_TIER0"] = "zmem"

    assert "Speak plainly." in claude.start()


@pytest.mark.parametrize(
    ("line", "checks", "believable"),
    [
        ("cd api; FOO=1 timeout 60 python -m pytest -x 2>&1", "test", True),
        ("npm run lint && ./gradlew build > out.log", "compile lint", True),
        ("set -o pipefail; cargo test | tail", "test", True),
        ("./scripts/run_tests.sh; echo done", "test", False),
        ("pip install pytest && git commit -m 'make test || true'", "", True),
        ("cat tests/test_a.py", "", True),
    ],
)
def test_reading_a_shell_line(line, checks, believable):
    command = read_command(line)

    assert (" ".join(sorted(command.checks)), command.believable) == (checks, believable)


@pytest.mark.parametrize("line", ["pytest --version", "pytest --collect-only", "cargo test --no-run", "make clean"])
def test_a_command_that_checks_nothing_verifies_nothing(line):
    assert not read_command(line).checks
    assert not read_command(line).covers(read_command("pytest tests/a.py"))


def test_a_memory_that_says_the_opposite_does_not_clear_a_correction(claude, machine, store):
    claude.prompt("no, use pnpm, not npm")

    machine.add("Use npm, not pnpm")
    assert queued(store) == ["auto"]
    machine.add("Use pnpm, not npm")
    assert queued(store) == []


def test_cleaning_first_is_still_a_check_and_skipping_a_test_is_no_fix():
    assert read_command("mvn clean test").checks == {"test"}
    assert not read_command("pytest --ignore=tests/a.py").covers(read_command("pytest"))


def test_one_check_that_fails_in_several_spellings_is_queued_once(claude, store):
    for line in ("npm test", "npm test 2>&1 | tail -5"):
        fail(claude, line)
    succeed(claude)

    assert queued(store) == ["fixed_failure"]


def test_a_memory_can_be_tied_to_a_file_by_its_whole_path(claude, machine):
    machine.add(LESSON, "--file", machine.cwd / "src" / "a.py")

    assert LESSON in touch(claude, "src/a.py")
