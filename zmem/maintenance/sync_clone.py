"""Where the local clone of the sync repository is kept, and removing it. A purge and a move need that as sync does."""

from __future__ import annotations

import shutil
from pathlib import Path

FOLDER = ".zmem-sync"  # in the data directory; it is reset and erased, so no folder of the user's may have its name


def erase(folder: Path) -> None:
    """Remove a clone, if there is one. The next sync fetches it again."""
    if not folder.exists():
        return
    for path in folder.rglob("*"):  # git's objects are read-only, which stops their removal on Windows
        if not path.is_symlink():
            path.chmod(0o700)
    shutil.rmtree(folder)
