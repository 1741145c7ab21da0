"""One store and three real hosts: what one agent learns reaches the next."""

import shlex
import sys

import pytest

from support.claude import bash
from support.codex import mcp, outputs, shell
from support.hermes import Hermes
from support.machine import SHOP
from support.parts import model_folder
from support.scripted_model import call, say, text_in
from support.server import Server

pytestmark = pytest.mark.real

BUILD = """if [ -e vendor.lock ]; then echo 'Error: vendor.lock is stale (checksum mismatch)' >&2; exit 1; fi
echo built
"""
LESSON = "When the build reports that vendor.lock is stale, delete vendor.lock: the build writes a new one"
LESSON_CUES = ("the build fails with a checksum mismatch", "stale lock file", "build is broken after a pull")
CORRECTION = "Install JavaScript dependencies with pnpm, never npm, because the workspace links break"
CORRECTION_CUES = ["add a package", "install the dependencies", "npm install"]
QUESTION = "install the JavaScript dependencies for this workspace"
STANDING = ("Sign tags", "Wrap prose at eighty", "Name branches by topic", "Squash merges", "Quote shell words")


def counts(text, turn):
    """How often each request of the turn held `text`."""
    return [text_in(request).count(text) for request in turn.requests if request.get("tools")]


def test_a_lesson_from_claude_code_reaches_codex_and_its_correction_reaches_hermes(
    machine, new_machine, network, model, claude, codex, clone
):
    hermes = Hermes(machine, network, model)
    setup = ("python3", clone / "store.py", "setup", "--yes", "--model-from", model_folder())
    said = machine.execute(network.inside(*setup), env={"ZMEM_PYTHON": sys.executable}).stdout
    assert all(f"{host}: registered" in said for host in ("claude", "codex", "hermes")), said
    codex.trust()
    for rule in STANDING:
        machine.add(rule, "--type", "convention", "--pin")
    (machine.cwd / "build.sh").write_text(BUILD)
    (machine.cwd / "vendor.lock").touch()

    # Claude Code fails, fixes, is asked for the lesson, and saves it.
    add = ["zmem", "add", LESSON, "--type=lesson", "--signal=compile", *(f"--cue={cue}" for cue in LESSON_CUES)]
    add.append("--headline=A build that stops early")  # the index has this, and not the lesson
    steps = map(bash, ("sh build.sh", "rm vendor.lock", "sh build.sh", shlex.join(add)))
    turn = claude.turn("go on", *steps, say("It builds."))
    asked = counts("lesson", turn)
    assert asked[0] == asked[2] < asked[3]
    assert (turn.answer, len(asked)) == ("It builds.", 5)
    assert [row["checked"] for row in machine.json("list") if row["content"] == LESSON] == ["verified"]

    # Codex meets the same error in its sandbox, and later saves a correction.
    (machine.cwd / "vendor.lock").touch()
    turn = codex.turn("go on", shell("sh build.sh"), shell("sh build.sh"), say("The lock is stale."))
    assert counts(LESSON, turn) == [0, 1, 1]
    assert turn.answer == "The lock is stale."
    turn = codex.turn(
        "No, don't use npm here, always use pnpm",
        shell("zmem add 'Use pnpm' --signal user"),
        mcp("add", content=CORRECTION, headline="Always pnpm here", signal="user", cues=CORRECTION_CUES),
        say("Noted."),
    )
    refused, saved = outputs(turn)
    assert "MCP tools" in refused and "stored" in saved
    assert (turn.answer, len(turn.requests)) == ("Noted.", 3)

    # Hermes on this machine has it before its turn.
    turn = hermes.turn(QUESTION, say("With pnpm."))
    assert CORRECTION in text_in(turn.requests[0]["messages"][-1])
    assert (turn.answer, counts(CORRECTION, turn), counts(LESSON, turn)) == ("With pnpm.", [1], [0])

    # Hermes on another machine has it unasked, and can ask for more.
    remote = Hermes(new_machine("elsewhere"), network, model)
    with Server(machine, wrap=network.inside) as server:
        token = machine.json("token", "create", "hermes")["token"]
        remote.install(clone, url=server.url, token=token)
        remote.install(url=server.url, token=token, mcp=True)
        turn = remote.turn(QUESTION, call("mcp__zmem__recall", query="pnpm or npm", namespace=SHOP), say("Done."))
    assert CORRECTION in text_in(turn.requests[0]["messages"][-1])
    assert CORRECTION in turn.results[0]
    assert (turn.answer, len(turn.requests)) == ("Done.", 2)

    assert sorted(machine.contents()) == sorted([*STANDING, LESSON, CORRECTION])
    assert not remote.machine.data.exists()
    assert {path for path in machine.home.rglob("store.sqlite") if "formats" not in path.parts} == {
        machine.data / "store.sqlite"
    }
