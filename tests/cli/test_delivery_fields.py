"""A memory's headline, triggers, guard and end date, on each surface that takes or shows them."""

import json

import pytest

from support.command_line import CommandLine
from support.machine import SHOP
from zmem.model.fields import DELIVERY

RULE = "Never force-push: others build on these branches"
FLAGS = (
    "--headline",
    "No force",
    "--command",
    "git push -f",
    "--file",
    "db/",
    "--guard",
    "--valid-until",
    "2999-01-31",
)
FIELDS = {
    "headline": "No force",
    "commands": ["git push -f"],
    "files": ["db/"],
    "guard": True,
    "valid_until": "2999-01-31T23:59:59Z",
}
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def delivery(row):
    return {name: row[name] for name in DELIVERY}


@pytest.fixture
def rule(cli):
    return cli.add(RULE, *FLAGS)


def test_edit_adds_triggers_and_clears_each_field(cli, rule):
    added = cli.json("edit", rule, "--command", "git reset", "--file", "*.sql")
    assert (added["commands"], added["files"]) == (["git push -f", "git reset"], ["db/", "*.sql"])

    flags = ("--clear-commands", "--clear-files", "--file", "a.py", "--no-guard", "--clear-headline")
    cleared = cli.json("edit", rule, *flags, "--clear-valid-until")
    assert delivery(cleared) == {"headline": "", "commands": [], "files": ["a.py"], "guard": False, "valid_until": ""}


def test_a_guard_ends_with_its_last_trigger(cli, rule):
    assert "no longer a guard" in cli.run("edit", rule, "--clear-commands", "--clear-files").err
    assert not cli.json("get", rule)["guard"]


def test_new_text_drops_only_the_headline_and_says_so(cli, rule):
    assert "headline was written for the earlier text" in cli.run("edit", rule, "Force-push only your own").err
    assert delivery(cli.json("list")[0]) == FIELDS | {"headline": ""}


def test_recall_and_list_show_the_fields(cli, rule):
    shown = cli.run("recall", "force-push").out
    for line in ("headline: No force", "commands: git push -f", "guard: stops", "valid until: 2999-01-31"):
        assert line in shown
    assert " guard until=2999-01-31 :: " in cli.run("list").out


def test_an_ended_memory_is_marked_and_found_in_history(cli):
    ended = cli.add("The deploy freeze is on", "--valid-until", "2020-01-31")

    assert "finds a match in history" in cli.run("recall", "deploy freeze").err
    assert "ended: yes" in cli.run("search", "deploy freeze", "--include-superseded").out
    assert " ENDED " in cli.run("list").out and cli.json("get", ended)["ended"]


def test_jsonl_carries_the_fields_and_names_a_bad_end_date(cli, rule, new_machine, tmp_path):
    row, other = json.loads(cli.run("export-jsonl").out), new_machine("other")
    file = tmp_path / "rows.jsonl"
    bad = row | {"id": "0" * 8 + rule[8:], "content": "Another", "valid_until": "next spring"}
    file.write_text(f"{json.dumps(row)}\n{json.dumps(bad)}\n")

    done = other.run("ingest-jsonl", "--in", str(file), code=1)

    assert "valid_until" in done.stderr
    assert [delivery(each) for each in other.json("list")] == [FIELDS]


def test_migrate_carries_the_fields(cli, rule, new_machine):
    other = CommandLine(new_machine("other"))
    cli.run("migrate", "--to", other.machine.store().config.store)
    assert delivery(other.json("get", rule)) == FIELDS


def test_sync_carries_the_fields_and_their_clearing(rule, machine, new_machine, tmp_path):
    other, remote = new_machine("other"), tmp_path / "remote.git"
    machine.git("init", "--bare", str(remote))
    for each in (machine, other):
        each.run("sync", str(remote))
    assert delivery(other.json("get", rule)) == FIELDS

    other.run("edit", rule, "--clear-headline", "--clear-valid-until", "--no-guard", "--clear-commands")
    for each in (other, machine):
        each.run("sync")
    emptied = {"headline": "", "valid_until": "", "guard": False, "commands": []}
    assert delivery(machine.json("get", rule)) == FIELDS | emptied


