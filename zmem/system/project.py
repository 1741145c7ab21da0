"""Finds the project that a directory belongs to. Git's files are read directly: starting git costs a hook 5 ms."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zmem.model.errors import InvalidInput, Refused
from zmem.model.memory import GLOBAL, MAX_FIELD, RECORDS
from zmem.system.remotes import (
    expand_address,
    is_address,
    literal_key,
    plain_key,
    read_or_empty,
    remote_key,
    remotes_of,
)

CASE_MATTERS = sys.platform not in ("win32", "darwin")  # in the names of folders


class Project(NamedTuple):
    """A checkout or a plain folder, with its namespace and the other names that it is known by."""

    namespace: str
    root: Path  # the top of this checkout or worktree
    other_names: tuple[str, ...] = ()  # the keys that earlier versions, or a person, would give the same project
    former_names: tuple[str, ...] = ()  # of those, the one that zmem 1.0 wrote to
    other_remotes: tuple[str, ...] = ()  # the keys of its other remotes, which may be other projects
    inherited: tuple[str, ...] = ()  # only read: the key of the home's dotfiles, where 1.0 saved this folder's

    @property
    def in_git(self) -> bool:
        return os.path.exists(self.root / ".git")

    @property
    def repository(self) -> Path:
        """The main checkout if this is one of its worktrees, or else this folder. Both must name each other."""
        if os.path.isfile(self.root / ".jj/repo"):
            return _jj_repository(self.root).parent.parent
        link = self.root / ".git"
        own = Path(os.path.realpath(self.root / read_or_empty(link).removeprefix("gitdir:").strip()))
        if (
            own.parent.name != "worktrees"
            or Path(os.path.realpath(own / read_or_empty(own / "gitdir").strip())) != link
        ):
            return self.root
        return own.parents[2] if own.parents[1].name == ".git" else own.parents[1]

    @property
    def history_marks(self) -> list[str]:
        """Texts that identify this checkout after its folder is moved: its first commit or clone, and its making."""
        git, marks = self.root / ".git", []
        with suppress(OSError), open(git / "logs/HEAD", "rb") as log:
            words = log.readline(1000).partition(b"\t")[0].decode(errors="replace").split()
            if len(words) > 3 and folder_of(self.namespace):  # with a remote, a move changes nothing
                marks.append(f"history {words[1]} {words[-2]}")
        with suppress(OSError):
            status = os.stat(git / "objects/info")
            marks.append(f"made {status.st_ino} {status.st_mtime_ns}")
        return marks

    @property
    def cloned_from(self) -> str:
        """The namespace of the remote that this checkout was cloned from, whatever its remotes are now, or nothing."""
        with suppress(OSError), open(self.repository / ".git/logs/HEAD", "rb") as log:
            address = log.readline(4000).decode(errors="replace").partition("\tclone: from ")[2].strip()
            if ":" in address and not os.path.isabs(address):
                # Git logs `git@host:path` without its user.
                return f"project:{remote_key(address if '://' in address else f'git@{address}')}"
        return ""

    def may_have_had(self, namespace: str) -> bool:
        """Return whether a namespace can be an earlier one of this project.

        That of another folder which still exists cannot: this project is then at most a copy of it.
        """
        folder = folder_of(namespace)
        return not folder or namespace == path_key(self.root).lower() or not os.path.exists(folder)

    def with_former_aliases(self, aliases: Mapping[str, str]) -> dict[str, str]:
        """Return the aliases, with one that was made for this project's former key applied to its present key."""
        for name in self.former_names:
            if aliases.get(name, self.namespace) != self.namespace:
                return {self.namespace: aliases[name], **aliases}
        return dict(aliases)

    def resolve(self, namespace: str) -> str:
        """Return this project's namespace if the given one is another name for it, and else the given one.

        A git remote's address is turned into its namespace first.
        """
        if is_address(namespace):
            namespace = f"project:{remote_key(namespace)}"
        spelt = namespace if CASE_MATTERS and namespace.startswith("project:/") else namespace.lower()
        return self.namespace if spelt in (self.namespace, *self.other_names) else namespace


def find_project(directory: Path, forge: str = "github.com", env: Mapping[str, str] = os.environ) -> Project:
    """Return the project of a directory: its repository, or else the directory itself."""
    try:
        start = Path(os.path.realpath(directory))
    except ValueError:
        raise InvalidInput(f"{str(directory)[-100:]!r} cannot be the path of a folder") from None
    home = Path(os.path.realpath(env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home()))
    ceilings = [os.path.realpath(each) for each in env.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep) if each]
    for root in (start, *start.parents):
        if root != start and str(root) in ceilings:
            break
        if git := _common_git_dir(root):
            project = _repository(start, root, git, forge, home)
            if root == home != start:  # a repository of dotfiles is not the project of every folder in the home
                return _plain_folder(start)._replace(inherited=project.former_names or (project.namespace,))
            return project
    return _plain_folder(start)


def _plain_folder(folder: Path) -> Project:
    """Return the project of a folder that is in no repository."""
    namespace, *former = _path_keys(folder)
    return Project(namespace, folder, tuple(former), tuple(former))


