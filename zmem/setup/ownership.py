"""Tells the folders that zmem made from the user's. A store may lie beside someone's own `env` or `plugin`."""

from __future__ import annotations

from pathlib import Path

from zmem.model.errors import Refused
from zmem.system.files import touch_private

MARK = ".made-by-zmem"


def is_ours(folder: Path) -> bool:
    """Return whether zmem made this folder."""
    return (folder / MARK).is_file()


def check_free(folder: Path) -> None:
    """Raise `Refused` unless the folder is missing, empty or zmem's own."""
    if folder.exists() and not is_ours(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused(f"{folder} is not zmem's, and is left alone; give zmem a folder of its own with ZMEM_DATA")


def claim(folder: Path) -> None:
    """Create a folder, and mark it as zmem's."""
    check_free(folder)
    touch_private(folder / MARK)
