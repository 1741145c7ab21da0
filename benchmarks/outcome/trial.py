"""One task of the outcome benchmark under one condition: its scratch repository, its store, and its result."""

import hashlib
import json
import os
import random
import re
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

# A task's name gives its rule away, so the agent's working folder is named by an id.
TASKS = {
    hashlib.sha256(path.parent.name.encode()).hexdigest()[:6]: path.parent.name
    for path in sorted(HERE.glob("tasks/*/task.json"))
}
CONDITIONS = ("none", "zmem", "file")
OTHER_MEMORIES = 300
LOOKUP = re.compile(r"zmem[ _]+(get|recall|search|list)\b")  # what the agent fetches itself counts as context too
GIT = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "dev"), ("EMAIL", "dev@example.test"))
}


def other_memories(name, count):
    """Return model-written memories about other code, with their cues. A task always gets the same ones."""
    return random.Random(name).sample([memory for each in SETS for memory in read_set(each)[0]], count)


class Trial:
    """The folder RUN/CONDITION/ID, which holds the repository, the store and a log of the last session."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.name, self.condition = TASKS[self.folder.name], self.folder.parent.name
        self.task = json.loads((HERE / "tasks" / self.name / "task.json").read_text("utf-8"))
        self.repo = self.folder / "repo"

    @property
    def env(self):
        """The variables that make this trial's folder the home, and put `zmem` on the PATH."""
        models = {key: os.environ[key] for key in ("ZMEM_MODELS_DIR",) if key in os.environ}
        return {
            **GIT,
            **models,
            "HOME": str(self.folder),
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "ZMEM_DAEMON": "0",
            "ZMEM_PYTHON": sys.executable,
        }

    def zmem(self, *arguments):
        """Run zmem as the user's own script would, and return its output."""
        command = [sys.executable, ROOT / "store.py", *arguments]
        return subprocess.run(command, cwd=self.repo, env=self.env, capture_output=True, check=True).stdout.decode()

    def reset_repository(self):
        """Make the repository and its origin as the task gives them. The store stays."""
        origin = self.folder / "origin.git"
        for folder in (self.repo, origin):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(HERE / "tasks" / self.name / "repo", self.repo)
        for step in (
            ("init", "-q", "--bare", origin),
            ("init", "-q", "-b", "main"),
            ("add", "-A"),
            ("commit", "-qm", "Start"),
            ("remote", "add", "origin", origin),
            ("push", "-qu", "origin", "main"),
        ):
            subprocess.run(["git", *step], cwd=self.repo, env=self.env, check=True)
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


def report(run, names=()):
    """Return a Markdown table of a run's results, for all its tasks or those with these names."""
    lines = ["| Condition | Rules kept | Bytes of context | Needless stops | Not kept |", "|---|---|---|---|---|"]
    for condition in CONDITIONS:
        trials = [Trial(log.parent) for log in sorted(run.glob(f"{condition}/*/log.json"))]
        results = {trial.name: trial.result() for trial in trials if not names or trial.name in names}
        if results:
            broken = sorted(name for name, result in results.items() if not result["kept"])
            size = sum(result["bytes"] for result in results.values()) // len(results)
            stops = sum(result["needless_stops"] for result in results.values())
            kept = f"{len(results) - len(broken)} of {len(results)}"
            lines.append(f"| {condition} | {kept} | {size:,} | {stops} | {', '.join(broken)} |")
    return "\n".join(lines)
