"""Sync with git as users have it set up, and after it was killed."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.machine import SHOP, wait_for
from zmem.maintenance import sync_clone
from zmem.model.memory import GLOBAL
from zmem.transfer import git
from zmem.transfer.sync import sync

FORMAT_1 = Path(__file__).parents[1] / "formats" / "format-1-sync"  # written by zmem 1.0; never write it again


@pytest.fixture
def remote(machine, tmp_path):
    machine.git("init", "-q", "--bare", tmp_path / "memory.git")
    return str(tmp_path / "memory.git")


def committer(machine, remote):
    return machine.git("log", "-1", "--format=%ce", git.BRANCH, cwd=remote).stdout.strip()


def test_a_repository_of_format_1_opens_whole(machine, store, new_machine, remote, tmp_path):
    written = shutil.copytree(FORMAT_1, tmp_path / "written")
    for args in (
        ["init", "-q"],
        ["add", "-A"],
        ["commit", "-qm", "Sync"],
        ["push", remote, "HEAD:refs/heads/zmem-sync"],
    ):
        machine.git(*args, cwd=written)

    for each in (store, new_machine("laptop").store()):  # the second reads what the first has upgraded
        assert sync(each, remote, trust_global=True)["received"] == 4
        assert {(memory.namespace, memory.content) for memory in each.list()} == {
            (SHOP, "The queue is NATS."),
            (SHOP, "发布之前请先清理redis缓存"),
            (GLOBAL, "Answer briefly."),
        }
        (queue,) = each.recall("which broker")
        assert (queue.type, queue.signal, queue.tags, queue.pinned) == ("decision", "test", "infra", True)
        assert queue.cues == ("which broker do we use", "publish an event")
        assert (queue.files, queue.entities, queue.evidence) == (("src/events/**",), ("NATS",), "`make test` passed")
        assert [memory.supersede_reason for memory in each.history(queue.id)] == ["migrated", ""]
        with each.reading() as tables:
            assert tables.memories.purged() == set((FORMAT_1 / "purged.txt").read_text().split())
    assert machine.git("show", f"{git.BRANCH}:format.txt", cwd=remote).stdout == "2\n"
    assert "upgrade zmem on your other machines" in store.notices[0]


@pytest.mark.parametrize("left", ["shallow.lock", "index.lock", "config.lock", "HEAD.lock", "index", "config", "HEAD"])
def test_a_stale_lock_or_half_written_file_stops_no_sync(machine, store, new_machine, remote, left):
    other = new_machine("laptop").store()
    store.add("Run make check.")
    sync(store, remote)
    other.add("Queue is NATS.")
    sync(other, remote)
    store.add("Deploy on Mondays.")
    (machine.data / sync_clone.FOLDER / ".git" / left).write_text("[half")

    assert sync(store, remote) == {"received": 1, "sent": 1, "purged": 0, "held": 0}
    assert sync(other, remote)["received"] == 1


def test_a_half_made_clone_does_not_lead_git_to_a_repository_above_it(machine, store, remote):
    machine.git("init", "-q", machine.home)
    before = (machine.home / ".git" / "config").read_text()
    store.add("Run make check.")
    (machine.data / sync_clone.FOLDER / ".git").mkdir(parents=True)

    assert sync(store, remote)["sent"] == 1
    assert (machine.home / ".git" / "config").read_text() == before


@pytest.mark.skipif(os.name == "nt", reason="it kills a process group")
def test_the_sync_after_one_killed_during_its_fetch_works(machine, new_machine, remote):
    laptop, packing, hook = new_machine("laptop"), machine.home / "packing", machine.home / "slow.sh"
    laptop.add("Queue is NATS.")
    laptop.run("sync", remote)
    hook.write_text(f"touch '{packing}'; sleep 60")
    machine.git("config", "--global", "uploadpack.packObjectsHook", f"sh '{hook}'")
    with subprocess.Popen(machine.command("sync", remote), env=machine.env, start_new_session=True) as killed:
        try:
            wait_for(packing.exists)
        finally:
            os.killpg(killed.pid, signal.SIGKILL)
    machine.git("config", "--global", "--unset", "uploadpack.packObjectsHook")

    assert list((machine.data / sync_clone.FOLDER).rglob("*.lock"))
    assert machine.json("sync", remote)["received"] == 1


def test_signing_stops_no_sync(machine, store, remote):
    for name in ("push.gpgSign", "commit.gpgSign"):
        machine.git("config", "--global", name, "true")
    store.add("Run make check.")
    assert sync(store, remote)["sent"] == 1
    assert committer(machine, remote) == "zmem@localhost"


@pytest.mark.parametrize(("theirs", "ours"), [("sha256", "sha1"), ("sha1", "sha256")])
def test_the_clone_takes_the_remote_s_hash(machine, new_machine, tmp_path, theirs, ours):
    remote, laptop = tmp_path / "hashed.git", new_machine("laptop")
    machine.git("init", "-q", "--bare", f"--object-format={theirs}", remote)
    machine.add("Run make check.")
    machine.run("sync", remote, env={"GIT_DEFAULT_HASH": ours})
    assert laptop.json("sync", remote, env={"GIT_DEFAULT_HASH": ours})["received"] == 1


def test_commits_have_the_address_that_the_user_has_set_for_that_remote(machine, store, remote):
    (machine.home / "work.gitconfig").write_text("[user]\nemail = work@example.com\n")
    machine.git("config", "--global", "user.email", "home@example.com")
    store.add("Run make check.")
    sync(store, remote)
    assert committer(machine, remote) == "home@example.com"

    machine.git("config", "--global", f"includeIf.hasconfig:remote.*.url:{remote}.path", "work.gitconfig")
    store.add("Queue is NATS.")
    sync(store, remote)
    assert committer(machine, remote) == "work@example.com"
