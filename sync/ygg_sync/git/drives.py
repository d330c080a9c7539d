"""Telling that a stick is out. Its mount point stays behind, as a folder on the local disk."""

import os
from pathlib import Path

import msgspec

from ygg_sync.git.errors import Refused
from ygg_sync.git.location import Location


class Drive(msgspec.Struct, frozen=True):
    """Where a repository or bundle was at the last sync."""

    mount: str
    folder: str
    """The folder that held it."""
    identity: str
    """That folder's device and inode. A stick may get others each time it is plugged in."""


def of(location: Location) -> Drive | None:
    if location.kind == "remote":
        return None
    path = Path(os.path.realpath(location.address))
    mount = next(filter(os.path.ismount, (path, *path.parents)), Path(path.anchor))
    folder = str(path if path == mount else path.parent)
    return Drive(str(mount), folder, _identity(folder))


def is_out(drive: Drive | None, *, exists: bool) -> bool:
    """`exists`: whether there is a repository or bundle at the path now."""
    if drive is None or _identity(drive.folder) == drive.identity:
        return False
    # What exists under a bare mount point is a stray copy on the local disk.
    return not os.path.ismount(drive.mount if exists else drive.folder)


def check_not_bare(location: Location) -> None:
    """For a place that has vanished, where release 0.1 recorded no drive."""
    path = Path(location.address)
    for folder in filter(Path.is_dir, (path, path.parent)):
        if not (os.path.ismount(folder) or any(folder.iterdir())):
            raise _out(str(folder), location)


def check_present(drive: Drive | None, location: Location, *, exists: bool) -> None:
    if drive and is_out(drive, exists=exists):
        raise _out(drive.folder, location)


def _out(folder: str, location: Location) -> Refused:
    return Refused(
        f"the drive that held it is not mounted at {folder}, so nothing was written. Plug it in. "
        f'To use the folder as it is, run `ygg sync --forget "{location}"` first'
    )


def _identity(folder: str) -> str:
    try:
        status = os.stat(folder)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"
