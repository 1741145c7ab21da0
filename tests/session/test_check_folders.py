"""A pass is the fix, and backs a memory, only in the folder where the check failed."""

import sqlite3
from contextlib import closing

import pytest

from zmem.model import clock
from zmem.storage.state import SCHEMA, state_path


@pytest.fixture(autouse=True)
def packages(machine):
    for name in ("api", "web"):
        (machine.cwd / name).mkdir()


def fail(claude, command, folder="."):
    cwd = claude.machine.cwd / folder
    claude.send("capture-failure", "PostToolUseFailure", cwd, tool_input={"command": command}, error="Error: no cart")


def is_the_fix(claude, command, folder="."):
    cwd = claude.machine.cwd / folder
    said = claude.send("after-tool", "PostToolUse", cwd, tool_input={"command": command}, tool_response={"stdout": ""})
    return "passes now" in said


def checked(machine):
    return machine.json("add", "The cart needs a seed", "--signal", "test")["checked"]


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("npm test", "{}"),
        ("cd {} && npm test", "."),
        ("(cd {} && npm test)", "."),
        ("pushd {} && npm test && popd", "."),
        ("npm --prefix={} test", "."),
        ("make -C{} test", "."),
        ("uv run --directory {} pytest", "."),
    ],
)
def test_a_pass_in_another_folder_is_no_fix_and_verifies_nothing(claude, machine, line, folder):
    fail(claude, line.format("api"), folder.format("api"))

    assert not is_the_fix(claude, line.format("web"), folder.format("web"))
    assert checked(machine) == "claimed"
    assert is_the_fix(claude, line.format("api"), folder.format("api"))
    assert checked(machine) == "verified"


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("npm test", "api"),
        ("cd api && npm test", "api"),
        ("cd ../api; npm test", "web"),
        ("npm test --prefix api", "."),
    ],
)
def test_the_folder_counts_however_it_was_reached(claude, line, folder):
    fail(claude, "cd api && npm test")

    assert not is_the_fix(claude, "npm test")
    assert is_the_fix(claude, line, folder)


@pytest.mark.parametrize("place", ["../other", ".claude/worktrees/other"])
def test_a_pass_in_another_worktree_is_no_fix_and_verifies_nothing(claude, machine, place):
    machine.git("commit", "--allow-empty", "-m", "start")
    machine.git("worktree", "add", place)

    assert not is_the_fix(claude, "pytest", place)
    assert checked(machine) == "claimed"
    fail(claude, "pytest")
    assert not is_the_fix(claude, "pytest", place)


def test_a_failure_in_a_state_file_without_folders_is_still_followed(machine):
    machine.run("init")
    path = state_path(machine.data / "store.sqlite")
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        row = clock.now(), "one", "project:github.com/acme/shop", "1", "npm test", "open", "Error: no cart", "", "", 1
        db.execute("INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    said = machine.context("after-tool", tool_name="Bash", tool_input={"command": "npm test"}, tool_response={})
    assert "passes now" in said and checked(machine) == "verified"
