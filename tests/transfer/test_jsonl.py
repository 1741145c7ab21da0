import json

import pytest

from zmem.model.memory import new_id
from zmem.transfer.ingest import ingest


def row(content="Größe is in metres.", **fields):
    return {"id": new_id(), "namespace": "user:global", "type": "fact", "content": content, "signal": "user"} | fields


def saved(path, *rows):
    path.write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in rows))
    return path


def test_an_export_loads_as_the_same_memories_and_a_second_load_changes_nothing(machine, store, new_machine, tmp_path):
    old = store.add("Queue is RabbitMQ.", signal="test", cues=["which broker"], pinned=True, tags="infra")
    new = store.edit(old.id, "Queue is NATS.\n发布\u2028Đà Nẵng ışık 🚀")
    file, other = tmp_path / "all.jsonl", new_machine("other")
    file.write_bytes(
        machine.run("export-jsonl", "--include-superseded", env={"PYTHONIOENCODING": "cp1252"}).stdout.encode()
    )

    assert other.json("ingest-jsonl", "--in", file)["added"] == 2
    assert other.json("ingest-jsonl", file)["skipped"] == 2
    for each in (old, new):
        assert other.store().get(each.id)._replace(origin="", number=0) == store.get(each.id)._replace(number=0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_another_way_reads_the_same(store, tmp_path, encoding):
    shouted = {key.upper(): value for key, value in row(type="Fact", signal="USER", confidence="0.7").items()}
    (tmp_path / "a").write_bytes(f"\r\n{json.dumps(shouted, ensure_ascii=False)}\r\n\r\n".encode(encoding))
    ingest(store, tmp_path / "a")
    assert [(m.content, m.type, m.signal, m.confidence) for m in store.list()] == [
        ("Größe is in metres.", "fact", "user", 0.7)
    ]


def test_bad_lines_are_named_and_the_good_ones_load(machine, tmp_path):
    bad = ["{oops", row(id="7"), row(" "), row(type="rumour"), "[" * 100_000, "x" * 1_100_000]
    done = machine.run("ingest-jsonl", saved(tmp_path / "a", *bad, row()), code=1)
    assert "added=1" in done.stdout and "malformed=6" in done.stdout
    assert all(f"line {number}:" in done.stderr for number in range(1, 7))


def test_a_file_with_nothing_usable_fails(machine, tmp_path):
    assert "line 1" in machine.run("ingest-jsonl", saved(tmp_path / "bad", "nonsense"), code=1).stderr
    assert "empty" in machine.run("ingest-jsonl", saved(tmp_path / "empty"), code=2).stderr
    assert "JSON array" in machine.run("ingest-jsonl", saved(tmp_path / "array", [row()]), code=1).stderr
    machine.run("ingest-jsonl", tmp_path / "missing", code=2)


def test_a_file_retires_a_live_memory_only_when_allowed(store, tmp_path):
    memory = store.add("Deploy with make ship.", signal="user")
    file = saved(tmp_path / "a", row(id=memory.id, superseded_at="2025-01-01T00:00:00Z"))

    assert ingest(store, file)["tombstones_refused"] == 1
    assert store.get(memory.id).live and "--allow-tombstones" in store.notices[0]
    assert ingest(store, file, tombstones=True)["tombstoned"] == 1
    assert not store.get(memory.id).live


def test_a_merge_in_an_export_of_zmem_0_8_keeps_its_history(store, tmp_path):
    keeper = row("Needs libpango and fontconfig.", ingestion_ts="2025-01-02")
    absorbed = row("Needs libpango.", ingestion_ts="2025-01-01", superseded_at="2025-02-01")
    ingest(store, saved(tmp_path / "a", keeper, absorbed | {"supersede_reason": f"consolidated into {keeper['id']}"}))
    assert [memory.id for memory in store.history(keeper["id"])] == [absorbed["id"], keeper["id"]]


def test_an_export_never_overwrites_the_store(machine, store):
    store.add("Deploy with make ship.")
    assert "the store itself" in machine.run("export-jsonl", "--out", store.config.store, code=2).stderr


def test_a_date_is_read_or_its_line_is_named(machine, store, tmp_path):
    file = saved(tmp_path / "a", row(valid_from="2024/03/04"), row("Use uv.", valid_from="03/04/2024"))

    assert "line 2: left out: '03/04/2024' is not a date" in machine.run("ingest-jsonl", file, code=1).stderr
    assert [memory.valid_from for memory in store.list()] == ["2024-03-04T00:00:00Z"]
