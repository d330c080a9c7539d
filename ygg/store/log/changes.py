"""The `changes` table: the only thing that is true. Everything else is folded from it.

Every row is checked against its id as it is read, and a damaged one is never returned. It goes to
the connection's `ON_DAMAGE` function instead: a writer mends it at once, and a reader notes it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Integer, LargeBinary, bindparam, cast, delete, func, select

from ygg.store.sqlite.sql import LIMIT, Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import changes, erasures
from ygg_sync import digest
from ygg_sync.change import Change, InvalidChange, id_of, parse, tombstone
from ygg_sync.replica import Held
from ygg_sync.space_keys import BOOKKEEPING_PREFIXES, LOCAL, SHARED, space_of

ALL_BUCKETS = range(digest.BUCKETS)
# A named space's slot is a mark, the space's 40 bits, and the first bits of the key's hash.
_NAMED_MARK = 1 << 62
_NAMED_BITS_BELOW_BUCKET = 10
_NAMED_HASH_BITS = 12 + _NAMED_BITS_BELOW_BUCKET
_ROWS_PER_READ = 256


class Row(NamedTuple):
    """As it is on disk, so any part may be wrong."""

    position: int
    slot: int
    id: bytes
    key: bytes
    line: bytes


# Cast, since damage can change a value's type, or make a text invalid UTF-8.
_ROWS = select(
    changes.c.position,
    cast(changes.c.slot, Integer),
    *(cast(changes.c[name], LargeBinary) for name in ("id", "key", "line")),
)
_in_range = changes.c.slot.between(bindparam("first"), bindparam("last"))
_INSERT = inserter(changes, "slot", "id", "key", "line")
_IN_SLOTS = Prepared(_ROWS.where(changes.c.slot.in_(each())))
_IDS = Prepared(select(changes.c.id, changes.c.position).where(_in_range))
_IDS_IN_SLOTS = Prepared(select(changes.c.id).where(changes.c.slot.in_(each())))
_in_slot = changes.c.slot == bindparam("slot")
_EXTENT = Prepared(select(func.count(), func.max(changes.c.position)).where(_in_slot))
_WITH_ID = Prepared(_ROWS.where(_in_slot, changes.c.id == bindparam("id")))
_AT_POSITIONS = Prepared(_ROWS.where(changes.c.position.in_(each())))
_REMOVE = Prepared(
    delete(changes).where(changes.c.slot == bindparam("slot"), changes.c.key == bindparam("key"))
)
_OWE_ERASURE = inserter(erasures, "key")
_REMOVE_AT = Prepared(delete(changes).where(changes.c.position.in_(each())))
_NEXT_SLOT = Prepared(select(func.min(changes.c.slot)).where(changes.c.slot > bindparam("after")))
_by_key = _ROWS.order_by(changes.c.slot, changes.c.key, changes.c.id)
_STREAM_ALL, _STREAM = Prepared(_by_key), Prepared(_by_key.where(_in_range))
_UNORDERED = Prepared(_ROWS)
_SOME_KEYS = Prepared(select(changes.c.key).where(_in_range).limit(LIMIT))
_count = select(func.count()).select_from(changes)
_COUNT_ALL, _COUNT = Prepared(_count), Prepared(_count.where(_in_range))
_POSITION = Prepared(select(func.max(changes.c.position)))
_is_later = changes.c.position > bindparam("after")
_COUNT_AFTER = Prepared(
    _count.where(
        _is_later,
        # Adding zero keeps the planner on the position.
        (changes.c.slot + 0).between(bindparam("first"), bindparam("last")),
        *(func.instr(changes.c.key, prefix) != 1 for prefix in BOOKKEEPING_PREFIXES),
    )
)
_CHANGED_AFTER = Prepared(
    select(*changes.c["key", "id"]).where(
        changes.c.slot.in_(each("slots")), changes.c.position + 0 > bindparam("after")
    )
)
_KEYS_AFTER = Prepared(
    select(*changes.c["key", "position"]).where(_is_later).order_by(changes.c.position).limit(LIMIT)
)


def slot_of(key: str) -> int:
    """Local slots are negative, shared ones below 2^60, and each named space has a range above."""
    return _slot(space_of(key), digest.key_hash(key))


def _slot(space: str, hashed: int) -> int:
    if space == SHARED:
        return hashed
    if space == LOCAL:
        return -1 - hashed
    start = hashed >> (digest.HASH_BITS_BELOW_BUCKET - _NAMED_BITS_BELOW_BUCKET)
    return _NAMED_MARK | int(space, 16) << _NAMED_HASH_BITS | start


def _slots(space: str, buckets: range) -> tuple[int, int]:
    """The first and the last."""
    shift = digest.HASH_BITS_BELOW_BUCKET
    ends = _slot(space, buckets.start << shift), _slot(space, (buckets.stop << shift) - 1)
    return min(ends), max(ends)


def place_of(slot: int) -> tuple[str, int]:
    """The space and the bucket."""
    if slot >= _NAMED_MARK:
        space = f"{(slot - _NAMED_MARK) >> _NAMED_HASH_BITS:010x}"
        return space, (slot >> _NAMED_BITS_BELOW_BUCKET) % digest.BUCKETS
    space, hashed = (LOCAL, -1 - slot) if slot < 0 else (SHARED, slot)
    return space, (hashed >> digest.HASH_BITS_BELOW_BUCKET) % digest.BUCKETS


def checked(row: Sequence[Any]) -> Held | None:
    """Takes the columns of a `Row`. None if it is damaged."""
    _, slot, change_id, key, line = row
    if line and key and id_of(line) == change_id:
        name = key.decode(errors="replace")
        with suppress(ValueError):
            # A line that ygg wrote starts with its key, and need not be parsed.
            is_own = line.startswith(b'{"key":"%s"' % key) or parse(line).key == name
            if is_own and slot_of(name) == slot:
                return Held(change_id, name, line)
    return None


def _report(db: Db, damaged: list[int]) -> bool:
    return bool(damaged) and bool(db.on_damage(damaged))


def at_positions(db: Db, positions: Iterable[int]) -> list[Row]:
    return [
        Row(position, slot or 0, *(part or b"" for part in parts))
        for position, slot, *parts in _AT_POSITIONS.rows(db, listed(positions))
    ]


def named_spaces(db: Db) -> list[str]:
    """Those that have any change here, found with one step through the index for each."""
    found, after = [], _NAMED_MARK - 1
    while slot := _NEXT_SLOT.value(db, after):
        found.append(place_of(slot)[0])
        after = _slots(found[-1], ALL_BUCKETS)[1]
    return found


def of_key(db: Db, key: str) -> list[Change]:
    return of_keys(db, [key]).get(key, [])


def of_keys(db: Db, keys: Iterable[str]) -> dict[str, list[Change]]:
    return in_slots(db, {key: slot_of(key) for key in keys})


def in_slots(db: Db, slots: Mapping[str, int]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = defaultdict(list)
    damaged = []
    for position, slot, change_id, key, line in _IN_SLOTS.rows(db, listed(slots.values())):
        try:
            change = parse(line or b"")
        except InvalidChange:
            damaged.append(position)
            continue
        if (change.id, change.key.encode()) != (change_id, key):
            damaged.append(position)
        elif slots.get(change.key) == slot:  # Keys can share a slot.
            found[change.key].append(change)
    return in_slots(db, slots) if _report(db, damaged) else dict(found)


def extent(db: Db, key: str) -> tuple[int, int]:
    """How many rows the key's slot has, and the last position. Any write to it alters this."""
    [(rows, last)] = _EXTENT.rows(db, slot_of(key))
    return rows, last or 0


