"""Reading the edges between memories."""

from collections.abc import Iterable

from sqlalchemy import or_, select

from ygg.domain.memory import Edge, Memory
from ygg.store import memories
from ygg.store.clauses import each
from ygg.store.sql import Db
from ygg.store.tables import relations


def naming(db: Db, keys: Iterable[str]) -> list[Edge]:
    """Edges from or to these keys, oldest first, even where one end is deleted."""
    wanted, columns = list(keys), relations.c
    query = (
        select(columns.from_key, columns.to_key, columns.type, columns.created_at)
        .where(or_(columns.from_key.in_(each(wanted)), columns.to_key.in_(each(wanted))))
        .order_by(columns.created_at, columns.from_key, columns.to_key, columns.type)
    )
    return [Edge(*row) for row in db.execute(query)]


def touching(db: Db, keys: Iterable[str]) -> tuple[list[Edge], dict[str, Memory]]:
    """Edges from or to these memories whose both ends exist, oldest first, and those ends."""
    edges = naming(db, keys)
    ends = memories.get_many(db, {key for edge in edges for key in (edge.from_key, edge.to_key)})
    return [edge for edge in edges if edge.from_key in ends and edge.to_key in ends], ends
