"""The FTS5 index. What counts as a term is decided above, by the analyser.

Beside its terms, a memory's entry holds marks, which start with `_`: its project, type, tags and so
on. They let a filter narrow a search inside the index.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2s
from sqlite3 import DatabaseError

import msgspec
from sqlalchemy import bindparam, delete, func, select

from ygg.domain.memory import DEFAULTS, SPACE_MEMORY_PREFIX, Memory, project_key
from ygg.store.projections import vocabulary
from ygg.store.projections.memories import AT_ROWS, Filter, Filtered, from_row
from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, listed
from ygg.store.sqlite.tables import chats, memories
from ygg.store.sqlite.tables import search_index_content as content
from ygg.system.places.anchors import covers, is_glob
from ygg_sync.space_keys import SHARED, is_named

Analyse = Callable[[str, Sequence[str]], str]
"""From a text and its tags: terms with single spaces between them."""

ARCHIVED, PINNED, SHORT, LONG = "_archived", "_pinned", "_short", "_long"
_IN_NAMED_SPACE = "_other_space"
_GLOB = "_glob"
_MOST_ABOUT_A_FILE = 500
_SHORT_CHARACTERS = 60
_LONG_CHARACTERS = 1000
# Fields whose default value has no mark, since nearly every memory would carry it.
_MARKED_UNLESS_DEFAULT = ("user_id", "namespace", "scope")
# About 4 MB of writing: a step that a waiting writer hardly notices.
_MERGE_PAGES = 1000
# Two bytes a level. Older SQLite gains levels with each full merge, and calls 2,000 corrupt.
_MAX_STRUCTURE_BYTES = 3000
_RECOUNT_ROWS = 1000

_WORDS = Prepared(select(content).where(content.c.id.in_(each())))
_ALL_WORDS = Prepared(select(content.c.c0))
_owners = select(memories.c.row).union_all(select(chats.c.row))
_DROP_ORPHANS = Prepared(delete(content).where(content.c.id.not_in(_owners)))
_owner = _owners.subquery().c.row
_LACKING = Prepared(select(func.count()).where(_owner.not_in(select(content.c.id))))
_ENTRIES = Filtered(AT_ROWS.add_columns(content.c.c0).where(content.c.id == memories.c.row))
_HOLDING_TEXT = Filtered(
    select(memories)
    .order_by(memories.c.row.desc())
    .limit(LIMIT)
    .where(func.instr(memories.c.content, bindparam("text")) > 0)
)

# FTS5's own commands and queries
_DROP = Prepared("DELETE FROM search_index WHERE rowid IN (SELECT value FROM json_each(?))")
_PUT = Prepared("INSERT INTO search_index (rowid, words) VALUES (?, ?)")
_REBUILD = Prepared("INSERT INTO search_index (search_index) VALUES ('rebuild')")
_CHECK = Prepared("INSERT INTO search_index (search_index) VALUES ('integrity-check')")
_MERGE = Prepared("INSERT INTO search_index (search_index, rank) VALUES ('merge', ?)")
_STRUCTURE = Prepared("SELECT block FROM search_index_data WHERE id = 10")
_ALL_ROWS = Prepared("""
    SELECT (
        SELECT json_group_array(rowid) FROM search_index
        WHERE search_index MATCH asked.value AND rowid >= ?
    ) FROM json_each(?) AS asked
""")
_LAST_ROWS = Prepared("""
    SELECT (
        SELECT json_group_array(rowid) FROM (
            SELECT rowid FROM search_index WHERE search_index MATCH asked.value AND rowid >= ?
            ORDER BY rowid DESC LIMIT ? + 0
        )
    ) FROM json_each(?) AS asked
