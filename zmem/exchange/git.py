"""zmem's private clone of the sync repository."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from zmem.errors import Refused, ZmemError
from zmem.files import private_dir
from zmem.model import one_line
from zmem.redaction import mask

BRANCH = "zmem-sync"  # a branch of its own, so that nothing else in the repository is touched
FOLDER = ".zmem-sync"  # in the data directory; it is reset and erased, so no folder of the user's may have its name
TIMEOUT = 300
SETTINGS = (
    "user.name=zmem", "user.email=zmem@localhost", "commit.gpgsign=false", "core.autocrlf=false",
    "core.symlinks=false", "core.hooksPath=.git/no-hooks", "gc.autoDetach=false",
)  # fmt: skip


class Clone:
    def __init__(self, folder: Path, remote: str, env: Mapping[str, str]) -> None:
        if remote.startswith("-"):
            raise Refused(f"{remote[:40]!r} is not a git repository's address")
        self.folder, self.remote = private_dir(folder), remote
        others = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        self._env = {name: value for name, value in env.items() if name not in others} | {"LC_ALL": "C"}

    def _git(self, *args: str, tolerate: tuple[str, ...] = ()) -> str | None:
        """Its output; None if it failed with one of the messages to `tolerate`."""
        command = ["git", *(word for setting in SETTINGS for word in ("-c", setting)), *args]
        try:
            done = subprocess.run(
                command, cwd=self.folder, env=self._env, capture_output=True, encoding="utf-8", errors="replace",
                timeout=TIMEOUT,
            )  # fmt: skip
        except FileNotFoundError:
            raise ZmemError("sync needs git, which is not on the PATH") from None
        except subprocess.TimeoutExpired:
            raise ZmemError(f"git {args[0]} did not finish in {TIMEOUT} seconds") from None
        if not done.returncode:
            return done.stdout
        if any(message in done.stderr for message in tolerate):
            return None
        raise ZmemError(f"git {args[0]} failed: {one_line(mask(done.stderr))[:300]}")

    def pull(self) -> None:
        """Make the folder what the remote has. It holds no work of its own: the store does."""
        (self.folder / ".git" / "index.lock").unlink(missing_ok=True)  # the caller holds zmem's lock, so it is stale
        self._git("init", "-q")
        fetch = ("fetch", "-q", "--depth=1", self.remote, BRANCH)  # no history, which may hold what was purged
        if self._git(*fetch, tolerate=("couldn't find remote ref",)) is None:
            self._git("update-ref", "-d", "HEAD")
            self._git("read-tree", "--empty")
        else:
            self._git("reset", "-q", "--hard", "FETCH_HEAD")
        self._git("clean", "-qfdx")

    def erase(self) -> None:
        for path in self.folder.rglob("*"):  # git's objects are read-only, which stops their removal on Windows
            if not path.is_symlink():
                path.chmod(0o700)
        shutil.rmtree(self.folder)

    def push(self) -> bool:
        """False if another machine got there first."""
        self._git("add", "-Af")
        if not self._git("status", "--porcelain"):
            return True
        self._git("commit", "-qm", "Sync memories")
        races = ("[rejected]", "cannot lock ref", "failed to update ref", "incorrect old value")
        return self._git("push", "-q", self.remote, f"HEAD:refs/heads/{BRANCH}", tolerate=races) is not None
