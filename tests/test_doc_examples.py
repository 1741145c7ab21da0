"""The `zmem` commands in the docs' `sh` blocks: each must parse, and those that need no outside service must run."""

import json
import re
import shlex
import shutil
import sys

import pytest

from support.machine import SHOP
from support.parts import ROOT
from zmem.cli.main import captured, parser_of

# They need a server, a remote, a model or an editor, or run until they are stopped.
OUTSIDE = re.compile(
    r"(serve|mcp|ui|sync|migrate|dream|setup|uninstall|model|reembed)\b|.*(--check|--edit|\bconfig (url|embedder) )"
)
SAMPLE_ID = re.compile(r"ID|[0-9a-f]{8}")
SAMPLES = ROOT / "tests" / "samples"
SESSION = "32804fda-6d8e-4c19-b5e8-ad591fabe5c1"


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return commands_in("".join(blocks))


def commands_in(text):
    lines = text.replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:zmem|python3 store\.py) (.*?)(?: > \S+)?$", line) for line in lines)
    return [shlex.split(each[1], comments=True) for each in found if each]


def furnish(machine):
    """The files that the examples name."""
    lesson = {"namespace": SHOP, "type": "lesson", "content": "Seed first", "tags": "", "signal": "test", "why": "CI"}
    turn = {"type": "user", "sessionId": SESSION, "cwd": str(machine.cwd), "message": {"content": "no, use uv"}}
    files = {
        "shop/invoice.py": "class Invoice:\n    def total(self):\n        return 0\n",
        "shop/README.md": "# Shop\n\nIt sells things.\n",
        "shop/zmem-harvest/4f2a.json": json.dumps([lesson]),
        "Downloads/chatgpt.txt": "- Prefers short answers\n",
        f".claude/projects/shop/{SESSION}.jsonl": json.dumps(turn) + "\n",
        "src/shop/README.md": "",
    }
    for name, text in files.items():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(text)
    id = machine.store().add("Pin numpy below 3", signal="test", cues=["upgrade numpy"]).id
    (machine.home / "old").mkdir()
    shutil.copy(machine.data / "store.sqlite", machine.home / "old")
    return id


def run_in_order(commands, machine, monkeypatch):
    id = furnish(machine)
    monkeypatch.chdir(machine.cwd)
    for words in commands:
        parser_of(words[0]).parse_intermixed_args(words[1:])
        if OUTSIDE.match(" ".join(words)):
            continue
        if words[0] == "import-store":  # the page's reader has no store yet
            words = [*words, "--force"]
        done = captured([id if SAMPLE_ID.fullmatch(word) else word for word in words], machine.store())
        assert done["code"] == 0, f"zmem {shlex.join(words)}\n{done['out']}{done['err']}"


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES_OF_1_0 = {
    name: commands_in(lines)
    for name, lines in re.findall(r"(?m)^\[(.+)]\n((?:.+\n)+)", (SAMPLES / "examples-1.0.txt").read_text("utf-8"))
}


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.stem)
def test_the_commands_of_a_page_work_in_their_order(page, machine, monkeypatch):
    run_in_order(commands_of(page), machine, monkeypatch)


@pytest.mark.parametrize("page", [page for page in PAGES_OF_1_0 if page != "cli"])
def test_the_commands_of_a_page_of_1_0_still_work(page, machine, monkeypatch):
    run_in_order(PAGES_OF_1_0[page], machine, monkeypatch)


def test_the_example_of_each_command_of_1_0_still_parses():
    assert len(PAGES_OF_1_0["cli"]) >= 68
    for name, *words in PAGES_OF_1_0["cli"]:
        assert parser_of(name).parse_intermixed_args(words).command == name


def test_the_python_example_of_1_0_still_runs(machine):
    done = machine.execute([sys.executable, str(SAMPLES / "example-1.0.py.txt")], env={"PYTHONPATH": str(ROOT)})

    assert done.stdout.endswith(" Use pnpm here\n")
    assert sorted(machine.contents("list", "--include-superseded")) == ["Use npm here", "Use pnpm here"]