""")
_decode_rows = msgspec.json.Decoder(list[int]).decode


@lru_cache(maxsize=4096)
def mark_of(field: str, value: str) -> str:
    return "_f" + blake2s(f"{field} {value}".encode(), digest_size=5).hexdigest()


@lru_cache(maxsize=4096)
def _field_marks(project: str, type: str, *others: str) -> str:
    marks = [mark_of("project", project), mark_of("type", type)]
    for field, value in zip(_MARKED_UNLESS_DEFAULT, others, strict=True):
        if value != DEFAULTS[field]:
            marks += [mark_of(field, value), f"_other_{field}"]
    return " ".join(marks)


def _entry(memory: Memory, analyse: Analyse) -> str:
    marks = _field_marks(
        memory.project_key, memory.type, memory.user_id, memory.namespace, memory.scope
    )
    text = f"{memory.content}\n{memory.when}" if memory.extra and memory.when else memory.content
    entry = [analyse(text, memory.tags), marks]
    if memory.tags:
        entry += [mark_of("tag", tag) for tag in memory.tags]
    if memory.key.startswith(SPACE_MEMORY_PREFIX):
        entry += [mark_of("space", memory.space), _IN_NAMED_SPACE]
    if memory.extra:
        entry += sorted(
            {_GLOB if is_glob(path) else mark_of("file", path) for path in memory.files}
        )
    if memory.archived:
        entry.append(ARCHIVED)
    if memory.pinned:
        entry.append(PINNED)
    if not _SHORT_CHARACTERS < len(memory.content) < _LONG_CHARACTERS:
        entry.append(SHORT if len(memory.content) < _LONG_CHARACTERS else LONG)
    return " ".join(entry)


def marks_of(where: Filter) -> tuple[list[list[str]], list[str]]:
    """A memory that passes has a mark from each of the groups, and none of the others."""
    groups = []
    excluded = [mark_of("project", project_key(name)) for name in where.except_projects]
    if where.projects is not None:
        groups.append([mark_of("project", project_key(name)) for name in where.projects])
    for field, value in (("type", where.type), ("tag", where.tag)):
        if value is not None:
            groups.append([mark_of(field, value)])
    if where.types is not None:
        groups.append([mark_of("type", each) for each in where.types])
    allowed = ([where.user_id], where.namespaces or [], [where.scope])
    for field, values in zip(_MARKED_UNLESS_DEFAULT, allowed, strict=True):
        if list(values) == [DEFAULTS[field]]:
            excluded.append(f"_other_{field}")
        elif values and None not in values and DEFAULTS[field] not in values:
            groups.append([mark_of(field, value) for value in values])
    if where.spaces and all(map(is_named, where.spaces)):
        groups.append([mark_of("space", space) for space in where.spaces])
    if (reach := where.reach) and SHARED not in reach.spaces:
        groups.append(
            [mark_of("space", space) for space in reach.spaces]
            + [mark_of("project", project) for project in reach.projects]
        )
    elif reach and not any(map(is_named, reach.also_in)):
        excluded.append(_IN_NAMED_SPACE)
    if where.archived is False:
        excluded.append(ARCHIVED)
    return groups, excluded


def update(db: Db, live: Sequence[Memory], earlier_rows: Collection[int], analyse: Analyse) -> None:
    """Earlier rows that are not among the live memories leave the index."""
    put(db, {memory.row: _entry(memory, analyse) for memory in live}, earlier_rows)


def put(db: Db, wanted: Mapping[int, str], earlier_rows: Collection[int]) -> None:
    indexed = dict(_WORDS.rows(db, listed(earlier_rows))) if earlier_rows else {}
    stale = {row: words for row, words in indexed.items() if wanted.get(row) != words}
    fresh = sorted(entry for entry in wanted.items() if indexed.get(entry[0]) != entry[1])
    # First: a statement that may write many rows makes FTS5 flush what it has gathered.
    vocabulary.update(db, [words for _, words in fresh], list(stale.values()))
    if stale:
        _DROP.run(db, listed(stale))
    _PUT.run_each(db, fresh)


def any_of(phrases: Iterable[str]) -> str:
    """An FTS5 expression. Terms never hold a quote, so they cannot be read as syntax."""
    return "(" + " OR ".join(f'"{phrase}"' for phrase in phrases) + ")"


def rows(db: Db, expression: str, limit: int, first_row: int = 0) -> list[int]:
    """The rows that match, the last stored first."""
    return rows_of_each(db, [expression], limit, first_row)[0]


def rows_of_each(
    db: Db, expressions: Sequence[str], limit: int | None = None, first_row: int = 0
) -> list[list[int]]:
    """With no limit, the first stored come first, since FTS5 reads faster forwards."""
    if not expressions:
        return []
    query, bounds = (_ALL_ROWS, [first_row]) if limit is None else (_LAST_ROWS, [first_row, limit])
    return list(map(_decode_rows, query.column(db, *bounds, listed(expressions))))


def entries(db: Db, wanted: Sequence[int], where: Filter) -> list[tuple[Memory, str]]:
    """Those of the rows that pass the filter, each with what the index holds for it."""
    found = {row[0]: row for row in _ENTRIES.rows(db, where, rows=listed(wanted))}
    return [(from_row(row[:-1]), row[-1]) for row in map(found.get, wanted) if row]


def about_file(db: Db, path: str, where: Filter) -> list[Memory]:
    """Those that name the file, then those that name a folder above it or a glob; newest first.

    `path` is from the project's top.
    """
    parts = path.split("/")
    marks = [mark_of("file", "/".join(parts[:depth])) for depth in range(len(parts), 0, -1)]
    wanted = " AND ".join(map(any_of, [[*marks, _GLOB], *filter(None, marks_of(where)[0])]))
    found = [memory for memory, _ in entries(db, rows(db, wanted, _MOST_ABOUT_A_FILE), where)]
    return sorted(
        (memory for memory in found if any(covers(anchor, path) for anchor in memory.files)),
        key=lambda memory: (path not in memory.files, -memory.created_at, -memory.row),
    )


def holding_text(db: Db, text: str, where: Filter, limit: int) -> list[Memory]:
    """Reads every memory, so it is only for text that has no terms, such as `=>`."""
    return list(map(from_row, _HOLDING_TEXT.rows(db, where, text=text, limit=limit)))


def merge_step(db: Db, *, first: bool) -> bool:
    """Rewrite a part of the index without deleted words. False when nothing is left to do."""
    if first and _merge_is_unsafe(db):
        _REBUILD.run(db)
        return False
    before = db.total_changes
    # A negative count begins a merge of every segment; a positive one carries it on.
    pages = -_MERGE_PAGES if first else _MERGE_PAGES
    _MERGE.run(db, pages)
    return db.total_changes - before > 1


def _merge_is_unsafe(db: Db) -> bool:
    """FTS5 drops deleted words only in a merge into its last level, which may miss an empty one."""
    structure: bytes = _STRUCTURE.value(db)
    return len(structure) > _MAX_STRUCTURE_BYTES or structure.endswith(b"\0\0")


def is_sound(db: Db) -> bool:
    """Whether every memory and chat has an entry, and the index holds just the entries' words."""
    try:
        _CHECK.run(db)
    except DatabaseError:
        return False
    return not _LACKING.value(db) and not _DROP_ORPHANS.run(db).rowcount


def rebuild(db: Db) -> None:
    """Drop rows that no memory or chat has, and make the index anew from the words of the rest."""
    _DROP_ORPHANS.run(db)
    _REBUILD.run(db)


def recount(db: Db) -> None:
    """Make the vocabulary anew from the entries."""
    vocabulary.clear(db)
    held = _ALL_WORDS.run(db)
    while some := held.fetchmany(_RECOUNT_ROWS):
        vocabulary.update(db, [words for (words,) in some], [])
