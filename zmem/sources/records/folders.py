"""Where a checkout keeps its records. No setting or link leads out of the checkout."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from zmem.model.errors import InvalidInput
from zmem.system.files import read_json, read_text

SETTINGS_FILE = ".zmem-records.json"
ADR_DIR_FILE = ".adr-dir"  # where adr-tools names its folder
DEFAULTS = {"decisions": "docs/decisions", "lessons": "docs/lessons"}
ADR_FOLDERS = (
    "docs/decisions",
    "docs/adr",
    "docs/adrs",
    "docs/ADR",
    "doc/adr",
    "doc/decisions",
    "adr",
    "docs/architecture/adr",
    "docs/architecture/decisions",
    "doc/architecture/decisions",
    "docs/architecture/adrs",
    "docs/architecture-decisions",
    "docs/architecture-decision-records",
    "docs/decision-records",
    "doc/architecture-decisions",
    "architecture/decisions",
    "adrs",
)
MOST_ENTRIES = 5_000
UNSETTLED = "unsettled"  # in place of a mark of the files' state, it has them read again next time
_NOT_RECORDS = ("readme", "index", "toc", "template", "contributing")
Listing = dict[str, tuple[str, int, int, int]]  # see `listing`


def inside(root: Path, name: str) -> str:
    """Return a folder's real path from the top of the checkout. Refuse one that lies outside it, or in `.git`."""
    real = Path(os.path.realpath(root / name.replace("\\", "/"))) if name.isprintable() else root
    if real == root or not real.is_relative_to(root) or ".git" in map(str.lower, real.relative_to(root).parts):
        raise InvalidInput(f"{name[:100]!r} is not a folder inside the repository")
    return real.relative_to(root).as_posix()


def configured(root: Path) -> dict[str, str]:
    """Return the folders for decisions and lessons, from the checkout's settings file or by default."""
    path = root / SETTINGS_FILE
    if not os.path.lexists(path):
        return DEFAULTS
    if path.is_symlink() or not path.is_file():
        raise InvalidInput(f"{SETTINGS_FILE} must be a plain file")
    given = read_json(path, {}, 65_536)
    if not isinstance(given, dict) or not all(key in DEFAULTS and isinstance(given[key], str) for key in given):
        raise InvalidInput(f'{SETTINGS_FILE} must be like {{"decisions": "docs/decisions", "lessons": "docs/lessons"}}')
    return DEFAULTS | {key: inside(root, name) for key, name in given.items()}


def named_by_adr_tools(root: Path) -> list[str]:
    """Return the folder that the checkout's `.adr-dir` names, if it names one inside the checkout."""
    path = root / ADR_DIR_FILE
    if path.is_file() and not path.is_symlink():
        with suppress(InvalidInput):
            return [inside(root, read_text(path, 4_096).strip())]
    return []


def usual(root: Path) -> list[str]:
    """Return the real paths of the folders that hold records whatever the settings say."""
    found = []
    for name in (*DEFAULTS.values(), *ADR_FOLDERS):
        with suppress(InvalidInput):
            found.append(inside(root, name))
    return found


def is_settled(modified: int, now: int) -> bool:
    """Return whether a further change to a file would show in its time. Both are in nanoseconds."""
    step = 50_000_000 if modified % 1_000_000_000 else 2_000_000_000  # some file systems count in seconds
    return abs(now - modified) >= step


def listing(root: Path) -> Listing:
    """Return each record file's type of memory, modification time, change time and size, by path. None is opened."""
    chosen = configured(root)
    decisions = (chosen["decisions"], *ADR_FOLDERS, *named_by_adr_tools(root))
    kinds = {chosen["lessons"]: "lesson"} | dict.fromkeys(decisions, "decision")
    waiting, seen, found, entries = [], set(), {}, 0
    for name, kind in kinds.items():
        if os.path.isdir(os.path.join(root, name)):
            try:
                folder, facts = inside(root, name), os.stat(root / name)
            except InvalidInput:
                continue
            if (facts.st_ino or folder) not in seen:  # docs/adr may be docs/ADR
                seen.add(facts.st_ino or folder)
                waiting.append((folder, kind))
    while waiting:
        folder, kind = waiting.pop()
        with os.scandir(root / folder) as each:
            for entry in each:
                entries += 1
                if entries > MOST_ENTRIES:
                    raise InvalidInput(f"the folders of records hold more than the limit of {MOST_ENTRIES:,} files")
                path, (stem, _, suffix) = f"{folder}/{entry.name}", entry.name.lower().rpartition(".")
                if entry.name.startswith((".", "_")) or entry.name == "templates" or path in kinds:
                    continue
                if entry.is_dir(follow_symlinks=False) and not getattr(entry, "is_junction", bool)():
                    waiting.append((path, kind))
                elif suffix in ("md", "markdown") and entry.is_file(follow_symlinks=False) and _is_record(stem):
                    facts = entry.stat(follow_symlinks=False)
                    found[path] = (kind, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size)
    return dict(sorted(found.items()))


def _is_record(stem: str) -> bool:
    """Return whether a file's name may be a record's, and not that of a README, an index or a template."""
    return stem.lstrip("0x-_") not in _NOT_RECORDS and not stem.lstrip("0-").startswith("adr-template")
