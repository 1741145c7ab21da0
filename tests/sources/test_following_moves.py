"""What belongs to a namespace besides its memories goes with it, to another name or another database."""

import pytest

from support.machine import SHOP
from zmem.model import clock
from zmem.storage.handoffs import Entry, Header

PNPM, NPM = "Always install packages with pnpm", "Never install packages with pnpm"
TABS, SPACES = "Indent every makefile with tabs", "Indent every makefile with spaces"
TABS_TOO = f"{TABS} only"
RENAMED = "project:github.com/acme/store"


@pytest.fixture
def rules(machine):
    path = machine.cwd / "CLAUDE.md"
    path.write_text(f"- {PNPM}\n")
    machine.run("import", "--yes")
    return path


def rename_remote(machine):
    machine.git("remote", "set-url", "origin", "https://github.com/acme/store.git")


def test_a_rekeyed_project_still_follows_its_files_and_has_its_hand_off_notes(machine, rules):
    header = Header("s", "claude", SHOP, str(machine.cwd), "main", "", clock.now(), "working")
    machine.store().handoffs.record("s", [Entry("said", "1", "add the export")], header)
    rename_remote(machine)

    machine.run("rekey-namespace", "--from", SHOP, "--to", RENAMED, "--confirm")
    rules.write_text(f"- {NPM}\n")

    assert machine.contents() == [NPM]
    assert [each.session for each in machine.store().handoffs.headers([RENAMED])] == ["s"]


def test_two_merged_namespaces_follow_the_files_of_both(machine, rules):
    rename_remote(machine)
    other = machine.cwd / "AGENTS.md"
    other.write_text(f"- {TABS}\n")
    machine.run("import", other, "--yes")

    machine.run("namespaces", "merge", SHOP, RENAMED)
    rules.write_text(f"- {NPM}\n")
    other.write_text(f"- {SPACES}\n")

    assert sorted(machine.contents()) == [SPACES, NPM]


@pytest.mark.parametrize("target", ["sqlite", pytest.param("postgresql", marks=pytest.mark.real)])
def test_a_migrated_store_still_follows_its_files_and_knows_the_pairs_that_both_hold(request, machine, rules, target):
    store = machine.store()
    for text in (TABS, TABS_TOO):
        store.add(text, signal="user")
    machine.run("consolidate", "--force")
    (pair,) = machine.json("review", "--all")["items"]
    machine.run("review", "--drop", pair["id"])
    if target == "sqlite":
        setting, place = "ZMEM_STORE", str(machine.home / "other" / "store.sqlite")
    else:
        setting, place = "ZMEM_DATABASE", request.getfixturevalue("postgres").new_database()

    machine.run("migrate", "--to", place)
    machine.env[setting] = place
    rules.write_text(f"- {NPM}\n")

    assert sorted(machine.contents()) == [TABS, TABS_TOO, NPM]
    machine.run("consolidate", "--force")
    assert machine.json("review", "--all")["items"] == []
