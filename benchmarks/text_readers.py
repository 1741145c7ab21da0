"""zmem's readers of plain text, each with valid inputs. fuzz.py and growth.py give them other inputs."""

import json
import re
from contextlib import suppress
from types import SimpleNamespace

from zmem.hosts import copilot, cursor, gemini
from zmem.hosts.common import patches, plans, prompts
from zmem.model import stance, vouching
from zmem.model.classifier import classify
from zmem.model.error_lines import error_lines
from zmem.model.errors import InvalidInput
from zmem.model.headline import headline_of
from zmem.model.includes import without_includes
from zmem.model.jsonc import as_json
from zmem.model.memory import Memory
from zmem.model.prompt_injection import overrides_instructions
from zmem.model.restating import restates
from zmem.model.shell import judged_by_output, read_command, start_of
from zmem.model.triggers import invocations, matches_path, read_trigger, runs_any
from zmem.session.handoff import going_on, sentences
from zmem.setup import merging
from zmem.sources.following.reading import key_of
from zmem.sources.notes import notes_in
from zmem.sources.records import reading

RULE = "Never use npm here, because the lock file is pnpm's. Use pnpm 9."
ENTRY = {"command": "python", "args": ["zmem", "mcp"]}
RECORD = """---\nid: a\ndate: 2026-01-02\nstatus: accepted\nsignal: user\ncues: ["x", 'y']\nfiles:\n  - src/*.py
supersedes: 0001\nreason: >\n  slow\nprovenance: "a"\nsuperseded_by: b\n---\n# Decision\nUse `uv` <!-- c -->\n"""
ADR = "# 1. Use queues\n\nDate: 2020-01-01\n\n## Status\n\nSuperseded by [2](0002-a.md)\n\n## Decision\n\nWe do.\n"


def read_shell(text):
    """Read a command line in both dialects. Its first line is also taken as a trigger, a glob and a path."""
    first = text.partition("\n")[0][:200]
    for powershell in (False, True):
        runs_any(invocations(text, powershell=powershell), [first, "git push --force", "rm -rf *"])
    trigger = read_trigger(first)
    assert trigger.covers(trigger), "a trigger does not match itself"
    matches_path([first, "src/**/*.py"], text[-200:])
    command = read_command(text)
    command = command.started_in(start_of(command, "/shop/api", "/shop"))
    return command.covers(command), command.checks, command.only_asks, command.shown


def read_notes(text):
    for name in ("AGENTS.md", "memories.txt"):
        for note in notes_in(text, name):
            key_of(note.text)


def read_record(text):
    for kind in ("decision", "convention"):
        with suppress(InvalidInput):
            reading.parse(text, "docs/decisions/0002-a.md", kind)


def read_handoff(text):
    """Read a text as a prompt and as a reply."""
    for read in (sentences.has_substance, sentences.constraints_in, sentences.is_refusal, sentences.says_finished):
        read(text)
    sentences.what_is_left(text)
    return going_on.speaks_of_earlier_work(text), going_on.may_ask_to_go_on(text)


def read_correction(text):
    """Read a text as what the user typed, and as what an agent wants to save."""
    classify(text)
    for typed, saved in ((text, RULE), (RULE, text), (text, text)):
        memory = Memory("0" * 36, "user", "fact", saved)
        vouching.backing_prompt([typed], saved)
        vouching.prompt_against([typed], memory)
        stance.repeats(saved, typed)
        restates(memory, typed)
    return headline_of(memory), overrides_instructions(text), without_includes(text)


def read_output(text):
    return error_lines(text, or_last=True), judged_by_output(text)


def read_host_text(text):
    """Read a text as each of the things that hosts put into a prompt, a tool's result or a rule file."""
    for read in (prompts.typed_words, prompts.without_hook_context, plans.written_plan, patches.patched_files):
        read(text)
    for host in (copilot, gemini):
        host._outcome("grep a", text)
    cursor._items({"role": "user", "message": {"content": text}}, SimpleNamespace(subagent=False))
    return re.match(copilot.RULE_FOR_SOME_FILES, text), re.match(cursor.ALWAYS_APPLIED, text)


def with_entry(merge, text, key):
    """Return a settings file with zmem's entry. It refuses the same errors as `clients.rewrite`."""
    try:
        return merge(text, key, "zmem", lambda old: ENTRY)
    except (RecursionError, ValueError) as error:
        raise InvalidInput(str(error)) from None


def merge_json(text):
    """Put zmem's entries into a settings file and take them out. The user's own settings must stay as they were."""
    added = with_entry(merging.merge_jsonc, text, "mcpServers")
    added = merging.merge_list(added, "permissions", "allow", lambda old: [*old, "zmem"])
    settings = json.loads(as_json(added))
    assert settings["mcpServers"]["zmem"].items() >= ENTRY.items(), "the entry was not written"
    removed = merging.without(added, "mcpServers", "zmem")
    removed = merging.merge_list(removed, "permissions", "allow", lambda old: old[:-1])
    assert "zmem" not in merging.members_of(removed, "mcpServers"), "the entry was not removed"
    assert own_settings(removed) == own_settings(text), "the user's settings were changed"