def test_a_record_keeps_the_fields_in_its_front_matter(cli, machine):
    repo = machine.repo("shop")
    machine.run("records", "init", cwd=repo)
    assert delivery(machine.json("add", RULE, "--record", *FLAGS, cwd=repo)) == FIELDS
    assert "valid_until: 2999-01-31\n" in next(repo.rglob("*force-push*.md")).read_text()


@pytest.mark.parametrize(("text", "headline"), [((), "No force"), (("--text", "Force-push only your own"), "")])
def test_a_harvest_shows_its_fields_in_review_and_saves_them(cli, tmp_path, text, headline):
    file = tmp_path / "harvest.json"
    file.write_text(json.dumps([{"namespace": SHOP, "type": "lesson", "content": RULE, "signal": "user", **FIELDS}]))
    cli.run("ingest-harvest", file)
    assert "guard: stops" in cli.run("review", "--all").out

    candidate = cli.json("review", "--all")["items"][0]["id"]
    saved = cli.json("review", "--accept", candidate, *text, "--file", "*.sql")["saved"]

    assert delivery(saved) == FIELDS | {"headline": headline, "files": ["*.sql"]}


@pytest.mark.parametrize("flag", ["--headline", "--command"])
def test_a_secret_in_a_headline_or_command_is_reported_and_purged(cli, machine, flag):
    memory = cli.add("Log in first", flag, f"login {TOKEN}", "--capture-mode", "manual")
    assert f"zmem purge {memory[:8]}" in machine.run("doctor", code=None).stdout

    cli.run("purge", "--text", TOKEN, "--yes")

    assert cli.contents() == []


def test_cues_lists_what_lacks_a_headline_or_a_trigger(cli, rule):
    long = cli.add("Ship from main only. " * 6, "--cue", "deploy")
    cli.run("edit", rule, "--cue", "rewrite history")
    assert "(needs only a headline)" in cli.run("cues").out

    cli.run("edit", long, "--headline", "Ship from main")

    assert cli.json("cues")["count"] == 0
    assert [each["id"] for each in cli.json("cues", "--triggers")["items"]] == [long]


def test_why_previews_a_start_a_command_and_a_file_and_records_nothing(cli, rule):
    cli.add("Write conventional commits", "--command", "git commit")

    assert f"{rule[:8]} No force" in cli.run("why", "--start").out
    assert [row["id"] for row in cli.json("why", "--command", "cd x && git push --force")["stopped_by"]] == [rule]
    assert "git commit, which is likely to come next" in cli.run("why", "--command", "git status").out
    assert "it names the file db/a.sql" in cli.run("why", "--file", "db/a.sql").out
    assert "would bring nothing" in cli.run("why", "--command", "echo 'git commit'").out
    assert cli.json("why") == []


def test_a_tool_call_is_no_prompt_for_why_or_for_feedback(cli, claude, rule):
    cli.add("Publish in public", "--command", "npm publish")
    claude.prompt("tidy up the history of this branch")
    claude.before(command="git push -f")
    claude.after(command="npm publish")

    shown = cli.run("why").out

    assert "stopped the command git push" in shown and "after the command npm publish" in shown
    assert "Of the last 1 prompt," in shown and "zmem why --start" in shown and "1 reminder and 1 stop" in shown
    assert cli.json("feedback", rule, "--missed")["prompt"] == "tidy up the history of this branch"


def test_a_memory_with_a_trigger_is_not_asked_for_cues(machine):
    assert "no cues" in machine.run("add", "Answer briefly", "--signal", "user").stderr
    assert "no cues" not in machine.run("add", "Use pnpm", "--signal", "user", "--command", "npm install").stderr
