"""Telling that a folder is copied to other machines file by file, as Dropbox does it.

No lock holds across such copies, and the files of one write arrive apart.
"""

import os
import re
from pathlib import Path

# The usual names of a service's top folder. A work account adds its organisation.
_TOP_FOLDER = re.compile(
    r"(Dropbox|OneDrive)( \(.+\)| - .+)?|Google Drive|My Drive|Nextcloud|iCloud ?Drive"
)
# What a service keeps in its top folder, whatever that is called.
_SIGNS = {
    ".stfolder": "Syncthing",
    ".dropbox.cache": "Dropbox",
    ".nextcloudsync.log": "Nextcloud",
    ".owncloudsync.log": "ownCloud",
    ".sync/ID": "Resilio Sync",
}
_ICLOUD = "Library/Mobile Documents"


def service_of(path: Path) -> str:
    """The name of the service that mirrors it, or an empty string. It need not exist yet."""
    path = Path(os.path.realpath(path))
    # macOS keeps every provider's drive there, under a name such as `OneDrive-Personal`.
    if drive := re.search(r"/Library/CloudStorage/([^/-]+)", path.as_posix()):
        return drive[1]
    for folder in (path, *path.parents):
        if _TOP_FOLDER.fullmatch(folder.name):
            return folder.name
        if _is_in_icloud(folder) and ".nosync/" not in f"{path.as_posix()}/":
            return "iCloud Drive"
        for sign, service in _SIGNS.items():
            if os.path.exists(folder / sign):
                return service
    return ""


def _is_in_icloud(folder: Path) -> bool:
    """When iCloud takes over Desktop and Documents, they stay in place, and it links to them."""
    link = folder.parent / _ICLOUD / "com~apple~CloudDocs" / folder.name
    is_taken_over = folder.name in ("Desktop", "Documents") and os.path.islink(link)
    return is_taken_over or folder.match(_ICLOUD)
