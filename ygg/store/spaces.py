"""The named spaces that this machine holds, and those that it has left."""

from collections.abc import Collection, Iterable
from hashlib import sha256

import msgspec
from sqlalchemy import bindparam, delete, insert, select

from ygg.domain.memory import SPACE_MEMORY_PREFIX
from ygg.domain.spaces import Space, called
from ygg.errors import NotFound, Refusal
from ygg.store import changes, state
from ygg.store.sql import Db, Prepared, inserter
from ygg.store.tables import spaces
from ygg_sync.spaces import LOCAL, SHARED, space_of

_LEFT_TOPIC = "left_space"
_LEFT_KEYS_TOPIC = "left_keys"
_ALL = Prepared(select(spaces.c.record))
_IDS = Prepared(select(spaces.c.id))
_PUT = inserter(spaces, replace=True)
_NOTE = Prepared(
    insert(spaces).values(id=bindparam("id"), record=bindparam("record")).prefix_with("OR IGNORE")
)
_decode = msgspec.json.Decoder(Space).decode


def held(db: Db) -> dict[str, Space]:
    found = (_decode(record) for (record,) in _ALL.rows(db))
    return {space.id: space for space in sorted(found, key=lambda space: (space.name, space.id))}


def ids(db: Db) -> list[str]:
    return [id for (id,) in _IDS.rows(db)]


def names(db: Db) -> dict[str, str]:
    """By id, with `shared` and `local`."""
    return {SHARED: SHARED, LOCAL: LOCAL} | {id: space.name for id, space in held(db).items()}


def matching(db: Db, name: str) -> list[str]:
    return called(names(db), name)


def find(db: Db, name: str) -> str:
    found = matching(db, name)
    if len(found) > 1:
        raise Refusal(f"several spaces are called {name!r}. Give its id: {', '.join(found)}")
    if not found:
        raise NotFound(f"there is no space {name[:64]!r} here. `ygg space list` shows them")
    return found[0]


def put(db: Db, space: Space) -> None:
    _PUT.run(db, *_row(space))


def note(db: Db, new: Iterable[str]) -> None:
    """A space is held from its first change, which may come before its record."""
    _NOTE.run_each(db, [_row(Space(id, id)) for id in new])


def _row(space: Space) -> tuple[str, str]:
    return space.id, msgspec.json.encode(space).decode()


def drop(db: Db, id: str) -> None:
    db.execute(delete(spaces).where(spaces.c.id == id))


def left(db: Db) -> set[str]:
    """No change of these is stored, whoever brings it, until the person joins again."""
    return set(state.all_of(db, _LEFT_TOPIC))


def gone_among(db: Db, keys: Collection[str]) -> set[str]:
    """Those that were deleted or moved, or went with a space that this machine left."""
    erased = left(db)
    return changes.deleted_among(db, keys) | {key for key in keys if space_of(key) in erased}


def mark_left(db: Db, id: str) -> None:
    state.put(db, _LEFT_TOPIC, id, True)
    # A move into it left tombstones outside, which a restore would otherwise take for deletes.
    keys = (held.key for held in changes.stream(db, id))
    marks = {mark_of(key) for key in keys if key.startswith(SPACE_MEMORY_PREFIX)}
    state.put(db, _LEFT_KEYS_TOPIC, id, sorted(marks | left_keys(db)[id]))


def left_keys(db: Db) -> dict[str, set[str]]:
    """For each space that was left, the `mark_of` each memory's key that it had."""
    return {id: set(state.get(db, _LEFT_KEYS_TOPIC, id) or ()) for id in left(db)}


def mark_of(key: str) -> str:
    """Recognises a key without giving it away."""
    return sha256(key.encode()).hexdigest()[:16]


def join(db: Db, id: str) -> None:
    state.put(db, _LEFT_TOPIC, id, None)
    note(db, [id])
