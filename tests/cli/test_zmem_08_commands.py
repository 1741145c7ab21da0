"""The commands and scripts that ZMem 0.8's README shows, in its spelling, run as processes."""

import json
import sys

from support.parts import ROOT

SCRIPTS = ROOT / "skills" / "memory" / "scripts"
LESSON = "Seed the database before the API tests"


def add(machine):
    flags = ("--namespace", "project:orchard", "--type", "lesson", "--tags", "db,tests", "--signal", "test")
    return machine.run("add", "--content", LESSON, *flags).stdout.split()[3]


def test_a_memory_is_added_recalled_superseded_and_restored(machine):
    id = add(machine)
    assert LESSON in machine.run("recall", "--query", "seed", "--namespace", "project:orchard", "--limit", "5").stdout
    assert f"[{id}] live ns=project:orchard" in machine.run("list", "--namespace", "project:orchard").stdout
    assert "total=1 live=1 superseded=0" in machine.run("stats").stdout
    first_line = machine.run("backup", "--retention", "7").stdout.splitlines()[0]
    assert "not due" in machine.run("backup", "--if-due").stdout

    machine.run("supersede", "--id", id, "--reason", "CI seeds it")
    assert machine.contents() == []

    restored = machine.run("restore", "--from", first_line.removeprefix("[zmem] backup: snapshot "), "--force")
    assert restored.stdout.endswith("[zmem] restore: OK\n")
    assert machine.contents() == [LESSON]


def test_upkeep_and_promotion(machine):
    id = add(machine)

    assert "[zmem] would merge 0 memories" in machine.run("consolidate", "--dry-run", "--prune").stdout
    assert "[zmem] merged 0 memories" in machine.run("consolidate", "--threshold", "0.9", "--force").stdout
    assert "would remove 0" in machine.run("sweep", "--max-age-days", "7", "--dry-run").stdout
    assert machine.run("reembed").stdout == "[zmem] embedded 0 memories\n"
    machine.run("promote", "--dry-run")
    machine.run("promote", "--id", id, "--confirm")
    (draft,) = machine.data.glob("promotion-candidates/*/SKILL.md")
    assert LESSON in draft.read_text("utf-8")


def test_the_doctor_script(machine):
    command = [sys.executable, str(SCRIPTS / "doctor.py"), "--project", str(machine.cwd), "--quick"]
    done = machine.execute([*command, "--format", "json"], code=None)
    report = json.loads(done.stdout)

    assert report["checks"] and done.returncode == (0 if report["ok"] else 1)
    text, _, rest = machine.execute([*command, "--format", "both"], code=None).stdout.partition("\n{")
    assert text.startswith("zmem doctor: ") and json.loads("{" + rest).keys() == report.keys()


def test_the_import_store_script(machine, new_machine):
    add(machine)
    other = new_machine("other")
    source = machine.data / "store.sqlite"
    command = [sys.executable, str(SCRIPTS / "import-store.py"), "--source", str(source), "--dest-dir", str(other.data)]

    other.execute(command)
    assert other.contents() == [LESSON]
    assert "--force" in other.execute(command, code=1).stderr
    other.execute([*command, "--force"])
