"""Whose memories a session works with, and in which project."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

Json = dict[str, Any]
OWNERS_PLATFORMS = ("cli", "tui", "desktop", "acp", "cron")  # any other is taken to be open to other people


class Unavailable(Exception):
    """zmem gave no answer. The message may be shown to the model."""


class Place(NamedTuple):
    """A session, its folder, and whose it is."""

    session: str
    directory: Path
    env: dict[str, str]  # its profile's, read at the start: Hermes' later calls come from other threads
    guest: str = ""  # a gateway user's namespace, which is all that the session may reach

    @property
    def namespace(self) -> str:
        """The namespace that is set for the session. It is empty for the folder's project, whose key zmem derives."""
        return self.guest or self.env.get("ZMEM_NAMESPACE", "").strip()

    @property
    def is_project(self) -> bool:
        """Whether the folder stands for a project. The home folder, those above it and the plugin's own do not."""
        folder = self.root or Path(os.path.realpath(self.directory))
        above_home = Path(os.path.realpath(Path.home())).is_relative_to(folder) or folder == folder.parent
        return not above_home and not folder.is_relative_to(Path(__file__).resolve().parent)

    @property
    def root(self) -> Path | None:
        """The top of the git checkout that the folder is in, if any."""
        start = Path(os.path.realpath(self.directory))
        home = Path(os.path.realpath(Path.home()))
        ceilings = filter(None, os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep))
        stops = {home, *(Path(os.path.realpath(each)) for each in ceilings)} - {start}
        for folder in (start, *start.parents):
            if folder in stops:
                break
            if os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD"):
                return folder
        return None

    def from_top(self, name: str) -> str:
        """Return a file's path from the top of the checkout, or its whole path if it lies elsewhere."""
        top = self.root or Path(os.path.realpath(self.directory))
        path = Path(os.path.realpath(self.directory / os.path.expanduser(name.strip().replace("\0", ""))))
        return (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()

    def for_server(self) -> str:
        """Return the namespace, or the git remote from which the server derives it."""
        if self.namespace:
            return self.namespace
        root = self.root
        if not root:
            return _path_key(Path(os.path.realpath(self.directory)))
        git = _common_git_dir(root)
        url = _remote(git)
        if "://" in url:
            return re.sub(r"://.*@", "://", url).partition("?")[0]  # a password stays on this machine
        if url:
            return url if re.match(r"[^/\\]{2,}:", url) else "file://" + url.replace("\\", "/")
        return _path_key(git.parent if git.name == ".git" else git)


def _path_key(folder: Path) -> str:
    """Return a folder's key, in lower case as the server has it from 1.0, unless that is another folder's own."""
    lower = folder.as_posix().lower()
    is_taken = os.path.exists(lower) and os.path.exists(folder) and not os.path.samefile(lower, folder)
    return f"project:{folder.as_posix() if is_taken else lower}"


def _common_git_dir(root: Path) -> Path:
    """Return git's folder, by its files: git itself refuses to look at another user's checkout."""
    git = root / ".git"
    if os.path.isfile(git):  # a worktree or a submodule
        git = root / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
    if os.path.isfile(git / "commondir"):
        git = git / os.fsdecode((git / "commondir").read_bytes()).strip()
    return Path(os.path.realpath(git))


def _remote(git: Path) -> str:
    """Return the address of `origin`, else of `upstream`, else of the first remote; nothing if there is none."""
    command = ["git", "config", "--file", str(git / "config"), "--includes", "--get-regexp", r"^remote\..*\.url$"]
    failure = "git could not name this project; install it, or set ZMEM_NAMESPACE"
    try:
        done = subprocess.run(command, cwd=git.anchor, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(failure) from error
    if done.returncode not in (0, 1):  # 1: there is no such entry
        raise Unavailable(failure)
    urls: dict[str, str] = {}
    for line in done.stdout.decode(errors="replace").splitlines():
        key, _, url = line.partition(" ")
        urls.setdefault(key, url)
    return urls.get("remote.origin.url") or urls.get("remote.upstream.url") or next(iter(urls.values()), "")


def guest_of(session: str, details: Json, env: dict[str, str]) -> str:
    """Return the namespace of a gateway's user, or an empty string for the machine's owner.

    The platform is part of the name: ids repeat across platforms, and one of them may be "global".
    """
    platform, user = str(details.get("platform") or "cli"), details.get("user_id")
    if user not in (None, ""):
        if f"{platform}:{user}" in map(str.strip, env.get("ZMEM_OWNERS", "").split(",")):
            return ""
        parts = [platform, user]
    elif platform in OWNERS_PLATFORMS:
        return ""
    else:
        parts = [platform, "chat", details.get("gateway_session_key") or details.get("chat_id") or session]
    return ":".join(["user", *(quote(str(part), safe="@+", errors="backslashreplace") for part in parts)])


def working_directory() -> Path:
    """Return the folder in which Hermes' agent works."""
    try:
        from agent.runtime_cwd import resolve_agent_cwd
    except ImportError:
        return Path.cwd()
    return Path(resolve_agent_cwd()).absolute()
