"""Backups, restoring, and a store that has gone missing."""

import shutil
from pathlib import Path

import pytest

from zmem.maintenance.backup import back_up

LESSON = "The Quokkafjord gateway needs a restart after each deploy"
QUESTION = "restart the Quokkafjord gateway after the deploy"
DAMAGE = {
    "cut short": lambda raw: raw[: len(raw) // 2],
    "no header": lambda raw: b"?" * 64 + raw[64:],
    "zeroed": lambda raw: raw[:4096].ljust(len(raw), b"\0"),
}


def test_retention_keeps_the_newest_and_spares_what_the_user_renamed(machine, store):
    store.add(LESSON)
    first, second, third = (back_up(store, retention=0)[0] for _ in range(3))
    renamed = shutil.copy(first, first.with_name(f"{first.stem}-keep.sqlite"))

    assert machine.json("backup", "--if-due")["snapshot"] is None
    newest = machine.json("backup", "--if-due", "--retention", 2, env={"ZMEM_BACKUP_INTERVAL_DAYS": "0"})
    assert newest["removed"] == [str(second), str(first)]
    assert set(first.parent.iterdir()) == {renamed, third, Path(newest["snapshot"])}


def test_restore_beside_hooks_keeps_what_it_replaces(any_machine):
    machine = any_machine
    machine.add(LESSON)
    machine.run("backup")
    machine.add("Wombatson invoices are sent monthly")

    assert "--force" in machine.run("restore", code=1).stderr
    kept = machine.json("restore", "--force")["kept"]
    assert machine.contents("recall", "Wombatson invoices gateway") == [LESSON]
    assert LESSON in machine.prompt(QUESTION)
    assert machine.run("restore", "--from", kept, "--force").stdout.endswith("[zmem] restore: OK\n")
    assert len(machine.contents()) == 2


@pytest.mark.parametrize(("damage", "daemon"), [*((name, False) for name in DAMAGE), ("zeroed", True)])
def test_restore_repairs_a_damaged_store(machine, damage, daemon):
    if daemon:
        machine.with_model().with_daemon()
    machine.add(LESSON)
    machine.run("backup")
    path = machine.data / "store.sqlite"
    broken = DAMAGE[damage](path.read_bytes())
    path.write_bytes(broken)

    assert "zmem restore --force" in machine.run("backup", "--retention", 1, code=1).stderr
    assert Path(machine.json("restore", "--force")["kept"]).read_bytes() == broken
    assert LESSON in machine.prompt(QUESTION)


@pytest.mark.parametrize("name", ["notes.md", "notes.sqlite"])
def test_restore_refuses_a_file_that_is_no_backup(machine, store, name):
    store.add(LESSON)
    (machine.home / name).write_text("# Notes\n\n- buy milk\n")

    error = machine.run("restore", "--from", machine.home / name, "--force", code=1).stderr
    assert name in error and "restore --force" not in error
    assert [memory.content for memory in store.list()] == [LESSON]


def test_restore_and_rebuild_pass_over_damaged_backups(machine, store):
    store.add(LESSON, signal="user")
    sound, cut, empty = (back_up(store)[0] for _ in range(3))
    cut.write_bytes(cut.read_bytes()[:5000])
    empty.write_bytes(b"")
    store.close()

    assert machine.json("restore", "--force")["from"] == str(sound)
    (machine.data / "store.sqlite").unlink()
    reply = machine.hook("recall", prompt=QUESTION)
    assert f"rebuilt from {sound}" in reply["systemMessage"]
    assert LESSON in reply["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_readable_snapshot_alone_rebuilds_the_store(machine, store, encoding):
    texts = [LESSON, "a\n\n## b\n  <!-- zmem {} -->\n> Đà Nẵng 🚀", "one\r\ntwo\u2028three"]
    saved = [store.add(text, cues=["a --> b"], tags="x", pinned=True)._replace(number=0) for text in texts]
    back_up(store)
    store.close()
    snapshot = machine.data / "MEMORY_SNAPSHOT.md"
    snapshot.write_bytes(snapshot.read_bytes().decode().replace("\n", "\r\n").encode(encoding))
    shutil.rmtree(machine.data / "backups")
    (machine.data / "store.sqlite").unlink()

    assert f"rebuilt from {snapshot}" in machine.run("list").stderr
    assert [store.get(memory.id)._replace(number=0) for memory in saved] == saved


def test_a_new_disk_neither_expires_nor_hides_the_backups_of_the_lost_one(machine, new_machine, tmp_path):
    fresh, folder = new_machine("fresh"), tmp_path / "elsewhere"
    machine.add(LESSON)
    precious = machine.json("backup", "--out-dir", folder)["snapshot"]
    fresh.add("The first note on the new disk")

    for _ in range(2):
        assert precious in fresh.run("backup", "--out-dir", folder, "--retention", 1).stderr
    shutil.copy(precious, folder / "store-renamed.sqlite")  # it sorts last, and is not the newest
    restored = fresh.run("restore", "--from", folder, "--force")

    assert precious in restored.stderr and fresh.contents() == ["The first note on the new disk"]
    assert "1 live memory" in fresh.run("restore", "--from", precious, "--force").stdout
    assert fresh.contents() == [LESSON]


def test_a_revoked_token_stays_revoked_when_the_store_is_lost(machine):
    machine.run("token", "create", "former")
    machine.run("backup")
    machine.run("token", "revoke", "former")
    (machine.data / "store.sqlite").unlink()

    assert [bool(row["revoked_at"]) for row in machine.json("token", "list")] == [True]


def test_a_migration_s_new_file_is_not_filled_from_the_backups(machine, new_machine, tmp_path):
    machine.env["ZMEM_BACKUP_DIR"] = str(tmp_path / "backups")
    machine.add(LESSON)
    machine.add("A private note", "--global")
    machine.run("backup")
    other = new_machine("other")

    machine.run("migrate", "--to", other.data / "store.sqlite", "--namespace", "project:*")

    assert other.contents() == [LESSON]
