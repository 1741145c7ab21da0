"""Telling zmem's folders from the user's. A store may be put anywhere, also beside someone's own `env` or `plugin`."""

from __future__ import annotations

from pathlib import Path

from zmem.model.errors import Refused
from zmem.system.files import touch_private

MARK = ".made-by-zmem"


def is_ours(folder: Path) -> bool:
    return (folder / MARK).is_file()


def check_free(folder: Path) -> None:
    if folder.exists() and not is_ours(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise Refused(f"{folder} is not zmem's, and is left alone; give zmem a folder of its own with ZMEM_DATA")


def claim(folder: Path) -> None:
    check_free(folder)
    touch_private(folder / MARK)
