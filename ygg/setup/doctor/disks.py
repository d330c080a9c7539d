"""Telling whether a folder is shared with other machines, where SQLite's locks do not hold."""

import re
import sys
from contextlib import suppress
from pathlib import Path

from ygg.errors import YggError
from ygg.setup.install import launch
from ygg_sync import mirrored

_NETWORK = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|afs|webdav|davfs|9p|drvfs|ceph|lustre|gpfs|vboxsf|virtiofs"
    r"|fuse\.(sshfs|rclone|glusterfs|s3fs|gcsfuse|juicefs|vmhgfs-fuse)"
)
_LINUX_MOUNT = re.compile(r"^\S+ (\S+) (\S+) ", re.MULTILINE)
_BSD_MOUNT = re.compile(r" on (.+) \(([^,)]+)")
_DRIVE_REMOTE = 4


def sharing(folder: Path) -> str:
    """The kind of network disk or mirrored folder that holds it, or an empty string."""
    if service := mirrored.service_of(folder):
        return service
    if sys.platform == "win32":
        import ctypes

        is_remote = ctypes.windll.kernel32.GetDriveTypeW(folder.anchor) == _DRIVE_REMOTE
        return "a network drive" if is_remote else ""
    return network_kind(folder, mount_table())


def mount_table() -> str:
    with suppress(OSError):
        return Path("/proc/self/mounts").read_text(errors="replace")
    with suppress(YggError):
        return launch.run(["mount"], timeout_s=10).stdout
    return ""


def network_kind(folder: Path, table: str) -> str:
    """`table` is Linux's list of mounts, or what `mount` prints on macOS."""
    mounts = _BSD_MOUNT.findall(table) or _LINUX_MOUNT.findall(table)
    kinds = {Path(point.replace(r"\040", " ")): kind for point, kind in mounts}
    kind = next((kinds[above] for above in (folder, *folder.parents) if above in kinds), "")
    return kind if _NETWORK.fullmatch(kind) else ""
