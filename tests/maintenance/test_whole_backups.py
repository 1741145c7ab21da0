"""A backup holds all that cannot be got back, knows its store, and does not trust the clock."""

import json
import shutil
import time
from pathlib import Path

import pytest

from support.machine import SHOP
from support.parts import ROOT
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import Turn
from zmem.maintenance import consolidate
from zmem.maintenance.schedule import run_cadence
from zmem.model import clock

pytestmark = pytest.mark.slow

OURS, THEIRS = "The Quokkafjord gateway needs a restart", "Wombatson invoices are sent monthly"
RULES = "# Rules\n\n- Answer in Norwegian\n"
KEY = "sk-" + "a1B2" * 10


def add_episode(machine, id, *texts):
    EpisodeStore(machine.store()).append(
        id * 12, [Turn("user", text, clock.now()) for text in texts], {"namespace": SHOP}
    )


def queued(machine):
    return [item["message"] for item in machine.store().queue.items()]


def bytes_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def sharing(machine, new_machine, tmp_path):
    """Two stores with one folder for backups. The other's is the later one."""
    other, folder = new_machine("other"), tmp_path / "shared"
    for each, text in ((machine, OURS), (other, THEIRS)):
        each.run("config", "backup_dir", folder)
        each.add(text)
        each.last = Path(each.json("backup")["snapshot"])
    return machine, other, folder


def test_after_a_lost_disk_everything_comes_back_but_the_keys(machine, new_machine, tmp_path):
    folder, private = tmp_path / "elsewhere", machine.repo("private", "git@github.com:acme/private.git")
    machine.add(OURS)
    (machine.data / "core.md").write_text(RULES)
    machine.prompt("remember: indent with spaces")
    add_episode(machine, "a", "Why is the export slow?")
    machine.run("off", cwd=private)
    for name, value in (("backup_dir", folder), ("ctx_budget", 5000), ("llm_cloud_key", KEY)):
        machine.run("config", name, value)
    machine.run("backup")
    assert not any(KEY.encode() in raw for raw in bytes_in(folder).values())
    fresh = new_machine("fresh")
    fresh.run("init")

    told = fresh.run("restore", "--from", folder, "--force").stdout

    config = fresh.store().config
    assert fresh.contents() == [OURS] and config.core.read_text() == RULES
    assert queued(fresh) == ["remember: indent with spaces"]
    assert [row["title"] for row in fresh.json("episodes")] == ["Why is the export slow?"]
    assert config.projects == {"project:github.com/acme/private": False}
    assert (config.backups, config.number("ctx_budget")) == (folder, 5000)
    assert "llm_cloud_key" in told


def test_the_heir_of_a_lost_store_is_rebuilt_from_its_backups_and_scrubs_them(machine, new_machine, tmp_path):
    folder = tmp_path / "elsewhere"
    machine.run("config", "backup_dir", folder)
    machine.add(OURS)
    machine.add(THEIRS)
    machine.run("backup")
    heir, last = new_machine("heir"), new_machine("last")
    heir.run("restore", "--from", folder)
    (heir.data / "store.sqlite").unlink()

    heir.run("purge", "--text", "quokkafjord", "--yes")
    heir.add("Indent with spaces")
    heir.run("backup")
    last.run("restore", "--from", folder)

    assert not any(b"quokkafjord" in raw.lower() for raw in bytes_in(folder).values())
    assert set(last.contents()) == {THEIRS, "Indent with spaces"}


def test_a_restore_keeps_newer_rules_switches_and_candidates(machine):
    machine.add(OURS)
    (machine.data / "core.md").write_text(RULES)
    machine.run("config", "llm_mode", "local")
    machine.run("backup")
    (machine.data / "core.md").write_text("- Answer in Danish\n")
    machine.prompt("remember: indent with spaces")
    machine.run("config", "llm_mode", "off")
    machine.run("off")

    told = machine.run("restore", "--force").stdout

    config = machine.store().config
    assert config.core.read_text() == "- Answer in Danish\n"
    assert (machine.data / "core.from-backup.md").read_text() == RULES and "core.from-backup.md" in told
    assert (config.projects, config.text("llm_mode")) == ({SHOP: False}, "off")
    assert queued(machine) == ["remember: indent with spaces"]


def test_only_new_and_changed_episodes_are_copied(machine):
    machine.add(OURS)
    add_episode(machine, "a", "first")
    add_episode(machine, "b", "second")
    machine.run("backup")
    same, grown = sorted(machine.data.glob("backups/episodes-*/*"))
    before = same.stat().st_ino
    add_episode(machine, "b", "more")

    machine.run("backup")

    assert same.stat().st_ino == before and "more" in grown.read_text()


