"""Questions about many memories: a project's newest, their edges and tags, and those of review."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import msgspec
from sqlalchemy import ColumnElement, Text, bindparam, exists, func, or_, select

from ygg.domain.memory import FOLLOW_UP, PACKAGE, Edge, Memory
from ygg.store.projections.memories import NEWEST_FIRST, SPACE, Filter, Filtered, from_row, get_many
from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, elements, listed
from ygg.store.sqlite.tables import memories, relations, tags
from ygg_sync.space_keys import LOCAL

# A project's newest memories


def _is_current() -> ColumnElement[bool]:
    """Not a solved follow-up, not of a package beside `package`, and local only if `local`."""
    solver = memories.alias("solver")
    is_solved = exists().where(
        relations.c.to_key == memories.c.key,
        relations.c.type == "SOLVES",
        exists().where(solver.c.key == relations.c.from_key),
    )
    # The same rule as `holds_at` has for one memory. A test keeps the two alike.
    ours = bindparam("package", type_=Text)
    its = func.json_extract(memories.c.extra, f'$."{PACKAGE}"', type_=Text)
    nested = func.instr(ours + "/", its + "/") == 1, func.instr(its + "/", ours + "/") == 1
    return (
        or_(memories.c.type != FOLLOW_UP, ~is_solved)
        & or_(bindparam("local") == 1, SPACE != LOCAL)
        & or_(ours == "", its.is_(None), *nested)
    )


_current = select(memories).where(_is_current()).limit(LIMIT)
_NEWEST = Filtered(_current.order_by(*NEWEST_FIRST))
_SOME = Filtered(_current.with_only_columns(memories.c.row))


def newest(
    db: Db, where: Filter, limit: int, *, local: bool = True, package: str = ""
) -> list[Memory]:
    """Without follow-ups that were solved, and without the packages beside `package`."""
    found: list[Memory] = []
    # Given several names at once, SQLite cannot walk the project's index in order, and stop.
    each_project = [replace(where, projects=[name]) for name in dict.fromkeys(where.projects or ())]
    for one in [where] if where.projects is None else each_project:
        found += map(from_row, _NEWEST.rows(db, one, limit=limit, local=local, package=package))
    return sorted(found, key=lambda memory: (memory.created_at, memory.row), reverse=True)[:limit]


def count_up_to(db: Db, where: Filter, limit: int, *, local: bool = True, package: str = "") -> int:
    return _SOME.count(db, where, limit=limit, local=local, package=package)


def _rows_from_index(*columns: str) -> Prepared:
    """A list in JSON for each project, or each pair of a project and a type."""
    given = [elements(name) for name in columns]
    own = (memories.c[name] == each.c.value for name, each in zip(columns, given, strict=True))
    rows = select(memories.c.row).where(*own).order_by(memories.c.created_at.desc()).limit(LIMIT)
    gathered = select(func.json_group_array(rows.correlate(*given).subquery().c.row))
    return Prepared(select(gathered.scalar_subquery()).select_from(*given))


_OF_PROJECTS, _OF_TYPES = _rows_from_index("project_key"), _rows_from_index("project_key", "type")


def newest_rows(
    db: Db, project_keys: Iterable[str], types: Iterable[str] | None, limit: int
) -> Iterator[int]:
    """From an index alone, so archived ones and other owners' too. `limit` is for each type."""
    given = {"project_key": listed(project_keys), "type": listed(types or ()), "limit": limit}
    lists = (_OF_PROJECTS if types is None else _OF_TYPES).column(db, **given)
    return chain.from_iterable(map(msgspec.json.decode, lists))


# Edges

_EDGES = Prepared(
    select(*relations.c["from_key", "to_key", "type", "created_at"])
    .where(relations.c.from_key.in_(each("keys")) | relations.c.to_key.in_(each("keys")))
    .order_by(*relations.c["created_at", "from_key", "to_key", "type"])
)
_LINKING_TO = Prepared(select(relations.c.from_key).where(relations.c.to_key.in_(each())))
_STARTS = Prepared(select(relations.c.from_key).where(relations.c.type.in_(each())).distinct())


def edges_naming(db: Db, keys: Iterable[str]) -> list[Edge]:
    """Edges from or to these keys, oldest first, even where one end is deleted."""
    return [Edge(*row) for row in _EDGES.rows(db, keys=listed(keys))]


def edges_touching(db: Db, keys: Iterable[str]) -> tuple[list[Edge], dict[str, Memory]]:
    """Edges from or to these memories whose both ends exist, oldest first, and those ends."""
    edges = edges_naming(db, keys)
    ends = get_many(db, {key for edge in edges for key in (edge.from_key, edge.to_key)})
    return [edge for edge in edges if edge.from_key in ends and edge.to_key in ends], ends


def linking_to(db: Db, keys: Iterable[str]) -> set[str]:
    """The memories with an edge to one of these, also if that one is deleted."""
    return set(_LINKING_TO.column(db, listed(keys)))


def starts_of(db: Db, *relation_types: str) -> list[str]:
    """The keys from which edges of these types start."""
    return _STARTS.column(db, listed(relation_types))


# Tags and review

_TAG_COUNTS = Filtered(
    select(tags.c.tag, func.count())
    .where(tags.c.row == memories.c.row)
    .group_by(tags.c.tag.concat(""))  # So that the memories are read in their order.
    .order_by(func.count().desc(), tags.c.tag)
)
_MOVED_ON = Filtered(
    select(memories)
    .where(
        func.json_extract(memories.c.extra, bindparam("path"))
        != func.lower(func.hex(memories.c.text_change)),
    )
    .order_by(memories.c.created_at)
)
_NOTING = Filtered(select(memories).where(func.json_extract(memories.c.extra, bindparam("path"))))
_ACROSS_PROJECTS = Filtered(
    select(memories.c.text_hash)
    .group_by(memories.c.text_hash)
    .having(func.count(memories.c.project_key.distinct()) > 1)
)


def count_by_tag(db: Db, where: Filter) -> dict[str, int]:
    """Largest first."""
    return dict(_TAG_COUNTS.rows(db, where))


def text_moved_on(db: Db, where: Filter, name: str) -> list[Memory]:
    """The memories whose text has changed since the change named in this metadata field."""
    return list(map(from_row, _MOVED_ON.rows(db, where, path=f"$.{name}")))


def noting(db: Db, where: Filter, name: str) -> list[Memory]:
    """The memories in whose metadata this flag is set."""
    return list(map(from_row, _NOTING.rows(db, where, path=f'$."{name}"')))


def same_text_across_projects(db: Db, where: Filter) -> list[int]:
    """The text hashes that occur in more than one project."""
    return [text_hash for (text_hash,) in _ACROSS_PROJECTS.rows(db, where)]
