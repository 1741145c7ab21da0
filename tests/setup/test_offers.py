"""Setup's offers. `claude` is a script that accepts every command; tests/real has the real one."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.histories import typed, write
from support.machine import SHOP
from support.parts import ROOT
from zmem.system.config import Config

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")]

SETUP = ("setup", "--keywords-only", "--host", "claude")
RULES = [f"mcp__plugin_zmem_zmem__{tool}" for tool in ("add", "recall", "get")]
PNPM = "No, don't use npm here, always use pnpm"
BRANCH = "No, don't commit to the main branch, always open a pull request"


@pytest.fixture
def machine(new_machine):
    machine = new_machine("Zoë O'Müller")
    programs = machine.home / "programs"
    write(programs / "claude", "#!/bin/sh\n").chmod(0o755)
    (programs / "git").symlink_to(shutil.which("git"))
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    machine.env["PATH"] = f"{machine.home / '.local/bin'}:{programs}"
    machine.settings = machine.home / ".claude/settings.json"
    return machine


def at_a_terminal(machine, keys, setup=SETUP):
    """Run setup with these keys typed, and return all that it printed."""
    keyboard, terminal = os.openpty()
    os.write(keyboard, keys.encode() + b"\x04")
    done = subprocess.run(
        machine.command(*setup),
        cwd=machine.cwd,
        env=machine.env,
        stdin=terminal,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr + done.stdout


def allowed(machine):
    return json.loads(machine.settings.read_bytes()).get("permissions", {}).get("allow", [])


def opening(machine, plugin, **env):
    """What Claude Code's model is told at the start of a session, by the plugin in this folder."""
    hook = [sys.executable, plugin / "store.py", "hook", "session-start", "claude"]
    payload = json.dumps({"session_id": "one", "cwd": str(machine.cwd)})
    return machine.execute(hook, stdin=payload, env={"CLAUDE_PLUGIN_ROOT": str(plugin), **env}).stdout


def test_yes_allows_three_tools_and_no_dreams_and_uninstall_takes_them_back(machine):
    before = (
        '\ufeff{\r\n  "model": "opus",\r\n  "permissions": {\r\n    "allow": [\r\n      "Read"\r\n    ]\r\n  }\r\n}\r\n'
    )
    write(machine.settings, before)
    typed(machine, PNPM)

    assert "will ask before each save" in machine.run(*SETUP).stdout  # no one has agreed
    assert allowed(machine) == ["Read"]
    said = machine.run(*SETUP, "--yes").stdout

    assert f"may save and recall without asking, by rules in {machine.settings}" in said
    assert allowed(machine) == ["Read", *RULES]
    assert not {"dream_auto", "llm_mode", "history_import"} & set(Config(machine.env).saved)
    machine.run("uninstall")
    assert machine.settings.read_bytes() == before.encode()


@pytest.mark.parametrize("text", ['{"permissions": ', '{"permissions": {"allow": "Read"}}'])
def test_settings_that_cannot_be_read_are_named_and_left_alone(machine, text):
    write(machine.settings, text)

    said = machine.run(*SETUP, "--yes", code=1).stdout

    assert str(machine.settings) in said and "left alone" in said and "the hooks work" in said
    assert machine.settings.read_text() == text


def test_the_rules_can_be_unticked_in_settings_that_have_comments(machine):
    write(machine.settings, '// mine\n{"model": "opus",}')
    machine.run(*SETUP, "--yes")

    assert "asks again" in at_a_terminal(machine, "1\n\n")
    assert "// mine" in machine.settings.read_text() and "zmem" not in machine.settings.read_text()


def test_a_session_names_the_tools_and_the_plain_command_only_where_they_are_there(machine):
    machine.run(*SETUP)
    copy, bare = machine.data / "plugin", ROOT

    assert RULES[0] in opening(machine, copy) and "is: zmem" in opening(machine, copy)
    assert "store.py" in opening(machine, copy, PATH=str(machine.home / "programs"))
    from_a_clone = opening(machine, bare)
    assert "mcp__" not in from_a_clone and "store.py" in from_a_clone


def test_the_screen_shows_what_holds_now_and_numbers_switch_it(machine):
    screen = at_a_terminal(machine, "\n")
    assert "1 [x] Let Claude Code save" in screen and "3 [ ] Let your own `claude`" in screen
    assert "2 [x] Keep a searchable copy" in screen and Config(machine.env).flag("history_import")
    assert allowed(machine) == RULES and not Config(machine.env).flag("dream_auto")

    assert "type numbers from 1 to 4" in at_a_terminal(machine, "all\n13\n1 3\n\n")
    config = Config(machine.env)
    assert allowed(machine) == []
    assert (config.text("llm_mode"), config.text("llm_cloud_provider")) == ("cloud", "claude")
    assert all(map(config.get, ("dream_auto", "dream_accept_verified", "history_import", "dream_since")))

    screen = at_a_terminal(machine, "1 3\n")  # the input ends before it is accepted
    assert "1 [ ] Let Claude Code save" in screen and "3 [x] Let your own" in screen
    assert allowed(machine) == [] and Config(machine.env).flag("dream_auto")
    at_a_terminal(machine, "2 3\n\n")
    assert not Config(machine.env).flag("dream_auto") and not Config(machine.env).flag("history_import")
    assert "2 [ ] Keep a searchable copy" in at_a_terminal(machine, "\n")


def test_one_screen_comes_first_and_enter_registers_every_host_that_is_found(machine):
    write(machine.home / "programs" / "codex", "#!/bin/sh\n").chmod(0o755)

    said = at_a_terminal(machine, "\n", ("setup", "--keywords-only"))

    assert said.startswith("\nSet up zmem:\n  1 [x] Use zmem in Claude Code\n  2 [x] Use zmem in Codex\n  3 [x] Let")
    assert said.count("press Enter") == 1 and "ready: start a new session" in said
    assert "claude: registered" in said and "codex: registered" in said and allowed(machine) == RULES


def test_an_unticked_host_is_unregistered_and_stays_unticked(machine):
    setup = ("setup", "--keywords-only")
    at_a_terminal(machine, "y\n", setup)

    assert "claude: unregistered" in at_a_terminal(machine, "1\n\n", setup)
    assert allowed(machine) == []
    said = at_a_terminal(machine, "\n", setup)
    assert "1 [ ] Use zmem in Claude Code" in said and "claude: not registered" in said and "ready:" not in said


def test_a_screen_that_is_not_accepted_registers_no_host(machine):
    assert "claude: not registered" in at_a_terminal(machine, "", ("setup", "--keywords-only"))


def test_corrections_from_several_sessions_are_shown_and_the_ticked_ones_saved(machine):
    other = machine.repo("blog", "git@github.com:acme/blog.git")
    typed(machine, "No, use pnpm here, never npm", BRANCH, name="a")
    typed(machine, PNPM, "No, don't use tabs, always use spaces", "No, don't use tabs, always use spaces", name="b")
    typed(machine, PNPM, name="c")
    typed(machine, BRANCH, name="d", cwd=other)

    screen = at_a_terminal(machine, "\n1\n\n")

    assert f"1 [ ] {PNPM} (3 sessions; for github.com/acme/shop)" in screen
    assert f"2 [ ] {BRANCH} (2 sessions; for every project)" in screen
    assert "tabs" not in screen and "zmem supersede" in screen
    assert [(each.content, each.namespace) for each in machine.store().list()] == [(PNPM, SHOP)]
    assert "pnpm" not in at_a_terminal(machine, "2\n\n\n")
