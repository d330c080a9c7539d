"""Following a memory that has left its key, so that a move loses no edit and no delete.

A move and a delete leave the same tombstone, and the moved memory may arrive before it or long
after. So when a key goes, what this machine alone may know of it is noted:

- Deleted here: the key. If the memory turns up under a moved key, it is deleted there too.
- Erased by another machine after an edit: its history, sealed with a key that is derived from its
  first text. That text is erased, so only the moved memory can open the seal. The edits that it
  lacks are then carried over. After a true delete nothing here can open it, and it expires.
"""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

from sqlalchemy import delete, select

from ygg.domain import history, keys
from ygg.domain.memory import MEMORY_PREFIXES
from ygg.store import changes, spaces
from ygg.store.clauses import each, inserter
from ygg.store.sql import Db, Prepared, listed
from ygg.store.tables import departures
from ygg_sync import merge
from ygg_sync.change import Change, parse, tombstone
from ygg_sync.spaces import LOCAL, SHARED, space_of

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

# A machine that hears of a tombstone meets the other members well within this.
_SEALED_FOR_S = 30 * 86400
_NONCE_BYTES = 12
_PUT = inserter(departures, replace=True)
_OF_STEMS = Prepared(
    select(departures.c.key, departures.c.sealed).where(departures.c.stem.in_(each()))
)


def note_deleted(db: Db, deleted: Collection[str]) -> None:
    _PUT.run_each(db, [(keys.stem_of(key), key, time.time(), None) for key in deleted])


def note_erased(db: Db, histories: Mapping[str, list[Change]]) -> None:
    """Without a named space, no memory can move to where this machine would see it."""
    edited = {
        key: held
        for key, held in histories.items()
        if len(held) > 1 and key.startswith(MEMORY_PREFIXES)
    }
    if edited and spaces.ids(db):
        rows = [(keys.stem_of(key), key, time.time(), _seal(held)) for key, held in edited.items()]
        _PUT.run_each(db, [row for row in rows if row[-1]])


def catch_up(db: Db, touched: Collection[str]) -> list[Change]:
    """The edits and deletes to carry over, now that these keys have changed."""
    noted = dict(_OF_STEMS.rows(db, listed({keys.stem_of(key) for key in touched})))
    carried: list[Change] = []
    for key, path, held in _arrivals(db, noted):
        if noted[key] is None:
            carried.append(tombstone(path[-1]))
            note_deleted(db, [path[-1]])
        elif (opened := _open(noted[key], held)) is not None:
            carried += history.rewritten(opened, path[-1], following(key, path), held=held)
            forget(db, key)
    return carried


def moved_to(db: Db, old: Collection[str]) -> dict[str, str]:
    """For each of these keys whose memory lives on under another one here, that one."""
    return {key: path[-1] for key, path, _ in _arrivals(db, old)}


def following(key: str, path: Sequence[str]) -> history.Rename:
    """Names the other memories of `key`'s space as if they had made the same moves."""

    def rename(other: str) -> str | None:
        if space_of(other) != space_of(key):
            return None
        for step in path:
            other = keys.moved(other, space_of(step))
        return other

    return rename


def expired(db: Db) -> list[str]:
    old = departures.c.at < time.time() - _SEALED_FOR_S
    return list(db.scalars(select(departures.c.key).where(old, departures.c.sealed.is_not(None))))


def forget(db: Db, key: str) -> None:
    db.execute(
        delete(departures).where(departures.c.stem == keys.stem_of(key), departures.c.key == key)
    )


def drop_space(db: Db, space: str) -> None:
    db.execute(delete(departures).where(departures.c.key.endswith(space)))


def _arrivals(db: Db, old: Collection[str]) -> Iterator[tuple[str, list[str], list[Change]]]:
    """Each old key with the keys that its memory took in turn, and the changes of the last."""
    everywhere = [SHARED, LOCAL, *spaces.ids(db)] if old else []
    trails: list[tuple[str, list[str]]] = [(key, []) for key in old]
    while trails:
        steps = [
            (key, [*path, keys.moved(last, space)])
            for key, path in trails
            for last in [path[-1] if path else key]
            for space in everywhere
            if space != space_of(last)
        ]
        held = changes.of_keys(db, (path[-1] for _, path in steps))
        trails = []
        for key, path in steps:
            if found := held.get(path[-1]):
                if found[0].deleted:
                    trails.append((key, path))
                else:
                    yield key, path, found


def _cipher(change: Change) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(sha256(b"ygg departure " + history.essence(change)).digest())


def _seal(held: list[Change]) -> bytes | None:
    first = next((each for each in merge.in_order(held) if merge.TEXT_FIELD in each.set), None)
    if first is None:
        return None
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(first).encrypt(nonce, b"\n".join(each.line for each in held), None)


def _open(sealed: bytes, held: list[Change]) -> list[Change] | None:
    from cryptography.exceptions import InvalidTag

    for change in merge.in_order(held):
        try:
            lines = _cipher(change).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except InvalidTag:
            continue
        return [parse(line) for line in lines.split(b"\n")]
    return None
