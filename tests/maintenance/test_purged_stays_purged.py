"""No import, restore or rebuild brings back what was purged."""

import json
import shutil

import pytest

from support.machine import SHOP
from zmem.episodes.episode_store import EpisodeStore
from zmem.episodes.files import Turn
from zmem.maintenance import purge
from zmem.model import clock
from zmem.storage.purged import PHRASE, TEXT, digest
from zmem.store import profile

pytestmark = pytest.mark.slow

LESSON, OTHER = "Invoices of Example Ltd are sent monthly", "Indent with four spaces"


def holding(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if b"example ltd" in path.read_bytes().lower()]


def purge_it(machine, how, *flags):
    (id,) = (row["id"] for row in machine.json("list") if row["content"] == LESSON)
    return machine.json("purge", *([id] if how == "id" else ["--text", "example  LTD"]), "--yes", *flags)


@pytest.fixture(params=["id", "text"])
def how(request):
    return request.param


def test_it_is_not_imported_ingested_harvested_or_mined_again_but_may_be_typed(machine, new_machine, how):
    notes, harvest = machine.cwd / "notes.md", machine.home / "harvest.json"
    notes.write_text(f"- {LESSON}\n- {OTHER}\n")
    harvest.write_text(json.dumps([{"namespace": SHOP, "type": "fact", "content": LESSON, "signal": "user"}]))
    other = new_machine("other")
    other.add(LESSON.upper())
    other.run("export-jsonl", "--out", machine.home / "other.jsonl")
    transcript = machine.home / ".claude" / "projects" / "shop" / "one.jsonl"
    transcript.parent.mkdir(parents=True)
    said = {"content": f"remember: {LESSON}"}
    record = {"type": "user", "message": said, "cwd": str(machine.cwd), "timestamp": clock.now(-60)}
    transcript.write_text(json.dumps(record) + "\n")
    machine.run("import", notes, "--yes")
    purge_it(machine, how)

    assert "purged" in machine.run("import", notes, "--yes").stderr
    assert machine.json("ingest-jsonl", machine.home / "other.jsonl")["skipped"] == 1
    assert machine.json("ingest-harvest", harvest)["queued"] == 0
    machine.run("mine-history", "--all-projects", "--queue")
    assert machine.json("history", "import")["turns"] == 1

    assert machine.contents() == [OTHER] and holding(machine.data) == []
    machine.add(LESSON)
    machine.run("backup")
    machine.run("restore", "--force")
    assert LESSON in machine.contents()


def test_it_is_not_migrated_back(machine, new_machine, how):
    other = new_machine("other")
    for each in (machine, other):
        each.add(LESSON)
    other.prompt(f"remember: {LESSON}")
    purge_it(machine, how)

    machine.run("migrate", "--from", other.data / "store.sqlite", "--to", machine.data / "store.sqlite")

    assert holding(machine.data) == []


@pytest.mark.parametrize("loss", ["file", "damage", "disk", "file and backups"])
def test_it_stays_erased_when_the_store_is_lost_though_the_backups_were_kept(machine, tmp_path, how, loss):
    folder = tmp_path / "elsewhere"
    machine.run("config", "backup_dir", folder)
    machine.add(LESSON)
    machine.add(OTHER)
    machine.prompt(f"remember: {LESSON}")
    EpisodeStore(machine.store()).append("a" * 12, [Turn("user", LESSON)], {"namespace": SHOP})
    machine.run("backup")
    assert len(purge_it(machine, how, "--keep-backups")["backups"]) == 2
    machine.close()

    (machine.data / "store.sqlite").unlink()
    if loss == "damage":
        (machine.data / "store.sqlite").write_bytes(b"?" * 5000)
        machine.run("restore", "--force")
    elif loss == "disk":
        shutil.rmtree(machine.data)
        machine.run("restore", "--from", folder)
    elif loss == "file and backups":
        shutil.rmtree(folder)
        (machine.data / "MEMORY_SNAPSHOT.md").unlink()
    (machine.cwd / "notes.md").write_text(f"- {LESSON}\n- {OTHER}\n")
    machine.run("import", "notes.md", "--yes")

    assert machine.contents() == [OTHER] and holding(machine.data) == []


def test_purge_scrubs_every_part_of_every_copy_by_default(machine, tmp_path, how):
    machine.add(LESSON)
    machine.prompt(f"remember: {LESSON}")
    profile.change(machine.store().config, LESSON)
    EpisodeStore(machine.store()).append("a" * 12, [Turn("user", LESSON)], {"namespace": SHOP})
    machine.run("backup")
    machine.run("backup", "--out-dir", tmp_path / "usb")
    machine.run("restore", "--force")

    done = purge_it(machine, how)

    assert len(done["scrubbed"]) == 5 and done["backups"] == []
    assert holding(machine.data, tmp_path / "usb") == []


