"""The named spaces that this machine holds, and those that it has left."""

from collections.abc import Iterable

import msgspec

from ygg.domain.spaces import Space, called
from ygg.errors import NotFound, Refusal
from ygg.store import state
from ygg.store.sql import Db, Prepared
from ygg_sync.spaces import LOCAL, SHARED

_LEFT_TOPIC = "left_space"
_ALL = Prepared("SELECT record FROM spaces")
_IDS = Prepared("SELECT id FROM spaces")
_PUT = Prepared("INSERT OR REPLACE INTO spaces (id, record) VALUES (?, ?)")
_NOTE = Prepared("INSERT OR IGNORE INTO spaces (id, record) VALUES (?, ?)")
_DROP = Prepared("DELETE FROM spaces WHERE id = ?")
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
    _DROP.run(db, id)


def left(db: Db) -> set[str]:
    """No change of these is stored, whoever brings it, until the person joins again."""
    return set(state.all_of(db, _LEFT_TOPIC))


def note_left(db: Db, id: str) -> None:
    state.put(db, _LEFT_TOPIC, id, True)


def join(db: Db, id: str) -> None:
    state.put(db, _LEFT_TOPIC, id, None)
    note(db, [id])
