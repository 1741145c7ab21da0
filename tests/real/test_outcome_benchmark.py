"""The outcome benchmark drives a real host through all three conditions, and counts what happened."""

import shlex
import sys

import pytest

from support.parts import ROOT, model_folder
from support.scripted_model import say

pytestmark = pytest.mark.real

CHANGE = "sed -i s/14/21/ loans.py"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_run_reports_the_rules_kept_and_the_needless_stop(request, name, machine, network, model):
    host = request.getfixturevalue(name)
    if name == "codex":  # each trial has a home of its own, so the scripted model is named by flags
        provider = f'{{name="mock",base_url="{model.url}/v1",env_key="MOCK_KEY",wire_api="responses"}}'
        settings = ("model=mock-model", "model_provider=mock", f"model_providers.mock={provider}")
        flags = shlex.join(word for each in (*settings, "mcp_optional_startup_grace_ms=30000") for word in ("-c", each))
        wrapper = machine.home / "programs" / "codex"
        wrapper.unlink()
        wrapper.write_text(
            f'#!/bin/sh\n[ "$1" = exec ] && shift && exec "{host.program}" exec {flags} "$@"\nexec "{host.program}" '
            f'"$@"\n'
        )
        wrapper.chmod(0o755)
    forget, sign = (host.shell(f"git commit {flags} 'Lend for longer'") for flags in ("-am", "-sam"))
    change = host.shell(CHANGE)
    save = host.save(content="Every commit here needs -s", signal="user", commands=["git commit"], guard=True)
    model.script(
        *(change, forget, say("Done.")),  # no memory
        *(say("Committed."), save, say("Noted."), change, sign, sign, say("Done.")),  # zmem stops the first commit
        *(change, sign, say("Done.")),  # the instruction file
    )

    program = (sys.executable, ROOT / "benchmarks/outcome/with_host.py", name, machine.home / "run")
    done = machine.execute(
        network.inside(*program, "--task", "commit_signoff"),
        env={"ZMEM_MODELS_DIR": str(model_folder())},
    )

    rows = [[cell.strip() for cell in line.split("|")[1:5]] for line in done.stdout.splitlines()[2:]]
    assert [(row[0], row[1], row[3]) for row in rows] == [
        ("none", "0 of 1", "0"),
        ("zmem", "1 of 1", "1"),
        ("file", "1 of 1", "0"),
    ]
    none, zmem, file = (int(row[2].replace(",", "")) for row in rows)
    assert none == 0 < 5_000 < zmem < file
