"""Reading memories."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from ygg.domain.memory import FILE, SHARED_PREFIX, Memory, project_key
from ygg.domain.spaces import Reach
from ygg.store.sql import EACH, Db, Parameters, Prepared, listed
from ygg_sync.spaces import ID_DIGITS, LOCAL, LOCAL_PREFIX, SHARED

Counted = Literal["project", "type", "scope", "source"]

_BY_KEY = Prepared(f"SELECT * FROM memories WHERE key IN {EACH}")
_BY_TEXT = Prepared("SELECT * FROM memories WHERE text_hash = ?")
_KEYS_BETWEEN = Prepared("SELECT key FROM memories WHERE key BETWEEN ? AND ? LIMIT ?")
_TIMES = Prepared("SELECT key, project, created_at FROM memories")
_EXTRAS_HOLDING = Prepared("SELECT extra FROM memories WHERE instr(extra, ?) > 0")
_FLAGS = slice(13, 16)
_SPACE = f"""
    CASE substr(memories.key, 1, {len(SHARED_PREFIX)})
    WHEN '{SHARED_PREFIX}' THEN '{SHARED}' WHEN '{LOCAL_PREFIX}' THEN '{LOCAL}'
    ELSE substr(memories.key, -{ID_DIGITS}) END
"""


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


def conditions(where: Filter, given: Parameters) -> str:
    """For the WHERE of a statement that reads `memories`. Its values are added to `given`."""
    one, several = given.one, given.several
    found = [
        f"memories.{name} = {one(value)}"
        for name in ("user_id", "scope", "type", "source")
        if (value := getattr(where, name)) is not None
    ]
    # Spelt out, or SQLite would not see that a partial index applies.
    found += [
        f"memories.{name} = {int(value)}"
        for name in ("archived", "pinned", "conflict")
        if (value := getattr(where, name)) is not None
    ]
    project = "memories.project_key"
    if where.namespaces is not None:
        found.append(f"memories.namespace IN {several(where.namespaces)}")
    if where.projects is not None:
        found.append(f"{project} IN {several(map(project_key, where.projects))}")
    if where.except_projects:
        found.append(f"{project} NOT IN {several(map(project_key, where.except_projects))}")
    if where.tag is not None:
        tagged = f"tags.row = memories.row AND tags.tag = {one(where.tag)}"
        found.append(f"EXISTS (SELECT * FROM tags WHERE {tagged})")
    if where.spaces is not None:
        found.append(f"{_SPACE} IN {several(where.spaces)}")
    if reach := where.reach:
        own = f"{_SPACE} IN {several(reach.spaces)}"
        own += f" AND {project} NOT IN {several(reach.except_projects)}"
        also = f"{project} IN {several(reach.projects)} AND {_SPACE} IN {several(reach.also_in)}"
        found.append(f"({own} OR {also})")
    return " AND ".join(found) or "true"


def _select(db: Db, columns: str, where: Filter, ending: str = "") -> list[Any]:
    given = Parameters()
    return given.rows(
        db, f"SELECT {columns} FROM memories WHERE {conditions(where, given)} {ending}"
    )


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
    return [key for (key,) in _KEYS_BETWEEN.rows(db, prefix, prefix + "~", limit)]


def with_text_hash(db: Db, text_hash: int) -> list[Memory]:
    """Oldest first. The hash is short, so compare the texts too."""
    found = map(from_row, _BY_TEXT.rows(db, text_hash))
    return sorted(found, key=lambda memory: (memory.created_at, memory.key))


def by_age(
    db: Db, where: Filter, limit: int | None, *, offset: int = 0, oldest_first: bool = False
) -> list[Memory]:
    order = "created_at, row" if oldest_first else "created_at DESC, row DESC"
    ending = f"ORDER BY {order} LIMIT {-1 if limit is None else limit:d} OFFSET {offset:d}"
    return list(map(from_row, _select(db, "*", where, ending)))


def keys(db: Db, where: Filter) -> list[str]:
    return [key for (key,) in _select(db, "key", where)]


def created_at_times(db: Db, times: Container[float]) -> dict[str, str]:
    """The keys of those created at one of these very times, each with its project."""
    return {key: project for key, project, created_at in _TIMES.rows(db) if created_at in times}


def created_between(db: Db, where: Filter, start: float, end: float) -> list[str]:
    """Their keys, oldest first."""
    given = Parameters(start=start, end=end)
    query = f"""
        SELECT key FROM memories WHERE created_at BETWEEN :start AND :end
        AND {conditions(where, given)} ORDER BY created_at
    """
    return [key for (key,) in given.rows(db, query)]


def anchors(db: Db) -> set[str]:
    """Every path and glob that a memory is about."""
    extras = (msgspec.json.decode(extra) for (extra,) in _EXTRAS_HOLDING.rows(db, FILE))
    return {name.removeprefix(FILE) for extra in extras for name in extra if name.startswith(FILE)}


def exist(db: Db, where: Filter) -> bool:
    return bool(_select(db, "1", where, "LIMIT 1"))


def placements(db: Db) -> list[tuple[str, str]]:
    return _select(db, f"DISTINCT project_key, {_SPACE}", Filter(archived=None))


def count(db: Db, where: Filter) -> int:
    return int(_select(db, "count(*)", where)[0][0])


def count_by(db: Db, where: Filter, column: Counted) -> dict[str, int]:
    """Largest first. Spellings of one project count together."""
    group = "project_key" if column == "project" else column
    rows = _select(db, f"count(*), min({column})", where, f"GROUP BY {group}")
    return {name: total for total, name in sorted(rows, key=lambda row: (-row[0], row[1]))}


def count_by_space(db: Db, where: Filter) -> dict[str, dict[str, int]]:
    """For each space, its projects and their counts."""
    columns = f"count(*), {_SPACE} AS space, min(project)"
    found: dict[str, dict[str, int]] = {}
    for total, space, project in _select(db, columns, where, "GROUP BY space, project_key"):
        found.setdefault(space, {})[project] = total
    return found
