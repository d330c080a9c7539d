"""Reading SQLite's write-ahead log, and telling which database it belongs to.

SQLite applies any log that lies beside a file, and so ruins a file that was swapped in. Every
commit therefore leaves a mark in the file's header that derives from the mark before it. A log
belongs to a file if it holds that file's mark, or begins with the next one.
"""

import os
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ygg.system.uris import file_uri

_HEADER = struct.Struct(">8xI4x8s8x")  # The page size and the salt.
_FRAME = struct.Struct(">II8s8x")  # The page's number, non-zero at a commit, and the salt.
_MARK_IN_HEADER = struct.Struct(">40xi16xi4xi")
_READ_MARK = "SELECT * FROM pragma_schema_version, pragma_user_version, pragma_application_id"
_RANDOM_BITS = 15


class Mark(NamedTuple):
    schema: int
    """VACUUM raises it. That keeps the rest of the header, but moves every page."""
    commits: int
    token: int

    def link(self) -> int:
        """The part of the next token that derives from this mark."""
        return zlib.crc32(struct.pack(">3i", *self)) & 0xFFFF


def path_of(database: Path) -> Path:
    return Path(f"{database}-wal")


def current_mark(connection: sqlite3.Connection) -> Mark:
    return Mark(*connection.execute(_READ_MARK).fetchone())


def mark_commit(connection: sqlite3.Connection, before: Mark) -> Mark:
    """Returns the new mark."""
    token = before.link() << _RANDOM_BITS | int.from_bytes(os.urandom(2)) >> 1
    connection.execute(f"PRAGMA user_version = {before.commits + 1}")
    connection.execute(f"PRAGMA application_id = {token}")
    return Mark(before.schema, before.commits + 1, token)


def mark_on_disk(database: Path) -> Mark | None:
    """Of the file without its log. None if it is damaged or missing."""
    try:
        # Through SQLite: closing a handle of our own would drop this process's locks.
        with closing(sqlite3.connect(f"{file_uri(database)}?immutable=1", uri=True)) as connection:
            # Or a file that is still growing would count as damaged.
            connection.execute("PRAGMA writable_schema = ON")
            connection.execute("BEGIN")
            names = ("schema_version", "user_version", "application_id")
            return Mark(*(connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names))
    except sqlite3.Error:
        return None


def committed_pages(log: BinaryIO) -> Iterator[tuple[int, int, int]]:
    """Each page's number, and its offset and size in the log, oldest first."""
    log.seek(0)
    if len(header := log.read(_HEADER.size)) < _HEADER.size:
        return
    size, salt = _HEADER.unpack(header)
    end, pending = os.fstat(log.fileno()).st_size, []
    for offset in range(_HEADER.size + _FRAME.size, end - size + 1, _FRAME.size + size):
        log.seek(offset - _FRAME.size)
        number, is_commit, its_salt = _FRAME.unpack(log.read(_FRAME.size).ljust(_FRAME.size))
        if its_salt != salt:
            return
        pending.append((number, offset, size))
        if is_commit:
            yield from pending
            pending = []


def _marks(log: BinaryIO) -> Iterator[Mark]:
    for number, offset, _ in committed_pages(log):
        if number == 1:
            log.seek(offset)
            yield Mark(
                *_MARK_IN_HEADER.unpack(log.read(_MARK_IN_HEADER.size).ljust(_MARK_IN_HEADER.size))
            )


def last_commit(database: Path) -> int:
    """The number of commits as of the log's end, or 0 without a log."""
    try:
        with open(path_of(database), "rb", buffering=0) as log:
            return max((mark.commits for mark in _marks(log)), default=0)
    except OSError:
        return 0


def is_foreign(database: Path) -> bool:
    """True only if the log is provably another file's. Other processes may be at work on both."""
    try:
        with open(path_of(database), "rb", buffering=0) as log:
            if not (header := log.read(_HEADER.size)):
                return False
            own = mark_on_disk(database)
            if own is None or _continues(own, _marks(log)):
                return False
            log.seek(0)
            return log.read(_HEADER.size) == header and mark_on_disk(database) == own
    except OSError:
        return False


def _continues(own: Mark, marks: Iterator[Mark]) -> bool:
    if (first := next(marks, None)) is None:
        return True
    if (first.commits, first.token >> _RANDOM_BITS) == (own.commits + 1, own.link()):
        return True
    # Another program's commit keeps the mark, but may raise the schema's version.
    return any(mark[1:] == own[1:] and mark.schema >= own.schema for mark in chain([first], marks))
