"""Which project a command is in, and where its store and settings are."""

import json
import sys

import pytest

from support.machine import SHOP
from zmem.system.config import Config
from zmem.system.remotes import remote_key

REMOTES = {
    "github.com/acme/shop": [
        "git@github.com:Acme/Shop.git",
        "https://github.com/acme/shop/",
        "ssh://git@github.com:22/acme/shop.git",
        "https://user:pw@github.com/acme/shop.git",
        "https://user:p/w@github.com/acme/shop.git",
        "github.com:acme/shop.git",
        "git@github-work:acme/shop.git",
        "http://local_proxy@127.0.0.1:4000/git/acme/shop",
    ],
    "dev.azure.com/org/proj/_git/shop": [
        "git@ssh.dev.azure.com:v3/org/proj/shop",
        "https://org@dev.azure.com/org/proj/_git/shop",
    ],
    "gitlab.example.com/g/sub/shop": ["https://gitlab.example.com/g/sub/shop.git"],
    "srv/git/shop": ["/srv/git/Shop.git", "file:///srv/git/shop.git"],
}


def test_one_repository_has_one_key():
    for key, urls in REMOTES.items():
        assert {url: remote_key(url) for url in urls} == dict.fromkeys(urls, key)


@pytest.mark.parametrize("remote", [None, "https://example.com/acme/tool.git"])
def test_subdirectories_and_worktrees_share_the_namespace(cli, machine, remote):
    repo, tree = machine.repo("tool", remote), machine.home / "tree"
    machine.git("commit", "--allow-empty", "-m", "first", cwd=repo)
    machine.git("worktree", "add", tree, cwd=repo)
    (tree / "src" / "deep").mkdir(parents=True)
    cli.add("Use uv", cwd=tree / "src" / "deep")
    machine.git("worktree", "remove", "--force", tree, cwd=repo)

    assert [memory.content for memory in machine.store(repo).recall("uv")] == ["Use uv"]
    assert machine.store().recall("uv") == []


def test_a_short_name_or_another_letter_case_means_this_repository(cli):
    for name in ("project:shop", "project:github.com/Acme/Shop"):
        assert cli.json("add", name, "--namespace", name)["namespace"] == SHOP


def test_memories_from_before_the_remote_was_added_are_still_read(machine):
    repo = machine.repo("tool")
    early = machine.store(repo).add("Use uv", signal="user")
    machine.git("remote", "add", "origin", "git@example.com:acme/tool.git", cwd=repo)
    assert machine.store(repo).recall("uv") == [early]


def test_the_first_variable_that_names_a_store_wins(machine):
    home, env = machine.home, dict(machine.env)
    assert Config(env).store == machine.data / "store.sqlite"
    for name, value, expected in (
        ("CLAUDE_PLUGIN_OPTION_STOREDIRECTORY", "~/option", home / "option" / "store.sqlite"),
        ("ZMEM_DATA", str(home / "data"), home / "data" / "store.sqlite"),
        ("ZMEM_STORE", str(home / "mine.db"), home / "mine.db"),
    ):
        env[name] = value
        assert Config(env).store == expected


def test_a_setting_is_recorded_and_the_environment_wins(cli, machine):
    assert cli.json("config", "ctx-budget", 500) == cli.json("config", "ZMEM_CTX_BUDGET") == {"ctx_budget": 500}
    machine.env["ZMEM_CTX_BUDGET"] = "700"
    assert "wins over config.json" in cli.run("config", "ctx_budget", 600).err
    assert cli.json("config")["ctx_budget"] == 700
    del machine.env["ZMEM_CTX_BUDGET"]
    assert cli.json("config", "ctx_budget", "--unset") == {"ctx_budget": 9000}


def test_config_shows_the_paths_in_use_and_moves_the_store_for_every_caller(cli, machine):
    assert cli.json("config", "data") == {"data": str(machine.data)}
    cli.run("config", "data", "~/moved")
    assert machine.json("path")["store"] == str(machine.home / "moved" / "store.sqlite")


def test_a_value_that_would_break_later_commands_is_not_recorded(cli, machine):
    for setting in (
        ("data", "//localhost/share"),
        ("store", machine.cwd),
        ("host", "emacs"),
        ("ns_migration_map", "["),
        ("dedup_threshold", "85"),
        ("ctx_budget", "lots"),
        ("colour", "red"),
    ):
        cli.error("config", *setting, code=2)
    assert not (machine.data / "config.json").exists()


def test_a_config_file_is_read_as_people_save_it_and_named_when_it_is_broken(machine):
    machine.data.mkdir()
    file = machine.data / "config.json"
    file.write_bytes(json.dumps({"ZMEM_CTX_BUDGET": "500", "python": sys.executable}).encode("utf-16"))
    assert Config(machine.env).number("ctx_budget") == 500
    file.write_text("{oops")
    (line,) = machine.run("list", code=1).stderr.splitlines()
    assert str(file) in line
