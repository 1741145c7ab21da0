"""The files of a checkout that may be indexed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from zmem.model.errors import Refused, ZmemError
from zmem.model.progress import Warn
from zmem.system.files import read_text
from zmem.system.git_head import git_folders
from zmem.system.processes import ProgramFailed, run_program

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILE = 1 << 20
MAX_FILES = 200_000
_FOLDERS = {".git", ".hg", ".svn", "node_modules", "__pycache__", ".ssh", ".aws", ".gnupg", ".zmem"}
_SECRET_OR_GENERATED = re.compile(
    r"(?i)\.env(?:rc|\..*)?|.*\.(?:env|pem|key|p12|pfx|jks|kdbx|tfstate|tfvars|lock|map|svg|min\.js|min\.css)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519).*|\.(?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|git)"
    r"|(?:secrets?|credentials)(?:\.(?:json|ya?ml|toml|ini|txt))?|package-lock\.json|pnpm-lock\.yaml|go\.sum"
)
Rules = list[tuple[str, "GitIgnoreSpec"]]  # each with the folder that its patterns start from


def files_of(root: Path, env: Mapping[str, str], warn: Warn) -> dict[str, str]:
    """Return the path from `root` of each file to index, with a mark that changes whenever the file does.

    Links are not followed: their target is either found under its own name, or lies outside the tree.
    """
    found = {}
    for path, entry in _walk(root, _rules(_exclude_files(root, env), "", warn), warn):
        with suppress(OSError):  # it has just been deleted
            facts = entry.stat()
            if 0 < facts.st_size <= MAX_FILE and path.isprintable():
                found[path] = f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        if len(found) > MAX_FILES:
            raise Refused(f"{root} has more than {MAX_FILES:,} files; leave some out in .memignore")
    return found


def _exclude_files(root: Path, env: Mapping[str, str]) -> list[Path]:
    """Return the files of patterns that git reads besides .gitignore, the weakest first."""
    home = Path(env.get("HOME") or env.get("USERPROFILE") or Path.home())
    personal = Path(env.get("XDG_CONFIG_HOME") or home / ".config", "git", "ignore")
    command = ["git", "config", "--path", "--null", "--get", "core.excludesFile"]
    with suppress(ProgramFailed):  # without git, its default stands
        done = run_program(command, cwd=root, env=env, timeout=30)
        if not done.returncode:
            personal = root / done.stdout.rstrip("\0")
    return [personal, git_folders(root)[1] / "info" / "exclude"]


def _is_linked_worktree(folder: Path) -> bool:
    """Return whether a folder is another checkout of some repository. A submodule is not."""
    own, shared = git_folders(folder)
    return own != shared


def _walk(root: Path, rules: Rules, warn: Warn) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each file that is not ignored, secret or generated. Virtual environments and worktrees are skipped."""
    waiting = [("", rules)]
    while waiting:
        folder, rules = waiting.pop()
        try:
            entries = list(os.scandir(root / folder))
        except OSError as error:
            warn(f"{folder or root} cannot be read: {error.strerror}")
            continue
        names = {entry.name for entry in entries}
        if folder and ("pyvenv.cfg" in names or (".git" in names and _is_linked_worktree(root / folder))):
            continue
        own = [root / folder / name for name in (".gitignore", ".memignore") if name in names]
        rules = rules + _rules(own, folder, warn)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _FOLDERS and not _ignored(f"{folder}{entry.name}/", rules):
                    waiting.append((f"{folder}{entry.name}/", rules))
            elif (
                entry.is_file(follow_symlinks=False)
                and not _SECRET_OR_GENERATED.fullmatch(entry.name)
                and not _ignored(folder + entry.name, rules)
            ):
                yield folder + entry.name, entry


def _rules(files: Sequence[Path], base: str, warn: Warn) -> Rules:
    """Read the ignore patterns in these files, which apply from the folder `base`. A bad line gets a warning."""
    try:
        from pathspec import GitIgnoreSpec
    except ModuleNotFoundError as error:
        raise Refused("this Python lacks pathspec; run `zmem setup`, with Python 3.11 or later") from error
    lines = []
    for path in filter(Path.is_file, files):
        # git accepts any bytes in its own files. A misread .memignore would index what the user meant to keep out.
        text = read_text(path, errors="strict" if path.name == ".memignore" else "replace")
        for number, line in enumerate(text.split("\n"), 1):
            try:
                GitIgnoreSpec.from_lines([line])
                lines.append(line)
            except (ValueError, re.error, ZmemError):
                warn(f"{path}, line {number}: this is not a pattern, and is passed over")
    return [(base, GitIgnoreSpec.from_lines(lines))] if lines else []


def _ignored(path: str, rules: Rules) -> bool:
    """Return whether a path is ignored. The innermost ignore file with a matching pattern decides."""
    verdicts = (spec.check_file(path[len(base) :]).include for base, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)
