"""Reading memories, by key or through a filter."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import (
    ColumnElement,
    FromClause,
    Select,
    Text,
    and_,
    bindparam,
    case,
    exists,
    func,
    select,
    true,
    tuple_,
    union_all,
)

from ygg.domain.memory import EXACT_MARK, FILE, SHARED_PREFIX, Memory, Span, project_key
from ygg.domain.space_rules import Reach
from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, listed
from ygg.store.sqlite.tables import memories, tags
from ygg_sync.space_keys import ID_DIGITS, LOCAL, LOCAL_PREFIX, SHARED

Counted = Literal["project", "type", "scope", "source"]


def _space_of(key: ColumnElement[str]) -> ColumnElement[str]:
    """What `space_of` says of a memory's key. A test keeps the two alike."""
    return case(
        {SHARED_PREFIX: SHARED, LOCAL_PREFIX: LOCAL},
        value=func.substr(key, 1, len(SHARED_PREFIX)),
        else_=func.substr(key, -ID_DIGITS),
    )


def _stated_at(table: FromClause) -> ColumnElement[float]:
    return func.coalesce(func.nullif(table.c.restated_at, 0), table.c.created_at)


SPACE = _space_of(memories.c.key)
_successor = memories.alias("successor")
_SUCCEEDS = and_(
    _successor.c.subject != "",  # So that SQLite takes the index, which has only those.
    _successor.c.subject == memories.c.subject,
    # As expressions, so that SQLite does not walk the project's index instead.
    *(_successor.c[name].concat("") == memories.c[name] for name in ("project_key", "user_id")),
    _successor.c.namespace == memories.c.namespace,
    # Archiving the newest memory of a key deletes the key, so it brings back no older one.
    (_successor.c.archived == 0) | (func.substr(memories.c.subject, 1, 1) == EXACT_MARK),
    # A teammate's project of the same name is another project.
    (_space_of(_successor.c.key) == SPACE) | (_successor.c.author + memories.c.author == ""),
    tuple_(_stated_at(_successor), _successor.c.key) > tuple_(_stated_at(memories), memories.c.key),
)
NEWEST_FIRST = memories.c.created_at.desc(), memories.c.row.desc()

FLAG_COLUMNS, ENCODED_COLUMNS = slice(13, 16), slice(17, 20)
_TEXT_FIELDS = ("user_id", "scope", "type", "source")
_FLAG_FIELDS = ("archived", "pinned", "conflict")
_WRITING_FIELDS = ("since", "until", "by", "conversation")
# SQLite plans better when it sees how long a list is. Longer ones are one parameter of JSON.
_LONGEST_SPELT_OUT = 8
_KEPT_SHAPES = 64


class _Shape(NamedTuple):
    """All that the text of a statement depends on. Filters that differ in values share one."""

    flags: tuple[bool | None, ...]
    is_current: bool
    parameters: tuple[str, ...]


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
    types: Sequence[str] | None = None
    is_current: bool = False
    """Without those whose subject has a newer memory."""
    since: float | None = None
    until: float | None = None
    by: str | None = None
    conversation: str | None = None
    """These four are about the present text: when it was written, and by whom."""
    subjects: Sequence[Span] = ()

    @property
    def is_beyond_search_index(self) -> bool:
        """That index knows no times, writers or subjects."""
        is_about_writing = any(getattr(self, name) is not None for name in _WRITING_FIELDS)
        return is_about_writing or bool(self.subjects)

    @cached_property
    def bound(self) -> tuple[_Shape, dict[str, object]]:
        """Its shape, and the value of each parameter that `_conditions` makes for that."""
        values = {name: getattr(self, name) for name in (*_TEXT_FIELDS, *_WRITING_FIELDS, "tag")}
        for at, (first, end) in enumerate(self.subjects):
            values |= {f"subject__{at}": first, f"end_of_subject__{at}": end}
        lists = {
            "namespaces": self.namespaces,
            "projects": self.projects and list(map(project_key, self.projects)),
            "except_projects": list(map(project_key, self.except_projects)) or None,
            "spaces": self.spaces,
            "types": self.types,
        }
        if self.reach:
            lists |= {f"reach_{name}": items for name, items in self.reach._asdict().items()}
        for name, items in lists.items():
            # Older SQLite cuts a string in JSON at a NUL, so that name would no longer match.
            if items and (len(items) <= _LONGEST_SPELT_OUT or "\0" in "".join(items)):
                values |= {f"{name}__{at}": item for at, item in enumerate(items)}
            elif items is not None:
                values[name] = listed(items)
        given = {name: value for name, value in values.items() if value is not None}
        flags = tuple(getattr(self, name) for name in _FLAG_FIELDS)
        return _Shape(flags, self.is_current, tuple(given)), given


def _rows_in_span(parameter: str) -> Select[int]:
    own = memories.alias()
    first, end = bindparam(parameter, type_=Text), bindparam(f"end_of_{parameter}", type_=Text)
    return select(own.c.row).where(own.c.subject != "", own.c.subject >= first, own.c.subject < end)


