"""Consolidation, the background cadence, namespaces and dry runs."""

import json
import os

import pytest

from support.machine import SHOP, wait_for
from zmem.model import clock
from zmem.model.memory import Memory, new_id
from zmem.storage.queue import new_candidate
from zmem.system.files import locked
from zmem.system.log import MAX_BYTES

OLD = "project:github.com/acme/old"
TWINS = ("Run the migrations before the tests.", "Run migrations before the tests")
PORTS = ("The dev Postgres listens on port 5432.", "The dev Postgres listens on port 5433.")


def plant(store, *texts, namespace=SHOP, days=0, signal="user", confidence=0.6):
    """Past the write path, which would merge duplicates at once; sync and imports leave such rows."""
    stamp = clock.now(-days * clock.DAY)
    details = {"signal": signal, "confidence": confidence, "valid_from": stamp, "ingestion_ts": stamp}
    memories = [Memory(new_id(), namespace, "lesson", text, **details) for text in texts]
    with store.writing() as tables:
        for memory in memories:
            tables.memories.put(memory)
    store.embed(memories)
    return memories


def live(store):
    return sorted(memory.content for memory in store.list())


@pytest.mark.parametrize("mode", ["lexical", "cosine"])
def test_consolidate_merges_only_duplicates_and_queues_contradictions(machine, mode):
    store = (machine.with_model() if mode == "cosine" else machine).store()
    distinct = [*PORTS, "Export timeout is 30 s.", "Import timeout is 30 s."]
    distinct += ["Use pnpm instead of yarn", "Use yarn instead of pnpm"]
    (weak,) = plant(store, TWINS[0])
    plant(store, TWINS[1], signal="test", confidence=0.9)
    plant(store, *distinct)

    result = machine.json("consolidate")
    assert (result["mode"], result["merged"]) == (mode, 1)
    assert live(store) == sorted([TWINS[1], *distinct])
    assert any("5433" in item["evidence"] and "5432" in item["evidence"] for item in store.queue.items())
    store.undo(weak.id)
    assert machine.json("consolidate", "--force")["merged"] == 0
    assert live(store) == sorted([*TWINS, *distinct])


def test_consolidate_waits_until_the_store_has_grown(machine, store):
    plant(store, *(f"Shard {n} is in rack {n * 7}" for n in range(10)))
    machine.run("consolidate")
    plant(store, TWINS[0])
    assert machine.json("consolidate")["skipped_by_cadence_gate"]
    plant(store, TWINS[1])
    assert machine.json("consolidate")["merged"] == 1


def test_prune_retires_only_old_ungrounded_unused_memories(machine, store):
    unused, used = plant(store, "Maybe the cache is slow", "Perhaps DNS", days=40, signal="none", confidence=0.2)
    plant(store, "A new hunch", signal="none", confidence=0.2)
    plant(store, "An old rule", days=40)
    store.state.bump([used.id], surfaced=False)

    assert machine.json("consolidate", "--prune")["pruned"] == 1
    assert not store.get(unused.id).live


def test_a_dry_run_says_would_and_changes_nothing(machine, store):
    first = plant(store, *TWINS, *PORTS, namespace=OLD)[0]
    machine.run("backup")
    (machine.data / ".capture-prompted-1").touch()

    def files():
        return {path: path.read_bytes() for path in machine.data.rglob("*") if path.is_file()}

    before = files()
    for argv in (
        ["consolidate", "--prune"],
        ["purge", first.id, "--scrub-backups"],
        ["sweep", "--max-age-days", 0],
        ["rekey-namespace", "--from", OLD],
        *(["namespaces", action, OLD] for action in ("alias", "merge", "drop")),
    ):
        assert "would" in machine.run(*argv, "--dry-run").stdout
        assert files() == before


