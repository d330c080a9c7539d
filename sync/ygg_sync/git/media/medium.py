"""What a folder, a remote and a bundle each do for a sync."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Literal

import msgspec

from ygg_sync.digest import EMPTY
from ygg_sync.git.commits import Commit
from ygg_sync.git.errors import Refused, SyncError
from ygg_sync.git.layout import Encryption
from ygg_sync.git.location import Drive, Location, is_out
from ygg_sync.git.workspace import Workspace
from ygg_sync.locks import Lock

_OLDER_MEMORY = re.compile(r"memories/ygg_[0-9a-f]+\.json")

# Another machine's first sync of a large store takes this long.
_TURN_S = 120.0
Access = Literal["read", "update", "create"]
"""With "read" not even a lock file is made. Only "create" makes a place that is not there."""


class Known(msgspec.Struct, omit_defaults=True):
    """What this machine keeps from its last sync with one place."""

    space: str = ""
    """Empty before the first sync."""
    tip: str = ""
    root: str = ""
    chats: str = str(EMPTY)
    """The root of the space's chats."""
    era: str = ""
    """For a synced folder, the name of its edition."""
    encryption: Encryption | None = None
    drive: Drive | None = None
    checked: dict[str, tuple[int, int]] = {}
    """The size and time of each pack that was found whole. For a synced folder, `digests_of`."""


class Remains(Enum):
    """Whether text that left the branch may still be in the repository, and why."""

    NO = ""
    SHARED = (
        "ygg erases only a bare repository that holds nothing else. There, run "
        "`git reflog expire --expire-unreachable=now --all` and `git gc --prune=now`"
    )
    READ_ONLY = "it cannot be written. Sync again when it can"
    PROVIDER = "it has left the folder, but the service may keep old versions and deleted files"
    REMOTE = "it has left the branch, but the host keeps old objects until it prunes them"
    HISTORY = (
        "the host refused to rewrite the branch, so it stays in the history. "
        "Allow forced pushes to the branch ygg, then run `ygg sync --repair`"
    )


@dataclass
class Medium(ABC):
    location: Location
    workspace: Workspace
    known: Known
    access: Access
    keeps_history = True

    def __post_init__(self) -> None:
        self.hash_name = "sha1"
        self.suspects: list[str] = []
        """Packs that fail their checksum. With any, every file is read to find what is lost."""
        self.held = ExitStack()
        self._is_locked = False

    @abstractmethod
    def fetch(self) -> str | None:
        """Make the branch readable in the workspace. Its commit, or None if it has none yet."""

    @abstractmethod
    def publish(self, commit: Commit) -> Commit | None:
        """Move the branch, unless it moved since `fetch`. Returns the commit that it now has."""

    @abstractmethod
    def settle(self, commit: Commit) -> tuple[Commit, Remains] | None:
        """Erase what earlier commits left behind. None if the branch moved meanwhile."""

    def start_over(self) -> None:
        """Hide the old objects before a rebuild: git skips one that it sees, even if damaged."""
        self.workspace.reset(self.hash_name)

    def drop_cache(self) -> bool:
        """Discard this machine's cache, in case the damage is in it. False if there was none."""
        return False

    def is_gone(self) -> bool:
        """Whether the drive was pulled out, which git reports as damage."""
        return False

    def object_files(self) -> list[Path]:
        """Where to look for what git cannot read."""
        return []

    def check_drive(self, *, exists: bool) -> None:
        check_drive(self.location, self.known, exists=exists)

    def lock(self, path: Path, *, must: bool) -> bool:
        """Whether the lock is held. Without `must`, a read-only drive is read unlocked."""
        if not self._is_locked and self.access != "read":
            try:
                busy = SyncError("another sync is still using it. Try again when that has ended")
                self.held.enter_context(Lock(path, _TURN_S, busy, public=True))
                self._is_locked = True
            except OSError:
                if must:
                    raise
        return self._is_locked

    def refuse_older_layout(self, names: Collection[str], folder: Path | None = None) -> None:
        """`names` lists the top level and `memories/` of `folder`, or with none, of a commit."""
        if {"relations.jsonl", ".gitattributes"} <= set(names) or any(
            map(_OLDER_MEMORY.fullmatch, names)
        ):
            command = "ygg import --from yggdrasil --path"
            step = (
                f'run `{command} "{folder}"`' if folder else f"clone it and run `{command} CLONE`"
            )
            raise Refused(
                "it has yggdrasil-memory's layout, and was left as it is. "
                f"To take its memories, {step}. Then sync through a new repository"
            )


def check_drive(location: Location, known: Known, *, exists: bool) -> None:
    """Refuses the folder that a stick leaves behind when it is out."""
    drive, path = known.drive, Path(location.address)
    left = [drive.folder] if drive and is_out(drive, exists=exists) else []
    if known.tip and not (drive or exists):  # Release 0.1 recorded no drive.
        folders = filter(Path.is_dir, (path, path.parent))
        left = [str(f) for f in folders if not (os.path.ismount(f) or any(f.iterdir()))]
    if left:
        raise Refused(
            f"the drive that held it is not mounted at {left[0]}, so nothing was written. "
            "Plug it in. To use the folder as it is, run "
            f'`ygg sync --forget "{location}"` first'
        )
