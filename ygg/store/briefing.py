"""Reading the front of a project. Each query walks one index from its newest end, and stops."""

from dataclasses import replace

from sqlalchemy import ColumnElement, exists, func, literal, select

from ygg.domain.memory import Memory
from ygg.store.memories import Filter, conditions, from_row
from ygg.store.sql import Db
from ygg.store.tables import memories, relations
from ygg_sync.spaces import LOCAL_PREFIX

_solver = memories.alias("solver")
_SOLVED = exists().where(
    relations.c.to_key == memories.c.key,
    relations.c.type == "SOLVES",
    exists().where(_solver.c.key == relations.c.from_key),
)
_OPEN = (memories.c.type != "follow_up") | ~_SOLVED


def _wanted(where: Filter, local: bool) -> list[ColumnElement[bool]]:
    shared_only = [] if local else [~memories.c.key.startswith(LOCAL_PREFIX, autoescape=True)]
    return [*conditions(where), _OPEN, *shared_only]


def newest(db: Db, where: Filter, limit: int, *, local: bool = True) -> list[Memory]:
    """Without follow-ups that were solved."""
    found: list[Memory] = []
    # Given several names at once, SQLite cannot walk the project's index in order.
    for project in where.projects or ():
        query = select(memories).where(*_wanted(replace(where, projects=[project]), local))
        query = query.order_by(memories.c.created_at.desc(), memories.c.row.desc()).limit(limit)
        found += map(from_row, db.execute(query))
    return sorted(found, key=lambda memory: (memory.created_at, memory.row), reverse=True)[:limit]


def count_up_to(db: Db, where: Filter, limit: int, *, local: bool = True) -> int:
    some = select(literal(1)).select_from(memories).where(*_wanted(where, local)).limit(limit)
    return db.scalar(select(func.count()).select_from(some.subquery())) or 0
