"""Purge, judged by the bytes that are left."""

import os

from zmem.store import profile

TOKEN = "ghp_" + "a1B2" * 9
LESSON = "The Quokkafjord gateway needs a restart after each deploy"


def files_holding(machine, text):
    files = (path for path in machine.data.rglob("*") if path.is_file())
    return sorted(path.name for path in files if text.lower().encode() in path.read_bytes().lower())


def test_purge_leaves_no_byte_and_names_then_scrubs_the_backups(any_machine):
    machine = any_machine
    old = machine.add("Quokkafjord is the client's name " + "and more " * 900, cues=["who is Quokkafjord"])
    new = machine.add(LESSON, "--replaces", old)
    machine.add("Indent with spaces")
    assert LESSON in machine.prompt(f"remember: {LESSON}")
    backup = machine.json("backup")["snapshot"]
    (machine.data / ".copy-abcd1234").mkdir()  # as a killed restore leaves it
    (machine.data / ".copy-abcd1234" / "store.sqlite").write_text(LESSON)
    (machine.data / "zmem-bg.log").write_text(LESSON)
    (machine.data / ".mine.tmp").write_text("not zmem's")

    assert "--yes" in machine.run("purge", new, code=2).stderr
    assert machine.json("purge", new, "--yes", "--keep-backups")["backups"] == [backup]
    assert files_holding(machine, "Quokkafjord") == [os.path.basename(backup)]
    assert machine.json("purge", "--scrub-backups")["scrubbed"] == [backup]
    assert files_holding(machine, "Quokkafjord") == []
    assert machine.contents("recall", "indent") == ["Indent with spaces"]
    assert (machine.data / ".mine.tmp").exists()


def test_purge_by_text_ignores_case_and_spacing_but_not_bookkeeping(machine, store):
    store.add("Bill QUOKKAFJORD\n  Shop monthly")
    machine.prompt("remember: indent with spaces")
    machine.run("backup")
    machine.run("purge", "--text", "quokkafjord shop", "--scrub-backups", "--yes")

    assert files_holding(machine, "quokkafjord") == []
    assert machine.json("purge", "--text", "shop", "--dry-run")["candidates"] == 0


def test_purge_names_other_memories_that_repeat_the_text(machine, store):
    one, other = store.add(LESSON), store.add(LESSON, namespace="user:global")

    assert f"zmem purge {other.short_id}" in machine.run("purge", one.id, "--yes").stdout


def test_restore_does_not_bring_back_what_was_purged(machine, store):
    doomed, _ = store.add(LESSON), store.add("Indent with spaces")
    machine.run("backup")
    machine.run("purge", doomed.id, "--yes", "--keep-backups")

    assert "stay erased" in machine.run("restore", "--force").stderr
    assert machine.contents() == ["Indent with spaces"]
    machine.run("purge", "--scrub-backups")
    assert files_holding(machine, "Quokkafjord") == []


def test_purge_reaches_the_brief_a_draft_and_the_code_index_and_names_an_installed_skill(machine):
    machine.env["ZMEM_SKILLS_DIRS"] = str(machine.home / "skills")
    (machine.cwd / "gateway.py").write_text("def restart():\n    pass  # login quokkafjord\n")
    doomed = machine.add(LESSON, "--type", "convention")
    machine.run("promote", "--id", doomed, "--confirm")
    machine.run("promote", "--id", doomed, "--confirm", "--install-approved")
    machine.run("scan", "--wait")
    assert LESSON in machine.run("brief").stdout

    told = machine.run("purge", "--text", "Quokkafjord", "--yes").stderr

    assert files_holding(machine, "Quokkafjord") == []
    assert "installed skill" in told and "zmem scan" in told
    assert "Source files" in machine.run("brief").stdout


def test_purging_a_one_word_memory_spares_what_merely_has_its_letters(machine, store):
    profile.change(store.config, "Prefers pytest over unittest")
    machine.prompt("remember: always pull the latest image")

    machine.run("purge", store.add("test").id, "--yes")

    assert profile.facts(store.config.core) and store.queue.items()
    assert "[profile] Prefers pytest" in machine.run("purge", "--text", "pytest", "--dry-run").stdout


def test_purging_a_memory_takes_its_secret_out_of_the_queue_and_of_earlier_backup_folders(machine):
    machine.env["ZMEM_CAPTURE_MODE"] = "manual"
    doomed = machine.add(f"CI pushes with {TOKEN}")
    machine.prompt(f"remember: the registry takes {TOKEN}")
    machine.run("backup")
    machine.run("config", "backup_dir", machine.home / "elsewhere")

    assert machine.json("purge", doomed, "--yes", "--scrub-backups")["candidates"] == 1
    assert files_holding(machine, TOKEN) == []


def test_a_text_that_only_a_cue_holds_costs_the_cue_and_not_the_memory(machine, store):
    first = store.add("Invoices are numbered", signal="user")
    second = store.edit(first.id, "Invoices are numbered per year", cues=["numbering", "my login is Quokkafjord"])
    machine.run("backup")

    told = machine.run("purge", "--text", "quokkafjord", "--yes", "--keep-backups").stdout

    (kept,) = store.list()
    assert (kept.id, kept.cues) == (second.id, ("numbering",))
    assert "cues or quotes of 1 memory" in told and "zmem purge --scrub-backups" in told
    machine.run("purge", "--scrub-backups")
    assert files_holding(machine, "Quokkafjord") == []
    machine.run("restore", "--force")
    assert machine.contents() == [second.content]


def test_a_password_that_is_a_word_takes_nothing_else_with_it(machine, store):
    machine.prompt("remember: postgres needs an index on that join")

    machine.run("purge", store.add("The local db is postgres://postgres:postgres@localhost/app").id, "--yes")

    assert store.queue.items()


def test_a_chain_outlives_the_purge_of_its_middle(machine, store):
    first = store.add("The gateway is in Oslo")
    last = store.edit(store.edit(first.id, LESSON).id, "The gateway is in Bergen")
    machine.run("purge", "--text", "Quokkafjord", "--yes")

    assert set(machine.json("purge", last.id, "--yes")["memories"]) == {first.id, last.id}


def test_purging_a_word_of_the_store_s_own_layout_does_not_advise_deleting_the_backups(machine):
    machine.add("The memory of that host is small")
    machine.run("backup")

    told = machine.run("purge", "--text", "memory", "--yes").stdout

    assert "no memory there has the text" in told and "delete" not in told


def test_the_original_of_a_converted_core_md_is_named(machine, store):
    store.add("The vault opens with tangerine-owl", signal="user")
    (machine.data / "core.md.preupgrade").write_bytes("The vault opens with tangerine-owl".encode("utf-16"))

    done = machine.run("purge", "--text", "tangerine-owl", "--yes")

    assert "core.md.preupgrade still has the text" in done.stdout + done.stderr
