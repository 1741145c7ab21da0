"""Running commands in the test's own process."""

import json
from types import SimpleNamespace

from zmem.cli.main import captured
from zmem.system.config import Config


class CommandLine:
    """zmem's commands on a machine, without the cost of a process for each."""

    def __init__(self, machine):
        self.machine, self._store = machine, None

    def run(self, *args, code=0, cwd=None):
        self._store = self._store or self.machine.store()
        store = self._store.with_directory(cwd or self.machine.cwd, Config(self.machine.env))
        done = SimpleNamespace(**captured([str(word) for word in args], store))
        assert done.code == code, done
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).out)

    def add(self, content, *args, signal="user", **options):
        return self.json("add", content, "--signal", signal, *args, **options)["id"]

    def contents(self, *args, **options):
        return [row["content"] for row in self.json(*(args or ["list"]), **options)]

    def error(self, *args, code=1):
        """The one line with which a command is refused."""
        done = self.run(*args, code=code)
        assert not done.out and done.err.startswith("[zmem] error: ") and done.err.count("\n") == 1, done
        return done.err
