import os
import re
import shutil
import sys

import pytest

from support.parts import need
from zmem.cli.groups import MODULE_OF

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX shells")

COMPLETED = {
    "hist": "history",
    "list --ty": "--type",
    "list --type c": "convention",
    "daemon st": "start status stop",
    "history i": "import",
    "config ctx": "ctx_budget",
    "import NOT": "NOTES.md",
    "ingest-jsonl NOT": "NOTES.md",
}


def test_bash_completes_commands_flags_choices_and_files(cli, machine):
    (machine.cwd / "NOTES.md").touch()
    script = cli.run("completion", "bash").out
    for typed in COMPLETED:
        script += f"COMP_WORDS=(zmem {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n"
        script += '_shtab_zmem; echo "${COMPREPLY[*]}"\n'
    done = machine.execute([need(shutil.which("bash"), "bash")], stdin=script)
    assert (done.stdout.splitlines(), done.stderr) == (list(COMPLETED.values()), "")


def test_fish_completes_the_same(cli, machine):
    (machine.cwd / "NOTES.md").touch()
    script = cli.run("completion", "fish").out
    for typed in COMPLETED:
        script += f"echo (complete -C 'zmem {typed}' | cut -f 1)\n"
    done = machine.execute([need(shutil.which("fish"), "fish"), "--no-config"], stdin=script)
    assert (done.stdout.splitlines(), done.stderr) == (list(COMPLETED.values()), "")


def test_zsh_loads_the_script_as_the_manual_shows(cli, machine):
    (machine.cwd / "script").write_text(cli.run("completion", "zsh").out)
    start_up = 'autoload compinit; compinit -u -D; eval "$(cat script)"; '
    start_up += "for hook in $precmd_functions; do $hook; done; echo $_comps[zmem]"
    done = machine.execute([need(shutil.which("zsh"), "zsh"), "-f", "-c", start_up])
    assert (done.stdout, done.stderr) == ("_shtab_zmem\n", "")


def test_powershell_is_told_what_follows_each_command_and_flag(cli):
    pairs = re.findall(r'(?m)^    "(.*)" = "(.*)"$', cli.run("completion", "powershell").out)
    follows = {typed: words.split() for typed, words in pairs}

    assert follows[""] == sorted(MODULE_OF)
    assert follows["daemon"] == ["start", "status", "stop"]
    assert follows["history"] == ["import"]
    assert follows["get -"] == ["--help", "--id", "--json"]
    assert follows["recall --depth"] == ["fast", "deep", "verbatim"]


def test_without_shtab_the_user_is_told_how_to_get_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "shtab", None)
    assert "lacks shtab; run `zmem setup`" in cli.error("completion", "zsh", code=2)
