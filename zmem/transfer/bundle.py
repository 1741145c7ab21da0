"""The core command line as one file."""

from __future__ import annotations

import zipfile
from pathlib import Path

from zmem.model.errors import Refused
from zmem.resources import PACKAGE
from zmem.system.files import replacing

MAIN = "import sys\nfrom zmem.entry import main\nsys.exit(main())\n"


def _is_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"__main__.py", "zmem/entry.py"} <= set(archive.namelist())


def bundle(target: Path) -> None:
    """Write zmem's core as one executable zip file. Only an earlier bundle is overwritten."""
    if not PACKAGE.is_dir():
        raise Refused("this is a bundle already; copy the file")
    if target.exists() and not _is_bundle(target):
        raise Refused(f"{target} exists and is not a bundle; name another file with --out")
    with replacing(target) as scratch, open(scratch, "wb") as file:
        file.write(b"#!/usr/bin/env python3\n")
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr("__main__.py", MAIN)
            for path in sorted(PACKAGE.rglob("*")):
                name = path.relative_to(PACKAGE.parent)
                if path.suffix in (".py", ".json", ".txt") and name.parts[1] not in ("plugin", "server"):
                    archive.write(path, name.as_posix())
    target.chmod(0o755)