def test_session_start_sets_off_upkeep_and_the_log_rotates(machine, store):
    plant(store, *TWINS)
    log = machine.data / "zmem-bg.log"
    log.write_text("x" * (MAX_BYTES + 1))
    machine.hook("session-start")

    wait_for(lambda: (machine.data / "zmem-bg.log.1").exists() and log.exists() and "merged=1" in log.read_text())
    assert len(list((machine.data / "backups").iterdir())) == 1
    with locked(store.config.lock("cadence"), wait=30):
        assert "skipped" in machine.json("session-cadence")


def test_sweep_removes_old_markers_and_abandoned_copies_only(machine):
    (machine.data / "backups").mkdir(parents=True)
    old = [machine.data / name for name in (".capture-prompted-1", "backups/.store-1.sqlite.0a1b2c3d.tmp", ".my.tmp")]
    new = [machine.data / name for name in (".capture-prompted-2", ".store.sqlite.0a1b2c3d.tmp")]
    for path in old + new:
        path.touch()
    for path in old:
        os.utime(path, (0, 0))

    assert machine.json("sweep")["removed"] == 2
    assert [path for path in old + new if path.exists()] == [old[2], *new]


@pytest.mark.parametrize(
    "argv", [["namespaces", "merge", OLD], ["rekey-namespace", "--from", OLD, "--to", SHOP, "--confirm"]]
)
def test_history_and_queue_move_with_a_namespace(machine, store, argv):
    store.add(PORTS[1], replaces=store.add(PORTS[0], namespace=OLD).id)
    store.queue.add(new_candidate(OLD, "explicit", "remember: use uv", "live-capture"))
    machine.run(*argv)

    assert machine.json("namespaces")["namespaces"] == {SHOP: {"live": 1, "superseded": 1, "queued": 1}}


def test_an_alias_or_the_migration_map_reads_two_namespaces_as_one(machine, store):
    plant(store, PORTS[0], namespace=OLD)
    recall = ("recall", "postgres", "--namespace", SHOP)

    assert machine.contents(*recall, env={"ZMEM_NS_MIGRATION_MAP": json.dumps({OLD: SHOP})}) == [PORTS[0]]
    machine.run("namespaces", "alias", OLD)
    assert machine.contents(*recall) == [PORTS[0]]
    assert "removed the alias" in machine.run("namespaces", "alias", OLD, OLD).stdout
    assert machine.contents(*recall) == []


def test_drop_needs_confirming_and_keeps_history(machine, store):
    (memory,) = plant(store, PORTS[0], namespace=OLD)

    assert "--confirm" in machine.run("namespaces", "drop", OLD, code=2).stderr
    machine.run("namespaces", "drop", OLD, "--confirm")
    assert live(store) == [] and store.undo(memory.id).live


def test_a_changed_remote_is_noticed_and_the_offered_move_works(machine):
    machine.add(PORTS[0])
    machine.git("remote", "set-url", "origin", "git@github.com:acme/market.git")

    offer = machine.run("add", TWINS[0]).stderr.partition("To move them: zmem ")[2].split("\n")[0]
    machine.run(*offer.split())
    assert list(machine.json("namespaces")["namespaces"]) == ["project:github.com/acme/market"]


def test_the_winner_of_a_conflict_does_not_take_the_loser_s_signal(machine, store):
    store.add(PORTS[0], signal="test", valid_from="2020-01-01")
    store.add(PORTS[1])
    machine.run("consolidate")

    machine.run("review", "--accept", store.queue.items()[0]["id"])

    assert [(each.content, each.signal) for each in store.list()] == [(PORTS[1], "user")]


def test_a_conflict_is_over_once_one_side_is_retired(machine, store):
    store.add(PORTS[0], signal="test", valid_from="2020-01-01")
    wrong = store.add(PORTS[1])
    machine.run("consolidate")
    (conflict,) = store.queue.items()
    store.supersede(wrong.id)

    assert "no candidate" in machine.run("review", "--accept", conflict["id"], code=1).stderr
    assert live(store) == [PORTS[0]]
    machine.run("sweep")
    assert store.queue.items() == []
