"""How the store runs SQL: built with SQLAlchemy Core, compiled once, and run on the driver.

SQLAlchemy's own execution would double a write's CPU time. Only what Core cannot say is written
as text: the commands and queries of FTS5, and PRAGMAs.
"""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import msgspec
from sqlalchemy import (
    ClauseElement,
    Integer,
    Select,
    TableClause,
    TableValuedAlias,
    bindparam,
    func,
    insert,
    select,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

LIMIT = bindparam("limit", type_=Integer) + 0
"""Given a bare parameter as its limit, recent SQLite compiles a statement again for each run."""

_BY_POSITION, _BY_NAME = sqlite.dialect(), sqlite.dialect(paramstyle="named")


class Db(sqlite3.Connection):
    """What code outside the store passes back to it, without running SQL on it."""

    kept: dict[object, Any]
    """What was worked out from the directory in this snapshot."""
    on_damage: Callable[[list[int]], object]
    """Gets the positions of damaged changes, and says whether it has mended those rows."""


class _Compiler(SQLiteCompiler):
    def visit_bindparam(self, bindparam: Any, *args: Any, **options: Any) -> Any:
        """Constants become part of the text, so SQLite can see that a partial index applies."""
        options["literal_binds"] = not bindparam.required
        return super().visit_bindparam(bindparam, *args, **options)  # type: ignore[no-untyped-call]

    def get_from_hint_text(self, table: object, text: str | None) -> str | None:
        """Makes `with_hint` work, for NOT INDEXED."""
        return text


class Prepared:
    """Takes a value for each `bindparam`: in the order in which they stand, or else by name."""

    def __init__(self, statement: str | ClauseElement) -> None:
        self._statement = statement

    @cached_property
    def _by_position(self) -> str:
        statement = self._statement
        return statement if isinstance(statement, str) else str(_Compiler(_BY_POSITION, statement))

    @cached_property
    def _by_name(self) -> str:
        statement = self._statement
        return statement if isinstance(statement, str) else str(_Compiler(_BY_NAME, statement))

    def run(self, db: Db, /, *values: object, **named: object) -> sqlite3.Cursor:
        if named:
            return db.execute(self._by_name, named)
        return db.execute(self._by_position, values)

    def rows(self, db: Db, /, *values: object, **named: object) -> list[Any]:
        return self.run(db, *values, **named).fetchall()

    def column(self, db: Db, /, *values: object, **named: object) -> list[Any]:
        return [row[0] for row in self.run(db, *values, **named)]

    def value(self, db: Db, /, *values: object, **named: object) -> Any:
        """Of the first row, or None."""
        rows = self.rows(db, *values, **named)
        return rows[0][0] if rows else None

    def run_each(self, db: Db, rows: Sequence[Sequence[Any]]) -> None:
        """The driver binds `int`, `float`, `str` and `bytearray` much faster than other types."""
        if rows:
            db.executemany(self._by_position, rows)


def inserter(table: TableClause, *columns: str, replace: bool = False) -> Prepared:
    """Rows give the named columns, or all, in the table's order."""
    names = columns or table.columns.keys()
    statement = insert(table).values({name: bindparam(name) for name in names}).inline()
    return Prepared(statement.prefix_with("OR REPLACE") if replace else statement)


def elements(name: str = "values") -> TableValuedAlias:
    """The keys and values of a parameter that holds JSON."""
    return func.json_each(bindparam(name)).table_valued("key", "value")


def each(name: str = "values") -> Select[Any]:
    """For IN: any number of values as one parameter, which `listed` makes."""
    return select(elements(name).c.value)


def listed(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()
