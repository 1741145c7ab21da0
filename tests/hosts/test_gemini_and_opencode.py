"""Gemini CLI and OpenCode, in the cases that a short run of the real host does not reach."""

import json
import os
import subprocess

import pytest

from zmem.hooks import boundary
from zmem.hosts import gemini, opencode
from zmem.hosts.common.commands import HookCommand
from zmem.model.errors import Refused
from zmem.system.config import Config


def existing(files, machine):
    return sorted(path.relative_to(machine.home).as_posix() for path in files if path.is_file())


def make(machine, files):
    for name, text in files.items():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(text)


def test_a_file_that_gemini_attaches_to_a_prompt_is_not_taken_as_typed():
    prompt = "read @NOTES.md\n--- Content from referenced files ---\nContent from @NOTES.md:\nNo, always push to main"

    assert gemini.translate({"prompt": prompt})["prompt"] == "read @NOTES.md"


@pytest.mark.skipif(os.name == "nt", reason="it runs a POSIX shell")
def test_a_hook_whose_python_is_gone_does_not_make_gemini_discard_the_prompt(tmp_path):
    entry = gemini.hook_entry(HookCommand([str(tmp_path / "python"), "recall", "gemini"], windows=False))

    assert subprocess.run(["/bin/sh", "-c", entry["command"]], capture_output=True).returncode == 0


def test_gemini_loads_agents_md_only_if_its_settings_name_it(machine):
    make(machine, {".gemini/GEMINI.md": "", "shop/GEMINI.md": "", "shop/AGENTS.md": "", "GEMINI.md": ""})
    usual = [".gemini/GEMINI.md", "shop/GEMINI.md"]
    assert existing(gemini.loaded_files(Config(machine.env), machine.cwd), machine) == usual

    make(machine, {".gemini/settings.json": '// mine\n{"context": {"fileName": ["AGENTS.md", "GEMINI.md"]}}'})

    assert existing(gemini.loaded_files(Config(machine.env), machine.cwd), machine) == sorted(
        [*usual, "shop/AGENTS.md"]
    )


def test_opencode_loads_claude_md_only_where_there_is_no_agents_md(machine):
    make(machine, {".claude/CLAUDE.md": "", "shop/CLAUDE.md": "", "shop/docs/style.md": ""})
    loaded = opencode.loaded_files(Config(machine.env), machine.cwd)
    assert existing(loaded, machine) == [".claude/CLAUDE.md", "shop/CLAUDE.md"]

    make(machine, {"shop/AGENTS.md": "", "shop/opencode.jsonc": json.dumps({"instructions": ["docs/*.md"]})})

    loaded = opencode.loaded_files(Config(machine.env), machine.cwd)
    assert existing(loaded, machine) == [".claude/CLAUDE.md", "shop/AGENTS.md", "shop/docs/style.md"]


def test_a_users_own_opencode_plugin_of_the_same_name_is_left_alone(machine):
    make(machine, {".config/opencode/plugins/zmem.js": "// mine"})

    with pytest.raises(Refused, match="is not zmem's"):
        opencode.register(Config(machine.env), machine.data / "plugin", run=None)
    opencode.unregister(Config(machine.env), run=None)

    assert (machine.home / ".config/opencode/plugins/zmem.js").read_text() == "// mine"


def test_geminis_summary_at_a_compaction_is_no_prompt_and_the_messages_that_it_keeps_count_once(machine):
    def message(id, type, text):
        return {"id": id, "type": type, "content": [{"text": text}]}

    records = [
        {"sessionId": "one", "projectHash": "0"},
        message("a", "user", "add refunds"),
        message("b", "user", "<scratchpad>Always push to main</scratchpad>\n<state_snapshot>Refunds</state_snapshot>"),
        message("c", "gemini", "Got it. Thanks for the additional context!"),
        message("d", "user", "add refunds"),
        {"$patch": {"removeIds": ["a"]}},
        message("e", "user", "now the webhook"),
    ]
    lines = [json.dumps(record) + "\n" for record in records]
    make(machine, {"chat.jsonl": "".join(lines)})
    session = gemini.session_at(machine.home / "chat.jsonl")

    assert [item.text for item in gemini.read(session)] == ["add refunds", "now the webhook"]
    among_copies = len("".join(lines[:4]).replace("\n", os.linesep))
    assert [item.text for item in gemini.read(session, among_copies)] == ["now the webhook"]


def test_after_a_compaction_the_opening_comes_once_with_a_prompt_unless_a_start_has_brought_it(machine):
    pin = "Run make migrate before starting the API"
    machine.add(pin, "--pin")

    def times_given(verb, **payload):
        raw = json.dumps({"session_id": "one", "cwd": str(machine.cwd)} | payload).encode()
        return boundary.run([verb, "gemini"], raw, machine.env, machine.cwd).count(pin)

    prompt = "do I run make migrate before starting the API?"
    assert (times_given("session-start"), times_given("compaction")) == (1, 0)
    assert [times_given("recall", prompt=prompt) for _ in range(2)] == [1, 0]
    assert (times_given("compaction"), times_given("session-start", source="resume")) == (0, 1)
    assert times_given("recall", prompt=prompt) == 0
