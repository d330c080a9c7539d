"""Keeping the tables that reads use equal to the fold of the changes."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from sqlite3 import OperationalError
from typing import Any

import msgspec
from sqlalchemy import bindparam, delete, select

from ygg.domain import handover, repository_identity
from ygg.domain.memory import MEMORY_PREFIXES, PROJECT_PREFIXES, Memory, edges_of, fold, memory_of
from ygg.domain.space_rules import record_key, space_from
from ygg.store.chats import index as chat_index
from ygg.store.log import lineage
from ygg.store.placing import placements, rosters, spaces
from ygg.store.placing.directory import FENCES_TOPIC
from ygg.store.projections import handovers, search_index, vectors
from ygg.store.projections.memories import ENCODED_COLUMNS, FLAG_COLUMNS, get_many, last_row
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
_TAGS = Prepared(select(tags).where(tags.c.row.in_(each())))
_EDGES = Prepared(select(relations).where(relations.c.owner.in_(each())))
# Not OR REPLACE, for which SQLite would journal every page that each row touches.
_PUT_MEMORY = inserter(memories)
_PUT_TAG = inserter(tags)
_PUT_EDGE = inserter(relations, replace=True)
_PUT_PROJECT = inserter(projects, replace=True)
_DROP_MEMORIES = Prepared(delete(memories).where(memories.c.row.in_(each())))
_DROP_TAGS = Prepared(delete(tags).where(tags.c.row.in_(each())))
_DROP_EDGES = Prepared(delete(relations).where(relations.c.owner.in_(each())))
_DROP_USAGE = Prepared(delete(usage).where(usage.c.key.in_(each())))
_DROP_PROJECT = Prepared(delete(projects).where(projects.c.key == bindparam("key")))
_encode = msgspec.json.Encoder(order="sorted").encode


def update(
    db: Db, changes_by_key: Mapping[str, list[Change]], analyse: Analyse, known: Collection[str]
) -> None:
    """Each list holds all of its key's changes. Only keys in `known` can have rows already."""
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
            edges += _edge_rows(key, folded)
        elif key in rows:
            gone.append(key)
    of_memories = {k: held for k, held in changes_by_key.items() if k.startswith(MEMORY_PREFIXES)}
    ended = [key for key, held in of_memories.items() if held and held[0].deleted]
    lineage.note_ended(db, ended, [key for key, held in of_memories.items() if not held])
    if rows:
        _DROP_MEMORIES.run(db, listed(rows.values()))
        _DROP_TAGS.run(db, listed(rows.values()))
        _DROP_EDGES.run(db, listed(rows))
    if gone:
        _DROP_USAGE.run(db, listed(gone))
    _PUT_MEMORY.run_each(db, [_as_row(memory) for memory in live])
    _PUT_TAG.run_each(db, [(memory.row, tag) for memory in live for tag in memory.tags])
    _PUT_EDGE.run_each(db, edges)
    earlier = {(project, space_of(key)) for key, _, project in stored}
    placements.update(db, {(each.project_key, each.space) for each in live}, earlier)
    search_index.update(db, live, rows.values(), analyse)
    if rows:
        vectors.drop_outdated(db, rows.values())


def right_already(db: Db, changes_by_key: Mapping[str, list[Change]]) -> set[str]:
    """The keys of the live memories and chats whose rows are what `update` would write.

    Their entries in the search index are not looked at.
    """
    with suppress(
        OperationalError, TypeError, msgspec.DecodeError
    ):  # Damage has left text that cannot be read.
        if any(map(is_chat, changes_by_key)):
            return chat_index.right_already(db, changes_by_key)
        stored = get_many(db, changes_by_key)
        held_tags = set(_TAGS.rows(db, listed(each.row for each in stored.values())))
        held_edges = set(_EDGES.rows(db, listed(stored)))
        right = set()
        for key, memory in stored.items():
            if (folded := fold(changes_by_key[key])) and memory == memory_of(
                memory.row, key, folded
            ):
                right.add(key)
                # What is left over in the end is missing or in excess.
                held_tags ^= {(memory.row, tag) for tag in memory.tags}
                held_edges ^= set(_edge_rows(key, folded))
        return set() if held_tags or held_edges else right
    return set()


def _edge_rows(key: str, folded: Folded) -> list[tuple[Any, ...]]:
    return [(key, *msgspec.structs.astuple(edge)) for edge in edges_of(key, folded)]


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