@pytest.mark.parametrize("harm", ["none", "lost", "damaged"])
def test_a_store_is_restored_from_its_own_backups(sharing, harm):
    machine, _, _ = sharing
    path = machine.data / "store.sqlite"
    if harm == "lost":
        path.unlink()
        assert f"rebuilt from {machine.last}" in machine.run("list").stderr
    elif harm == "damaged":
        path.write_bytes(b"?" * 5000)

    assert machine.json("restore", "--force")["from"] == str(machine.last)
    assert machine.contents() == [OURS]


def test_a_new_store_takes_nothing_from_a_shared_folder_unless_it_is_named(sharing, new_machine):
    machine, other, folder = sharing
    third = new_machine("third")
    third.run("config", "backup_dir", folder)

    assert third.contents() == []
    for flags in ((), ("--from", folder)):
        error = third.run("restore", *flags, code=1).stderr
        assert str(machine.last) in error and str(other.last) in error
    third.run("restore", "--from", other.last)
    for _ in range(2):
        third.run("backup", "--retention", 1)
    assert third.contents() == [THEIRS] and other.last.exists() and machine.last.exists()


def test_purge_names_another_store_s_backup_and_scrubs_it_only_when_told(sharing):
    machine, other, _ = sharing
    before = other.last.read_bytes()

    assert machine.json("purge", "--text", "wombatson", "--yes", "--scrub-backups")["backups"] == [str(other.last)]
    assert other.last.read_bytes() == before
    machine.run("purge", "--text", "wombatson", "--also-in", other.last)
    assert b"wombatson" not in other.last.read_bytes().lower()


def test_upkeep_goes_on_after_a_run_with_the_clock_a_year_ahead(machine, store, monkeypatch):
    store.add(OURS)
    ahead = time.time() + 365 * clock.DAY
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: ahead)
        run_cadence(store)
    assert consolidate.is_due(store)
    store.add(THEIRS)

    last = run_cadence(store)["backup"]
    store.close()
    (machine.data / "store.sqlite").unlink()

    assert last in machine.run("list").stderr and len(machine.contents()) == 2
    newest = machine.json("backup", "--retention", 2)["snapshot"]
    assert {path.name for path in machine.data.glob("backups/*")} == {last, Path(newest).name}


@pytest.mark.parametrize("shared", [False, True])
def test_a_lost_store_of_1_0_is_rebuilt_from_its_own_backup(machine, new_machine, shared):
    shutil.copytree(ROOT / "tests" / "formats" / "format-1-lost-store", machine.data)
    if shared:
        folder = shutil.move(machine.data / "backups", machine.home / "shared")
        (machine.data / "config.json").write_text(json.dumps({"backup_dir": str(folder)}))
        other = new_machine("other")
        other.add(THEIRS)
        other.run("backup", "--out-dir", folder)

    (row,) = machine.json("list", "--namespace", "user:global")

    assert [memory.content for memory in machine.store().history(row["id"])] == ["Use npm.", "Use pnpm."]
    assert machine.json("purge", row["id"], "--yes")["scrubbed"]


@pytest.fixture
def new_disk(machine, new_machine, tmp_path):
    """A new store, and the folder with the backups of the lost one."""
    fresh, folder = new_machine("fresh"), tmp_path / "elsewhere"
    for each in (machine, fresh):
        each.run("config", "backup_dir", folder)
    machine.add(OURS)
    machine.add(THEIRS)
    machine.run("backup")
    fresh.run("init")
    return fresh, folder


def test_a_backup_of_the_new_empty_store_does_not_hide_that_of_the_lost_one(new_disk):
    fresh, folder = new_disk
    fresh.run("backup")

    assert "(2 live)" in fresh.run("restore", "--force", code=1).stderr
    fresh.run("restore", "--from", folder, "--force")
    assert set(fresh.contents()) == {OURS, THEIRS}
    (fresh.data / "store.sqlite").unlink()
    assert set(fresh.contents()) == {OURS, THEIRS}


def test_a_folder_that_also_has_a_larger_store_is_not_chosen_from_in_silence(new_disk):
    fresh, folder = new_disk
    fresh.add("Indent with spaces")
    fresh.run("backup")

    error = fresh.run("restore", "--from", folder, "--force", code=1).stderr

    assert "(1 live)" in error and "(2 live)" in error


def test_a_backup_and_the_hooks_name_a_queue_file_that_cannot_be_read(machine):
    machine.add(OURS)
    machine.prompt("remember: indent with spaces")
    (path,) = machine.data.glob("queue/*.json")
    path.write_text("[{")

    assert path.name in machine.run("backup").stderr
    assert path.name in machine.hook("session-start")["systemMessage"]
    told = machine.hook("recall", prompt="remember: answer in Danish")["systemMessage"]
    (copy,) = machine.data.glob("queue/*.unreadable")
    assert copy.name in told and copy.read_text() == "[{"
    assert queued(machine) == ["remember: answer in Danish"]
