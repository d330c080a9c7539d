"""Statements for the hot paths: built with SQLAlchemy, compiled once, bound by position."""

import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import msgspec
from sqlalchemy import (
    ClauseElement,
    Connection,
    Select,
    TableClause,
    bindparam,
    func,
    insert,
    select,
)
from sqlalchemy.dialects import sqlite

Db = Connection
"""What code outside the store passes back to it, without running SQL on it."""

_DIALECT = sqlite.dialect()


def driver(db: Db) -> sqlite3.Connection:
    """The raw connection, for hot paths: SQLAlchemy's results double a write's CPU time."""
    return cast(sqlite3.Connection, db.connection.dbapi_connection)


class Prepared:
    """Takes its parameters in the order in which they stand in the statement."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement

    @cached_property
    def _sql(self) -> str:
        return str(self._statement.compile(dialect=_DIALECT))

    def rows(self, db: Db, *parameters: object) -> Sequence[Any]:
        return driver(db).execute(self._sql, parameters).fetchall()

    def run(self, db: Db, *parameters: object) -> None:
        driver(db).execute(self._sql, parameters)

    def run_each(self, db: Db, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            driver(db).executemany(self._sql, rows)


def inserter(table: TableClause, *columns: str, replace: bool = False) -> Prepared:
    """Rows give the named columns, or all, in the table's order."""
    names = columns or table.columns.keys()
    statement = insert(table).values({name: bindparam(name) for name in names}).inline()
    return Prepared(statement.prefix_with("OR REPLACE") if replace else statement)


def each(values: Iterable[object] | None = None) -> Select[Any]:
    """For IN: any number of values as one parameter, which `listed` makes if none are given."""
    parameter = bindparam("values") if values is None else listed(values)
    return select(func.json_each(parameter).table_valued("value").c.value)


def listed(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()
