"""The hook lines for Windows, in the real PowerShell 7 on this system."""

import json
import os
import sys

import pytest

from support.parts import ROOT, conda_program
from zmem.hosts.catalog import host_named
from zmem.setup.hook_files import hook_commands, write_hook_files
from zmem.setup.staging import stage
from zmem.system.config import Config

pytestmark = pytest.mark.real

LESSON, PROMPT = "Run make migrate before starting the café's API ✓", "run make migrate and start the API"
# Windows ships PowerShell 5.1, which has neither `&&` nor `||`.
LATER_SYNTAX = """
$tokens = $errors = $null
[void][Management.Automation.Language.Parser]::ParseInput([Console]::In.ReadToEnd(), [ref]$tokens, [ref]$errors)
$errors + ($tokens | Where-Object Kind -in AndAnd, OrOr, QuestionQuestion, QuestionMark) | Out-String
"""


@pytest.fixture
def machine(machine):
    pwsh = conda_program("powershell", "pwsh")
    machine.env["PATH"] += f"{os.pathsep}{pwsh.parent}"
    machine.env |= {"DOTNET_ROOT": str(pwsh.parents[1] / "lib/dotnet"), "ZMEM_DAEMON": "0"}
    machine.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    machine.add(LESSON)
    return machine


def check_every_hook(machine, plugin, host):
    """Run each of a host's lines in PowerShell, and check that it answers and that the prompt gets the lesson."""
    env = {host.plugin.root_variable: str(plugin)}
    commands, answers = hook_commands(plugin, host, machine.env, windows=True), {}
    for verb, command in commands.items():
        assert os.path.basename(command[0]) == "pwsh"
        payload = json.dumps({"session_id": verb, "cwd": str(machine.cwd), "prompt": PROMPT})
        done = machine.execute(command, stdin=payload, env=env)
        answers[verb] = json.dumps(json.loads(done.stdout), ensure_ascii=False)
        assert done.stderr == ""
    assert LESSON in answers["recall"]
    lines = "\n".join(command[-1] for command in commands.values())
    assert machine.execute(["pwsh", "-NoProfile", "-Command", LATER_SYNTAX], stdin=lines).stdout.strip() == ""


@pytest.mark.parametrize("folder", ["with a space", "it's $here `now (100%) \u2019"])
def test_the_lines_that_setup_writes_for_codex_run(machine, folder):
    plugin = stage(Config(machine.env | {"ZMEM_DATA": str(machine.home / folder)}))
    write_hook_files(plugin, sys.executable, windows=True)

    check_every_hook(machine, plugin, host_named("codex"))


def test_a_bare_plugins_lines_for_codex_run(machine):
    check_every_hook(machine, ROOT, host_named("codex"))


def test_a_bare_plugins_line_for_claude_code_answers_without_gits_shell(machine):
    line = json.loads((ROOT / "hooks/claude.json").read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    command = ["pwsh", "-NoProfile", "-Command", line.replace("${CLAUDE_PLUGIN_ROOT}", str(ROOT))]
    (machine.home / "programs/sh").unlink()
    payload = json.dumps({"session_id": "one", "cwd": str(machine.cwd), "prompt": PROMPT})

    said = json.loads(machine.execute(command, stdin=payload).stdout)

    assert LESSON in said["hookSpecificOutput"]["additionalContext"]
