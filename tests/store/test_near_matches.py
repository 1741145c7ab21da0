"""Two texts merge by themselves only if nothing that can carry meaning differs. Others are named, and proposed."""

import pytest

from support.machine import SHOP
from zmem.model.sameness import same_meaning

DIFFERENT = [
    ("QA and security approve a release", "QA or security approves a release"),
    ("Get the config from Vault", "Put the config in Vault"),
    ("Use `n ?? 0` for a missing count", "Use `n || 0` for a missing count"),
    ("Pin react to ^18.2.0", "Pin react to ~18.2.0"),
    ("Old branches can be deleted", "Old branches must be deleted"),
    ("Name the column userId", "Name the column userID"),
    ("Clean up branches with git branch -d", "Clean up branches with git branch -D"),
    ("Stage changes with git add .", "Stage changes with git add"),
    ("Join the columns with ' ' between them", "Join the columns with '  ' between them"),
    ("Take a lock before writing", "Take the lock before writing"),
    ("Run:\n# build it\nmake wheel", "Run: # build it make wheel"),
    ("Старые ветки можно удалять после слияния", "Старые ветки нужно удалять после слияния"),
    ("发布之前必须清理所有的缓存文件", "发布之后必须清理所有的缓存文件"),
]
SAME = [
    ("Run the migrations before the tests.", "run migrations  before tests"),
    ("Don\u2019t commit `dist`.", "Don't commit `dist`"),
    ("发布之前清理缓存。", "发布之前清理缓存"),
]


@pytest.mark.parametrize("model", [False, True])
def test_a_near_match_is_kept_named_to_its_writer_and_proposed_in_review(cli, machine, model):
    if model:
        machine.with_model()
    pairs = []
    for number, (old, new) in enumerate(DIFFERENT):
        place = ("--namespace", f"project:p{number}")
        old_id = cli.add(old, *place)
        assert f"zmem supersede {old_id[:8]}" in cli.run("add", new, "--signal", "user", *place).out, new
        pairs.append([old_id, cli.json("list", *place)[0]["id"]])

    assert cli.json("consolidate", "--force")["merged"] == 0
    assert len(cli.contents()) == 2 * len(DIFFERENT)
    assert sorted(item["memories"] for item in cli.json("review", "--all")["items"]) == sorted(pairs)


def test_an_import_keeps_both_of_each_pair(cli, machine):
    sides = zip(*(pair for pair in DIFFERENT if "\n" not in pair[0]))
    for notes, side in zip((machine.cwd / "EARLIER.md", machine.cwd / "NOTES.md"), sides):
        notes.write_text("".join(f"- {text}\n" for text in side), encoding="utf-8")
        told = cli.run("import", notes, "--yes").err
    assert "NOTES.md:1 is near" in told and "zmem supersede" in told
    assert len(cli.contents()) == 2 * (len(DIFFERENT) - 1)


@pytest.mark.parametrize(("old", "new"), SAME)
def test_texts_that_differ_only_in_form_are_one_memory(cli, old, new):
    assert same_meaning(old, new)
    cli.add(old, "--cue", "first")
    cli.add(new, "--cue", "second")
    assert [sorted(row["cues"]) for row in cli.json("list")] == [["first", "second"]]


def test_a_near_match_is_settled_once_in_review(cli):
    for old, new in (DIFFERENT[0], DIFFERENT[4]):
        cli.add(old, "--cue", "of the older")
        cli.add(new)
    cli.run("consolidate")
    assert f"near match in {SHOP}" in cli.run("review").out
    merged, kept = sorted(cli.json("review")["items"], key=lambda item: "QA" not in item["evidence"])

    cli.run("review", "--accept", merged["id"], "--drop", kept["id"])

    assert sorted(cli.contents()) == sorted([DIFFERENT[0][1], *DIFFERENT[4]])
    assert cli.json("get", merged["memories"][1])["cues"] == ["of the older"]
    assert cli.json("consolidate", "--force")["near_matches"] == 0


def test_unrelated_rules_in_a_script_that_the_model_lacks_are_no_near_match(cli, machine):
    machine.with_model()
    cli.add("Миграции запускаем отдельной задачей")
    assert cli.json("add", "Секреты храним только в хранилище", "--signal", "user")["similar"] == []
    assert cli.json("consolidate")["near_matches"] == 0


def test_adding_a_stored_text_with_a_type_changes_its_type(cli):
    id = cli.add("Answer briefly")
    assert cli.add("Answer briefly", "--type", "preference") == cli.add("Answer briefly") == id
    assert cli.json("get", id)["type"] == "preference"


def test_one_file_or_one_queue_keeps_texts_that_differ_in_case(cli, machine):
    (machine.cwd / "NOTES.md").write_text("".join(f"- {text}\n" for text in DIFFERENT[6]))
    assert cli.json("import", machine.cwd / "NOTES.md", "--yes")["imported"] == 2
    for text in DIFFERENT[5]:
        machine.prompt(f"remember: {text}")
    assert cli.json("queue-list")["count"] == 2
