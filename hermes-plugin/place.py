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
    session: str
    directory: Path
    guest: str = ""  # a gateway user's namespace, which is all that the session may reach

    @property
    def namespace(self) -> str:
        """Empty for the folder's own project, whose key only zmem derives."""
        return self.guest or os.environ.get("ZMEM_NAMESPACE", "").strip()

    @property
    def is_project(self) -> bool:
        """The home folder, those above it and the plugin's own stand for no project."""
        folder = self.root or Path(os.path.realpath(self.directory))
        above_home = Path(os.path.realpath(Path.home())).is_relative_to(folder) or folder == folder.parent
        return not above_home and not folder.is_relative_to(Path(__file__).resolve().parent)

    @property
    def root(self) -> Path | None:
        start = Path(os.path.realpath(self.directory))
        marks = (".git", ".git/HEAD")
        return next((each for each in (start, *start.parents) if any(os.path.isfile(each / m) for m in marks)), None)

    def for_server(self) -> str:
        """The namespace, or the git remote from which the server derives it."""
        if self.namespace:
            return self.namespace
        url = self._git("config", "--local", "--get", "remote.origin.url")
        if "://" in url:
            return re.sub(r"://.*@", "://", url).partition("?")[0]  # a password stays on this machine
        if url:
            return url if re.match(r"[^/\\]{2,}:", url) else "file://" + url.replace("\\", "/")
        git = Path(os.path.realpath(self.directory / self._git("rev-parse", "--git-common-dir")))
        return "project:" + (git.parent if git.name == ".git" else git).as_posix().lower()

    def _git(self, *arguments: str) -> str:
        if not self.root:
            return ""
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self.directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=2
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable("git could not name this project; install it, or set ZMEM_NAMESPACE") from error
        return done.stdout.decode(errors="replace").strip()


def guest_of(session: str, details: Json) -> str:
    """The platform is part of the name: ids repeat across platforms, and one of them may be "global"."""
    platform, user = str(details.get("platform") or "cli"), details.get("user_id")
    if user not in (None, ""):
        parts = [platform, user]
    elif platform in OWNERS_PLATFORMS:
        return ""
    else:
        parts = [platform, "chat", details.get("gateway_session_key") or details.get("chat_id") or session]
    return ":".join(["user", *(quote(str(part), safe="@+", errors="backslashreplace") for part in parts)])


def working_directory() -> Path:
    try:
        from agent.runtime_cwd import resolve_agent_cwd
    except ImportError:
        return Path.cwd()
    return Path(resolve_agent_cwd()).absolute()