def _repository(start: Path, root: Path, git: Path, forge: str, home: Path) -> Project:
    """Return the project of a checkout, named after its first remote or else after its folder."""
    top = git.parent if git.name == ".git" else git
    if git.parts[-4:-1] == (".jj", "repo", "store"):
        top = git.parents[3]
    urls = remotes_of(git, home)
    keys = [f"project:{remote_key(expand_address(url, git, home), forge)}" for url in urls.values()]
    by_path = _path_keys(top)
    namespace = keys[0] if keys else by_path[0]
    former = f"project:{literal_key(urls['origin'], forge)}" if "origin" in urls else by_path[-1]
    earlier = [former, *by_path, *_path_keys(root), *_path_keys(start)]
    if "origin" in urls:
        earlier.append(f"project:{plain_key(urls['origin'])}")
    earlier.append(f"project:{namespace.removeprefix('project:').rpartition('/')[2].lower()}")

    def others(names: list[str]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(names) if name != namespace)

    literal = [f"project:{literal_key(url, forge)}" for url in list(urls.values())[1:]]
    return Project(namespace, root, others(earlier), others([former]), others(keys + literal))


def path_key(path: Path) -> str:
    """Return the namespace of a folder that has no remote."""
    key = "project:" + os.fsencode(path.as_posix()).decode(errors="replace")
    return key if CASE_MATTERS else key.lower()


def _path_keys(path: Path) -> list[str]:
    """Return a folder's key, and then the lower-case one that 1.0 gave it, unless that is another folder's own."""
    key, lower = path_key(path), str(path).lower()
    if key == key.lower():
        return [key]
    with suppress(OSError):
        if not os.path.samefile(lower, path):
            return [key]
    return [key, key.lower()]


def folder_of(namespace: str) -> Path | None:
    """Return the folder that a namespace is named after, if it is named after one."""
    path = Path(namespace.removeprefix("project:"))
    return path if namespace.startswith("project:") and path.is_absolute() and "\0" not in namespace else None


def is_folder_name(text: str) -> bool:
    """Return whether a text is written as the path of a folder, which no namespace is."""
    return os.path.isabs(text) or text in ("~", ".", "..") or text.startswith(("/", "~/", "~\\", "./", "../"))


def canonical_namespace(name: str) -> str:
    """Return the namespace that a project's name means, however it is spelt. Any other name is returned as it is.

    `github.com/acme/shop`, `project:github.com/Acme/Shop.git` and the remote's address all mean one project.
    """
    rest = name.strip().removeprefix("project:")
    if os.path.isabs(rest):
        return path_key(Path(rest))
    host, slash, _ = rest.partition("/")
    if is_address(rest) or (slash and "." in host.strip(".") and ":" not in host):
        return f"project:{remote_key(rest)}"
    return name.strip()


def checkout_note(root: Path) -> str:
    """Return the key of the note that holds the namespace which a folder last had."""
    return f"checkout {root.as_uri()}"


def noted_checkout(key: str) -> Path | None:
    """Return the folder that a `checkout_note` is about, or None for the key of any other note."""
    if not key.startswith("checkout file://"):
        return None
    from urllib.parse import unquote  # no hook needs it

    path = unquote(key.removeprefix("checkout file://"), errors="surrogateescape")
    return Path(path[1:] if os.name == "nt" else path)  # /C:/src on Windows


def is_checkout(folder: Path) -> bool:
    """Return whether a folder is the top of a git or jj checkout."""
    return _common_git_dir(folder) is not None


def _common_git_dir(root: Path) -> Path | None:
    """Return the git directory that a checkout shares with its worktrees, or None if the folder is no checkout."""
    git = root / ".git"
    if os.path.isfile(git):  # a worktree or a submodule
        git = root / read_or_empty(git).removeprefix("gitdir:").strip()
        return Path(os.path.realpath(git / read_or_empty(git / "commondir").strip()))
    if os.path.isfile(git / "HEAD"):
        return git
    if os.path.exists(root / ".jj/repo"):
        store = _jj_repository(root) / "store"
        return Path(os.path.realpath(store / (read_or_empty(store / "git_target").strip() or "git")))
    return None


def _jj_repository(root: Path) -> Path:
    """Return the folder `.jj/repo`. In a workspace, a file of that name points to it."""
    return Path(os.path.realpath(root / ".jj" / (read_or_empty(root / ".jj/repo").strip() or "repo")))


def migration_map(text: str) -> dict[str, str]:
    """Parse the setting `ns_migration_map`, a JSON object of old namespace to new namespace or folder."""
    try:
        pairs = json.loads(text or "{}")
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, dict) or not all(isinstance(name, str) for name in pairs.values()):
        raise Refused(
            'the setting ns_migration_map (ZMEM_NS_MIGRATION_MAP) must be a JSON object, such as {"old": "new"}'
        )
    return pairs


def is_misspelt_global(namespace: str) -> bool:
    """Return whether a name, such as `global`, was meant to be `user:global`."""
    letters = "".join(filter(str.isalnum, namespace.lower()))
    return namespace != GLOBAL and letters in ("global", "userglobal", "usersglobal", "globaluser")


def check_namespace(namespace: str) -> str:
    """Return a namespace without surrounding spaces, or raise `Refused` if memories cannot be saved in it."""
    namespace = namespace.strip()
    if not namespace or len(namespace) > MAX_FIELD or not namespace.isprintable():
        raise Refused(f"a namespace is one line of 1 to {MAX_FIELD:,} characters, such as {GLOBAL}")
    if is_misspelt_global(namespace) or namespace == "*":
        raise Refused(f"the namespace {namespace!r} would never be recalled; the global one is {GLOBAL}")
    if namespace.startswith(RECORDS):
        raise Refused(f"the namespaces that start with {RECORDS} are filled from files alone; see `zmem records`")
    return namespace