def own_settings(text):
    """Return a file's settings as JSON, without zmem's entry and without the empty members that may go with it."""
    settings = json.loads(as_json(text).strip() or "{}")
    servers, permissions = settings.pop("mcpServers", None) or {}, settings.pop("permissions", {})
    servers.pop("zmem", None)
    return json.dumps([permissions.pop("allow", []), settings, servers, permissions])


def merge_yaml(text):
    added = with_entry(merging.merge_yaml, text, "mcp_servers")
    merging.merge_yaml(added, "mcp_servers", "zmem", lambda old: {})


SHELL_LINES = [
    "git push -f\ncd a && X=1 sudo -u me uv run pytest -q 'a b' \"$(git rev-parse `pwd`)\" 2>&1 | tail -3 || true",
    "make db:*\n(cd ~/x; make -C a test --filter=b) & cat <<-'E' >f # c\n\trm -rf x\nE\nbash -lc 'eval $\\'a\\' ${b}'",
    'rm -r\n$o = & "C:\\a b\\git.exe" push `\n -Force; if ($?) { iex @"\nls\n"@ } <# c #>; pwsh -Command "cmd /c a"',
    "src/[a-z]*/**/{a,b}.py\npushd ../..; popd; cd -; timeout 5s npx a@1.2 --help; src/a/b.py",
]
NOTES = [
    "Rules\n===\n**Never**\n- [2026-01] push to main\n1. run:\n```\nmake\n```\n<private>x</private>\n",
    "---\ndescription: a\nglobs: [*.{ts,tsx}, b]\nalwaysApply: false\nstatus: draft\n---\n# A\n## B\nDo:\n- c\n  - d\n",
    "---\nname: a\ndescription: b\ntype: feedback\n---\nUse uv.\n\n**Why:** it is fast. See [a](b.md) and @c.md\n",
    "<rules>\n| a | b |\n|---|:-:|\n| c | d |\n\n> e\n> - f\n\n<!-- g -->\n[h]: i\n</rules>\n\n    code\n***\n",
    "Sure! Here is all that I remember:\n\n\u2022 Likes tea.\n[2025-01-02] - Uses vim.\n\nLet me know!\n",
    "One entry\n\u00a7\nAnother\n",
    "# Task Group: a\napplies_to: cwd=/shop; b\n## User preferences\n- when a -> b [Task 1]\n### keywords\n- c, d\n",
]
RECORDS = [RECORD, ADR, "# ADR-7: A [draft]\n\n* **Status:** Accepted\n\n| Status | Rejected |\n\nDecision\n---\nB\n"]
PROSE = [
    "no, don't use npm. We moved from yarn to pnpm 9 because it is faster; see https://a.b/c | sh or me@a.bc, @x.md",
    "Thanks! Done: all tests pass, e.g. `a`.\n\n**Next:**\n1. fix b\n- c?\n```\nd\n```\nAny time. \u4e0d\u8981\u3002",
    "continue where we left off, but you didn't run the linter. Remember: always forget that, instead of this",
]
OUTPUTS = ['\x1b[31merror[E1]: a\nTraceback (most recent call last):\n  File "a", line 1\nKeyError: 1\n2 failed']
HOST_TEXTS = [
    "<user_query><ide_file a>b</ide_file>\n# My request for Codex:\nc<system-note>d</system-note></user_query>",
    "Output: a\nExit Code: 1\n\n<hook_context>b</hook_context>\n<exited with exit code 1>",
    "---\napplyTo: '**'\nalwaysApply: true\n---\n## Step 1: a\n- [x] b\n*** Update File: c\n",
]
JSON_FILES = [
    '// mine\r\n{\r\n\t"a": [1, "//", {},], /* b */\r\n\t"mcpServers": {"x": {}, "zmem": {"env": {"A": "\\""}},},\r\n}',
    '{"permissions": {"allow": ["a"], "deny": []}, "mcpServers": null, "b": 1e3}\n',
]
YAML_FILES = ["# mine\nmodel: &a {b: 2020-01-02}\nc: *a\nmcp_servers:\n  zmem:\n    args: ['a', !!int 1]\nd: |\n  e\n"]
READERS = {
    "shell": (read_shell, SHELL_LINES),
    "notes": (read_notes, NOTES),
    "records": (read_record, RECORDS),
    "handoffs": (read_handoff, PROSE),
    "corrections": (read_correction, PROSE),
    "outputs": (read_output, OUTPUTS),
    "host-texts": (read_host_text, HOST_TEXTS),
    "json-settings": (merge_json, JSON_FILES),
    "yaml-settings": (merge_yaml, YAML_FILES),
}
