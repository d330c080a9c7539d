"""Reading another program's SQLite database without changing it or the files beside it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ygg.errors import YggError
from ygg.system.uris import file_uri

MAGIC = b"SQLite format 3\x00"
_LOGS = ("-wal", "-journal")
_COPY_ATTEMPTS = 5


class Unreadable(YggError):
    """The database is damaged or busy. The rows that came before are sound."""


class Foreign:
    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        # `trusted_schema` stays on: without it SQLite 3.40 refuses an index on `json_extract`, as
        # Kilo has. It guards a program's own SQL functions, and this connection has none.
        self._connection = connection
        self.tables = {name for (name,) in connection.execute(_TABLES)}

    def columns(self, table: str) -> set[str]:
        query = "SELECT name FROM pragma_table_info(?)"
        return {name for (name,) in self._connection.execute(query, (table,))}

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        """None if this version of the program had no such table. Vectors are left unread."""
        if table in self.tables:
            wanted = [name for name in self.columns(table) if not name.startswith("embedding")]
            names = ", ".join(_quoted(name) for name in wanted)
            for row in self._connection.execute(f"SELECT {names} FROM {_quoted(table)}"):
                yield dict(zip(wanted, row, strict=True))

    def opencode_sessions(self) -> list[tuple[str, str, str, str, str, int, int]]:
        """Each one's id, directory, parent, title and undo, its parts' count and latest time."""
        return self._connection.execute(_OPENCODE_SESSIONS).fetchall()

    def opencode_parts(
        self, session: str, offset: int, limit: int
    ) -> list[tuple[str, str, str, int]]:
        """In order: the id and JSON of each part's message, its own JSON, and its time."""
        return self._connection.execute(_OPENCODE_PARTS, (session, limit, offset)).fetchall()


_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"
_OPENCODE_SESSIONS = """
    SELECT session.id, session.directory, session.parent_id, session.title, session.revert,
        count(*), max(part.time_updated)
    FROM session JOIN part ON part.session_id = session.id GROUP BY session.id
"""
_OPENCODE_PARTS = """
    SELECT message.id, message.data, part.data, part.time_created
    FROM part JOIN message ON message.id = part.message_id
    WHERE part.id IN (
        SELECT part.id FROM part JOIN message ON message.id = part.message_id
        WHERE part.session_id = ? ORDER BY message.time_created, message.id, part.id
        LIMIT ? OFFSET ?
    )
    ORDER BY message.time_created, message.id, part.id
"""


@contextmanager
def opened(path: Path, *, beside_owner: bool = False) -> Iterator[Foreign]:
    """Recent rows may be only in the log, and SQLite writes to read one: so it reads a copy.

    `beside_owner` joins a program that has the database open as one more reader instead. That
    suits short looks at a database too large to copy each time.
    """
    path = path.resolve()
    try:
        with ExitStack() as stack:
            if beside_owner and all(Path(f"{path}{end}").exists() for end in ("-wal", "-shm")):
                uri = f"{file_uri(path)}?mode=ro"
            elif _logs(path):
                uri = file_uri(_copy(path, Path(stack.enter_context(TemporaryDirectory()))))
            else:
                uri = f"{file_uri(path)}?immutable=1"
            yield Foreign(stack.enter_context(closing(sqlite3.connect(uri, uri=True))))
    except sqlite3.Error as error:
        raise Unreadable(f"the database cannot be read: {error}") from None


def _logs(path: Path) -> list[str]:
    return [end for end in _LOGS if os.path.exists(f"{path}{end}")]


def _copy(path: Path, folder: Path) -> Path:
    """A log that only grows meanwhile is fine. A checkpoint changes the database itself."""
    for attempt in range(_COPY_ATTEMPTS):
        copy, before = folder / str(attempt), path.stat()
        try:
            for end in ("", *_logs(path)):
                shutil.copyfile(f"{path}{end}", f"{copy}{end}")
        except FileNotFoundError:
            continue
        after = path.stat()
        if (before.st_mtime_ns, before.st_size) == (after.st_mtime_ns, after.st_size):
            return copy
    raise Unreadable("the database keeps changing. Stop the program that writes it, and try again")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
