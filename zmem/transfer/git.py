"""zmem's private clone of the sync repository."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Callable, TypeVar

from zmem.maintenance import sync_clone
from zmem.model.errors import Refused, ZmemError
from zmem.model.redaction import mask
from zmem.model.text import one_line
from zmem.system.files import private_dir
from zmem.system.processes import ProgramFailed, run_program

BRANCH = "zmem-sync"  # a branch of its own, so that nothing else in the repository is touched
REMOTE = "zmem"
TIMEOUT = 300
SETTINGS = (
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "core.autocrlf=false",
    "core.symlinks=false",
    "core.hooksPath=.git/no-hooks",
    "core.fsmonitor=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
)
# What a git hook or a shell may have set for another repository.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_OTHER_HASH = ("mismatched algorithms", "hash algorithm", "object format")
_RACES = ("[rejected]", "cannot lock ref", "failed to update ref", "incorrect old value")

Result = TypeVar("Result")


class GitFailed(ZmemError):
    """git ran, and ended with an error."""


class Clone:
    """A local copy of the remote's branch. It can be erased at any time, since the store holds all the work."""

    def __init__(self, folder: Path, remote: str, env: Mapping[str, str]) -> None:
        if remote.startswith("-"):
            raise Refused(f"{remote[:40]!r} is not a git repository's address")
        self.folder, self.remote = private_dir(folder), remote
        self.last_error = ""  # what git last said on failing, even if that was tolerated
        self._env = {name: value for name, value in env.items() if name not in _OTHER_REPOSITORY}
        # With no GIT_DIR, git would pass over a half-made clone and reset a repository above it, such as dotfiles.
        self._env |= {"LC_ALL": "C", "GIT_DIR": ".git"}

    def _git(self, *args: str, tolerate: tuple[str, ...] = (), settings: tuple[str, ...] = ()) -> str | None:
        """Return git's output, or None if it failed with one of the messages to `tolerate`."""
        command = ["git", *(word for setting in (*SETTINGS, *settings) for word in ("-c", setting)), *args]
        try:
            done = run_program(command, timeout=TIMEOUT, env=self._env, cwd=self.folder)
        except ProgramFailed as error:
            if isinstance(error.__cause__, FileNotFoundError):
                raise ZmemError("sync needs git, which is not on the PATH") from None
            raise ZmemError(f"git {args[0]} did not finish: {error}") from None
        if not done.returncode:
            return done.stdout
        self.last_error = one_line(mask(done.stderr))[:300]
        if any(message in done.stderr for message in tolerate):
            return None
        raise GitFailed(f"git {args[0]} failed: {self.last_error}")

    def use(self, work: Callable[[], Result]) -> Result:
        """Run `work`, which pulls and pushes, and return its result.

        If git fails in a clone from an earlier sync, `work` runs again in a new one. That clears whatever a killed
        git has left: any lock, half an object or half a repository. git names a remote's hash only by refusing the
        wrong one, so a new clone tries the usual hash and then the other.
        """
        if (self.folder / ".git").exists():
            try:
                return work()
            except GitFailed:
                pass
        try:
            self._create("sha1")
            return work()
        except GitFailed as error:
            if not any(message in str(error) for message in _OTHER_HASH):
                self.erase()
                raise
        self._create("sha256")
        return work()

    def _create(self, hash_name: str) -> None:
        """Replace the clone by an empty repository that uses this hash."""
        self.erase()
        private_dir(self.folder)
        self._env["GIT_DEFAULT_HASH"] = hash_name
        self._git("init", "-q", "--template=")

    def pull(self) -> None:
        """Reset the folder to the remote's branch, or empty it if there is no such branch yet."""
        # A configured remote, so that the user's `includeIf "hasconfig:remote.*.url:..."` applies.
        self._git("config", f"remote.{REMOTE}.url", self.remote)
        fetch = ("fetch", "-q", "--no-tags", "--depth=1", REMOTE, BRANCH)  # no history, which may hold what was purged
        if self._git(*fetch, tolerate=("couldn't find remote ref",)) is None:
            self._git("update-ref", "-d", "HEAD")
            self._git("read-tree", "--empty")
        else:
            self._git("reset", "-q", "--hard", "FETCH_HEAD")
        self._git("clean", "-qfdx")

    def versions(self) -> dict[str, str]:
        """Return git's hash of each file as it now is, by path. Only files that have changed are read."""
        self._git("add", "-Af")
        entries = (line.split(None, 3) for line in (self._git("ls-files", "--stage") or "").splitlines())
        return {path: hashed for _, hashed, _, path in entries}

    def erase(self) -> None:
        sync_clone.erase(self.folder)

    def push(self) -> bool:
        """Send the folder's changes. Returns False if another machine got there first."""
        self._git("add", "-Af")
        if not self._git("status", "--porcelain"):
            return True
        self._git("commit", "-qm", "Sync memories", settings=self._identity())
        return self._git("push", "-q", REMOTE, f"HEAD:refs/heads/{BRANCH}", tolerate=_RACES) is not None

    def _identity(self) -> tuple[str, ...]:
        """Return settings with the user's name and address, which some servers check, or else with zmem's."""
        fallbacks = {"user.name": "zmem", "user.email": self._env.get("EMAIL") or "zmem@localhost"}
        found = {key: (self._git("config", "--default=", "--get", key) or "").strip() for key in fallbacks}
        return tuple(f"{key}={found[key] or fallback}" for key, fallback in fallbacks.items())
