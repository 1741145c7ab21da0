"""Asking git about a checkout's branches. The functions read only git's files; the class `Git` runs git."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from zmem.model.errors import ZmemError
from zmem.system.git_head import git_folders, read_git_file

TIMEOUT = 3  # seconds
USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
REMOTES = ("origin", "upstream")  # any other may be a stranger's fork


def branch_in_head_file(root: Path) -> str:
    """Return the checked-out branch as far as it can be told without git."""
    return read_git_file(git_folders(root)[0] / "HEAD").removeprefix("ref: refs/heads/")


def signature(root: Path) -> str:
    """Return a text that changes when HEAD or a branch moves.

    Git writes a ref by a rename, which changes the time of its folder.
    """
    own, shared = git_folders(root)
    watched = [own / "HEAD", own / "reftable", shared / "reftable", shared / "packed-refs", shared / "refs/heads"]
    facts: list[object] = [read_git_file(own / "HEAD")]
    for path in (*watched, *(shared / "refs/remotes" / remote for remote in REMOTES)):
        with suppress(OSError):
            facts.append(path.stat().st_mtime_ns)
    return ascii(facts)


def checkouts(repository: Path) -> list[Path]:
    """Return the repository's checkout and those of its worktrees that still exist."""
    shared = git_folders(repository)[1] if os.path.exists(repository / ".git") else repository
    links = [file.parent / read_git_file(file) for file in shared.glob("worktrees/*/gitdir")]
    return [Path(os.path.realpath(link.parent)) for link in (repository / ".git", *links) if os.path.exists(link)]


class Git:
    """Runs git commands that read one checkout. None of them writes in the repository."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._root = root
        self._env = {name: value for name, value in env.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}

    def _run(self, *arguments: str) -> str:
        """Return git's output. Exit code 1 is git's way to say no, and is not an error."""
        from zmem.system.processes import ProgramFailed, run_program  # a hook seldom gets here

        env = self._env | {"GIT_NO_LAZY_FETCH": "1"}
        try:
            done = run_program(["git", "--literal-pathspecs", *arguments], timeout=TIMEOUT, env=env, cwd=self._root)
        except ProgramFailed as error:
            raise ZmemError(f"git cannot be asked about the branches ({error})") from None
        if done.returncode > 1:
            cause = done.stderr.strip().partition("\n")[0]
            raise ZmemError(f"git cannot be asked about the branches ({cause[:200]})")
        return done.stdout

    def _text(self, *arguments: str) -> str:
        return self._run(*arguments).strip()

    def current_branch(self) -> str:
        """Return the name of the branch that is checked out; nothing if HEAD is detached."""
        return self._text("symbolic-ref", "-q", "HEAD").removeprefix("refs/heads/")

    def default_branch(self, earlier: str, current: str) -> tuple[str, list[str]]:
        """Return the default branch's name, and its last commit here and on the remotes.

        A remote's HEAD names it. Otherwise the `earlier` answer stands, so that no branch takes over by its name.
        """
        places = ["refs/heads/", *(f"refs/remotes/{remote}/" for remote in REMOTES)]
        commits, named = {}, {}
        for line in self._text("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *places).splitlines():
            ref, commit, *target = line.split(" ")
            commits[ref], named[ref] = commit, "".join(target)

        def tips(name: str) -> list[str]:
            return list(dict.fromkeys(commits[place + name] for place in places if place + name in commits))

        announced = [named.get(f"{place}HEAD", "").removeprefix(place) for place in places[1:]]
        name = next(filter(tips, filter(None, (*announced, earlier, *USUAL_DEFAULTS))), earlier or current)
        return name, tips(name)

    def fork_points(self, commits: Sequence[str]) -> list[str]:
        """Return the last commit that HEAD shares with each of these."""
        if not self._text("rev-parse", "-q", "--verify", "HEAD"):
            return []
        return list(filter(None, (self._text("merge-base", "HEAD", commit) for commit in commits)))

    def blobs(self, commit: str, paths: Iterable[str]) -> dict[str, str]:
        """Return the id of each plain file at or under these paths in a commit."""
        if not self._text("rev-parse", "-q", "--verify", commit):
            return {}
        entries = self._text("ls-tree", "-r", "-z", commit, "--", *paths).split("\0")
        files = (entry.split("\t", 1) for entry in entries if entry.startswith("100"))
        return {path: facts.split()[2] for facts, path in files}

    def tracked(self, *paths: str) -> list[str]:
        """Return the files that git tracks, or only those at or under these paths."""
        return list(filter(None, self._run("ls-files", "-z", "--", *paths).split("\0")))

    def content(self, blob: str) -> str:
        """Return the text of the file version with this id."""
        return self._run("cat-file", "blob", blob)

    def last_change(self, path: str, since: str) -> str:
        """Return `A` if a file was last added on any branch since a date, `D` if it was deleted, or else nothing."""
        options = ("--all", "--reflog", "--date-order", "--no-renames", "--diff-filter=AD", "--name-status")
        return self._text("log", "-1", "--format=", "--no-show-signature", *options, f"--since={since}", "--", path)[:1]
