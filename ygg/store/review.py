"""The queries that only review needs."""

from sqlalchemy import func, select

from ygg.domain.memory import Memory
from ygg.store.clauses import passing
from ygg.store.memories import Filter, from_row
from ygg.store.sql import Db
from ygg.store.tables import memories, relations


def starts_of(db: Db, *relation_types: str) -> list[str]:
    """The keys from which edges of these types start."""
    query = select(relations.c.from_key).where(relations.c.type.in_(relation_types))
    return list(db.scalars(query.distinct()))


def text_moved_on(db: Db, where: Filter, name: str) -> list[Memory]:
    """The memories whose text has changed since the change named in this metadata field."""
    noted = func.json_extract(memories.c.extra, f"$.{name}")
    moved_on = noted != func.lower(func.hex(memories.c.text_change))
    query = select(memories).where(passing(where), moved_on).order_by(memories.c.created_at)
    return [from_row(row) for row in db.execute(query)]


def same_text_across_projects(db: Db, where: Filter) -> list[int]:
    """The text hashes that occur in more than one project."""
    query = select(memories.c.text_hash).where(passing(where)).group_by(memories.c.text_hash)
    return list(db.scalars(query.having(func.count(memories.c.project_key.distinct()) > 1)))
