"""Opening the SQLite file, keeping its schema current, and naming its failures."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import column, func, select, table

import ygg_migrations
from ygg.errors import YggError, explain
from ygg.store.sqlite import wal
from ygg.store.sqlite.sql import Db, Prepared
from ygg.system.uris import file_uri
from ygg_sync.replica import ReplicaError

# For readers, which wait only while a log is recovered or removed. Writers have `turns`.
BUSY_TIMEOUT_S = 8
_READER_CACHE_KIB = 2048
# Bulk writes revisit index pages. The memory is taken only as they do.
_WRITER_CACHE_KIB = 16384
# A longer log is checkpointed, then cut back to this. A write touches some sixty pages, so at
# SQLite's default of 4 MB every fifteenth would wait for a checkpoint.
_LOG_LIMIT_BYTES = 24 * 1024 * 1024
_NAMES = Prepared(select(table("sqlite_master", column("name"))))
_REVISION = Prepared(select(func.max(table("alembic_version", column("version_num")).c[0])))


class StoreError(YggError, ReplicaError):
    """The database could not be read or written."""


class Damaged(StoreError):
    """The file is not what ygg wrote."""


class Unwritable(StoreError):
    """The disk is full, or refuses for another reason."""


_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_KINDS: dict[int, type[StoreError]] = {
    **dict.fromkeys(_DAMAGE_CODES, Damaged),
    **dict.fromkeys(
        (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN), Unwritable
    ),
}


def _advice(code: int) -> str:
    if code == sqlite3.SQLITE_FULL:
        return "The disk is full; free some space and try again"
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return "Another process has held it for too long; try again, or run `ygg restart`"
    if code in _DAMAGE_CODES:
        return "It is damaged and was left as it is. Run `ygg repair`"
    return "Check that its folder can be written and that the disk has space"


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # SQLAlchemy's own message would quote the statement's parameters, which hold memory text.
        cause: object = getattr(error, "orig", error)
        if not isinstance(cause, sqlite3.Error):
            raise
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if str(cause).startswith("Could not decode to UTF-8"):  # The rest quotes the text.
            cause, code = "a text is not valid UTF-8", sqlite3.SQLITE_CORRUPT
        kind = _KINDS.get(code, StoreError)
        raise kind(f"the database {path} failed: {cause}. {_advice(code)}") from None


def connect(
    path: Path, verify: Callable[[], None], *, writes: bool, read_only_folder: bool = False
) -> Db:
    """`verify` runs when the connection has opened the file, and has not yet touched its log."""
    connection = sqlite3.connect(
        _uri(path, read_only_folder),
        uri=True,
        timeout=BUSY_TIMEOUT_S,
        isolation_level=None,
        check_same_thread=False,
        factory=Db,
    )
    try:
        verify()
        _configure(connection, writes=writes)
    except (sqlite3.Error, StoreError):
        connection.close()
        raise
    return connection


def has_wal_reset_bug(version: tuple[int, int, int] = sqlite3.sqlite_version_info) -> bool:
    """See https://sqlite.org/wal.html#walresetbug. It was also fixed on two older branches."""
    first_fixed = {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))
    return version < first_fixed


def log_is_long(path: Path) -> bool:
    try:
        return os.stat(f"{path}-wal").st_size > _LOG_LIMIT_BYTES
    except OSError:
        return False


def checkpoint(reader: Db) -> tuple[int, int]:
    """Copy the log into the database. Returns how many pages it has, and how many are copied.

    Call while holding the write lock. With the WAL-reset bug, a checkpoint that starts while
    another connection commits can lose that commit, so SQLite's automatic ones are off.
    """
    # A connection that has not read since the log was created would copy nothing.
    reader.execute("PRAGMA schema_version").fetchall()
    is_busy, logged, copied = reader.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return (1, 0) if is_busy else (logged, copied)


def _uri(path: Path, read_only_folder: bool) -> str:
    if not read_only_folder:
        return f"{file_uri(path)}?mode=rw"
    if not wal.path_of(path).exists() or wal.is_foreign(path):
        # With no log there is no writer, and SQLite could not create the log's index here.
        return f"{file_uri(path)}?mode=ro&immutable=1"
    if not Path(f"{path}-shm").exists():
        return f"{file_uri(path)}?mode=ro" + ("" if wal.last_commit(path) else "&immutable=1")
    # Unless a writer keeps the index, SQLite then builds one in memory, which needs no disk.
    return f"{file_uri(path)}?mode=ro&readonly_shm=1"


def _configure(connection: sqlite3.Connection, *, writes: bool) -> None:
    connection.executescript(
        f"""
        PRAGMA cache_size = -{_WRITER_CACHE_KIB if writes else _READER_CACHE_KIB};
        PRAGMA synchronous = FULL;
        PRAGMA fullfsync = ON;
        PRAGMA secure_delete = ON;
        PRAGMA wal_autocheckpoint = 0;
        PRAGMA journal_size_limit = {_LOG_LIMIT_BYTES};
        """
    )
    deadline = time.monotonic() + BUSY_TIMEOUT_S
    while writes:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA busy_timeout = 0")
            return
        except sqlite3.OperationalError as error:
            # Changing the mode ignores the busy timeout when two processes create the file at once.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def create_file(path: Path) -> None:
    """Create it as a private file. SQLite would make it readable by all."""
    try:
        # Never opens a file that exists: closing it would drop this process's SQLite locks.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise StoreError(f"the database cannot be created: {explain(error)}") from None


def read_header(path: Path) -> None:
    """Read through SQLite: closing a handle of our own would drop this process's locks."""
    with closing(sqlite3.connect(f"{file_uri(path)}?immutable=1", uri=True)) as connection:
        try:
            connection.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            # Without locks, a checkpoint under way can look like any other damage.
            if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
                raise


def has_tables(db: Db) -> bool:
    return bool(_NAMES.rows(db))


def needs_upgrade(db: Db, path: Path) -> bool:
    """Refuses a database that is newer than this program, or not ygg's."""
    names = _NAMES.column(db)
    if not names:
        return True
    if not {"alembic_version", "changes"} <= set(names):
        raise StoreError(f"{path} is another program's database. To read it, use `ygg import`")
    revision = _REVISION.value(db)
    if revision not in ygg_migrations.REVISIONS:
        raise StoreError(
            f"{path} was written by a newer ygg (schema {revision}; this one knows "
            f"{ygg_migrations.HEAD}). It was left as it is. Update ygg"
        )
    return bool(revision != ygg_migrations.HEAD)
