"""Which tags are in use."""

from sqlalchemy import func, select

from ygg.store.clauses import passing
from ygg.store.memories import Filter
from ygg.store.sql import Db
from ygg.store.tables import memories, tags


def most_used(db: Db, where: Filter, limit: int) -> dict[str, int]:
    uses = func.count()
    query = (
        select(tags.c.tag, uses)
        .join_from(tags, memories, tags.c.row == memories.c.row)
        .where(passing(where))
        .group_by(tags.c.tag)
        .order_by(uses.desc(), tags.c.tag)
        .limit(limit)
    )
    return dict(db.execute(query).all())
