import json
import os
import sys

import pytest

from support.parts import ROOT
from zmem import __version__
from zmem.setup import staging
from zmem.setup.doctor.report import examine
from zmem.system.config import Config


class Patient:
    """A machine under examination. Every examination must leave its home exactly as it was."""

    def __init__(self, machine):
        self.machine = machine

    def snapshot(self):
        paths = sorted(self.machine.home.rglob("*"))
        return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    def untouched(self, action):
        before = self.snapshot()
        result = action()
        after = self.snapshot()
        assert [path for path in before | after if before.get(path) != after.get(path)] == []
        return result

    def checks(self, slow=False, **env):
        report = self.untouched(lambda: examine(Config(self.machine.env | env), self.machine.cwd, slow=slow))
        return self.by_id(json.loads(json.dumps(report)))

    def by_id(self, report):
        for check in report["checks"]:
            assert bool(check["fix"]) == (check["status"] in ("warn", "fail")), check
            assert "could not finish" not in check["summary"], check
        return {check["id"]: check for check in report["checks"]}

    def run(self, *args, root=ROOT, **options):
        command = [sys.executable, str(root / "skills/memory/scripts/doctor.py"), *args]
        return self.untouched(lambda: self.machine.execute(command, **options))

    def write(self, name, content):
        path = self.machine.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def plugin(self, at=None):
        folder = staging.stage(Config(self.machine.env))
        if at:
            os.renames(folder, self.machine.home / at)
        return self.machine.home / at if at else folder

    def install_in_claude(self, folder):
        """The files that `claude plugin install` writes for a local folder."""
        cache = str(self.machine.home / ".claude/plugins/cache/zmem/zmem" / __version__)
        self.write(".claude/plugins/installed_plugins.json", {"plugins": {"zmem@zmem": [{"installPath": cache}]}})
        source = {"source": "directory", "path": str(folder)}
        self.write(".claude/plugins/known_marketplaces.json", {"zmem": {"source": source}})
        return folder


@pytest.fixture
def patient(machine):
    return Patient(machine)
