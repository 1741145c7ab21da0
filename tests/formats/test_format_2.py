"""The format-2 files here are what zmem 2.0 wrote from one set of memories. Never write them again."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PNPM = "Use pnpm here, never npm. It breaks the workspace links."


def assert_has_the_memories(machine):
    assert sorted(machine.contents()) == ["Answer briefly.", "The queue is NATS.", PNPM]
    (queue,) = machine.json("recall", "which broker", "--limit", 1)
    assert (queue["type"], queue["tags"], queue["pinned"]) == ("decision", "infra", True)
    assert (queue["cues"], queue["files"]) == (["which broker do we use"], ["src/events/**"])
    assert machine.contents("history", queue["id"]) == ["The queue is RabbitMQ.", "The queue is NATS."]
    (guard,) = machine.json("recall", "pnpm", "--limit", 1)
    assert (guard["headline"], guard["commands"], guard["guard"]) == ("Use pnpm, never npm", ["npm install"], True)
    assert guard["valid_until"].startswith("2999-01-01")
    with machine.store().reading() as tables:
        assert len(tables.memories.purged()) == 1
        assert tables.purged.texts().has_text("The old office door opens with a wooden key.")
    assert machine.json("edit", queue["id"], "The queue is Kafka.")["cues"] == queue["cues"]


def assert_opens_whole(machine):
    """Besides the memories, check what sync does not carry."""
    assert [token["namespaces"] for token in machine.json("token", "list")] == [["project:*"]]
    assert [item["message"] for item in machine.json("queue-list")["items"]] == ["no, use httpx not requests"]
    assert "NATS" in machine.prompt("add a consumer for the queue")
    with machine.store().reading() as tables:
        verdicts = [(tables.memories.get(id).content, prompt, useful) for id, prompt, useful in tables.feedback()]
    assert verdicts == [("The queue is NATS.", "add a consumer for the queue", True)]
    (brief,) = machine.json("recall", "answer briefly", "--limit", 1)
    assert "too curt" in machine.run("history", brief["id"]).stdout  # a retirement that was undone
    assert machine.with_model().contents("search", "keep replies short")[0] == "Answer briefly."
    assert_has_the_memories(machine)


def test_a_store_of_format_2_opens_whole(machine):
    shutil.copytree(HERE / "format-2", machine.data)
    assert_opens_whole(machine)


def test_a_backup_of_format_2_restores(machine):
    machine.run("restore", "--from", shutil.copytree(HERE / "format-2-backup", machine.home / "elsewhere"))

    assert (machine.data / "core.md").read_text() == "Ask before deleting files.\n"
    assert_opens_whole(machine)


def test_a_sync_repository_of_format_2_opens_whole(machine):
    written, remote = shutil.copytree(HERE / "format-2-sync", machine.home / "written"), machine.home / "remote.git"
    machine.git("init", "-q", "--bare", remote)
    for args in (["init"], ["add", "-A"], ["commit", "-m", "Sync"], ["push", remote, "HEAD:refs/heads/zmem-sync"]):
        machine.git(*args, cwd=written)

    machine.run("sync", remote, "--trust-global")

    assert_has_the_memories(machine)


@pytest.mark.real
def test_a_postgresql_schema_of_format_2_opens_whole(machine, postgres):
    machine.env["ZMEM_DATABASE"] = url = postgres.new_database()
    dump = HERE / "format-2-postgres.sql"
    subprocess.run([postgres.programs / "psql", "-q", "-v", "ON_ERROR_STOP=1", "-f", dump, url], check=True)

    assert_opens_whole(machine)
