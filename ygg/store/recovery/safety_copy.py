"""The copy of the store that is made before its schema changes.

It is the way back to the older release. It holds every text, so the first delete removes it.
"""

import errno
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from ygg.errors import explain
from ygg.store.sqlite.database import StoreError, Unwritable, create_file
from ygg.system.uris import file_uri
from ygg_sync import atomic

_SUFFIX = ".before-upgrade"
# By then the new release has proved itself, and going back would lose too much.
_KEPT_S = 14 * 86400


def path_of(database: Path) -> Path:
    return database.with_name(database.name + _SUFFIX)


def _unfinished(database: Path) -> Path:
    return database.with_name(f"{database.name}{_SUFFIX}.part")


def make(database: Path) -> None:
    """Call while holding the write lock, so that the copy is of what the upgrade starts from."""
    part = _unfinished(database)
    try:
        atomic.remove(part)
        # Without this, each hook would fill the disk for a moment, or for good if it is killed.
        if shutil.disk_usage(database.parent).free < database.stat().st_size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        create_file(part)
        with closing(sqlite3.connect(f"{file_uri(database)}?mode=ro", uri=True)) as source:
            source.execute("VACUUM INTO ?", (str(part),))
        _wipe_sealed(part)
        with part.open("r+b") as written:
            os.fsync(written.fileno())
        atomic.move(part, path_of(database))
    except (OSError, sqlite3.Error) as error:
        atomic.remove(part)
        cause = explain(error) if isinstance(error, OSError) else error
        raise Unwritable(
            f"{database} could not be copied before its upgrade ({cause}), and was left as it is. "
            "Free some space and try again"
        ) from None


def _wipe_sealed(copy: Path) -> None:
    """Release 0.2 kept sealed histories of deleted memories, which must not outlive its upgrade."""
    with closing(sqlite3.connect(copy)) as db:
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'departures'").fetchone():
            kept = db.execute("SELECT * FROM departures WHERE sealed IS NULL").fetchall()
            # All rows at once, since SQLite leaves bytes behind when it moves rows between pages.
            db.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; DELETE FROM departures"
            )
            db.executemany("INSERT INTO departures VALUES (?, ?, ?, ?)", kept)
            db.commit()


def remove(database: Path, *, is_erasing: bool) -> None:
    """At a delete, or once it is old."""
    for copy in (path_of(database), _unfinished(database)):
        try:
            if is_erasing or copy.stat().st_mtime < time.time() - _KEPT_S:
                atomic.remove(copy)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise StoreError(f"deleted text may remain in {copy}: {explain(error)}") from None
