import os
import shutil

import pytest

from support.parts import need
from zmem.cli.main import HOMES, captured, find_command


@pytest.mark.skipif(os.name == "nt", reason="needs bash")
def test_bash_completes_commands_flags_and_choices(machine, store):
    wanted = {
        "hist": "history",
        "list --ty": "--type",
        "list --type c": "convention",
        "list --type = c": "convention",
        "daemon st": "start status stop",
        "history i": "import",
        "list --tag ''": "",
    }
    script = captured(["completion", "bash"], store)["out"]
    for typed in wanted:
        script += (
            f'COMP_WORDS=(zmem {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _zmem; echo "${{COMPREPLY[*]}}"\n'
        )
    done = machine.execute([need(shutil.which("bash"), "bash")], stdin=script)
    assert (done.stdout.splitlines(), done.stderr) == (list(wanted.values()), "")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_a_script_names_every_command_flag_and_choice(store, shell):
    script = captured(["completion", shell], store)["out"]
    for name in HOMES:
        assert name in script
        for names, settings in find_command(name).arguments:
            flags = [each.lstrip("-") for each in names if each.startswith("-")]
            assert all(str(word) in script for word in (*flags, *settings.get("choices", ())))
