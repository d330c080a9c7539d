"""Embeddings. All are of one model, and each goes when its memory's text does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, exists, func, insert, select, true

from ygg.store import state
from ygg.store.clauses import each, passing
from ygg.store.memories import Filter
from ygg.store.sql import Db, Prepared, listed
from ygg.store.tables import changes, memories, vectors

_TOPIC = "vectors"
_ROWS_PER_READ = 4096

_belongs = (memories.c.row == vectors.c.row) & (memories.c.text_hash == vectors.c.text_hash)
_outdated = delete(vectors).where(~exists().where(_belongs))
_DROP_OUTDATED = Prepared(_outdated.where(vectors.c.row.in_(each())))
_OF_ROWS = Prepared(select(vectors.c.row, vectors.c.vector).where(vectors.c.row.in_(each())))
_PUT = Prepared(
    insert(vectors)
    .prefix_with("OR IGNORE")
    .from_select(
        ["row", "text_hash", "vector"],
        select(memories.c.row, memories.c.text_hash, bindparam("vector")).where(
            memories.c.text_hash == bindparam("text_hash")
        ),
    )
)


class VectorSet(msgspec.Struct, frozen=True):
    """Which model vectors are of: its name, and its vector for a fixed sentence."""

    name: str
    probe: bytes


class Wanted(NamedTuple):
    """A memory that has no vector, found through one of its changes."""

    position: int
    key: str
    text_hash: int
    content: str
    line: bytes


def space(db: Db) -> VectorSet | None:
    return msgspec.convert(state.get(db, _TOPIC, "space"), VectorSet | None)


def start_space(db: Db, new: VectorSet) -> None:
    db.execute(delete(vectors))
    state.put(db, _TOPIC, "space", new)


def put(db: Db, by_text_hash: Mapping[int, bytes]) -> None:
    """Store each vector for every memory that has its text now."""
    _PUT.run_each(db, [(vector, text_hash) for text_hash, vector in by_text_hash.items()])


def drop_outdated(db: Db, rows: Iterable[int] | None = None) -> None:
    if rows is None:
        db.execute(_outdated)
    else:
        _DROP_OUTDATED.run(db, listed(rows))


def count(db: Db) -> int:
    return db.scalar(select(func.count()).select_from(vectors)) or 0


def count_missing(db: Db, among: Filter) -> int:
    query = select(func.count()).select_from(memories).where(~exists().where(_belongs))
    return db.scalar(query.where(passing(among))) or 0


def last_change(db: Db) -> int:
    return db.scalar(select(func.max(changes.c.position))) or 0


def wanted(
    db: Db, after: int, limit: int, characters: int, among: Filter | None = None
) -> list[Wanted]:
    """In the order of the changes stored after position `after`."""
    start = func.substr(memories.c.content, 1, characters)
    query = (
        select(changes.c.position, memories.c.key, memories.c.text_hash, start, changes.c.line)
        .join_from(changes, memories, memories.c.key == changes.c.key)
        .where(changes.c.position > after, ~exists().where(_belongs))
        .where(passing(among) if among else true())
        .order_by(changes.c.position)
        .limit(limit)
    )
    return [Wanted(*row) for row in db.execute(query)]


def of_rows(db: Db, rows: Iterable[int]) -> dict[int, bytes]:
    return dict(_OF_ROWS.rows(db, listed(rows)))


def of_texts(db: Db, text_hashes: Iterable[int], within: str) -> dict[int, bytes | None]:
    """None for a text that has no vector yet. Other spaces count as absent."""
    query = (
        select(memories.c.text_hash, vectors.c.vector)
        .outerjoin_from(memories, vectors, _belongs)
        .where(memories.c.text_hash.in_(each(text_hashes)))
        .where(passing(Filter(archived=None, spaces=[within])))
    )
    return dict(db.execute(query).all())


def after(db: Db, position: int) -> Iterator[Sequence[Any]]:
    """Batches of (position, row, vector), in the order stored."""
    query = select(vectors.c.position, vectors.c.row, vectors.c.vector)
    query = query.where(vectors.c.position > position).order_by(vectors.c.position)
    return db.execute(query).partitions(_ROWS_PER_READ)


def positions(db: Db) -> list[int]:
    found = db.scalar(select(func.json_group_array(vectors.c.position)))
    return msgspec.json.decode(found or "[]", type=list[int])


def rows_passing(db: Db, where: Filter) -> list[int]:
    found = db.scalar(select(func.json_group_array(memories.c.row)).where(passing(where)))
    return msgspec.json.decode(found or "[]", type=list[int])
