"""Places where SQLite's locks cannot be trusted, so that a store there would be corrupted sooner or later."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from zmem.errors import Refused

NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "fuse.sshfs", "fuse.rclone", "davfs")


def check_location(store: Path, env: Mapping[str, str]) -> None:
    kind = _unsafe_kind(str(store), env)
    if kind:
        raise Refused(f"{store} is on {kind}, where a store gets corrupted; set ZMEM_DATA to a local folder")
    if os.path.isdir(store):
        raise Refused(f"{store} is a folder; ZMEM_STORE names the store's file, and ZMEM_DATA its folder")
    if os.path.isfile(store.parent):
        raise Refused(f"{store.parent} is a file; ZMEM_DATA names the store's folder, and ZMEM_STORE its file")


def _unsafe_kind(given: str, env: Mapping[str, str]) -> str:
    if given.startswith(("\\\\", "//")):
        return "a network path"
    path = Path(os.path.realpath(given))
    roots = (env.get(name) for name in ("OneDrive", "ONEDRIVE", "ONEDRIVECOMMERCIAL", "ONEDRIVECONSUMER"))
    if any(root and path.is_relative_to(os.path.realpath(root)) for root in roots):
        return "OneDrive"
    if sys.platform == "win32":
        import ctypes

        remote = path.drive.startswith("\\\\") or ctypes.windll.kernel32.GetDriveTypeW(path.anchor) == 4
        return "a network drive" if remote else ""
    else:
        try:
            kind = file_system(str(path), Path("/proc/mounts").read_text(errors="replace"))
        except OSError:
            return ""
        return f"a network file system ({kind})" if kind in NETWORK_FILE_SYSTEMS else ""


def file_system(path: str, mounts: str) -> str:
    """The type of the mount that holds `path`, from a table in the form of /proc/mounts."""
    longest, kind = "", ""
    for fields in map(str.split, mounts.splitlines()):
        point = fields[1].replace("\\040", " ").rstrip("/") + "/"
        if path.startswith(point) and len(point) >= len(longest):
            longest, kind = point, fields[2]
    return kind
