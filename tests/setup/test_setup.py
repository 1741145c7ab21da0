"""Setup with no host and no package index. tests/real has those."""

import json
import os
import shutil
import sys

import pytest

from support.parts import ROOT, model_folder
from zmem import __version__
from zmem.system.files import locked

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name == "nt", reason="the machine's PATH is made of symbolic links"),
]

RULE = "Deploy with make ship"


@pytest.fixture
def machine(new_machine):
    """No host and no Node, and a home whose name needs quoting."""
    machine = new_machine("Zoë O'Müller $x")
    programs = machine.home / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    machine.env["PATH"] = f"{machine.home / '.local/bin'}:{programs}"
    return machine


def test_setup_can_be_repeated_and_uninstall_keeps_the_memories(machine):
    said = machine.run("setup", "--keywords-only").stdout
    assert "keywords only, as asked" in said and "no host was found" in said and "the hooks work" in said
    machine.execute(["zmem", "add", RULE, "--signal", "user"])
    (machine.data / "core.md").write_text("My rules")

    machine.execute(["zmem", "setup", "--keywords-only"])
    machine.execute(["zmem", "uninstall"])
    machine.run("uninstall")

    assert machine.contents() == [RULE]
    assert (machine.data / "core.md").read_text() == "My rules"
    assert not (machine.data / "plugin").exists() and not (machine.home / ".local/bin/zmem").exists()


def test_after_a_lost_disk_the_command_says_what_to_do_and_a_folder_of_backups_is_restored(machine):
    machine.run("setup", "--keywords-only")
    machine.run("config", "backup_dir", "~/elsewhere")
    for text in ("The queue is NATS", RULE):
        machine.add(text)
        machine.run("backup")
    shutil.rmtree(machine.data)

    assert "is gone; run `python3 store.py setup`" in machine.execute(["zmem", "list"], code=1).stderr
    machine.run("setup", "--keywords-only")
    assert "no backup at" in machine.run("restore", "--from", machine.cwd, "--force", code=1).stderr
    machine.execute(["zmem", "restore", "--from", "~/elsewhere", "--force"])
    assert set(machine.contents()) == {"The queue is NATS", RULE}


def test_a_store_that_moves_after_setup_keeps_the_model_and_can_be_uninstalled(machine):
    assert "recall is by keywords and meaning" in machine.run("setup", "--model-from", model_folder()).stdout
    machine.run("config", "data", "~/moved")

    assert machine.json("stats")["embeddings"]

    machine.run("uninstall")
    assert not (machine.data / "plugin").exists() and not list((machine.data / "models").iterdir())
    assert json.loads((machine.data / "config.json").read_text()) == {"data": str(machine.home / "moved")}


def test_setup_does_not_promise_meaning_that_recall_will_not_use(machine):
    said = machine.run("setup", "--model-from", model_folder(), env={"ZMEM_EMBEDDINGS": "0"}).stdout

    assert "keywords only: switched off" in said


def test_on_an_old_python_setup_leaves_keyword_recall_and_says_why(machine):
    old = machine.home / "old-python"  # what setup asks an interpreter, it asks with -c
    old.write_text(
        f'#!/bin/sh\ncase " $* " in *"import client"*) ;; *" -c "*) exit 1;; esac\nexec "{sys.executable}" "$@"\n'
    )
    old.chmod(0o755)
    (machine.home / "programs" / "python3").unlink()
    (machine.home / "programs" / "python3").symlink_to(old)
    del machine.env["ZMEM_PYTHON"]
    start = (
        "import sys; sys.executable = sys._base_executable = sys.argv.pop(1); "
        "from zmem.entry import main; sys.exit(main())"
    )

    said = machine.execute([sys.executable, "-c", start, old, "setup"], cwd=ROOT).stdout

    assert "keywords only: the packages need Python 3.11" in said and "the hooks work" in said
    assert not (machine.data / "env").exists()


def test_setup_fails_if_a_named_host_is_missing_or_the_hook_cannot_run(machine):
    broken = machine.home / "broken-python"
    broken.write_text(f'#!/bin/sh\ncase "$*" in *"import client"*) exit 1;; esac\nexec "{sys.executable}" "$@"\n')
    broken.chmod(0o755)

    said = machine.run("setup", "--keywords-only", "--host", "claude", code=1, env={"ZMEM_PYTHON": str(broken)}).stdout

    assert "claude is not on the PATH" in said and "hook gave no answer" in said


def test_uninstall_names_what_it_could_not_undo_and_leaves_another_zmem_command(machine):
    other = machine.home / ".local/bin/zmem"
    for path in (other, machine.data / "hosts" / "claude"):
        path.parent.mkdir(parents=True)
        path.touch()

    assert "`claude plugin uninstall zmem@zmem` did not run" in machine.run("uninstall", code=1).stdout
    assert other.exists()


def test_two_setups_do_not_run_at_once(machine):
    with locked(machine.data / "run" / "setup.lock"):
        assert "another zmem process" in machine.run("setup", "--keywords-only", code=None).stderr


def test_the_manifests_carry_the_packages_version():
    for path in (ROOT / "plugin.json", *ROOT.glob(".*plugin/plugin.json"), *ROOT.glob(".*/gemini-extension.json")):
        assert json.loads(path.read_text())["version"] == __version__


def test_setup_says_that_codex_cannot_save_without_the_packages_and_leaves_its_memory_on(machine):
    codex, settings = machine.home / "programs" / "codex", machine.home / ".codex" / "config.toml"
    codex.symlink_to(shutil.which("true"))
    settings.parent.mkdir()
    settings.write_text("features.memories = true")
    assert "cannot save" not in machine.run("setup", "--keywords-only", "--yes").stdout
    machine.execute([sys.executable, "-m", "venv", "--without-pip", machine.home / "bare"])

    said = machine.run("setup", "--keywords-only", env={"ZMEM_PYTHON": str(machine.home / "bare/bin/python")}).stdout

    assert "trust zmem's hooks" in said and "cannot save" in said
    assert settings.read_text() == "features.memories = true"


def test_folders_of_the_user_s_beside_the_store_are_left_alone(machine):
    machine.env["ZMEM_STORE"] = str(machine.cwd / "memory.sqlite")
    names = (
        "env/a.py",
        "plugin/a.py",
        "hosts/a.ini",
        "models/tokenizer.json",
        "sync/a.sh",
        "briefs/a.md",
        "code/a.sqlite",
    )
    for path in (machine.cwd / name for name in names):
        path.parent.mkdir()
        path.write_text(RULE)

    assert "is not zmem's" in machine.run("setup", "--keywords-only", code=2).stderr
    machine.run("purge", machine.add(RULE), "--yes")
    machine.run("uninstall")

    assert {(machine.cwd / name).read_text() for name in names} == {RULE}
