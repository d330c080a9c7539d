"""Embeddings. All are of one model, and each goes when its memory's text does."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, exists, func, insert, select

from ygg.store.projections.memories import Filter, Filtered
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, listed
from ygg.store.sqlite.tables import changes, memories, vectors

_TOPIC = "vectors"
_ROWS_PER_READ = 4096

_belongs = (memories.c.row == vectors.c.row) & (memories.c.text_hash == vectors.c.text_hash)
_lacks_vector = ~exists().where(_belongs)
_outdated = delete(vectors).where(~exists().where(_belongs))
_DROP_ALL, _DROP_ALL_OUTDATED = Prepared(delete(vectors)), Prepared(_outdated)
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
_COUNT = Prepared(select(func.count()).select_from(vectors))
_MISSING = Filtered(select(memories.c.row).where(_lacks_vector))
_start = func.substr(memories.c.content, 1, bindparam("characters"))
_WANTED = Filtered(
    select(changes.c.position, memories.c.key, memories.c.text_hash, _start, changes.c.line)
    .join_from(changes, memories, memories.c.key == changes.c.key)
    .order_by(changes.c.position)
    .limit(LIMIT)
    .where(changes.c.position > bindparam("after"), _lacks_vector)
)
_OF_TEXTS = Filtered(
    select(memories.c.text_hash, vectors.c.vector)
    .outerjoin_from(memories, vectors, _belongs)
    .where(memories.c.text_hash.in_(each("hashes")))
)
_AFTER = Prepared(
    select(*vectors.c["position", "row", "vector"])
    .where(vectors.c.position > bindparam("after"))
    .order_by(vectors.c.position)
)
_POSITIONS = Prepared(select(func.json_group_array(vectors.c.position)))
_ROWS_PASSING = Filtered(select(func.json_group_array(memories.c.row)))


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
    _DROP_ALL.run(db)
    state.put(db, _TOPIC, "space", new)


def put(db: Db, by_text_hash: Mapping[int, bytes]) -> None:
    """Store each vector for every memory that has its text now."""
    _PUT.run_each(db, [(vector, text_hash) for text_hash, vector in by_text_hash.items()])


def drop_outdated(db: Db, rows: Iterable[int] | None = None) -> None:
    if rows is None:
        _DROP_ALL_OUTDATED.run(db)
    else:
        _DROP_OUTDATED.run(db, listed(rows))


def count(db: Db) -> int:
    return int(_COUNT.value(db))


def count_missing(db: Db, among: Filter) -> int:
    return _MISSING.count(db, among)


def wanted(
    db: Db, after: int, limit: int, characters: int, among: Filter | None = None
) -> list[Wanted]:
    """In the order of the changes stored after position `after`."""
    where = among or Filter(archived=None)
    rows = _WANTED.rows(db, where, after=after, limit=limit, characters=characters)
    return [Wanted(*row) for row in rows]


def of_rows(db: Db, rows: Iterable[int]) -> dict[int, bytes]:
    return dict(_OF_ROWS.rows(db, listed(rows)))


def of_texts(db: Db, text_hashes: Iterable[int], within: str) -> dict[int, bytes | None]:
    """None for a text that has no vector yet. Other spaces count as absent."""
    where = Filter(archived=None, spaces=[within])
    return dict(_OF_TEXTS.rows(db, where, hashes=listed(text_hashes)))


def after(db: Db, position: int) -> Iterator[Sequence[Any]]:
    """Batches of (position, row, vector), in the order stored."""
    rows = _AFTER.run(db, position)
    while batch := rows.fetchmany(_ROWS_PER_READ):
        yield batch


def positions(db: Db) -> list[int]:
    return msgspec.json.decode(_POSITIONS.value(db), type=list[int])


def rows_passing(db: Db, where: Filter) -> list[int]:
    return msgspec.json.decode(_ROWS_PASSING.rows(db, where)[0][0], type=list[int])