def _conditions(shape: _Shape) -> ColumnElement[bool]:
    def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
        spelt_out = [one for one in shape.parameters if one.startswith(f"{name}__")]
        return column.in_([bindparam(one) for one in spelt_out] if spelt_out else each(name))

    given = {one.partition("__")[0] for one in shape.parameters}
    project: ColumnElement[str] = memories.c.project_key
    found = [memories.c[name] == bindparam(name) for name in _TEXT_FIELDS if name in given]
    if spans := [one for one in shape.parameters if one.startswith("subject__")]:
        found.append(memories.c.row.in_(union_all(*map(_rows_in_span, spans))))
        project = project.concat("")  # So that SQLite does not walk the project's index instead.
    flags = zip(_FLAG_FIELDS, shape.flags, strict=True)
    found += [memories.c[name] == flag for name, flag in flags if flag is not None]
    lists = {"namespaces": memories.c.namespace, "projects": project, "spaces": SPACE}
    lists["types"] = memories.c.type
    found += [among(column, name) for name, column in lists.items() if name in given]
    origin = func.iif(memories.c.origin == "", "person", memories.c.origin)
    writing = {
        "since": _stated_at(memories) >= bindparam("since"),
        "until": _stated_at(memories) < bindparam("until"),
        "by": func.instr(origin, bindparam("by")) == 1,
        "conversation": func.instr(memories.c.origin, bindparam("conversation")) > 0,
    }
    found += [condition for name, condition in writing.items() if name in given]
    if shape.is_current:
        found.append((memories.c.subject == "") | ~exists().where(_SUCCEEDS))
    if "except_projects" in given:
        found.append(~among(project, "except_projects"))
    if "tag" in given:
        own = tags.alias("own_tags")
        found.append(exists().where(own.c.row == memories.c.row, own.c.tag == bindparam("tag")))
    if "reach_spaces" in given:
        found.append(
            (among(SPACE, "reach_spaces") & ~among(project, "reach_except_projects"))
            | (among(project, "reach_projects") & among(SPACE, "reach_also_in"))
        )
    return and_(true(), *found)


