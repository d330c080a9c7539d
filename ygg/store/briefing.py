"""Reading the front of a project. Each query walks one index from its newest end, and stops."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, literal, select
from sqlalchemy.dialects import sqlite

from ygg.domain.memory import FOLLOW_UP, PACKAGE, Memory
from ygg.store.memories import Filter, conditions, from_row
from ygg.store.sql import Db, driver
from ygg.store.tables import memories, relations
from ygg_sync.spaces import LOCAL_PREFIX

_solver = memories.alias("solver")
_SOLVED = exists().where(
    relations.c.to_key == memories.c.key,
    relations.c.type == "SOLVES",
    exists().where(_solver.c.key == relations.c.from_key),
)
_OPEN = (memories.c.type != FOLLOW_UP) | ~_SOLVED
_PACKAGE = func.json_extract(memories.c.extra, f'$."{PACKAGE}"')
_Compiled = tuple[str, tuple[object, ...]]


def newest(
    db: Db, where: Filter, limit: int, *, local: bool = True, package: str = ""
) -> list[Memory]:
    """Without follow-ups that were solved, and without the packages beside `package`."""
    found: list[Memory] = []
    # Given several names at once, SQLite cannot walk the project's index in order.
    each_project = [[name] for name in dict.fromkeys(where.projects or ())]
    for one in [None] if where.projects is None else each_project:
        query = _newest(replace(where, projects=one).frozen(), limit, local, package)
        found += map(from_row, driver(db).execute(*query))
    return sorted(found, key=lambda memory: (memory.created_at, memory.row), reverse=True)[:limit]


def count_up_to(db: Db, where: Filter, limit: int, *, local: bool = True, package: str = "") -> int:
    return int(driver(db).execute(*_count(where.frozen(), limit, local, package)).fetchone()[0])


@lru_cache(maxsize=512)
def _newest(where: Filter, limit: int, local: bool, package: str) -> _Compiled:
    """Kept, since building a query takes longer than running it."""
    query = select(memories).where(*_wanted(where, local, package)).limit(limit)
    return _compiled(query.order_by(memories.c.created_at.desc(), memories.c.row.desc()))


@lru_cache(maxsize=128)
def _count(where: Filter, limit: int, local: bool, package: str) -> _Compiled:
    some = select(literal(1)).select_from(memories).where(*_wanted(where, local, package))
    return _compiled(select(func.count()).select_from(some.limit(limit).subquery()))


def _compiled(query: Select[Any]) -> _Compiled:
    done = query.compile(dialect=sqlite.dialect(), compile_kwargs={"render_postcompile": True})
    return str(done), tuple(done.params[name] for name in done.positiontup or ())


def _wanted(where: Filter, local: bool, package: str) -> list[ColumnElement[bool]]:
    wanted = [*conditions(where), _OPEN]
    if not local:
        wanted.append(~memories.c.key.startswith(LOCAL_PREFIX, autoescape=True))
    if package:
        own, other = literal(f"{package}/"), _PACKAGE.concat("/")
        is_nested = (func.instr(own, other) == 1) | (func.instr(other, own) == 1)
        wanted.append(_PACKAGE.is_(None) | is_nested)
    return wanted
