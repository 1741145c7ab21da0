"""What programs rely on. surface.json may grow; taking anything out of it breaks a promise."""

import json
from pathlib import Path

import zmem
from zmem.cli.main import HOMES, find_command
from zmem.system.settings import SETTINGS

PINNED = json.loads(Path(__file__).with_name("surface.json").read_text())


def flags():
    return {name: " ".join(flag for names, _ in find_command(name).arguments for flag in names) for name in HOMES}


def json_keys(machine):
    key = machine.add("Use pnpm here, never npm", cues=["add a dependency"])
    machine.prompt("no, use pnpm to add a dependency")
    calls = [
        "add Squash", "recall pnpm", "search pnpm", "recent", "list", f"get {key}", f"history {key}", "why", "cues",
        f"edit {key} --pin", f"feedback {key} --useful", "queue-list", "review", "stats", "path", "init", "namespaces",
        "consolidate", "backup", "sweep", "reembed", "export-jsonl --out out.jsonl", "ingest-jsonl out.jsonl",
        f"supersede {key}", f"purge {key} --yes", "restore --force", "off",
    ]  # fmt: skip
    replies = {call.split()[0]: machine.json(*call.split()) for call in calls}
    return {name: " ".join(reply[0] if isinstance(reply, list) else reply) for name, reply in replies.items()}


def test_commands_flags_settings_and_python_names_are_pinned():
    assert flags() == PINNED["flags"]
    assert " ".join(SETTINGS) == PINNED["settings"]
    assert " ".join(zmem.__all__) == PINNED["python"]


def test_json_keys_are_pinned(machine):
    assert json_keys(machine) == PINNED["json"]