def test_purge_lists_the_copies_that_it_cannot_reach(machine, tmp_path):
    machine.add(LESSON)
    machine.run("backup", "--out-dir", tmp_path / "usb")
    (machine.data / "store.sqlite").write_bytes(b"?" * 100 + (machine.data / "store.sqlite").read_bytes()[100:])
    damaged = machine.json("restore", "--from", tmp_path / "usb", "--force")["kept"]
    (tmp_path / "usb").rename(tmp_path / "unplugged")

    done = purge_it(machine, "text")
    assert (done["backups"], done["unreached"]) == ([damaged], [str(tmp_path / "usb")])

    (tmp_path / "unplugged").rename(tmp_path / "usb")
    machine.run("purge", "--scrub-backups")
    assert holding(tmp_path / "usb") == []


def test_a_name_in_a_cue_and_a_source_file_leaves_the_backup_and_the_code_index_in_any_case(machine):
    (machine.cwd / "bill.py").write_text("def bill():\n    return 'Example Ltd'\n")
    machine.add(OTHER, cues=["format code for Example Ltd", "tabs or spaces"])
    machine.run("backup")
    machine.run("scan", "--wait")

    machine.run("purge", "--text", "example ltd", "--yes")

    assert holding(machine.data) == []
    machine.run("restore", "--force")
    assert [row["cues"] for row in machine.json("list")] == [["tabs or spaces"]]


def test_a_purged_cue_does_not_come_back_from_a_backup_or_an_export(machine, new_machine):
    other = new_machine("other")
    machine.add(OTHER, cues=["format code for Example Ltd"])
    other.add("Use tabs in Makefiles", cues=["make for Example Ltd"])
    other.run("export-jsonl", "--out", machine.home / "other.jsonl")
    machine.run("backup")
    machine.run("purge", "--text", "example ltd", "--yes", "--keep-backups")

    machine.run("restore", "--force")
    machine.run("ingest-jsonl", machine.home / "other.jsonl")

    assert [row["cues"] for row in machine.json("list")] == [[], []]


@pytest.mark.parametrize("flags", [(), ("--keep-backups",)])
def test_a_memory_that_says_the_same_and_was_not_purged_survives_a_rebuild(machine, flags):
    doomed, spared = machine.add(LESSON), machine.add(LESSON, "--global")
    machine.run("backup")
    machine.run("purge", doomed, "--yes", *flags)
    (machine.data / "store.sqlite").unlink()

    assert [memory.id for memory in machine.store().list()] == [spared]


def test_another_store_s_purge_is_carried_out_from_digests_alone(machine, store):
    store.add(LESSON)
    spared = store.add(OTHER, cues=["for Example Ltd"])
    machine.prompt("remember: call Example Ltd first")
    machine.run("backup")

    purge.learn(store, [], [digest(PHRASE, "example ltd"), digest(TEXT, OTHER)], spared={spared.id})

    assert [memory.id for memory in store.list()] == [spared.id] and holding(machine.data) == []


@pytest.mark.parametrize(
    ("purged", "again"),
    [
        (LESSON, f"{LESSON}."),
        (f"{LESSON}.", LESSON),
        (LESSON, f"The {LESSON.lower()}"),
        (LESSON, LESSON.replace("monthly", "**monthly**")),
    ],
)
def test_it_is_not_imported_again_with_a_difference_that_carries_no_meaning(machine, purged, again):
    notes = machine.cwd / "notes.md"
    notes.write_text(f"- {again}\n- {OTHER}\n")
    machine.add(purged)
    machine.run("purge", machine.json("list")[0]["id"], "--yes")

    machine.run("import", notes, "--yes")

    assert machine.contents() == [OTHER]


def test_it_is_not_copied_in_with_the_profile_and_the_queue_of_another_store(machine, new_machine, how):
    other = new_machine("other")
    for text in (LESSON, OTHER):
        other.run("profile", "--add", text)
        other.prompt(f"remember: {text}")
    other.add("Use uv")
    machine.add(LESSON)
    purge_it(machine, how)

    machine.run("import-store", "--source", other.data / "store.sqlite", "--force")

    assert holding(machine.data) == []
    assert profile.facts(machine.data / "core.md") == [OTHER]
    assert [item["message"] for item in machine.store().candidates(None)] == [f"remember: {OTHER}"]
