"""The named spaces that this machine holds, and those that it has left."""

from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import bindparam, delete, select

from ygg.domain.space_rules import Space
from ygg.errors import NotFound, Refusal
from ygg.store.sqlite import state
from ygg.store.sqlite.sql import Db, Prepared, inserter
from ygg.store.sqlite.tables import spaces
from ygg_sync.space_keys import LOCAL, SHARED, called

_LEFT_TOPIC = "left_space"
_LEAVING_TOPIC = "leaving_space"
_TRUSTED_TOPIC = "trusted_space"
_ALL = Prepared(select(spaces.c.record))
_IDS = Prepared(select(spaces.c.id))
_PUT = inserter(spaces, replace=True)
_DROP = Prepared(delete(spaces).where(spaces.c.id == bindparam("id")))
_decode = msgspec.json.Decoder(Space).decode


def held(db: Db) -> dict[str, Space]:
    found = map(_decode, _ALL.column(db))
    return {space.id: space for space in sorted(found, key=lambda space: (space.name, space.id))}


def ids(db: Db) -> list[str]:
    return _IDS.column(db)


def names(db: Db) -> dict[str, str]:
    """By id, with `shared` and `local`."""
    gone = left(db)
    return {SHARED: SHARED, LOCAL: LOCAL} | {
        id: space.name for id, space in held(db).items() if id not in gone
    }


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
    _PUT.run(db, space.id, msgspec.json.encode(space).decode())
    state.renew_version(db)


def note(db: Db, new: Collection[str]) -> None:
    """A space is held from its first change, which may come before its record."""
    for id in set(new).difference(ids(db)) if new else ():
        put(db, Space(id, id))


def drop(db: Db, id: str) -> None:
    _DROP.run(db, id)
    state.renew_version(db)


def left(db: Db) -> set[str]:
    """No change of these is stored, whoever brings it, until this machine joins again."""
    return set(turns_of_leaving(db))


def turns_of_leaving(db: Db) -> dict[str, int]:
    """For each space that was left, the turn of that entry in its roster."""
    return {id: int(turn) for id, turn in state.all_of(db, _LEFT_TOPIC).items()}


def note_left(db: Db, id: str, turn: int) -> None:
    state.put(db, _LEFT_TOPIC, id, turn)
    set_leaving(db, id, is_leaving=False)


def leaving(db: Db) -> set[str]:
    """No new memory goes to these, so that the last sync can catch up."""
    return set(state.all_of(db, _LEAVING_TOPIC))


def set_leaving(db: Db, id: str, *, is_leaving: bool) -> None:
    state.put(db, _LEAVING_TOPIC, id, is_leaving or None)
    state.renew_version(db)


def trusted(db: Db) -> set[str]:
    """Stored before consents were: what they hold is in force, until upkeep has recorded that."""
    return set(state.all_of(db, _TRUSTED_TOPIC))


def set_trusted(db: Db, wanted: Iterable[str], *, is_trusted: bool) -> None:
    state.put_all(db, _TRUSTED_TOPIC, dict.fromkeys(wanted, is_trusted or None))
    state.renew_version(db)


def join(db: Db, id: str) -> None:
    state.put(db, _LEFT_TOPIC, id, None)
    set_leaving(db, id, is_leaving=False)
    note(db, [id])
