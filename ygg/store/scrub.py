"""Zero the unused middle of every b-tree page, then empty the write-ahead log.

`secure_delete` zeroes a deleted row, but not the copies that SQLite leaves in a page's unallocated
region when it rebalances: about one deleted text in a thousand survives there. VACUUM removes them,
but stops all writers while it copies the whole file. SQLite never reads that region (see "B-tree
Pages" in its file format), so zeroing it changes no data, and a crash half-way is harmless.

This runs as a process of its own, because closing a file drops all of a process's locks on it.
"""

import io
import os
import sqlite3
import sys
import time
from contextlib import closing

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # By page kind: interior and leaf, index and table.
_FILE_HEADER_BYTES = 100
# Other pages begin with a page number, whose first byte is below 2 in a file this small.
_MAX_PAGES = 2**25
_LOCK_BYTE = 2**30  # SQLite leaves this byte's page unused; Windows forbids reading it.
_PAGES_PER_LOCK = 4096
_YIELD_S = 0.11  # A writer that found the database busy tries again within 0.1 s.
_PATIENCE_S = 5.0
_BUSY_TIMEOUT_S = 20.0


class Busy(Exception):
    """A reader holds an old snapshot, and with it the old pages."""


def stale_region(page: bytes, number: int) -> range | None:
    """Where this page's unallocated region is, if it is not all zeros."""
    header = _FILE_HEADER_BYTES if number == 0 else 0
    if len(page) <= header or page[header] not in _HEADER_BYTES:
        return None
    cells = int.from_bytes(page[header + 3 : header + 5])
    start = header + _HEADER_BYTES[page[header]] + 2 * cells
    end = int.from_bytes(page[header + 5 : header + 7]) or 65536
    if start < end <= len(page) and page[start:end] != bytes(end - start):
        return range(start, end)
    return None


def _checkpoint(connection: sqlite3.Connection, mode: str) -> bool:
    busy, logged, copied = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return bool(not busy and logged == copied)


class Scrubber:
    def __init__(
        self, file: io.FileIO, writer: sqlite3.Connection, other: sqlite3.Connection
    ) -> None:
        self._file = file
        self._writer = writer
        self._other = other
        (self._page_bytes,) = writer.execute("PRAGMA page_size").fetchone()

    def run(self) -> None:
        self._empty_log()
        (pages,) = self._writer.execute("PRAGMA page_count").fetchone()
        if pages >= _MAX_PAGES or self._writer.execute("PRAGMA auto_vacuum").fetchone()[0]:
            self._writer.execute("VACUUM")
        else:
            # Looking needs no lock: a page that is clean now can gain only live text.
            lock_page = _LOCK_BYTE // self._page_bytes
            stale = [
                number for number in range(pages) if number != lock_page and self._region(number)
            ]
            for start in range(0, len(stale), _PAGES_PER_LOCK):
                time.sleep(_YIELD_S if start else 0)
                self._zero(stale[start : start + _PAGES_PER_LOCK])
        self._empty_log()

    def _region(self, number: int) -> range | None:
        self._file.seek(number * self._page_bytes)
        return stale_region(self._file.read(self._page_bytes), number)

    def _empty_log(self) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            # Wait for other writers first. A TRUNCATE that cannot get the write lock goes on
            # without it, which risks the WAL-reset bug (see `database.checkpoint`).
            self._writer.executescript("BEGIN IMMEDIATE; ROLLBACK")
            if _checkpoint(self._other, "TRUNCATE"):
                return
            _pause_until(deadline)

    def _zero(self, numbers: list[int]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        # With the write lock held and the whole log copied, nothing else can write to the file.
        self._writer.execute("BEGIN IMMEDIATE")
        while not _checkpoint(self._other, "PASSIVE"):
            self._writer.execute("ROLLBACK")
            _pause_until(deadline)
            self._writer.execute("BEGIN IMMEDIATE")
        for number in numbers:
            if region := self._region(number):
                self._file.seek(number * self._page_bytes + region.start)
                self._file.write(bytes(len(region)))
        os.fsync(self._file.fileno())
        # A commit makes every other connection drop its cached pages, which it might write back.
        self._writer.execute("PRAGMA shrink_memory")
        self._writer.execute(
            "REPLACE INTO state VALUES ('erasure', 'scrubbed_at', ?)", (time.time(),)
        )
        # This puts the header in the log, which says whose log it is. See `wal`.
        (commits,) = self._writer.execute("PRAGMA user_version").fetchone()
        self._writer.execute(f"PRAGMA user_version = {commits}")
        self._writer.execute("COMMIT")


def _pause_until(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise Busy("another process is still reading it")
    time.sleep(0.02)


def scrub(path: str, inode: int) -> None:
    with (
        io.FileIO(path, "r+") as file,
        closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None)) as writer,
        # A checkpoint that waits keeps writers out, so this one waits only briefly each time.
        closing(sqlite3.connect(path, timeout=0.1, isolation_level=None)) as other,
    ):
        if os.stat(path).st_ino != inode:
            sys.exit("it was replaced meanwhile")
        writer.execute("PRAGMA secure_delete = ON")
        writer.execute("PRAGMA wal_autocheckpoint = 0")
        Scrubber(file, writer, other).run()


if __name__ == "__main__":
    try:
        scrub(sys.argv[1], int(sys.argv[2]))
    except (Busy, OSError, sqlite3.Error) as error:
        sys.exit(str(error))
