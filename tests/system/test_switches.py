"""Off means off, and a configuration that cannot be understood captures nothing."""

import json

import pytest

from support.machine import SHOP
from zmem.hooks.boundary import run

NEW = "project:github.com/acme/new"


def hook(machine, cwd=None, verb="recall", **env):
    payload = {"session_id": "one", "prompt": "remember: we release on Fridays", "cwd": str(cwd or machine.cwd)}
    return json.loads(run([verb], json.dumps(payload).encode(), machine.env | env, cwd or machine.cwd))


def captures(machine, cwd=None, **env):
    hook(machine, cwd, **env)
    queued = [path for path in machine.home.glob("*/queue/*") if b"Fridays" in path.read_bytes()]
    for path in queued:
        path.unlink()
    return bool(queued)


def folder(path):
    path.mkdir(parents=True, exist_ok=True)
    return path


def configure(machine, values):
    (folder(machine.data) / "config.json").write_text(json.dumps(values))


def test_off_outlasts_every_change_of_remote(machine):
    repo = machine.repo("tool")
    machine.run("off", cwd=repo)
    for change in ("add origin git@a.example:x/y", "rename origin old", "add origin git@b.example:x/z", "remove old"):
        machine.git("remote", *change.split(), cwd=repo)
        assert not captures(machine, repo), change
    assert captures(machine)
    machine.run("on", cwd=repo)
    assert captures(machine, repo)


def test_off_holds_below_the_folder_until_a_project_there_is_switched_on(machine):
    notes, nested = folder(machine.home / "notes"), machine.repo("notes/vendor/lib", "git@example.com:x/lib")
    machine.run("off", cwd=notes)
    assert not captures(machine, folder(notes / "a" / "b")) and not captures(machine, nested)
    assert captures(machine, folder(machine.home / "notes-2"))

    machine.run("on", cwd=nested)
    assert captures(machine, nested) and not captures(machine, notes)
    machine.run("off", cwd=notes)
    assert not captures(machine, nested)


def test_off_holds_in_worktrees_and_after_a_move(machine):
    repo, tree = machine.repo("tool"), machine.home / "tree"
    machine.git("commit", "--allow-empty", "-m", "first", cwd=repo)
    machine.run("off", cwd=repo)
    moved = repo.rename(machine.home / "moved")
    machine.git("worktree", "add", tree, cwd=moved)
    assert not captures(machine, moved) and not captures(machine, tree)


def test_off_holds_in_any_data_directory(machine):
    machine.run("off", env={"ZMEM_DATA": "~/first"})
    assert not captures(machine) and not captures(machine, ZMEM_DATA="~/second")
    machine.run("config", "data", "~/third")
    assert not captures(machine)
    machine.run("on")
    assert captures(machine)


def test_opt_in_holds_in_any_data_directory(machine):
    machine.run("config", "opt_in", 1)
    assert not captures(machine, ZMEM_DATA="~/second")
    machine.run("config", "data", "~/third")
    assert not captures(machine)
    machine.run("on")
    assert captures(machine) and not captures(machine, machine.repo("shop/nested"))


@pytest.mark.parametrize("switched", [SHOP, NEW])
def test_off_holds_for_every_alias(machine, switched):
    machine.run("namespaces", "alias", SHOP, NEW)
    machine.run("off", "--namespace", switched, cwd=machine.home)
    assert not captures(machine) and not machine.store().is_on(NEW)
    machine.run("namespaces", "alias", SHOP, SHOP)
    assert not captures(machine)
    machine.run("on")
    assert captures(machine)


def test_the_switches_of_1_0_hold_and_outlast_the_remote(machine):
    notes = folder(machine.home / "Notes")
    configure(machine, {"projects": {SHOP: False, f"project:{notes.resolve().as_posix().lower()}": False}})
    assert not captures(machine, folder(notes / "below"))
    assert not captures(machine, machine.repo("shop/nested", "git@example.com:x/lib"))
    machine.git("remote", "set-url", "origin", "git@example.com:x/other")
    assert not captures(machine)
    machine.run("on", cwd=notes)
    assert captures(machine, notes / "below")


@pytest.mark.parametrize(
    "values", [{"optIn": True}, {"OPT-IN": "yes"}, {"projects": {SHOP: "false"}}, {"Projects": {SHOP: "off"}}]
)
def test_a_clear_wish_is_read_as_meant(machine, values):
    configure(machine, values | {"//": "a comment"})
    assert not captures(machine) and hook(machine, verb="session-start") == {}


@pytest.mark.parametrize(
    "key, value",
    [("opt_inn", True), ("opt_in", "perhaps"), ("projects", [SHOP]), ("projects", {SHOP: None}), ("host", 5)],
)
def test_what_is_not_understood_captures_nothing_and_can_be_repaired(machine, key, value):
    configure(machine, {key: value})
    assert not captures(machine)
    assert "systemMessage" in hook(machine, verb="session-start")
    assert "Nothing is captured" in machine.run("config").stderr

    machine.run("config", key, "--unset")
    assert captures(machine)


SPELLINGS = ["github.com/acme/shop", "project:github.com/Acme/Shop.git", "https://github.com/acme/shop/"]


@pytest.mark.parametrize("name", SPELLINGS)
def test_off_understands_any_spelling_of_a_project(machine, name):
    machine.run("off", "--namespace", name, cwd=machine.home)
    assert not captures(machine)
    machine.run("on")
    assert captures(machine)


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_switch_in_the_configuration_may_be_spelt_in_any_way(machine, name):
    configure(machine, {"projects": {name: False, SHOP: True}})
    assert not captures(machine) and captures(machine, machine.repo("other", "git@github.com:acme/other"))
    machine.run("on")
    assert captures(machine)


def test_a_clone_that_is_switched_off_by_name_stays_off_when_its_remote_changes(machine):
    machine.git("commit", "--allow-empty", "-m", "first")
    clone, address = machine.home / "clone", "git@github.com:acme/app.git"
    machine.git("-c", f"url.{machine.cwd}.insteadOf={address}", "clone", address, clone)
    machine.run("off", "--namespace", "project:github.com/acme/app", cwd=machine.home)
    machine.git("remote", "set-url", "origin", "git@example.com:x/other", cwd=clone)
    assert not captures(machine, clone)
    machine.run("on", cwd=clone)
    assert captures(machine, clone)


def test_a_known_checkout_that_is_switched_off_by_name_stays_off_when_its_remote_changes(machine):
    hook(machine, verb="session-start")
    machine.run("off", "--namespace", SHOP, cwd=machine.home)
    machine.git("remote", "set-url", "origin", "git@example.com:x/other")
    assert not captures(machine, ZMEM_DATA="~/second") and not captures(machine)


def test_off_takes_a_folder_and_tells_of_a_name_that_is_not_known(machine):
    assert "is known here" in machine.run("off", "--namespace", "acme/shop", cwd=machine.home).stderr
    assert SHOP in machine.run("off", "--namespace", machine.cwd, cwd=machine.home).stdout
    assert not captures(machine)