def with_ids(db: Db, key: str, ids: Iterable[bytes]) -> list[Change]:
    """Those that are here and sound."""
    slot = slot_of(key)
    rows = (row for change_id in ids for row in _WITH_ID.rows(db, slot, change_id))
    return [parse(sound.line) for sound in map(checked, rows) if sound]


def as_they_arrived(db: Db, history: Sequence[Change]) -> list[Change]:
    """One key's changes, in the order in which this store got them."""
    slot = slot_of(history[0].key)
    positions = dict(_IDS.rows(db, slot, slot))
    return sorted(history, key=lambda change: positions.get(change.id, 0))


def deleted_among(db: Db, keys: Iterable[str]) -> set[str]:
    wanted = {tombstone(key).id: key for key in keys}
    held = ids_in_slots(db, map(slot_of, wanted.values()))
    return {wanted[change_id] for change_id in held if change_id in wanted}


def insert(db: Db, added: Sequence[Change], slots: Mapping[str, int]) -> None:
    rows = [(slots[new.key], bytearray(new.id), new.key, bytearray(new.line)) for new in added]
    _INSERT.run_each(db, rows)


def remove(db: Db, keys: Collection[str]) -> None:
    """The debt to wipe the disk is recorded in the same transaction, so no crash skips it."""
    _REMOVE.run_each(db, [(slot_of(key), key) for key in keys])
    owe_erasure(db, keys)


