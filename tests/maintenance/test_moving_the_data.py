"""`config data`, `config store` and the plugin's option never leave the memories behind in silence."""

import shlex

import pytest

from zmem.model import clock
from zmem.model.errors import ZmemError
from zmem.system.config import PLUGIN_OPTION

pytestmark = pytest.mark.slow

RULE, CORRECTION = "Deploy with make ship", "remember: we release on Fridays"


def stored_files(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and b"make ship" in path.read_bytes())


@pytest.mark.parametrize("setting, place", [("data", "new"), ("store", "new/mine.db"), ("store", ".zmem/mine.db")])
def test_everything_moves_with_the_store_and_back(machine, setting, place):
    machine.add(RULE)
    machine.prompt(CORRECTION)
    machine.run("config", "ctx_budget", 5000)
    machine.run("backup")
    (machine.data / "core.md").write_text("Answer briefly.")

    for arguments in ([machine.home / place], ["--unset"]):
        assert "have moved" in machine.run("config", setting, *arguments).stderr
        assert machine.contents() == [RULE]
        assert "Fridays" in machine.run("queue-list").stdout
        assert machine.json("config", "ctx_budget") == {"ctx_budget": 5000}
        assert machine.store().config.core.read_text() == "Answer briefly."
        machine.store().config.store.unlink()
        assert machine.contents() == [RULE]  # rebuilt from the backup that came along
    assert stored_files(machine.home / "new") == []


def test_nothing_is_left_behind_and_the_old_place_leads_to_the_new(machine):
    machine.add(RULE)
    machine.run("backup")
    machine.run("config", "data", "~/new")

    assert stored_files(machine.data) == []
    assert machine.contents(env={"ZMEM_DATA": str(machine.data)}) == [RULE]


def test_a_program_that_was_running_writes_nothing_at_the_old_place(machine, store):
    store.add(RULE)
    machine.run("config", "data", "~/new")
    with pytest.raises(ZmemError, match="has moved"):
        store.add("Use uv")


def test_the_daemon_follows_the_move(machine):
    machine.with_daemon().add(RULE)
    machine.run("config", "data", "~/new")
    machine.add("Use uv")
    assert sorted(machine.contents()) == [RULE, "Use uv"] and not (machine.data / "store.sqlite").exists()


def test_the_users_own_files_are_neither_moved_nor_overwritten(machine):
    machine.run("config", "data", "~/first")
    machine.add(RULE)
    own = [machine.home / name for name in ("first/code/main.py", "first/backups/photos.tar", "second/notes.db")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")

    assert "nothing was changed" in machine.run("config", "store", own[2], code=2).stderr
    machine.run("config", "data", "~/second")

    assert [path.read_text() for path in own] == ["mine"] * 3
    assert machine.contents() == [RULE]


def test_a_store_that_has_memories_is_kept_and_the_offered_import_works(machine):
    machine.add(RULE)
    machine.add("Use uv", env={"ZMEM_DATA": "~/other"})

    assert f"stay in {machine.data}" in machine.run("config", "data", "~/other").stderr
    assert machine.contents() == ["Use uv"]
    machine.run("export-jsonl", "--out", "old.jsonl", env={"ZMEM_STORE": str(machine.data / "store.sqlite")})
    machine.run("ingest-jsonl", "--in", "old.jsonl")
    assert sorted(machine.contents()) == [RULE, "Use uv"]


@pytest.mark.parametrize("variable", [PLUGIN_OPTION, "ZMEM_DATA"])
def test_a_session_that_is_sent_to_an_empty_folder_offers_the_move(machine, variable):
    machine.add(RULE)
    machine.store().state.set_note("upkeep", clock.now())
    env = {variable: "~/my notes"}

    told = machine.hook("session-start", env=env)["systemMessage"]
    machine.run(*shlex.split(told.partition("To move them: zmem ")[2].split("\n")[0]))

    assert RULE in machine.context("session-start", env=env, session_id="two")
    assert (machine.home / "my notes" / "store.sqlite").exists()
