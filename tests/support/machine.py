"""A user's machine: a scratch home, a repository in it, and zmem as real processes."""

import json
import os
import shutil
import subprocess
import sys
import time

from support.parts import ROOT, model_folder, need
from zmem.sources.refresh import refresh
from zmem.store.store import open_store
from zmem.system import daemon_client
from zmem.system.config import Config

SHOP = "project:github.com/acme/shop"
INHERITED = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


class Machine:
    """It starts with no model and no daemon, in a checkout of `SHOP`."""

    def __init__(self, home):
        home.mkdir(parents=True)
        self.home, self.data, self.checkout = home, home / ".zmem", ROOT
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= {"HOME": str(home), "USERPROFILE": str(home), "ZMEM_DAEMON": "0", "ZMEM_PYTHON": sys.executable}
        self.env |= {"OPENBLAS_NUM_THREADS": "1", "GIT_CONFIG_NOSYSTEM": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
        self._stores = []
        self.cwd = home
        self.cwd = self.repo("shop", "git@github.com:acme/shop.git")

    def with_model(self):
        self.env["ZMEM_MODELS_DIR"] = str(model_folder())
        return self

    def with_daemon(self):
        self.env["ZMEM_DAEMON"] = "1"
        self.run("init")
        self.run("daemon", "start")
        return self

    def git(self, *args, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *map(str, args)]
        return subprocess.run(command, cwd=cwd or self.cwd, env=self.env, check=True, capture_output=True, text=True)

    def repo(self, name, remote=None):
        path = self.home / name
        self.git("init", "-q", "--template=", path)
        if remote:
            self.git("remote", "add", "origin", remote, cwd=path)
        return path

    def command(self, *args):
        return [sys.executable, str(self.checkout / "store.py"), *map(str, args)]

    def execute(self, command, *, code=0, stdin="", cwd=None, env=None):
        """`code=None` accepts any exit code. A traceback is never acceptable."""
        done = subprocess.run(
            command,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            cwd=cwd or self.cwd,
            env=self.env | (env or {}),
            capture_output=True,
            timeout=3600,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback (most recent" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def run(self, *args, **options):
        return self.execute(self.command(*args), **options)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def add(self, content, *args, cues=(), signal="user", **options):
        """Returns the id."""
        flags = [word for cue in cues for word in ("--cue", cue)]
        return self.json("add", content, "--signal", signal, *flags, *args, **options)["id"]

    def contents(self, *args, **options):
        """The texts that a command lists, by default `list`."""
        return [row["content"] for row in self.json(*(args or ["list"]), **options)]

    def hook(self, verb, *, host=(), cwd=None, env=None, **payload):
        """Call the launcher as a host does. Returns its reply."""
        node = need(shutil.which("node"), "node")
        payload = {"session_id": "one", "cwd": str(cwd or self.cwd)} | payload
        command = [node, str(ROOT / "hooks" / "zmem-launch.js"), verb, *([host] if host else [])]
        return json.loads(self.execute(command, stdin=json.dumps(payload), cwd=cwd, env=env).stdout)

    def context(self, verb, **options):
        """What the model is given."""
        return self.hook(verb, **options).get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text, **options):
        return self.context("recall", prompt=text, **options)

    def store(self, cwd=None):
        """The same store, in this process. What it warns of is kept in `notices`."""
        notices = []
        self._stores.append(refresh(open_store(Config(self.env), cwd or self.cwd, resident=True, warn=notices.append)))
        self._stores[-1].notices = notices
        return self._stores[-1]

    def close(self):
        for store in self._stores:
            store.close()
        for file in [*self.home.glob("**/run/*.sqlite-*.json"), *self.home.glob("**/run/*.sqlite-daemon.wanted")]:
            name = file.name.rpartition("-")[0]
            daemon_client.stop(Config({"HOME": str(self.home), "ZMEM_STORE": str(file.parent.parent / name)}))
