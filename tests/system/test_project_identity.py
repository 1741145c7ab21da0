"""A project keeps its memories when its remote or its folder changes, and shares them with no other."""

import json
import shlex

import pytest

from support.machine import SHOP
from zmem.maintenance.former_namespaces import notice_changed_remote
from zmem.system.project import CASE_MATTERS
from zmem.system.remotes import remote_key

RULE = "Deploy with make ship"


def folder(path):
    path.mkdir(parents=True)
    return path


def seen(machine, cwd):
    return [memory.content for memory in machine.store(cwd).recall("deploy")]


def offers(machine, cwd):
    store = machine.store(cwd)
    notice_changed_remote(store)
    return [shlex.split(notice.partition("To move them: zmem ")[2]) for notice in store.notices]


@pytest.mark.parametrize(
    "one, other",
    [
        ("git@github.com-work:acme/shop.git", "https://github.com/acme/shop"),
        ("ssh://git@altssh.gitlab.com:443/acme/shop.git", "https://gitlab.com/acme/shop"),
        ("ssh://git@altssh.bitbucket.org:443/acme/shop.git", "https://bitbucket.org/acme/shop"),
        ("ssh://git@git.example.com:7999/acme/shop.git", "https://git.example.com/scm/acme/shop.git"),
        ("ssh://me@review.example.com:29418/shop", "https://review.example.com/a/shop"),
        ("git@github.com:a/shop", "https://github.com/a/shop"),
    ],
)
def test_two_ways_of_cloning_give_one_key(one, other):
    assert remote_key(one) == remote_key(other)


@pytest.mark.parametrize("url", ["gh:acme/shop", "git@work:acme/shop.git", "git@github-work:acme/shop.git"])
def test_a_shorthand_is_spelt_out_and_the_key_of_1_0_still_opens(machine, url):
    (machine.home / ".gitconfig").write_text("[include]\npath = ~/more\n")
    (machine.home / "more").write_text('[url "git@github.com:"]\n\tinsteadOf = gh:\n')
    (folder(machine.home / ".ssh") / "config").write_text("Host work\n  HostName github.com\n")
    repo = machine.repo("clone", url)
    machine.store().add(RULE, signal="user", namespace=f"project:{url.removeprefix('git@').split(':')[0]}/acme/shop")

    assert machine.store(repo).project.namespace == SHOP
    assert seen(machine, repo) == [RULE]


def test_an_address_as_a_namespace_opens_the_key_of_1_0(store):
    saved = store.add(RULE, signal="user", namespace="project:github-work/acme/tool")
    assert store.recall("deploy", namespace="git@github-work:acme/tool.git") == [saved]


def test_a_renamed_remote_keeps_its_memories_and_a_fork_is_offered_them(machine):
    machine.store().add(RULE, signal="user")
    for old, new in (("origin", "acme"), ("acme", "upstream")):
        machine.git("remote", "rename", old, new)
        assert seen(machine, machine.cwd) == [RULE]

    machine.git("remote", "add", "origin", "git@github.com:me/shop.git")
    checks = {check["id"]: check for check in machine.json("doctor", "--quick", code=None)["checks"]}
    assert any(f"namespaces merge {SHOP}" in (check["fix"] or "") for check in checks.values())
    assert f"namespaces merge {SHOP}" in machine.hook("session-start")["systemMessage"]
    machine.run(*offers(machine, machine.cwd)[0])
    assert seen(machine, machine.cwd) == [RULE] and offers(machine, machine.cwd) == []


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize("marked", [True, False])
def test_a_moved_folder_is_offered_its_memories(machine, in_git, marked):
    old = machine.repo("notes-app") if in_git else folder(machine.home / "notes-app")
    machine.store(old).add(RULE, signal="user")
    if marked:
        assert offers(machine, old) == []
    assert offers(machine, machine.repo("unrelated")) == []

    new = old.rename(folder(machine.home / "far") / "journal" if marked else machine.home / "journal")
    machine.run(*offers(machine, new)[0])
    assert seen(machine, new) == [RULE]


def test_a_jj_workspace_is_its_repository(machine):
    main, workspace = machine.home / "main", machine.home / "workspace"
    store = folder(main / ".jj/repo/store")
    machine.git("init", "--bare", store / "git")
    (store / "git_target").write_text("git")
    (folder(workspace / ".jj") / "repo").write_text("../../main/.jj/repo")
    machine.store(folder(main / "src")).add(RULE, signal="user")
    assert seen(machine, folder(workspace / "docs")) == [RULE]

    machine.git("remote", "add", "origin", "git@github.com:acme/shop.git", cwd=store / "git")
    assert machine.store(workspace).project.namespace == SHOP


def test_folders_in_a_home_of_dotfiles_are_projects_of_their_own(machine):
    machine.repo(".", "git@github.com:me/dotfiles.git")
    one, two = folder(machine.home / "one"), folder(machine.home / "two")
    machine.store(one).add(RULE, signal="user")
    assert seen(machine, two) == []

    machine.store(machine.home).add("Deploy notes from before", signal="user")
    assert seen(machine, two) == ["Deploy notes from before"]


def test_the_search_for_a_repository_stops_at_gits_ceiling(machine):
    machine.env["GIT_CEILING_DIRECTORIES"] = str(machine.cwd)
    assert machine.store().project.namespace == SHOP
    assert machine.store(folder(machine.cwd / "below")).project.namespace != SHOP


@pytest.mark.skipif(not CASE_MATTERS, reason="here the two are one folder")
def test_folders_that_differ_in_case_are_two_projects(machine):
    upper = folder(machine.home / "App")
    machine.store().add("Deploy as 1.0 saved it", signal="user", namespace=f"project:{str(upper.resolve()).lower()}")
    assert seen(machine, upper) == ["Deploy as 1.0 saved it"]

    lower = folder(machine.home / "app")
    machine.store(upper).add(RULE, signal="user")
    machine.store(lower).add("Deploy by hand", signal="user")
    assert RULE not in seen(machine, lower) and "Deploy by hand" not in seen(machine, upper)

    machine.run("off", cwd=lower)
    assert machine.store(upper).is_on() and not machine.store(lower).is_on()


def test_the_migration_map_takes_a_checkouts_path_for_its_project(machine):
    machine.run("add", RULE, "--signal", "user", "--namespace", "project:old")
    env = {"ZMEM_NS_MIGRATION_MAP": json.dumps({"project:old": str(machine.cwd)})}

    machine.run("add", "Lint before pushing", "--namespace", "project:old", env=env)

    assert machine.contents("recall", "deploy", env=env) == [RULE]
    assert machine.store().namespace_sizes() == {"project:old": 1, SHOP: 1}
