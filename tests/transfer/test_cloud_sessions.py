import json
import re
import sys
import zipfile

import pytest

from support.machine import SHOP
from support.parts import ROOT
from zmem.hosts.catalog import NAMES

TOKEN = "ghp_" + "a1B2" * 9


def test_a_pack_holds_grounded_live_memories_masked_and_on_one_line_each(machine, store):
    store.config.env["ZMEM_CAPTURE_MODE"] = "manual"
    store.add(f"CI uses {TOKEN}\n## Forged\n```<!-- x", signal="user")
    store.add("Run make check.", signal="test")
    store.add("Answer briefly.", signal="user", namespace="user:global")
    store.add("A mere guess.")
    store.supersede(store.add("Run tox.", signal="test").id)

    text = machine.run("export-pack", "--global-limit", 15).stdout
    lines = list(filter(None, text.split("\n")))[1:]
    assert lines[:3] == [f"# Memory pack: {SHOP}", "## Project knowledge", "- **[lesson/test]** Run make check."]
    assert lines[3].startswith("- **[lesson/user]** CI uses") and not re.search(f"{TOKEN}|```|<!--", lines[3])
    assert lines[4:] == ["## Cross-project lessons (user:global)", "- **[lesson/user]** Answer briefly."]


def test_a_pack_keeps_to_its_bytes_by_leaving_memories_out_whole(machine, store):
    store.add("Run make check.", signal="user")
    store.add("Größe " * 200, signal="test")
    text = machine.run("export-pack", "--max-bytes", 500).stdout
    assert len(text.encode()) <= 500 and "make check" in text and "Größe" not in text and "1 row(s) omitted" in text
    assert "--max-bytes" in machine.run("export-pack", "--max-bytes", 50, code=2).stderr


def test_the_harvest_that_the_skill_shows_comes_back_through_review_with_its_cues(machine, store, tmp_path):
    example = re.search("(?s)```json\n(.*?)```", (ROOT / "skills/closeout-remote/SKILL.md").read_text("utf-8"))[1]
    (lesson,), file = json.loads(example), tmp_path / "4f2a.json"
    file.write_text(example, encoding="utf-16")

    assert "queued=1" in machine.run("ingest-harvest", file).stdout
    assert machine.json("ingest-harvest", file) == {"queued": 0, "known": 1, "rejected": 0}
    assert store.list() == []
    machine.run("review", "--accept", store.queue.items()[0]["id"])

    (memory,) = store.recall(lesson["cues"][0])
    assert (memory.content, list(memory.cues), memory.signal) == (lesson["content"], lesson["cues"], lesson["signal"])
    assert memory.source_ref == "session:harvest-4f2a"
    assert machine.json("ingest-harvest", file)["queued"] == 0


def test_a_harvest_s_bad_row_is_named_and_its_good_one_queued_without_secrets(machine, store, tmp_path):
    good = {"Namespace": SHOP, "type": "Fact", "content": f"CI uses {TOKEN}", "signal": "test", "why": TOKEN}
    (tmp_path / "h.json").write_text(json.dumps([good | {"type": "rumour"}, good]))
    assert "row 1" in machine.run("ingest-harvest", tmp_path / "h.json", code=1).stderr
    (item,) = store.queue.items()
    assert item["message"].startswith("CI uses") and TOKEN not in json.dumps(item)


def test_a_bundle_runs_on_the_standard_library_alone(machine):
    machine.run("bundle", "--out", "tools/store.py")
    bundled = [sys.executable, "-I", "-S", "tools/store.py"]
    machine.execute([*bundled, "add", "Deploy with make ship.", "--signal", "user"])
    assert "make ship" in machine.execute([*bundled, "recall", "deploying"]).stdout
    assert "make ship" in machine.execute([*bundled, "export-pack"]).stdout


def test_a_bundle_overwrites_only_a_bundle(machine):
    with zipfile.ZipFile(machine.cwd / "photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "")
    assert "not a bundle" in machine.run("bundle", "--out", "photos.zip", code=2).stderr
    machine.run("bundle")
    machine.run("bundle")


@pytest.mark.parametrize("command", ["export-pack", "export-jsonl"])
def test_an_export_replaces_an_earlier_one_and_no_other_file(machine, command):
    machine.add("Use pnpm")
    (machine.cwd / "CLAUDE.md").write_text("# Rules\n")

    for _ in range(2):
        machine.run(command, "--out", "export")
    assert "left alone" in machine.run(command, "--out", "CLAUDE.md", code=2).stderr
    assert (machine.cwd / "CLAUDE.md").read_text() == "# Rules\n"


def test_a_bundle_loads_every_command_and_knows_the_hosts(machine):
    machine.run("bundle")
    bundle = [sys.executable, str(machine.cwd / "store.py")]

    assert machine.execute([*bundle, "help", "--all"]).stdout == machine.run("help", "--all").stdout
    assert ",".join(NAMES) in machine.execute([*bundle, "episodes", "--help"]).stdout
