"""The tables that are folded from chats' changes, and reading them.

A chat's entry in the search index has each term once, and `chat_counts` says how often it occurs.
"""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Mapping, Set
from itertools import compress, repeat
from typing import NamedTuple

import msgspec
from sqlalchemy import bindparam, delete, func, select

from ygg.domain.chat import EDIT, Chat, chat_of
from ygg.domain.cures import Cure, cures_in
from ygg.domain.memory import project_key
from ygg.store.log import changes, lineage
from ygg.store.projections import search_index
from ygg.store.projections.search_index import Analyse
from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import chat_counts, chats, cures
from ygg.store.sqlite.tables import search_index_content as content
from ygg_sync.change import Change, is_local
from ygg_sync.space_keys import CHAT_PREFIXES, space_of

_MOST_COUNTED = 255
# A file is found by any ending of its path, up to so many names.
_PATH_DEPTH = 8


class Row(NamedTuple):
    row: int
    key: str
    project_key: str
    home: str
    user_id: str
    namespace: str
    host: str
    machine: str
    is_apart: bool
    started_at: int
    ended_at: int
    length: int
    """How many different terms it has."""


_BY_KEY = Prepared(select(chats).where(chats.c.key.in_(each())))
_BY_ROW = Prepared(select(chats).where(chats.c.row.in_(each())))
_NEWEST = Prepared(select(chats).order_by(chats.c.ended_at.desc()))
_OF_PROJECTS = Prepared(select(chats).where(chats.c.project_key.in_(each())))
_LAST_ROW = Prepared(select(func.max(chats.c.row)))
_COUNT = Prepared(select(func.count()).select_from(chats))
_OWNED = Prepared(
    select(
        func.count(), func.count().filter(chats.c.key.bool_op("GLOB")(f"{CHAT_PREFIXES[2]}*"))
    ).where(chats.c.user_id == bindparam("user_id"), chats.c.namespace == bindparam("namespace"))
)
_TERMS = Prepared(
    select(content.c.id, content.c.c0, chat_counts.c.counts).where(
        content.c.id.in_(each()), chat_counts.c.row == content.c.id
    )
)
_CURES = Prepared(
    select(chats, cures.c.cure)
    .where(cures.c.signature == bindparam("signature"), chats.c.row == cures.c.row)
    .order_by(cures.c.row.desc())
    .limit(LIMIT)
)
_CURES_OF = Prepared(select(cures).where(cures.c.row == bindparam("row")))
_COUNTS_LENGTH = Prepared(
    select(func.length(chat_counts.c.counts)).where(chat_counts.c.row == bindparam("row"))
)
_TABLES = (chats, chat_counts, cures)
_DROPS = [Prepared(delete(table).where(table.c.row.in_(each()))) for table in _TABLES]
_PUT_CHAT, _PUT_COUNTS, _PUT_CURE = map(inserter, _TABLES)


def update(db: Db, changes_by_key: Mapping[str, list[Change]], analyse: Analyse) -> None:
    """Each list holds all of its key's changes."""
    earlier = {row.key: row.row for row in by_key(db, changes_by_key)}
    last = _LAST_ROW.value(db) or 0
    for drop in _DROPS if earlier else ():
        drop.run(db, listed(earlier.values()))
    entries: dict[int, str] = {}
    for key, held in changes_by_key.items():
        if chat := chat_of(held):
            last = max(last, row := earlier.get(key, last + 1))
            entries[row] = _put(db, row, key, chat, analyse)
    ended = [key for key, held in changes_by_key.items() if held and held[0].deleted]
    lineage.note_ended(db, ended, [key for key, held in changes_by_key.items() if not held])
    search_index.put(db, entries, earlier.values())


