"""What becomes of a stored change that no longer matches its id.

It is restored where this machine can prove what it was. Otherwise it leaves the store and the
digest, so that the next sync fetches it, and is listed as lost until then. What its memory showed
is saved as a new change, since that may be the only good copy anywhere.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from ygg.domain.memory import (
    Memory,
    text_hash,
)
from ygg.store import changes, digests, lineage, memories, projection, rescue, state
from ygg.store.changes import Row
from ygg.store.search_index import Analyse
from ygg.store.sql import Db
from ygg_sync import change as change_format
from ygg_sync.change import ID_BYTES, Change, InvalidChange, Rejected, id_of, tombstone
from ygg_sync.merge import TEXT_FIELD
from ygg_sync.spaces import LOCAL

LOST_TOPIC = "lost_change"
_TEXT_START = b'"%s":' % TEXT_FIELD.encode()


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
    shown = {key: _shown(db, key) for key in filter(None, map(key_of, rows))}
    restored: dict[bytes, Change] = {}
    gone = []
    for row in rows:
        if change := original(row, shown.get(key_of(row))):
            restored[change.id] = change
        else:
            gone.append(Lost(row.id, row.slot, key_of(row)))
    changes.remove_at(db, [row.position for row in rows])
    slots = {key: changes.slot_of(key) for key in {*shown, *(c.key for c in restored.values())}}
    deleted, held = changes.deleted_among(db, slots), changes.ids_in_slots(db, slots.values())
    moved = lineage.moved_among(db, slots)
    back = [new for new in restored.values() if new.id not in held and new.key not in deleted]
    back = [new for new in back if new.deleted or new.key not in moved]
    changes.insert(db, back, slots)
    changes.owe_erasure(db, ["", *deleted])
    gone = [each for each in gone if each.key not in deleted]
    note_lost(db, gone)
    lacking = {each.key for each in gone}
    records = [each for each in rescue.records(db) if each.key in lacking]
    changes.insert(db, rescue.of_records(db, records), slots)
    for key in lacking:
        if (memory := shown.get(key)) and (rescued := rescue.of_memory(db, memory)):
            changes.insert(db, [rescued], slots)
    now = changes.in_slots(db, slots)
    projection.update(db, {key: now.get(key, []) for key in slots}, analyse, known=slots)
    _recount(db, [*slots.values(), *(row.slot for row in rows)])
    return gone


def key_of(row: Row) -> str:
    """From the key column or the line, whichever agrees with the slot. Empty if neither does."""
    for written in (row.key, row.line.partition(b'"key":"')[2].partition(b'"')[0]):
        key = written.decode(errors="replace")
        if change_format.is_key(key) and changes.slot_of(key) == row.slot:
            return key
    return ""


def original(row: Row, shown: Memory | None = None) -> Change | None:
    """The change that the row held, if some line that is known here hashes to its id."""
    for line in _candidates(row, shown):
        # Another line would share next to no byte of the id, so a near miss is damage to the id.
        if sum(a == b for a, b in zip(id_of(line), row.id, strict=False)) >= ID_BYTES * 3 // 4:
            with suppress(InvalidChange):
                return change_format.parse(line)
    return None


def _candidates(row: Row, shown: Memory | None) -> Iterator[bytes]:
    yield row.line
    if key := key_of(row):
        yield tombstone(key).line
    if shown:
        before, start, rest = row.line.partition(_TEXT_START)
        text = msgspec.json.encode(shown.content)
        yield before + start + text + rest[len(text) :]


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
    return list(set(_noted(db)) - set(lost(db)))


def forget(db: Db, gone: list[Lost]) -> None:
    # A tombstone that found no change to erase recorded no debt, but a mirror may hold the text.
    changes.owe_erasure(db, lineage.ended_among(db, {each.key for each in gone}))
    state.put_all(db, LOST_TOPIC, dict.fromkeys(each.id.hex() for each in gone))


def named(change_id: bytes, key: str) -> Rejected:
    return Rejected(change_id, f"a change of {key or 'an unknown memory'} was damaged on disk")
