"""The `changes` table: the only thing that is true. Everything else is folded from it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sqlalchemy import bindparam, delete, func, select

from ygg.store.sql import Db, Prepared, each, inserter, listed
from ygg.store.tables import changes, erasures
from ygg_sync import digest
from ygg_sync.change import Change, InvalidChange, is_local, parse, tombstone
from ygg_sync.replica import Held

LOCAL_BUCKETS = range(-digest.BUCKETS, 0)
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
    hashed = digest.key_hash(key)
    return -1 - hashed if is_local(key) else hashed


def _slots(buckets: range) -> tuple[int, int]:
    shift = digest.HASH_BITS_BELOW_BUCKET
    return buckets.start << shift, (buckets.stop << shift) - 1


def of_key(db: Db, key: str) -> list[Change]:
    return of_keys(db, [key]).get(key, [])


def of_keys(db: Db, keys: Iterable[str]) -> dict[str, list[Change]]:
    return in_slots(db, map(slot_of, keys))


def in_slots(db: Db, slots: Iterable[int]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = defaultdict(list)
    for (line,) in _LINES.rows(db, listed(slots)):
        try:
            change = parse(line)
        except InvalidChange:  # Damaged on disk. `reindex` names it and sets it aside.
            continue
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


def remove_damaged(db: Db, damaged: Held, buckets: range) -> None:
    first, last = _slots(buckets)
    db.execute(
        delete(changes).where(changes.c.slot.between(first, last), changes.c.id == damaged.id)
    )


def ids_in(db: Db, buckets: Sequence[range]) -> list[tuple[bytes, int]]:
    """Each change's id and position, from the index alone."""
    return [row for span in buckets for row in _IDS.rows(db, *_slots(span))]


def read_some(
    db: Db, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
) -> tuple[list[Held], list[bytes]]:
    wanted = [
        (change_id, position) for change_id, position in ids_in(db, buckets) if change_id in ids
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


def stream(db: Db, buckets: range | None = None) -> Iterator[Held]:
    """Includes local changes unless buckets are given. One key's changes come together."""
    query = _HELD.order_by(changes.c.slot, changes.c.id)
    if buckets is not None:
        query = query.where(changes.c.slot.between(*_slots(buckets)))
    with db.execute(query) as rows:
        for row in rows:
            yield Held(*row)


def count(db: Db) -> int:
    return db.scalar(select(func.count()).select_from(changes)) or 0


def position(db: Db) -> int:
    """Grows with every change stored, and never goes back."""
    return db.scalar(select(func.max(changes.c.position))) or 0


def count_shared_after(db: Db, after: int) -> int:
    # `+ 0` stops SQLite from choosing that column's index over the position's.
    later = (changes.c.position > after) & (changes.c.slot + 0 >= 0)
    return db.scalar(select(func.count()).where(later)) or 0


def keys_after(db: Db, after: int, limit: int) -> tuple[list[str], int]:
    """For followers on this machine: keys that changed since a position, and the next position."""
    query = select(changes.c.key, changes.c.position).where(changes.c.position > after)
    rows = db.execute(query.order_by(changes.c.position).limit(limit)).all()
    return list(dict.fromkeys(key for key, _ in rows)), rows[-1][1] if rows else after
