"""One task of the outcome benchmark under one condition: its scratch repository, its store, and its result."""

import json
import os
import random
import runpy
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
sys.path.insert(0, str(HERE.parent))
from cases import SETS, read_set

TASKS = sorted(path.parent.name for path in HERE.glob("tasks/*/task.json"))
CONDITIONS = ("none", "zmem", "file")
OTHER_MEMORIES = 300
GIT = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "dev"), ("EMAIL", "dev@example.test"))
}


def other_memories(name, count):
    """Return model-written memories about other code, with their cues. A task always gets the same ones."""
    return random.Random(name).sample([memory for each in SETS for memory in read_set(each)[0]], count)


class Trial:
    """The folder RUN/CONDITION/TASK, which holds the repository, the store and a log of the last session."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.name, self.condition = self.folder.name, self.folder.parent.name
        self.task = json.loads((HERE / "tasks" / self.name / "task.json").read_text("utf-8"))
        self.repo = self.folder / "repo"

    @property
    def env(self):
        """The variables that point zmem at this trial's store, and put `zmem` on the PATH."""
        path = f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        return GIT | {
            "PATH": path,
            "ZMEM_DATA": str(self.folder / "data"),
            "ZMEM_DAEMON": "0",
            "ZMEM_PYTHON": sys.executable,
        }

    def zmem(self, *arguments):
        """Run zmem as the user's own script would, and return its output."""
        env = self.env | {key: os.environ[key] for key in ("ZMEM_MODELS_DIR",) if key in os.environ}
        command = [sys.executable, ROOT / "store.py", *arguments]
        done = subprocess.run(
            command, cwd=self.repo, env=env | {"HOME": str(self.folder)}, capture_output=True, check=True
        )
        return done.stdout.decode()

    def reset_repository(self):
        """Make the repository and its origin as the task gives them. The store stays."""
        origin = self.folder / "origin.git"
        for folder in (self.repo, origin):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(HERE / "tasks" / self.name / "repo", self.repo)
        steps = (
            f"init -q --bare {origin}",
            "init -q -b main",
            "add -A",
            "commit -qm Start",
            f"remote add origin {origin}",
        )
        for step in (*steps, "push -qu origin main"):
            subprocess.run(["git", *step.split()], cwd=self.repo, env=self.env, check=True)
        launcher = self.folder / "bin" / "zmem"
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT / "store.py"}" "$@"\n')
        launcher.chmod(0o755)

    def add_other_memories(self, count=OTHER_MEMORIES):
        """Add memories to the project that are newer than what the first sessions saved, and as trusted."""
        namespace = json.loads(self.zmem("path", "--json"))["namespace"]
        rows = [
            memory | {"id": str(uuid.uuid4()), "namespace": namespace, "signal": "user"}
            for memory in other_memories(self.name, count)
        ]
        file = self.folder / "others.jsonl"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
        self.zmem("ingest-jsonl", "--in", file)
        self.zmem("reembed")

    def instruction_file(self):
        """Return one file with the task's rule at a random place among all the others."""
        rules = [memory["content"] for memory in other_memories(self.name, OTHER_MEMORIES)]
        rules.insert(random.Random(self.name).randrange(len(rules)), self.task["rule"])
        return "# Project rules\n\n" + "".join(f"- {rule}\n" for rule in rules)

    @property
    def log(self):
        """What happened in the last session: its id, its commands, the bytes of memory given, and each stop."""
        return json.loads((self.folder / "log.json").read_text("utf-8"))

    def write_log(self, log):
        (self.folder / "log.json").write_text(json.dumps(log), "utf-8")

    def result(self):
        """Return whether the job was done and the rule kept, the bytes of context, and the needless stops.

        A stop was needless if the agent made the very same call again.
        """
        check, log = runpy.run_path(str(HERE / "tasks" / self.name / "check.py")), self.log
        done = check["done"](self.repo, log["commands"])
        kept = done and check["kept"](self.repo, log["commands"])
        needless = sum(stopped in log["calls"] for stopped in log["stops"])
        return {"done": bool(done), "kept": bool(kept), "bytes": log["bytes"], "needless_stops": needless}


def report(run, names=TASKS):
    """Return a Markdown table of a run's results, with the tasks whose rule each condition broke."""
    lines = ["| Condition | Rules kept | Bytes of context | Needless stops | Not kept |", "|---|---|---|---|---|"]
    for condition in CONDITIONS:
        results = {name: Trial(run / condition / name).result() for name in names if (run / condition / name).exists()}
        if results:
            broken = [name for name, result in results.items() if not result["kept"]]
            size = sum(result["bytes"] for result in results.values()) // len(results)
            stops = sum(result["needless_stops"] for result in results.values())
            kept = f"{len(results) - len(broken)} of {len(results)}"
            lines.append(f"| {condition} | {kept} | {size:,} | {stops} | {', '.join(broken)} |")
    return "\n".join(lines)
