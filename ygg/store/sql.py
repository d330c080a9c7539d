"""Running statements on the driver, for the hot paths.

A statement that the prompt or tool hook runs is written as text. SQLAlchemy, which builds the
others, takes longer to import than all the rest of a hook that has no daemon.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import msgspec

if TYPE_CHECKING:
    from sqlalchemy import ClauseElement, Connection

    Db = Connection
    """What code outside the store passes back to it, without running SQL on it."""
else:
    Db = Any

ON_DAMAGE = "on_damage"
"""Names a function in `Db.info`. It gets positions, and says whether it has mended those rows."""
KEPT = "kept"
"""Names a dictionary in `Db.info`, of what was worked out from the directory in this snapshot."""
EACH = "(SELECT value FROM json_each(?))"
"""For IN: any number of values as one parameter, which `listed` makes."""


def driver(db: Db | sqlite3.Connection) -> sqlite3.Connection:
    """The raw connection: SQLAlchemy's results double a write's CPU time."""
    if isinstance(db, sqlite3.Connection):
        return db
    return cast(sqlite3.Connection, db.connection.dbapi_connection)


class Prepared:
    """Takes its parameters in the order in which they stand in the statement."""

    def __init__(self, statement: "str | ClauseElement") -> None:
        self._statement = statement

    @cached_property
    def _sql(self) -> str:
        if isinstance(self._statement, str):
            return self._statement
        from sqlalchemy.dialects import sqlite

        return str(self._statement.compile(dialect=sqlite.dialect()))

    def rows(self, db: Db, *parameters: object) -> Sequence[Any]:
        return driver(db).execute(self._sql, parameters).fetchall()

    def run(self, db: Db, *parameters: object) -> None:
        driver(db).execute(self._sql, parameters)

    def run_each(self, db: Db, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            driver(db).executemany(self._sql, rows)


class Parameters(dict[str, object]):
    """The values of a statement that is put together as text. No value is ever part of the text."""

    def one(self, value: object) -> str:
        """The name that stands for it."""
        self[name := f"given_{len(self)}"] = value
        return f":{name}"

    def several(self, values: Iterable[object]) -> str:
        """For IN. SQLite plans better for these than for `EACH`, whose length it cannot see."""
        return f"({', '.join(map(self.one, values))})"

    def rows(self, db: Db, statement: str) -> list[Any]:
        return driver(db).execute(statement, self).fetchall()


def listed(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()