def _put(db: Db, row: int, key: str, chat: Chat, analyse: Analyse) -> str:
    """Returns its entry for the search index."""
    *terms, version = analyse(chat.text, ()).split()
    counted = Counter(terms)
    del counted["|"]
    _PUT_CHAT.run(db, *_row_of(row, key, chat, len(counted)))
    _PUT_COUNTS.run(db, row, bytes(map(min, counted.values(), repeat(_MOST_COUNTED))))
    _PUT_CURE.run_each(db, _cures_of(row, chat))
    paths = {turn.text.replace("\\", "/") for turn in chat.turns if turn.kind == EDIT}
    endings = {path.split("/", depth)[-1] for path in paths for depth in range(path.count("/") + 1)}
    marks = sorted(set(map(_file_mark, endings)))
    return " ".join(["", *counted, "|", version, *marks])


def _row_of(row: int, key: str, chat: Chat, length: int) -> Row:
    about = chat.heading
    # Another machine can write any home, but only the key says who was meant to get the chat.
    home = about.home if is_local(key) else space_of(key)
    named = project_key(about.project), home, about.user_id, about.namespace, about.host
    is_apart = about.is_apart or not about.project  # Without its first part, its home is unknown.
    return Row(row, key, *named, about.machine, is_apart, about.started_at, about.ended_at, length)


def _cures_of(row: int, chat: Chat) -> list[tuple[int, str, str]]:
    return [(row, c.signature, msgspec.json.encode(c).decode()) for c in cures_in(chat.turns)]


def right_already(db: Db, changes_by_key: Mapping[str, list[Change]]) -> set[str]:
    """The keys of the chats whose rows and cures are what `update` would write."""
    return {
        row.key
        for row in by_key(db, changes_by_key)
        if (chat := chat_of(changes_by_key[row.key]))
        and row == _row_of(row.row, row.key, chat, _COUNTS_LENGTH.value(db, row.row))
        and _CURES_OF.rows(db, row.row) == _cures_of(row.row, chat)
    }


def _file_mark(path: str) -> str:
    return search_index.mark_of("file", "/".join(path.split("/")[-_PATH_DEPTH:]))


def chat(db: Db, key: str) -> Chat | None:
    return chat_of(changes.of_key(db, key))


def count(db: Db) -> int:
    return int(_COUNT.value(db))


def count_owned(db: Db, user_id: str, namespace: str) -> tuple[int, int]:
    """With how many of them are local."""
    [(owned, local)] = _OWNED.rows(db, user_id=user_id, namespace=namespace)
    return owned, local


def by_key(db: Db, keys: Iterable[str]) -> list[Row]:
    return list(map(Row._make, _BY_KEY.rows(db, listed(keys))))


def by_row(db: Db, rows: Iterable[int]) -> list[Row]:
    return list(map(Row._make, _BY_ROW.rows(db, listed(rows))))


def of_projects(db: Db, project_keys: Iterable[str]) -> list[Row]:
    return list(map(Row._make, _OF_PROJECTS.rows(db, listed(project_keys))))


def newest_first(db: Db) -> Generator[Row]:
    """Close it, or read it to its end: until then it pins the snapshot."""
    cursor = _NEWEST.run(db)
    try:
        yield from map(Row._make, cursor)
    finally:
        cursor.close()


def editing(db: Db, paths: Collection[str]) -> set[int]:
    """The rows of those that edited a file whose path ends in one of these."""
    return set(*search_index.rows_of_each(db, [search_index.any_of(map(_file_mark, paths))]))


def term_counts(db: Db, rows: Iterable[int], terms: Set[str]) -> dict[int, dict[str, int]]:
    """For each row, how often it has those of the terms that it has."""
    found = {}
    for row, entry, counts in _TERMS.run(db, listed(rows)):
        held = entry.split()
        is_asked = map(terms.__contains__, held)
        found[row] = dict(compress(zip(held, counts, strict=False), is_asked))
    return found


def cures_for(db: Db, signature: str, limit: int) -> list[tuple[Row, Cure]]:
    """Those that were stored last come first."""
    return [
        (Row._make(row), msgspec.json.decode(cure, type=Cure))
        for *row, cure in _CURES.rows(db, signature, limit)
    ]
