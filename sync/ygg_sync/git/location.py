"""Where a repository is: a folder, a remote or a bundle; and whether its drive is plugged in.

A stick that is out leaves its mount point behind, as a folder on the local disk.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from ygg_sync.git.errors import Refused

Kind = Literal["folder", "remote", "bundle", "synced"]
"""The first is a git repository on this machine, and the last a folder that a service copies."""

# As git reads it: a colon before any slash. One letter before it is a Windows drive.
_REMOTE = re.compile(r"[^/\\:]{2,}:")
_CREDENTIALS = re.compile(r"(?i)\b(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*(?=@)")


class Location(NamedTuple):
    kind: Kind
    address: str
    """An absolute path, or a URL as it was given."""

    def __str__(self) -> str:
        return without_credentials(self.address)


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub(lambda found: found[1] or found[2], text)


def repository_at(given: str) -> Location:
    """A `file://` URL is a folder, so that its hooks never run and it can be erased."""
    if _is_remote(given):
        if given.startswith("-") or not given.isprintable():
            raise Refused("that is not a URL which git can use")
        return Location("remote", given.strip())
    return Location("folder", _path_of(given))


def bundle_at(given: str) -> Location:
    if "://" in given and _is_remote(given):
        raise Refused("a bundle is a file on this machine. For a URL, use --repo")
    return Location("bundle", _path_of(given))


def synced_at(given: str) -> Location:
    if "://" in given and _is_remote(given):
        raise Refused("a synced folder is on this machine. For a git URL, use --repo")
    return Location("synced", _path_of(given))


def option_of(kind: str) -> str:
    """The name of the option, and of the argument, that names such a place."""
    return {"bundle": "bundle", "synced": "folder"}.get(kind, "repo")


def _is_remote(given: str) -> bool:
    return bool(_REMOTE.match(given)) and not (_is_file_url(given) or os.path.exists(given))


def _is_file_url(given: str) -> bool:
    return given.lower().startswith("file://")


def _path_of(given: str) -> str:
    if not given.strip() or "\0" in given:
        raise Refused("the location is empty. Give a path or a URL")
    if _is_file_url(given):
        from urllib.request import url2pathname

        given = url2pathname(given[len("file://") :].removeprefix("localhost"))
    path = os.path.abspath(os.path.expanduser(given))
    try:
        path.encode()
    except UnicodeError:
        raise Refused("the path is not valid Unicode. Rename it, or link to it") from None
    return path


class Drive(msgspec.Struct, frozen=True):
    """Where a repository or bundle was at the last sync."""

    mount: str
    folder: str
    """The folder that held it."""
    identity: str
    """That folder's device and inode. A stick may get others each time it is plugged in."""


def drive_of(location: Location) -> Drive | None:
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


def _identity(folder: str) -> str:
    try:
        status = os.stat(folder)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"
