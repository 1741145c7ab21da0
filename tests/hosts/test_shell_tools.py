"""How the hosts' shell tools differ: PowerShell on Windows, and earlier ZCode builds' report of a failure."""

import json

import pytest

from support.claude_payloads import Claude
from support.parts import ROOT

LESSON = "When the build fails with 'digital envelope routines::unsupported', run it under Node 16."
ERROR = "Error: error:0308010C:digital envelope routines::unsupported"


def test_every_hook_of_claude_codes_for_bash_is_for_powershell_too():
    events = json.loads((ROOT / "hooks/claude.json").read_text())["hooks"]
    matchers = [entry.get("matcher", "").split("|") for entries in events.values() for entry in entries]

    assert ["PowerShell" in tools for tools in matchers if "Bash" in tools] == [True, True, True]


@pytest.mark.parametrize("tool", ["Bash", "PowerShell"])
@pytest.mark.parametrize("code", [0, 1])
def test_an_ordinary_result_with_an_exit_code_other_than_zero_is_a_failure(machine, store, tool, code):
    store.add(LESSON, signal="user")
    result = {"tool_response": {"stdout": ERROR, "stderr": "", "exitCode": code}}

    assert (LESSON in Claude(machine).after(tool, result, command="npm test")) == bool(code)
