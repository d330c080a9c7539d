"""What becomes of a stored change that no longer matches its id.

If the damage is beside its line, or it was a tombstone, it is put back. Otherwise it leaves the
store and the digest, so that the next sync fetches it, and is listed as lost until then.

What its memory, project or space last showed may be the only good copy anywhere, and is rescued as
a new change. That is stamped as early as it can be, so that it overrides no edit still on its way.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from ygg.domain.memory import (
    DEFAULTS,
    LATEST_TIME,
    META,
    TAG,
    Memory,
    fold,
    text_hash,
    usable,
)
from ygg.domain.space_rules import FOLDER_RULE, REMOTE_RULE, Space, record_key
from ygg.store.log import changes, digests, lineage, projection
from ygg.store.log.changes import Row
from ygg.store.projections import memories
from ygg.store.projections.search_index import Analyse
from ygg.store.sqlite import state, tables
from ygg.store.sqlite.sql import Db, Prepared
from ygg_sync.change import (
    ID_BYTES,
    Change,
    InvalidChange,
    Rejected,
    id_of,
    is_key,
    next_stamp,
    parse,
    tombstone,
    write,
)
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.space_keys import LOCAL

LOST_TOPIC = "lost_change"
# The hash of an altered line shares almost no byte with its id. If this many match, the line is
# sound and the id itself was damaged.
_MATCHING_ID_BYTES = ID_BYTES * 3 // 4
RESCUE_NODE = "repair"
_RECORD_DEFAULTS = {"private": False, "claimed": False, "local_models": False}


class Lost(NamedTuple):
    id: bytes
    slot: int
    key: str
    """Empty if that is not known."""


def mend(db: Db, positions: Iterable[int], analyse: Analyse) -> list[Lost]:
    """Deal with those of these rows that are damaged. Returns what could not be restored."""
    rows = [row for row in changes.at_positions(db, positions) if not changes.checked(row)]
    if not rows:
        return []
    keys = set(filter(None, map(key_of, rows)))
    restored: dict[bytes, Change] = {}
    gone = []
    for row in rows:
        if change := original(row):
            restored[change.id] = change
        else:
            gone.append(Lost(row.id, row.slot, key_of(row)))
    changes.remove_at(db, [row.position for row in rows])
    slots = {key: changes.slot_of(key) for key in {*keys, *(c.key for c in restored.values())}}
    deleted, held = changes.deleted_among(db, slots), changes.ids_in_slots(db, slots.values())
    moved = lineage.moved_among(db, slots)
    back = [new for new in restored.values() if new.id not in held and new.key not in deleted]
    back = [new for new in back if new.deleted or new.key not in moved]
    changes.insert(db, back, slots)
    changes.owe_erasure(db, ["", *deleted])
    gone = [each for each in gone if each.key not in deleted]
    note_lost(db, gone)
    lacking = {each.key for each in gone}
    records = [each for each in _records(db) if each.key in lacking]
    changes.insert(db, rescue_records(db, records), slots)
    for key in lacking:
        if (memory := _shown(db, key)) and (rescued := rescue_memory(db, memory)):
            changes.insert(db, [rescued], slots)
    now = changes.in_slots(db, slots)
    projection.update(db, {key: now.get(key, []) for key in slots}, analyse, known=slots)
    _recount(db, [*slots.values(), *(row.slot for row in rows)])
    return gone


def key_of(row: Row) -> str:
    """From the key column or the line, whichever agrees with the slot. Empty if neither does."""
    for written in (row.key, row.line.partition(b'"key":"')[2].partition(b'"')[0]):
        key = written.decode(errors="replace")
        if is_key(key) and changes.slot_of(key) == row.slot:
            return key
    return ""


def original(row: Row) -> Change | None:
    """The change that the row held, if its id vouches for its line or for its key's tombstone."""
    key = key_of(row)
    for line in (row.line, tombstone(key).line) if key else (row.line,):
        if sum(a == b for a, b in zip(id_of(line), row.id, strict=False)) >= _MATCHING_ID_BYTES:
            with suppress(InvalidChange):
                return parse(line)
    return None


def _shown(db: Db, key: str) -> Memory | None:
    with suppress(ValueError, TypeError):  # That row may be damaged too.
        if (memory := memories.get(db, key)) and has_true_text(memory):
            return memory
    return None


def has_true_text(memory: Memory) -> bool:
    return isinstance(memory.content, str) and text_hash(memory.content) == memory.text_hash


def _recount(db: Db, slots: Iterable[int]) -> None:
    for space, bucket in set(map(changes.place_of, slots)):
        if space != LOCAL:
            held = changes.ids_in(db, [range(bucket, bucket + 1)], space)
            digests.set_bucket(db, space, bucket, [change_id for change_id, _ in held])


