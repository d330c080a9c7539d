"""Making sure that the files which a store has open are the ones on disk.

A file-sync tool or a restore can put another file, or another home, in their place. SQLite would
go on writing to the old one, and apply its log to the new one.
"""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ygg.store.sqlite import wal
from ygg.store.sqlite.database import BUSY_TIMEOUT_S, StoreError
from ygg.system.files import locked_files
from ygg.system.home import damaged_files, new_damaged_path
from ygg.system.uris import file_uri
from ygg_sync import atomic
from ygg_sync.change import id_of
from ygg_sync.locks import Lock

# A checkpoint in another process can make one look mislead, but not two.
_SECOND_LOOK_S = 0.05


class Replaced(StoreError):
    """The store's files are no longer the ones on disk."""


def _inode(path: Path | str) -> int | None:
    try:
        return os.stat(path).st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None


def _twice(is_so: Callable[[], bool]) -> bool:
    if not is_so():
        return False
    time.sleep(_SECOND_LOOK_S)
    return is_so()


def _record(database: Path) -> Path:
    """Holds the inode that the log and its index were last opened with."""
    return Path(f"{database}-inode")


def changing_files(database: Path) -> Lock:
    busy = StoreError(f"another ygg is taking too long to open {database}. Try again")
    return Lock(f"{database}-lock", BUSY_TIMEOUT_S, busy)


def claim(database: Path) -> int | None:
    """Before opening: part the file from whatever an earlier one left. Returns its inode."""

    def recorded() -> str:
        with suppress(OSError, ValueError):
            return _record(database).read_text()
        return ""

    inode = _inode(database)
    if recorded() == str(inode) and not wal.is_foreign(database):
        return inode
    with changing_files(database):
        inode, log, index = _inode(database), wal.path_of(database), Path(f"{database}-shm")
        if _twice(lambda: wal.is_foreign(database)):
            atomic.remove(index)
            atomic.move(log, wal.path_of(new_damaged_path(database)))
        elif recorded() not in ("", str(inode)):
            # The log fits, but a process that has the old file open must not share it.
            atomic.remove(index)
            # In this order the old one is closed first. Windows replaces no open file.
            with suppress(FileNotFoundError), atomic.replacing(log) as new, log.open("rb") as old:
                shutil.copyfileobj(old, new)
        atomic.replace(_record(database), str(inode).encode())
    return inode


class OpenFiles:
    """Once `check` has failed, it always does."""

    def __init__(self, database: Path, inode: int | None) -> None:
        self.on_replaced: Callable[[], None] = lambda: None
        """Called once, before anyone is told."""
        self.is_replaced = False
        self.commits = 0
        """The store has had at least this many."""
        self._own_mark: wal.Mark | None = None
        self.inode = inode
        self._database = database
        self._inodes = {str(database): inode}
        self._folder = _inode(database.parent)
        self._written: tuple[int, int] | None = None
        self._is_rewritten = False
        self._commits_on_disk = 0
        self._witness: sqlite3.Connection | None = None
        self._lock = threading.RLock()
        self._allow_opening: Callable[[], object] = lambda: None

    def hold(self) -> None:
        """Keep a connection that cannot write. It still reads a file that has lost its name."""
        uri = f"{file_uri(self._database)}?mode=ro"
        self._witness = sqlite3.connect(
            uri, timeout=BUSY_TIMEOUT_S, uri=True, check_same_thread=False
        )
        self.check()
        self.commits = wal.current_mark(self._witness).commits
        for path in (f"{self._database}-wal", f"{self._database}-shm"):
            self._inodes[path] = _inode(path)
        self._allow_opening = locked_files.hold(self, self._database)

    def close(self, close_others: Callable[[], None]) -> None:
        """The last connection to close copies the log into the file, unless it cannot write."""
        with suppress(Replaced):
            self.check()
        if self.is_replaced:
            close_others()
        if self._witness:
            self._witness.close()
        close_others()
        self._witness, self._inodes = None, {}
        self._allow_opening()

    def check(self) -> None:
        with self._lock:
            if not self.is_replaced and self._inodes and not self._are_in_place():
                self.is_replaced = True
                self.on_replaced()
        if self.is_replaced:
            raise Replaced(
                f"{self._database} was replaced or removed while ygg had it open, so this may "
                "not have been done. Try again"
            )

    def note_commit(self, mark: wal.Mark) -> None:
        self.commits, self._own_mark = mark.commits, mark

    def take_rewritten(self) -> bool:
        """Whether the file has changed since the last call, as it does at a checkpoint."""
        was, self._is_rewritten = self._is_rewritten, False
        return was

    def _are_in_place(self) -> bool:
        if any(_inode(path) != inode for path, inode in self._inodes.items()):
            return False
        try:
            status = self._database.stat()
        except FileNotFoundError:
            return False
        if self._witness and (written := (status.st_mtime_ns, status.st_size)) != self._written:
            # After a checkpoint of our own last commit, the log need not be read.
            if self._own_mark and wal.mark_on_disk(self._database) == self._own_mark:
                self._commits_on_disk = self._own_mark.commits
            elif _twice(self._is_overwritten):
                return False
            else:
                self._is_rewritten = True
            self._written = written
        return True

    def _is_overwritten(self) -> bool:
        """As `cp` does it, which keeps the inode."""
        # In this order, a checkpoint meanwhile cannot hide a commit.
        known, logged = self.commits, wal.last_commit(self._database)
        if (mark := wal.mark_on_disk(self._database)) is None:
            return False  # It is damaged, which the next query says.
        if mark.commits < self._commits_on_disk or max(logged, mark.commits) < known:
            return True
        self._commits_on_disk = mark.commits
        return wal.is_foreign(self._database)

    def leave_for_successor(self) -> None:
        """Hand the old file's changes to the one in its place, which may lack acknowledged saves.

        Not if the file or its folder was removed, which is how a person starts afresh.
        """
        database = self._database
        if _inode(database.parent) != self._folder or not database.exists():
            return
        is_whole = False
        with atomic.replacing(carried_path(database)) as file, suppress(sqlite3.Error):
            file.writelines(self._old_lines())
            is_whole = _inode(database) != self.inode
        if is_whole:  # The old log then holds nothing more.
            with changing_files(database):
                for path in (wal.path_of(database), *damaged_files(database)):
                    if _inode(path) == self._inodes[f"{database}-wal"]:
                        atomic.remove(path)

    def _old_lines(self) -> Iterator[bytes]:
        assert self._witness
        rows = self._witness.execute("SELECT id, CAST(line AS BLOB) FROM changes")
        return (line + b"\n" for change_id, line in rows if id_of(line or b"") == change_id)


def carried_path(database: Path) -> Path:
    return Path(f"{database}-carried")
