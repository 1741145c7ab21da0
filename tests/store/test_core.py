"""The Python API, the version, and what works with nothing installed."""

import datetime
import json
import re
import sys

import pytest

import zmem
from support.machine import SHOP
from support.parts import ROOT, conda_program


def test_the_python_api(machine):
    assert all(isinstance(getattr(zmem, name), type) for name in zmem.__all__)
    with zmem.Store(machine.home / "mine.sqlite", directory=str(machine.cwd)) as store:
        old = store.add("Use npm", signal="user", tags=["js"], cues=["add a package"], valid_from=datetime.date.min)
        new = store.edit(old.short_id, "Use pnpm", reason="faster")
        assert isinstance(new, zmem.Memory) and (new.namespace, new.tags) == (SHOP, "js")
        assert [memory.id for memory in store.recall("package")] == [new.id]
        assert [memory.live for memory in store.history(new.id)] == [False, True]
        store.supersede(new.id, reason="gone")
        assert store.list() == []
        assert store.undo(new.id) == store.get(new.id)
        with pytest.raises(zmem.ZmemError, match="empty"):
            store.add("")
        with pytest.raises(TypeError, match="colour"):
            store.add("x", colour="red")
    assert not (machine.data / "store.sqlite").exists()


def test_the_example_in_the_docs_runs(machine):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "memories.md").read_text("utf-8"), re.S)[1]
    done = machine.execute([sys.executable, "-c", example], env={"PYTHONPATH": str(ROOT)})
    assert "pnpm" in done.stdout and len(machine.store().list()) == 1


def test_the_version_agrees_everywhere(machine):
    manifests = [*ROOT.glob("plugin.json"), *ROOT.glob(".*-plugin/plugin.json")]
    versions = {str(path): json.loads(path.read_text())["version"] for path in manifests}
    for path in ROOT.glob(".*-plugin/marketplace.json"):
        entries = json.loads(path.read_text())["plugins"]
        versions |= {str(path): entry["version"] for entry in entries if "version" in entry}
    for path in ROOT.glob("*-plugin/plugin.yaml"):
        versions[str(path)] = re.search(r"^version: *['\"]?([\w.]+)", path.read_text(), re.M)[1]

    assert len(manifests) >= 2 and versions == dict.fromkeys(versions, zmem.__version__)
    assert machine.run("--version").stdout == f"zmem {zmem.__version__}\n"


def test_with_no_model_nothing_opens_a_socket_and_stats_says_why(machine):
    script = """
import os, sys
from zmem.entry import main
sys.addaudithook(lambda event, args: event.startswith("socket.") and os._exit(7))
for sys.argv[1:] in (["add", "Use uv", "--signal", "user"], ["recall", "uv"], ["stats"]):
    assert main() == 0
"""
    done = machine.execute([sys.executable, "-c", script], env={"PYTHONPATH": str(ROOT), "ZMEM_DAEMON": "1"})
    assert "    Use uv" in done.stdout
    assert "embeddings=unavailable (reason=the model is not downloaded" in done.stdout


def test_rows_written_without_the_model_are_embedded_by_the_next_upkeep(cli, machine):
    cli.add("The automobile needs petrol")
    assert cli.contents("recall", "car fuel") == []

    later = type(cli)(machine.with_model())
    assert later.json("stats")["without_embedding"] == 1
    later.run("session-cadence")
    assert later.json("stats")["without_embedding"] == 0
    assert later.contents("recall", "car fuel") == ["The automobile needs petrol"]


@pytest.mark.real
def test_the_core_runs_on_a_bare_python_39(machine):
    python = str(conda_program("python3.9", "python3.9"))
    machine.env["ZMEM_PYTHON"] = python

    def run(*args, **options):
        return machine.execute([python, "-S", str(ROOT / "store.py"), *args], **options).stdout

    text = "src/billing/invoice_pdf.py needs libpango"
    id = json.loads(run("add", "Draft", "--signal", "test", "--valid-from", "2020-01-01T00:00:00.5Z", "--json"))["id"]
    run("edit", id, text)
    for command in (["recall", "libpango"], ["history", id], ["list"], ["export-jsonl"]):
        assert text in run(*command)
    assert text in run("hook", "recall", stdin=json.dumps({"prompt": "fix src/billing/invoice_pdf.py:42"}))
    run("hook", "recall", stdin=json.dumps({"prompt": "remember: use uv"}))
    assert "use uv" in run("review")
    for command in ("stats", "config", "backup", "rebuild-fts", "session-cadence"):
        assert run(command)
    assert text in run("hook", "session-start", stdin="{}")