class Filtered:
    """A query of `memories` that takes a filter. It is compiled once for each shape of filter."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        @lru_cache(_KEPT_SHAPES)
        def prepared(shape: _Shape, *, counts: bool) -> Prepared:
            passing = query.where(_conditions(shape))
            counting = select(func.count()).select_from(passing.subquery())
            return Prepared(counting if counts else passing)

        self._prepared = prepared

    def rows(self, db: Db, where: Filter, **named: object) -> list[Any]:
        shape, values = where.bound
        return self._prepared(shape, counts=False).rows(db, **values, **named)

    def count(self, db: Db, where: Filter, **named: object) -> int:
        shape, values = where.bound
        return int(self._prepared(shape, counts=True).value(db, **values, **named))


def _page(*order: ColumnElement[Any]) -> Filtered:
    return Filtered(select(memories).order_by(*order).limit(LIMIT).offset(bindparam("offset")))


# An expression, or SQLite would walk the project's index, and read the rows out of their order.
_PROJECT = memories.c.project_key.concat("")


def _counts(name: str, *groups: ColumnElement[Any]) -> Filtered:
    return Filtered(select(func.count(), func.min(memories.c[name]), *groups).group_by(*groups))


_BY_KEY = Prepared(select(memories).where(memories.c.key.in_(each())))
_BY_TEXT = Prepared(select(memories).where(memories.c.text_hash.in_(each())))
_KEYS_BETWEEN = Prepared(
    select(memories.c.key)
    .where(memories.c.key.between(bindparam("first"), bindparam("last")))
    .limit(LIMIT)
)
_TIMES = Prepared(select(*memories.c["key", "project", "created_at"]))
_WITH_FILES = Prepared(select(memories.c.extra).where(func.instr(memories.c.extra, FILE) > 0))
_PLACEMENTS = Prepared(select(memories.c.project_key, SPACE).distinct())
_LAST_ROW = Prepared(select(func.max(memories.c.row)))
_NEWEST, _OLDEST = _page(*NEWEST_FIRST), _page(memories.c.created_at, memories.c.row)
_KEYS = Filtered(select(memories.c.key))
_NEWEST_KEYS = Filtered(select(memories.c.key).order_by(*NEWEST_FIRST))
_CREATED_BETWEEN = Filtered(
    select(memories.c.key)
    .order_by(memories.c.created_at)
    .where(memories.c.created_at.between(bindparam("start"), bindparam("end")))
)
# Without the hint, SQLite would walk a large project's index to find these few rows.
AT_ROWS = (
    select(memories).with_hint(memories, "NOT INDEXED").where(memories.c.row.in_(each("rows")))
)
_AT_ROWS = Filtered(AT_ROWS)
_ANY = Filtered(select(memories.c.row).limit(1))
_SUCCESSOR = Prepared(
    select(_successor.c.key)
    .where(memories.c.key == bindparam("key"), _SUCCEEDS)
    .order_by(_stated_at(_successor).desc(), _successor.c.key.desc())
)
_PREDECESSORS = Prepared(
    select(memories)
    .where(_successor.c.key == bindparam("key"), _SUCCEEDS)
    .where(memories.c.subject != "", memories.c.archived == 0)
    .order_by(_stated_at(memories).desc())
)
_ROWS = Filtered(select(memories.c.row))
_COUNT_BY = {name: _counts(name, memories.c[name]) for name in ("type", "scope", "source")}
_COUNT_BY["project"] = _counts("project", _PROJECT)
_COUNT_BY_SPACE = _counts("project", SPACE, _PROJECT)


def from_row(row: Sequence[Any]) -> Memory:
    """A row of an earlier schema lacks the last columns, which have defaults."""
    values, decode = list(row), msgspec.json.decode
    values[FLAG_COLUMNS] = map(bool, values[FLAG_COLUMNS])
    change, tag_list, extra = values[ENCODED_COLUMNS]
    values[ENCODED_COLUMNS] = change, decode(tag_list), decode(extra)
    return Memory(*values)


def get(db: Db, key: str) -> Memory | None:
    return get_many(db, [key]).get(key)


def get_many(db: Db, keys: Iterable[str]) -> dict[str, Memory]:
    return {memory.key: memory for memory in map(from_row, _BY_KEY.rows(db, listed(keys)))}


def at_rows(db: Db, rows: Iterable[int], where: Filter) -> dict[int, Memory]:
    """Those that pass the filter."""
    return {row[0]: from_row(row) for row in _AT_ROWS.rows(db, where, rows=listed(rows))}


def successor(db: Db, memory: Memory) -> str | None:
    """The key of the newest memory of its subject, if that is another."""
    return next(iter(_SUCCESSOR.column(db, memory.key)), None) if memory.subject_key else None


def predecessors(db: Db, memory: Memory) -> list[Memory]:
    """The older live memories of its subject, newest first."""
    return list(map(from_row, _PREDECESSORS.rows(db, memory.key))) if memory.subject_key else []


def keys_starting(db: Db, prefix: str, limit: int) -> list[str]:
    return _KEYS_BETWEEN.column(db, prefix, prefix + "~", limit)


def with_text_hash(db: Db, *text_hashes: int) -> list[Memory]:
    """Oldest first. The hash is short, so compare the texts too."""
    found = map(from_row, _BY_TEXT.rows(db, listed(text_hashes)))
    return sorted(found, key=lambda memory: (memory.created_at, memory.key))


def by_age(
    db: Db, where: Filter, limit: int | None, *, offset: int = 0, oldest_first: bool = False
) -> list[Memory]:
    query, most = _OLDEST if oldest_first else _NEWEST, -1 if limit is None else limit
    return list(map(from_row, query.rows(db, where, limit=most, offset=offset)))


def keys(db: Db, where: Filter) -> list[str]:
    return [key for (key,) in _KEYS.rows(db, where)]


def newest_keys(db: Db, where: Filter) -> list[str]:
    return [key for (key,) in _NEWEST_KEYS.rows(db, where)]


def created_at_times(db: Db, times: Container[float]) -> dict[str, str]:
    """The keys of those created at one of these very times, each with its project."""
    return {key: project for key, project, created_at in _TIMES.rows(db) if created_at in times}


def created_between(db: Db, where: Filter, start: float, end: float) -> list[str]:
    """Their keys, oldest first."""
    return [key for (key,) in _CREATED_BETWEEN.rows(db, where, start=start, end=end)]


def anchors(db: Db) -> set[str]:
    """Every path and glob that a memory is about."""
    extras = map(msgspec.json.decode, _WITH_FILES.column(db))
    return {name.removeprefix(FILE) for extra in extras for name in extra if name.startswith(FILE)}


def exist(db: Db, where: Filter) -> bool:
    return bool(_ANY.rows(db, where))


def placements(db: Db) -> list[tuple[str, str]]:
    return _PLACEMENTS.rows(db)


def last_row(db: Db) -> int:
    return _LAST_ROW.value(db) or 0


def passing_rows(db: Db, where: Filter) -> list[int]:
    return [row for (row,) in _ROWS.rows(db, where)]


def count(db: Db, where: Filter) -> int:
    return _ROWS.count(db, where)


def count_by(db: Db, where: Filter, column: Counted) -> dict[str, int]:
    """Largest first. Spellings of one project count together."""
    rows = sorted(_COUNT_BY[column].rows(db, where), key=lambda row: (-row[0], row[1]))
    return {name: total for total, name, _ in rows}


def count_by_space(db: Db, where: Filter) -> dict[str, dict[str, int]]:
    """For each space, its projects and their counts."""
    found: dict[str, dict[str, int]] = {}
    for total, project, space, _ in _COUNT_BY_SPACE.rows(db, where):
        found.setdefault(space, {})[project] = total
    return found
