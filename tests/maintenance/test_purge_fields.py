"""A purged text is found in every field of a memory, and one that only a quoted prompt holds costs only the quote."""

import json

import pytest

from zmem.transfer.sync import sync

LESSON = "Invoices are numbered per year"
NAME = 'Quokka "Fjord" Ltd'


def holding(machine):
    return [path.name for path in machine.data.rglob("*") if path.is_file() and b"quokka" in path.read_bytes().lower()]


def quoting(store, prompt):
    return store.add(LESSON, signal="user", provenance=json.dumps({"host": "claude", "quote": prompt}))


@pytest.mark.parametrize("fields", [{"headline": "Bill Quokka yearly"}, {"commands": ["bill quokka"]}], ids=min)
def test_no_export_or_backup_brings_back_a_text_in_a_headline_or_a_command(machine, store, tmp_path, fields):
    store.add(LESSON, signal="user", **fields)
    machine.run("export-jsonl", "--out", tmp_path / "all.jsonl")
    row = json.loads((tmp_path / "all.jsonl").read_text())
    (tmp_path / "all.jsonl").write_text(json.dumps(row | {"id": "1" * 36, "content": "Bills go out in May"}))

    machine.run("purge", "--text", "quokka", "--yes")
    machine.run("ingest-jsonl", tmp_path / "all.jsonl")

    assert machine.contents() == [] and holding(machine) == []


@pytest.mark.parametrize("text", ["quokka", NAME])
def test_a_text_in_the_quoted_prompt_costs_the_quote_here_in_backups_and_on_other_machines(
    machine, store, new_machine, tmp_path, text
):
    remote, laptop = str(tmp_path / "memory.git"), new_machine("laptop")
    machine.git("init", "-q", "--bare", remote)
    memory = quoting(store, f"fix the export for {NAME}")
    machine.run("backup")
    sync(store, remote)
    sync(laptop.store(), remote)

    machine.run("purge", "--text", text, "--yes")
    sync(store, remote)
    sync(laptop.store(), remote)

    assert holding(machine) == holding(laptop) == []
    machine.run("restore", "--force")
    for each in (machine, laptop):
        kept = each.store().get(memory.id)
        assert (kept.live, kept.facts, kept.checked) == (True, {"host": "claude"}, "claimed")


def test_the_names_of_the_facts_in_a_provenance_are_not_its_text(machine, store):
    memory = quoting(store, "number them")

    machine.run("purge", "--text", "quote", "--yes")

    assert store.get(memory.id) == memory
