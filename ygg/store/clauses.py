"""Parts of statements that are built with SQLAlchemy."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Select, TableClause, TextClause, bindparam, func, insert, select, text

from ygg.store.memories import Filter, conditions
from ygg.store.sql import Parameters, Prepared, listed


def inserter(table: TableClause, *columns: str, replace: bool = False) -> Prepared:
    """Rows give the named columns, or all, in the table's order."""
    names = columns or table.columns.keys()
    statement = insert(table).values({name: bindparam(name) for name in names}).inline()
    return Prepared(statement.prefix_with("OR REPLACE") if replace else statement)


def each(values: Iterable[object] | None = None) -> Select[Any]:
    """For IN: any number of values as one parameter, which `listed` makes if none are given."""
    parameter = bindparam("values") if values is None else listed(values)
    return select(func.json_each(parameter).table_valued("value").c.value)


def passing(where: Filter) -> TextClause:
    """For a statement that reads `memories`."""
    given = Parameters()
    return text(conditions(where, given)).bindparams(**given)
