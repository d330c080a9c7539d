"""The `changes` table: the only thing that is true. Everything else is folded from it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sqlalchemy import bindparam, delete, func, select

from ygg.store.sql import Db, Prepared, each, inserter, listed
from ygg.store.tables import changes, erasures
from ygg_sync import digest
from ygg_sync.change import Change, InvalidChange, parse, tombstone
from ygg_sync.replica import Held
from ygg_sync.spaces import LOCAL, SHARED, space_of

ALL_BUCKETS = range(digest.BUCKETS)
# A named space's slot is a mark, the space's 40 bits, and the first bits of the key's hash.
_NAMED_MARK = 1 << 62
_NAMED_BITS_BELOW_BUCKET = 10
_NAMED_HASH_BITS = 12 + _NAMED_BITS_BELOW_BUCKET
_ROWS_PER_READ = 256

_in_range = changes.c.slot.between(bindparam("first"), bindparam("last"))
_INSERT = inserter(changes, "slot", "id", "key", "line")
_LINES = Prepared(select(changes.c.line).where(changes.c.slot.in_(each())))
_IDS = Prepared(select(changes.c.id, changes.c.position).where(_in_range))
_IDS_IN_SLOTS = Prepared(select(changes.c.id).where(changes.c.slot.in_(each())))
_HELD = select(changes.c.id, changes.c.key, changes.c.line)
_AT_POSITIONS = Prepared(_HELD.where(changes.c.position.in_(each())))
_REMOVE = Prepared(
    delete(changes).where(changes.c.slot == bindparam("slot"), changes.c.key == bindparam("key"))
)
_OWE_ERASURE = inserter(erasures, "key")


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


def named_spaces(db: Db) -> list[str]:
    """Those that have any change here, found with one step through the index for each."""
    found, after = [], _NAMED_MARK - 1
    while slot := db.scalar(select(func.min(changes.c.slot)).where(changes.c.slot > after)):
        found.append(f"{(slot - _NAMED_MARK) >> _NAMED_HASH_BITS:010x}")
        after = _slots(found[-1], ALL_BUCKETS)[1]
    return found


def of_key(db: Db, key: str) -> list[Change]:
    return of_keys(db, [key]).get(key, [])


def of_keys(db: Db, keys: Iterable[str]) -> dict[str, list[Change]]:
    return in_slots(db, {key: slot_of(key) for key in keys})


def in_slots(db: Db, slots: Mapping[str, int]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = defaultdict(list)
    for (line,) in _LINES.rows(db, listed(slots.values())):
        try:
            change = parse(line)
        except InvalidChange:  # Damaged on disk. `reindex` names it and sets it aside.
            continue
        if change.key in slots:  # Keys can share a slot.
            found[change.key].append(change)
    return dict(found)


def deleted_among(db: Db, keys: Iterable[str]) -> set[str]:
    wanted = {tombstone(key).id: key for key in keys}
    held = _IDS_IN_SLOTS.rows(db, listed(map(slot_of, wanted.values())))
    return {wanted[change_id] for (change_id,) in held if change_id in wanted}


def insert(db: Db, added: Sequence[Change], slots: Mapping[str, int]) -> None:
    _INSERT.run_each(db, [(slots[new.key], new.id, new.key, new.line) for new in added])


def remove(db: Db, keys: Collection[str]) -> None:
    """The debt to wipe the disk is recorded in the same transaction, so no crash skips it."""
    _REMOVE.run_each(db, [(slot_of(key), key) for key in keys])
    _OWE_ERASURE.run_each(db, [(key,) for key in keys])


def remove_damaged(db: Db, damaged: Held, buckets: range, space: str) -> None:
    first, last = _slots(space, buckets)
    db.execute(
        delete(changes).where(changes.c.slot.between(first, last), changes.c.id == damaged.id)
    )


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
    size, step = 0, 16
    while len(held) < len(wanted) and size < limit_bytes:
        chunk = wanted[len(held) : len(held) + step]
        rows = _AT_POSITIONS.rows(db, listed(position for _, position in chunk))
        by_id = {row[0]: row for row in rows}
        for change_id, _ in chunk:
            if size < limit_bytes:
                held.append(Held(*by_id[change_id]))
                size += len(held[-1].line)
        # Long lines are read a few at a time, to bound memory.
        step = max(1, min(_ROWS_PER_READ, limit_bytes * len(held) // max(size, 1)))
    return held, [change_id for change_id, _ in wanted[len(held) :]]


def stream(db: Db, space: str | None = None, buckets: range = ALL_BUCKETS) -> Iterator[Held]:
    """Of every space, local included, unless one is given. One key's changes come together."""
    query = _HELD.order_by(changes.c.slot, changes.c.key, changes.c.id)
    if space is not None:
        query = query.where(changes.c.slot.between(*_slots(space, buckets)))
    with db.execute(query) as rows:
        for row in rows:
            yield Held(*row)


def some_keys(db: Db, space: str, limit: int) -> set[str]:
    in_space = changes.c.slot.between(*_slots(space, ALL_BUCKETS))
    return set(db.scalars(select(changes.c.key).where(in_space).limit(limit)))


def count(db: Db, space: str | None = None) -> int:
    query = select(func.count()).select_from(changes)
    if space is not None:
        query = query.where(changes.c.slot.between(*_slots(space, ALL_BUCKETS)))
    return db.scalar(query) or 0


def position(db: Db) -> int:
    """Grows with every change stored, and never goes back."""
    return db.scalar(select(func.max(changes.c.position))) or 0


def count_after(db: Db, after: int, space: str) -> int:
    # Adding zero keeps the planner on the position.
    in_space = (changes.c.slot + 0).between(*_slots(space, ALL_BUCKETS))
    later = (changes.c.position > after) & in_space
    return db.scalar(select(func.count()).where(later)) or 0


def keys_after(db: Db, after: int, limit: int) -> tuple[list[str], int]:
    """For followers on this machine: keys that changed since a position, and the next position."""
    query = select(changes.c.key, changes.c.position).where(changes.c.position > after)
    rows = db.execute(query.order_by(changes.c.position).limit(limit)).all()
    return list(dict.fromkeys(key for key, _ in rows)), rows[-1][1] if rows else after
