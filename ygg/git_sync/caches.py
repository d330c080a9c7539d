"""What a sync keeps in the home: its workspace, and a copy of each remote's last commit."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ygg.errors import Busy, YggError, explain
from ygg.system.home import Home
from ygg_sync import atomic
from ygg_sync.atomic import PRIVATE_FOLDER
from ygg_sync.change import is_local
from ygg_sync.locks import Lock

if TYPE_CHECKING:
    from ygg.store.context import Context

_SYNC_TURN_S = 120.0
_ERASE_TURN_S = 2.0


class GitHome:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.path / "git"
        self.records = self.path / "repositories.json"
        self.auto_flag = home.auto_sync_flag
        self.keys = self.path / "keys"
        self.work = self.path / "work"
        self.caches = self.path / "caches"

    def lock(self, wait_s: float) -> Lock:
        return self._home.lock("git", "running `ygg sync` here", wait_s)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One sync at a time in a home."""
        self._home.create()
        with ExitStack() as held:
            try:
                for folder in (self.path, self.keys, self.caches):
                    folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
                held.enter_context(self.lock(_SYNC_TURN_S))
            except OSError as error:
                raise YggError(
                    f"ygg's home cannot be written ({explain(error)}). Run this outside the sandbox"
                ) from None
            yield

    def cache_of(self, address: str) -> Path:
        from hashlib import sha256

        return self.caches / sha256(address.encode()).hexdigest()[:16]


def remove_caches(context: "Context", deleted: list[str]) -> None:
    """Remove the workspace of a sync that was killed and, after a delete, every cache too."""
    git = GitHome(context.home)
    erases = not all(map(is_local, deleted))
    if not os.path.exists(git.path if erases else git.work):
        return
    try:
        with git.lock(_ERASE_TURN_S if erases else 0):
            for folder in (git.work, git.caches) if erases else (git.work,):
                atomic.remove_tree(folder)
    except Busy:
        if erases:
            raise YggError("a running `ygg sync` may hold deleted text until it ends") from None
    except OSError as error:
        raise YggError(f"deleted text may remain in {git.path}: {explain(error)}") from None
