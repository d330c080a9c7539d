"""The query that only the vault needs."""

from collections.abc import Iterable

from sqlalchemy import select

from ygg.store.clauses import each
from ygg.store.sql import Db
from ygg.store.tables import relations


def linking_to(db: Db, keys: Iterable[str]) -> set[str]:
    """The memories with an edge to one of these, also if that one is deleted."""
    return set(db.scalars(select(relations.c.from_key).where(relations.c.to_key.in_(each(keys)))))