def owe_erasure(db: Db, keys: Iterable[str]) -> None:
    """An empty key stands for bytes in the database alone, which no mirror holds."""
    _OWE_ERASURE.run_each(db, [(key,) for key in keys])


def remove_at(db: Db, positions: Iterable[int]) -> None:
    _REMOVE_AT.run(db, listed(positions))


def ids_in_slots(db: Db, slots: Iterable[int]) -> set[bytes]:
    return set(_IDS_IN_SLOTS.column(db, listed(slots)))


def ids_in(db: Db, buckets: Sequence[range], space: str = SHARED) -> list[tuple[bytes, int]]:
    """Each change's id and position, from the index alone."""
    return [row for span in buckets for row in _IDS.rows(db, *_slots(space, span))]


def read_some(
    db: Db, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int, space: str = SHARED
) -> tuple[list[Held], list[bytes]]:
    wanted = [
        (change_id, position)
        for change_id, position in ids_in(db, buckets, space)
        if change_id in ids
    ]
    held: list[Held] = []
    damaged = []
    size, step, done = 0, 16, 0
    while done < len(wanted) and size < limit_bytes:
        chunk = [position for _, position in wanted[done : done + step]]
        rows = {row[0]: row for row in _AT_POSITIONS.rows(db, listed(chunk))}
        for position in chunk:
            if size < limit_bytes:
                done += 1
                if sound := position in rows and checked(rows[position]):
                    held.append(sound)
                    size += len(sound.line)
                else:
                    damaged.append(position)
        # Long lines are read a few at a time, to bound memory.
        step = max(1, min(_ROWS_PER_READ, limit_bytes * done // max(size, 1)))
    _report(db, damaged)
    return held, [change_id for change_id, _ in wanted[done:]]


def stream(db: Db, space: str | None = None, buckets: range = ALL_BUCKETS) -> Iterator[Held]:
    """Of every space, local included, unless one is given. One key's changes come together."""
    damaged = []
    for row in _STREAM_ALL.run(db) if space is None else _STREAM.run(db, *_slots(space, buckets)):
        if sound := checked(row):
            yield sound
        else:
            damaged.append(row[0])
    _report(db, damaged)


def sound_ids(db: Db) -> set[bytes]:
    return {
        change_id
        for _, _, change_id, _, line in _UNORDERED.run(db)
        if line and id_of(line) == change_id
    }


def find_damaged(db: Db) -> list[Row]:
    return at_positions(db, [row[0] for row in _UNORDERED.run(db) if not checked(row)])


def damaged_among(db: Db, keys: Iterable[str]) -> list[Row]:
    rows = _IN_SLOTS.rows(db, listed(map(slot_of, keys)))
    return at_positions(db, [row[0] for row in rows if not checked(row)])


def some_keys(db: Db, space: str, limit: int) -> set[str]:
    return set(_SOME_KEYS.column(db, *_slots(space, ALL_BUCKETS), limit))


def count(db: Db, space: str | None = None) -> int:
    if space is None:
        return int(_COUNT_ALL.value(db))
    return int(_COUNT.value(db, *_slots(space, ALL_BUCKETS)))


def position(db: Db) -> int:
    """Grows with every change stored, and never goes back."""
    return _POSITION.value(db) or 0


def count_after(db: Db, after: int, space: str) -> int:
    """Without rosters and fences, since no person wrote them."""
    return int(_COUNT_AFTER.value(db, after, *_slots(space, ALL_BUCKETS)))


def keys_after(db: Db, after: int, limit: int) -> tuple[list[str], int]:
    """For followers on this machine: keys that changed since a position, and the next position."""
    rows = _KEYS_AFTER.rows(db, after, limit)
    return list(dict.fromkeys(key for key, _ in rows)), rows[-1][1] if rows else after


def keys_changed_after(db: Db, keys: Iterable[str], after: int) -> dict[str, set[bytes]]:
    """Those of these keys that changed since a position, each with the ids of its new changes."""
    found: dict[str, set[bytes]] = {}
    for key, id in _CHANGED_AFTER.rows(db, slots=listed(map(slot_of, keys)), after=after):
        found.setdefault(key, set()).add(id)
    return found