def note_lost(db: Db, gone: Iterable[Lost]) -> None:
    state.put_all(db, LOST_TOPIC, {each.id.hex(): (each.slot, each.key) for each in gone})


def _noted(db: Db) -> list[Lost]:
    noted = state.all_of(db, LOST_TOPIC)
    return [Lost(bytes.fromhex(name), *place) for name, place in noted.items()]


def lost(db: Db) -> list[Lost]:
    """Those that have not come back, and whose memory was not deleted since."""
    if not (noted := _noted(db)):
        return []
    held = changes.ids_in_slots(db, [each.slot for each in noted])
    ended = lineage.ended_among(db, [each.key for each in noted])
    return [
        each
        for each in noted
        if each.key not in ended and not held & {each.id, tombstone(each.key).id}
    ]


def settled(db: Db) -> list[Lost]:
    """Those that were listed as lost and no longer are."""
    return list(set(_noted(db)) - set(lost(db)))


def forget(db: Db, gone: list[Lost]) -> None:
    # A tombstone that found no change to erase recorded no debt, but a mirror may hold the text.
    changes.owe_erasure(db, lineage.ended_among(db, {each.key for each in gone}))
    state.put_all(db, LOST_TOPIC, dict.fromkeys(each.id.hex() for each in gone))


def named(change_id: bytes, key: str) -> Rejected:
    return Rejected(change_id, f"a change of {key or 'an unknown memory'} was damaged on disk")


class Record(NamedTuple):
    """What a project or a space showed. If its flags were lost, private text could be shared."""

    key: str
    fields: dict[str, Any]


def project_record(
    key: str, name: str, private: int, target: str | None, claimed: int = 0, traces: str = ""
) -> Record:
    """Takes a row of `projects`. One from before the upgrade lacks the last two."""
    flags = {"private": bool(private), "claimed": bool(claimed)}
    seen = dict.fromkeys(filter(None, traces.split("\n")), True)
    return Record(key, {"name": name, "merged_into": target, **flags, **seen})


def space_record(encoded: str) -> Record:
    space = msgspec.json.decode(encoded, type=Space)
    rules = [REMOTE_RULE + each for each in space.remotes]
    rules += [FOLDER_RULE + each for each in space.folders]
    named = {} if space.name == space.id else {"name": space.name}
    fields = {**named, "local_models": space.local_models, **dict.fromkeys(rules, True)}
    return Record(record_key(space.id), fields)


def _records(db: Db) -> Iterator[Record]:
    for row in Prepared(select(tables.projects)).rows(db):
        yield project_record(*row)
    for encoded in Prepared(select(tables.spaces.c.record)).column(db):
        with suppress(ValueError):  # That row may be damaged too.
            yield space_record(encoded)


def rescue_records(db: Db, shown: Iterable[Record]) -> list[Change]:
    """Changes with the fields that these showed and their own changes no longer give."""
    rescued = []
    for key, wanted in shown:
        held = changes.of_key(db, key)
        folded = fold(held)
        now = _RECORD_DEFAULTS | (folded.fields if folded else {})
        rules = {name: False for name in now if name.startswith((REMOTE_RULE, FOLDER_RULE))}
        if (fields := _lacking(rules | wanted, now)) and not any(each.deleted for each in held):
            rescued.append(write(key, next_stamp(0, held), RESCUE_NODE, fields))
    return rescued


def rescue_memory(db: Db, memory: Memory) -> Change | None:
    """A change with the fields that `memory` showed and its changes no longer give, if any."""
    held = changes.of_key(db, memory.key)
    if any(change.deleted for change in held):
        return None
    folded = fold(held)
    now = DEFAULTS | (folded.fields if folded else {})
    wanted: dict[str, Any] = {
        **{name: False for name in now if name.startswith(TAG)},
        **{name: getattr(memory, name) for name in (*DEFAULTS, TEXT_FIELD)},
        **{TAG + tag: True for tag in memory.tags},
        **{META + name: value for name, value in memory.extra.items()},
    }
    if not (fields := _lacking(wanted, now)):
        return None
    born_ms = int(min(memory.created_at, LATEST_TIME) * 1000)
    replaces = []
    if not (folded and folded.text):
        fields["created_at"] = memory.created_at
    elif TEXT_FIELD in fields and not memory.conflict:
        replaces = [head.id for head in folded.heads]
    return write(memory.key, next_stamp(born_ms, held), RESCUE_NODE, fields, replaces)


def _lacking(wanted: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in wanted.items()
        if value != now.get(name) and usable(name, value)
    }
