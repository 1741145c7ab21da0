"""Which project a directory belongs to. Git's files are read directly: starting git would cost a hook 5 ms."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from zmem.errors import InvalidInput, Refused
from zmem.model import GLOBAL, MAX_FIELD, RECORDS, encodable


class Project(NamedTuple):
    namespace: str
    root: Path  # the top of this checkout or worktree
    other_names: tuple[str, ...] = ()  # the keys that ZMem 0.8, or a person, would give the same project

    @property
    def in_git(self) -> bool:
        return os.path.exists(self.root / ".git")

    @property
    def repository(self) -> Path:
        """The checkout that this one is a worktree of, or else itself. The claim counts only if that one agrees."""
        link = self.root / ".git"
        own = Path(os.path.realpath(self.root / _read(link).removeprefix("gitdir:").strip()))
        if own.parent.name != "worktrees" or Path(os.path.realpath(own / _read(own / "gitdir").strip())) != link:
            return self.root
        return own.parents[2] if own.parents[1].name == ".git" else own.parents[1]

    def resolve(self, namespace: str) -> str:
        """It may also be a git remote's address."""
        hinted = "@" in namespace or "://" in namespace  # spares most hooks the pattern
        if hinted and re.match(r"(?:https?|ssh|git)://|[\w.-]+@[\w.-]+:", namespace):
            namespace = f"project:{remote_key(namespace)}"
        return self.namespace if namespace.lower() in (self.namespace, *self.other_names) else namespace


def find_project(directory: Path, forge: str = "github.com") -> Project:
    try:
        start = Path(os.path.realpath(directory))
    except ValueError:
        raise InvalidInput(f"{str(directory)[-100:]!r} cannot be the path of a folder") from None
    for root in (start, *start.parents):
        git = _common_git_dir(root)
        if git:
            break
    else:
        return Project(_path_key(start), start)
    by_path = _path_key(git.parent if git.name == ".git" else git)
    url = _origin(git / "config")
    earlier = [by_path, _path_key(root), _path_key(start)]
    namespace = f"project:{remote_key(url, forge)}" if url else by_path
    if url:
        earlier.append(f"project:{_plain_key(url)}")
    earlier.append(f"project:{namespace.removeprefix('project:').rpartition('/')[2]}")
    return Project(namespace, root, tuple(name for name in dict.fromkeys(earlier) if name != namespace))


def _path_key(path: Path) -> str:
    return "project:" + os.fsencode(path.as_posix()).decode(errors="replace").lower()


def _common_git_dir(root: Path) -> Path | None:
    git = root / ".git"
    if os.path.isfile(git):  # a worktree or a submodule
        git = root / _read(git).removeprefix("gitdir:").strip()
        return Path(os.path.realpath(git / _read(git / "commondir").strip()))
    return git if os.path.isfile(git / "HEAD") else None


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "surrogateescape").replace("\0", "")  # a crash can leave a file of zeros
    except (OSError, ValueError):
        return ""


def _origin(config: Path) -> str:
    in_origin = False
    for line in map(str.strip, _read(config).splitlines()):
        if line.startswith("["):
            section, _, line = line.partition("]")
            in_origin = section.lower().split() == ["[remote", '"origin"']
        key, _, value = line.partition("=")
        if in_origin and key.strip().lower() == "url":
            value = value.strip()
            url = value.split('"')[1] if value.startswith('"') else value.split(" #")[0].split(" ;")[0].strip()
            return encodable(url.replace("\\\\", "/"))
    return ""


def _plain_key(url: str) -> str:
    """The key as ZMem 0.8 wrote it: ports stay, and each of Azure's forms has its own."""
    key = url.strip().lower()
    scheme, separator, rest = key.partition("://")
    if separator and scheme != "file":
        host, _, path = rest.partition("/")
        if "@" not in host and "@" in path and not host.rpartition(":")[2].isdigit() and ":" in host:
            host, _, path = rest.rpartition("@")[2].partition("/")  # a password with a slash in it
        key = f"{host.rpartition('@')[2]}/{path.partition('?')[0]}"
    elif "@" in key.partition("/")[0]:
        key = key.rpartition("@")[2].replace(":", "/", 1).replace("//", "/")
    return key.rstrip("/").removesuffix(".git").strip("/")


def remote_key(url: str, forge: str = "github.com") -> str:
    """One key for a repository, by whichever protocol, port or account it was cloned."""
    key = _plain_key(url)
    if key.startswith("file:"):
        return key.removeprefix("file:").strip("/")
    host, _, path = key.partition("/")
    name, colon, after = host.rpartition(":")
    if colon and len(name) > 1 and not host.endswith("]"):
        host = name
        if "://" not in url:  # host:owner/repo
            path = f"{after}/{path}".strip("/")
    parts = path.split("/")
    if host in ("127.0.0.1", "localhost", "[::1]"):
        if len(parts) == 3 and parts[0] == "git" and re.fullmatch(r"[\w.-]+", forge):
            return "/".join((forge.lower(), *parts[1:]))
        return key  # on loopback, only the port tells two servers apart
    if host in ("ssh.dev.azure.com", "vs-ssh.visualstudio.com") and len(parts) == 4:
        return f"dev.azure.com/{parts[1]}/{parts[2]}/_git/{parts[3]}"
    if host.endswith(".visualstudio.com"):
        return f"dev.azure.com/{host.partition('.')[0]}/{path.removeprefix('defaultcollection/')}"
    return f"{'github.com' if host == 'ssh.github.com' else host}/{path}".rstrip("/")


def migration_map(text: str) -> dict[str, str]:
    """The setting `ns_migration_map`: old namespace to new."""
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
    letters = "".join(filter(str.isalnum, namespace.lower()))
    return namespace != GLOBAL and letters in ("global", "userglobal", "usersglobal", "globaluser")


def check_namespace(namespace: str) -> str:
    namespace = namespace.strip()
    if not namespace or len(namespace) > MAX_FIELD or not namespace.isprintable():
        raise Refused(f"a namespace is one line of 1 to {MAX_FIELD:,} characters, such as {GLOBAL}")
    if is_misspelt_global(namespace) or namespace == "*":
        raise Refused(f"the namespace {namespace!r} would never be recalled; the global one is {GLOBAL}")
    if namespace.startswith(RECORDS):
        raise Refused(f"the namespaces that start with {RECORDS} are filled from files alone; see `zmem records`")
    return namespace
