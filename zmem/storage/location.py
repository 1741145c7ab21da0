"""Places where SQLite's locks cannot be trusted, so that a store there would be corrupted sooner or later."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from zmem.model.errors import Refused

NETWORK_FILE_SYSTEMS = (
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "smbfs",
    "afs",
    "fuse.sshfs",
    "fuse.rclone",
    "davfs",
    "afpfs",
    "webdav",
)
# Folders that a virtual machine or a container shares with its host: WSL's /mnt/c, Docker Desktop's mounts.
SHARED_FILE_SYSTEMS = ("9p", "drvfs", "virtiofs", "vboxsf", "prl_fs", "fuse.vmhgfs-fuse", "fuse.grpcfuse", "fakeowner")
# Under the home folder. Dropbox and OneDrive add an account's name, as in "Dropbox (Acme)".
SYNCED_FOLDERS = (
    "Library/CloudStorage/*",
    "Library/Mobile Documents",
    "iCloudDrive",
    "Dropbox*",
    "* Dropbox",
    "OneDrive*",
    "Google Drive",
    "My Drive",
    "Nextcloud",
    "ownCloud",
)
SYNC_MARKERS = (".dropbox.cache", ".stfolder")  # at the top of a folder that Dropbox or Syncthing syncs, wherever it is


def check_location(store: Path, env: Mapping[str, str]) -> None:
    """Raise `Refused` if a store cannot safely be at this path."""
    kind = _unsafe_kind(str(store), env)
    if kind:
        raise Refused(f"{store} is on {kind}, where a store gets corrupted; set ZMEM_DATA to a local folder")
    if os.path.isdir(store):
        raise Refused(f"{store} is a folder; ZMEM_STORE names the store's file, and ZMEM_DATA its folder")
    if os.path.isfile(store.parent):
        raise Refused(f"{store.parent} is a file; ZMEM_DATA names the store's folder, and ZMEM_STORE its file")


def _unsafe_kind(given: str, env: Mapping[str, str]) -> str:
    """Return a description of the unsafe place that a path lies in, or "" if it is safe."""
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
        kind = file_system(str(path), _proc_mounts())
        return f"a network file system ({kind})" if kind in NETWORK_FILE_SYSTEMS else ""


def shared_place(store: Path, home: Path, mounts: str) -> str:
    """Return a description of the shared or synced folder that holds the store, or "" if it is in none.

    Such a place is not refused: the store is safe there for as long as only one side opens it.
    """
    path = Path(os.path.realpath(store))
    kind = file_system(str(path), mounts)
    if kind in (*SHARED_FILE_SYSTEMS, *NETWORK_FILE_SYSTEMS):
        return f"a folder that is shared with another system ({kind})"
    synced = [folder for pattern in SYNCED_FOLDERS for folder in home.glob(pattern)]
    synced += [folder for folder in path.parents for marker in SYNC_MARKERS if os.path.exists(folder / marker)]
    for folder in synced:
        if path.is_relative_to(os.path.realpath(folder)):
            return f"a synced folder ({folder})"
    return ""


def mount_table() -> str:
    """Return the mounts in the form of /proc/mounts. On macOS that takes a process, which is too slow for a hook."""
    if sys.platform == "darwin":
        from zmem.system.processes import ProgramFailed, run_program

        try:
            return from_bsd_mounts(run_program(["/sbin/mount"], timeout=10).stdout)
        except ProgramFailed:
            return ""
    else:
        return _proc_mounts()


def from_bsd_mounts(listing: str) -> str:
    """Return lines such as `//nas/home on /Volumes/home (smbfs, nodev)` in the form of /proc/mounts."""
    mounts = re.findall(r" on (/.*) \(([^,()]+)[^()]*\)$", listing, re.MULTILINE)
    return "".join("- " + point.replace(" ", "\\040") + f" {kind}\n" for point, kind in mounts)


def _proc_mounts() -> str:
    """Return /proc/mounts, or "" where there is none."""
    try:
        return Path("/proc/mounts").read_text(errors="replace")
    except OSError:
        return ""


def file_system(path: str, mounts: str) -> str:
    """Return the type of the mount that holds `path`, from a table in the form of /proc/mounts."""
    longest, kind = "", ""
    for fields in map(str.split, mounts.splitlines()):
        point = fields[1].replace("\\040", " ").rstrip("/") + "/"
        if path.startswith(point) and len(point) >= len(longest):
            longest, kind = point, fields[2]
    return kind
