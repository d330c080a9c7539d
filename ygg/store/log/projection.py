"""Keeping the tables that reads use equal to the fold of the changes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from sqlite3 import OperationalError
from typing import Any

import msgspec
from sqlalchemy import Column, bindparam, delete, select

from ygg.domain import handover, repository_identity
from ygg.domain.memory import MEMORY_PREFIXES, PROJECT_PREFIXES, Memory, edges_of, fold, memory_of
from ygg.domain.space_rules import record_key, space_from
from ygg.store.chats import index as chat_index
from ygg.store.log import lineage
from ygg.store.placing import placements, rosters, spaces
from ygg.store.placing.directory import FENCES_TOPIC
from ygg.store.projections import handovers, search_index, vectors
from ygg.store.projections.memories import ENCODED_COLUMNS, FLAG_COLUMNS, last_row
from ygg.store.projections.search_index import Analyse
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import memories, projects, relations, tags, usage
from ygg_sync.change import Change, is_local
from ygg_sync.merge import Folded
from ygg_sync.space_keys import FENCES_PREFIX, is_chat, is_roster, space_of

_ROWS = Prepared(
    select(memories.c.key, memories.c.row, memories.c.project_key).where(memories.c.key.in_(each()))
)
_PUT_PROJECT = inserter(projects, replace=True)
_DROP_USAGE = Prepared(delete(usage).where(usage.c.key.in_(each())))
_DROP_PROJECT = Prepared(delete(projects).where(projects.c.key == bindparam("key")))
_encode = msgspec.json.Encoder(order="sorted").encode


class _Table:
    """One whose rows each belong to a memory, which the column `owner` names."""

    def __init__(self, owner: Column[Any], *, replace: bool = False) -> None:
        self._read = Prepared(select(owner.table).where(owner.in_(each())))
        self._drop = Prepared(delete(owner.table).where(owner.in_(each())))
        self._put = inserter(owner.table, replace=replace)

    def holds(self, db: Db, owners: Iterable[object], wanted: Sequence[Sequence[Any]]) -> bool:
        with suppress(OperationalError, TypeError):  # Damage has left text that is none.
            stored = sorted(map(list, self._read.rows(db, listed(owners))))
            return stored == sorted(map(list, wanted))
        return False

    def replace(self, db: Db, owners: Collection[object], wanted: Sequence[Sequence[Any]]) -> None:
        if owners:
            self._drop.run(db, listed(owners))
        self._put.run_each(db, wanted)


# Not OR REPLACE, for which SQLite would journal every page that each row touches.
_MEMORIES, _TAGS = _Table(memories.c.row), _Table(tags.c.row)
_EDGES = _Table(relations.c.owner, replace=True)


def update(
    db: Db,
    changes_by_key: Mapping[str, list[Change]],
    analyse: Analyse,
    known: Collection[str],
    *,
    is_check: bool = False,
) -> None:
    """Each list holds all of its key's changes. Only keys in `known` can have rows already.

    A check expects the rows to be right, so it reads them first and spares itself the writing.
    """
    if any(map(is_chat, changes_by_key)):  # They are in a file that holds nothing else.
        chat_index.update(db, changes_by_key, analyse)
        return
    stored = _ROWS.rows(db, listed(known)) if known else []
    rows: dict[str, int] = {key: row for key, row, _ in stored}
    highest = last_row(db)
    live: list[Memory] = []
    edges: list[tuple[Any, ...]] = []
    gone: list[str] = []
    for key, changes in changes_by_key.items():
        folded = fold(changes)
        if key not in rows and not (key.startswith(MEMORY_PREFIXES) and folded and folded.text):
            _put_record(db, key, folded, is_held=bool(changes))
        if not key.startswith(MEMORY_PREFIXES):
            continue
        memory = folded and memory_of(rows.get(key, highest + 1), key, folded)
        if folded and memory:
            highest = max(highest, memory.row)
            live.append(memory)
            edges += [(key, *msgspec.structs.astuple(edge)) for edge in edges_of(key, folded)]
        elif key in rows:
            gone.append(key)
    of_memories = {k: held for k, held in changes_by_key.items() if k.startswith(MEMORY_PREFIXES)}
    ended = [key for key, held in of_memories.items() if held and held[0].deleted]
    lineage.note_ended(db, ended, [key for key, held in of_memories.items() if not held])
    if gone:
        _DROP_USAGE.run(db, listed(gone))
    for table, owners, wanted in (
        (_MEMORIES, rows.values(), list(map(_as_row, live))),
        (_TAGS, rows.values(), [(memory.row, tag) for memory in live for tag in memory.tags]),
        (_EDGES, rows.keys(), edges),
    ):
        if not (is_check and table.holds(db, owners, wanted)):
            table.replace(db, owners, wanted)
    earlier = {(project, space_of(key)) for key, _, project in stored}
    placements.update(db, {(each.project_key, each.space) for each in live}, earlier)
    search_index.update(db, live, rows.values(), analyse)
    if rows:
        vectors.drop_outdated(db, rows.values())


def _as_row(memory: Memory) -> list[Any]:
    row = list(msgspec.structs.astuple(memory))
    row[FLAG_COLUMNS] = map(int, row[FLAG_COLUMNS])
    change, tag_list, extra = row[ENCODED_COLUMNS]
    row[ENCODED_COLUMNS] = bytearray(change), _encode(tag_list).decode(), _encode(extra).decode()
    return row


def _put_record(db: Db, key: str, folded: Folded | None, *, is_held: bool) -> None:
    """For a key that is no memory's, as far as is known yet."""
    if key.startswith(handover.PREFIXES):
        handovers.put(db, key, folded)
    if key.startswith(PROJECT_PREFIXES) or is_local(key):
        _put_project(db, key, folded)
    elif is_held and key == record_key(space_of(key)):
        spaces.put(db, space_from(key, folded))
    elif is_roster(key):
        rosters.renew_version(db)
    elif key.startswith(FENCES_PREFIX):
        state.put(db, FENCES_TOPIC, key, folded.fields if folded else None)
        state.renew_version(db)


def _put_project(db: Db, key: str, folded: Folded | None) -> None:
    fields = folded.fields if folded else {}
    if "name" in fields:
        private, claimed = fields.get("private", False), fields.get("claimed", False)
        target, seen = fields.get("merged_into"), repository_identity.as_lines(fields)
        _PUT_PROJECT.run(db, key, fields["name"], private, target, claimed, seen)
    elif not _DROP_PROJECT.run(db, key).rowcount:
        return
    state.renew_version(db)
