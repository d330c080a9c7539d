"""Reading memories."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Select, bindparam, case, exists, func, select

from ygg.domain.memory import FILE, SHARED_PREFIX, Memory, project_key
from ygg.domain.spaces import Reach
from ygg.store.sql import Db, Prepared, each, listed
from ygg.store.tables import memories, tags
from ygg_sync.spaces import ID_DIGITS, LOCAL, LOCAL_PREFIX, SHARED

_BY_KEY = Prepared(select(memories).where(memories.c.key.in_(each())))
_BY_TEXT = Prepared(select(memories).where(memories.c.text_hash == bindparam("text_hash")))
_KEYS_BETWEEN = Prepared(
    select(memories.c.key)
    .where(memories.c.key.between(bindparam("first"), bindparam("last")))
    .limit(bindparam("limit"))
    .offset(bindparam("offset"))
)
_FLAGS = slice(13, 16)
SPACE = case(
    {SHARED_PREFIX: SHARED, LOCAL_PREFIX: LOCAL},
    value=func.substr(memories.c.key, 1, len(SHARED_PREFIX)),
    else_=func.substr(memories.c.key, -ID_DIGITS),
)


@dataclass(frozen=True)
class Filter:
    """None means any."""

    user_id: str | None = None
    namespaces: Sequence[str] | None = None
    projects: Sequence[str] | None = None
    except_projects: Sequence[str] = ()
    scope: str | None = None
    type: str | None = None
    tag: str | None = None
    source: str | None = None
    archived: bool | None = False
    pinned: bool | None = None
    conflict: bool | None = None
    spaces: Sequence[str] | None = None
    reach: Reach | None = None

    def frozen(self) -> "Filter":
        """With tuples for lists, so that it can be a cache's key."""
        parts: Any = (tuple(part) if type(part) is list else part for part in vars(self).values())
        return Filter(*parts)


def conditions(where: Filter) -> list[ColumnElement[bool]]:
    columns = memories.c
    found = [
        columns[name] == value
        for name in ("user_id", "scope", "type", "source", "archived", "pinned", "conflict")
        if (value := getattr(where, name)) is not None
    ]
    if where.namespaces is not None:
        found.append(columns.namespace.in_(where.namespaces))
    if where.projects is not None:
        found.append(columns.project_key.in_([project_key(name) for name in where.projects]))
    if where.except_projects:
        found.append(
            columns.project_key.not_in([project_key(name) for name in where.except_projects])
        )
    if where.tag is not None:
        found.append(exists().where(tags.c.row == columns.row, tags.c.tag == where.tag))
    if where.spaces is not None:
        found.append(SPACE.in_(where.spaces))
    if reach := where.reach:
        found.append(
            (SPACE.in_(reach.spaces) & columns.project_key.not_in(reach.except_projects))
            | (columns.project_key.in_(reach.projects) & SPACE.in_(reach.also_in))
        )
    return found


def from_row(row: Sequence[Any]) -> Memory:
    *plain, tag_list, extra, content, author = row
    plain[_FLAGS] = map(bool, plain[_FLAGS])
    decode = msgspec.json.decode
    return Memory(*plain, decode(tag_list), decode(extra), content, author)  # type: ignore[call-arg]


def get(db: Db, key: str) -> Memory | None:
    return get_many(db, [key]).get(key)


def get_many(db: Db, keys: Iterable[str]) -> dict[str, Memory]:
    return {memory.key: memory for memory in map(from_row, _BY_KEY.rows(db, listed(keys)))}


def keys_starting(db: Db, prefix: str, limit: int) -> list[str]:
    return [key for (key,) in _KEYS_BETWEEN.rows(db, prefix, prefix + "~", limit, 0)]


def with_text_hash(db: Db, text_hash: int) -> list[Memory]:
    """Oldest first. The hash is short, so compare the texts too."""
    found = map(from_row, _BY_TEXT.rows(db, text_hash))
    return sorted(found, key=lambda memory: (memory.created_at, memory.key))


def by_age(
    db: Db, where: Filter, limit: int | None, *, offset: int = 0, oldest_first: bool = False
) -> list[Memory]:
    order = [memories.c.created_at, memories.c.row]
    query = select(memories).where(*conditions(where)).limit(limit).offset(offset or None)
    query = query.order_by(*(column if oldest_first else column.desc() for column in order))
    return [from_row(row) for row in db.execute(query)]


def keys(db: Db, where: Filter) -> list[str]:
    return list(db.scalars(select(memories.c.key).where(*conditions(where))))


def created_at_times(db: Db, times: Container[float]) -> dict[str, str]:
    """The keys of those created at one of these very times, each with its project."""
    rows = db.execute(select(memories.c.key, memories.c.project, memories.c.created_at))
    return {key: project for key, project, created_at in rows if created_at in times}


def created_between(db: Db, where: Filter, start: float, end: float) -> list[str]:
    """Their keys, oldest first."""
    query = select(memories.c.key).where(memories.c.created_at.between(start, end))
    return list(db.scalars(query.where(*conditions(where)).order_by(memories.c.created_at)))


def anchors(db: Db) -> set[str]:
    """Every path and glob that a memory is about."""
    query = select(memories.c.extra).where(func.instr(memories.c.extra, FILE) > 0)
    names = (name for extra in db.scalars(query) for name in msgspec.json.decode(extra))
    return {name.removeprefix(FILE) for name in names if name.startswith(FILE)}


def _counting(where: Filter) -> Select[Any]:
    return select(func.count()).select_from(memories).where(*conditions(where))


def count(db: Db, where: Filter) -> int:
    return db.scalar(_counting(where)) or 0


def count_by(db: Db, where: Filter, column: str) -> dict[str, int]:
    """Largest first. Spellings of one project count together."""
    group = memories.c.project_key if column == "project" else memories.c[column]
    query = _counting(where).add_columns(func.min(memories.c[column])).group_by(group)
    rows = sorted(db.execute(query), key=lambda row: (-row[0], row[1]))
    return {name: total for total, name in rows}


def count_by_space(db: Db, where: Filter) -> dict[str, dict[str, int]]:
    """For each space, its projects and their counts."""
    query = _counting(where).add_columns(SPACE, func.min(memories.c.project))
    found: dict[str, dict[str, int]] = {}
    for total, space, project in db.execute(query.group_by(SPACE, memories.c.project_key)):
        found.setdefault(space, {})[project] = total
    return found
