"""Each space's digest tree, in one table: a row for each node that ever held a change."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import bindparam, delete, select

from ygg.store.log.changes import place_of
from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import digest as table
from ygg_sync import digest
from ygg_sync.change import Change
from ygg_sync.digest import Fingerprint
from ygg_sync.space_keys import LOCAL, SHARED

_READ = Prepared(select(table).where(table.c.node.in_(each())))
_DROP = Prepared(delete(table).where(table.c.node.between(bindparam("first"), bindparam("last"))))
_WRITE = inserter(table, replace=True)


def _first_row(space: str) -> int:
    return 0 if space == SHARED else (1 + int(space, 16)) * digest.NODES


def _read(db: Db, rows: Sequence[int]) -> list[Fingerprint]:
    found = {row: Fingerprint(size, total) for row, size, total in _READ.rows(db, listed(rows))}
    return [found.get(row, digest.EMPTY) for row in rows]


def read(db: Db, nodes: Sequence[int], space: str = SHARED) -> list[Fingerprint]:
    first = _first_row(space)
    return _read(db, [first + node for node in nodes])


def root(db: Db, space: str = SHARED) -> Fingerprint:
    return read(db, [digest.ROOT], space)[0]


def roots(db: Db, spaces: Sequence[str]) -> dict[str, Fingerprint]:
    return dict(zip(spaces, _read(db, [_first_row(space) for space in spaces]), strict=True))


def write(db: Db, fingerprints: Mapping[int, Fingerprint], space: str = SHARED) -> None:
    first = _first_row(space)
    _WRITE.run_each(db, [(first + node, *summed) for node, summed in fingerprints.items()])


def correct(db: Db, fingerprints: Mapping[int, Fingerprint], space: str) -> None:
    """Write those that differ from what is stored."""
    stored = zip(fingerprints.items(), read(db, list(fingerprints), space), strict=True)
    write(db, {node: right for (node, right), held in stored if right != held}, space)


def drop(db: Db, space: str) -> None:
    first = _first_row(space)
    _DROP.run(db, first, first + digest.NODES - 1)


def update(
    db: Db, added: Iterable[Change], erased: Iterable[Change], slots: Mapping[str, int]
) -> None:
    by_space: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
    for sign, changes in ((1, added), (-1, erased)):
        for change in changes:
            space, bucket = place_of(slots[change.key])
            by_bucket = by_space[space]
            size, total = by_bucket.get(bucket, (0, 0))
            by_bucket[bucket] = (size + sign, total + sign * int.from_bytes(change.id))
    by_space.pop(LOCAL, None)
    for space, by_bucket in by_space.items():
        _add(db, space, by_bucket)


def set_bucket(db: Db, space: str, bucket: int, ids: Iterable[bytes]) -> None:
    """For when it is not known which change left the bucket, only which ones it has now."""
    [old], new = read(db, [digest.FIRST_LEAF + bucket], space), digest.fingerprint_of(ids)
    gained = new.size - old.size, int.from_bytes(new.total) - int.from_bytes(old.total)
    _add(db, space, {bucket: gained})


def _add(db: Db, space: str, by_bucket: Mapping[int, tuple[int, int]]) -> None:
    by_node = digest.spread(by_bucket)
    before = zip(by_node, read(db, list(by_node), space), strict=True)
    write(db, {node: summed.plus(*by_node[node]) for node, summed in before}, space)
