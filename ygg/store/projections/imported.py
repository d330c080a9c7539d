"""What an import asks about a whole batch at once."""

from collections.abc import Collection, Iterable, Mapping

import msgspec
from sqlalchemy import bindparam, delete, select

from ygg.store.log import changes as changes_log
from ygg.store.log import lineage
from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import changes, memories, state

_ORIGIN_TOPIC, _SIGHTING_TOPIC = "import_origin", "import_sightings"
_DELETED_TOPIC = "import_deleted"
_HASHES = Prepared(select(memories.c.text_hash).where(memories.c.text_hash.in_(each())))
_ANY_LOCAL = Prepared(select(changes.c.slot).where(changes.c.slot < 0).limit(1))
_of_topic = state.c.topic == bindparam("topic")
_of_keys = _of_topic & state.c.name.in_(each())
_ALL = Prepared(select(state.c.name, state.c.value).where(_of_topic))
_SOME = Prepared(select(state.c.name, state.c.value).where(_of_keys))
_DROP = Prepared(delete(state).where(_of_keys))
_PUT = inserter(state, replace=True)


class Sighting(msgspec.Struct, frozen=True, array_like=True):
    """What this machine last saw of a memory's record, in one copy of its file."""

    file: str
    root: str
    """Its checkout, or else the folder that it was imported with."""
    branch: str
    text_hash: int
    inode: int = 0
    """Of the file's folder."""
    turns: int = 0
    """How often the record has left that copy or come back."""
    body_hash: int = 0


def of_copy(among: Iterable[Sighting], file: str, branch: str) -> Sighting | None:
    return next((one for one in among if (one.file, one.branch) == (file, branch)), None)


def known_hashes(db: Db, text_hashes: Iterable[int]) -> set[int]:
    return set(_HASHES.column(db, listed(text_hashes)))


def has_local_changes(db: Db) -> bool:
    return bool(_ANY_LOCAL.rows(db))


def origins(db: Db, keys: Iterable[str] | None = None) -> dict[str, str]:
    """For each key, the file or folder on this machine that it was imported from."""
    return {key: msgspec.json.decode(origin) for key, origin in _rows(db, _ORIGIN_TOPIC, keys)}


def set_origins(db: Db, by_key: Mapping[str, str]) -> None:
    _put(db, _ORIGIN_TOPIC, by_key)


def sightings(db: Db, keys: Iterable[str] | None = None) -> dict[str, list[Sighting]]:
    decode = msgspec.json.Decoder(list[Sighting]).decode
    return {key: decode(value) for key, value in _rows(db, _SIGHTING_TOPIC, keys)}


def set_sightings(db: Db, by_key: Mapping[str, list[Sighting]]) -> None:
    _put(db, _SIGHTING_TOPIC, by_key)


def deleted_bodies(db: Db) -> set[int]:
    return {int(name) for name, _ in _rows(db, _DELETED_TOPIC, None)}


def forget_source(db: Db, keys: Collection[str]) -> None:
    for topic in (_ORIGIN_TOPIC, _SIGHTING_TOPIC):
        _DROP.run(db, topic, listed(keys))


def drop_origins(db: Db, gone: Collection[str]) -> None:
    """A path may name the project. That of a moved memory passes to its new key.

    Of a deleted one, a hash stays if a file here may still have its text under another name.
    """
    deleted = sightings(db, changes_log.deleted_among(db, gone)).values()
    there = (each for seen in deleted for each in seen if each.turns % 2 == 0 and each.body_hash)
    _put(db, _DELETED_TOPIC, {str(each.body_hash): True for each in there})
    for topic in (_ORIGIN_TOPIC, _SIGHTING_TOPIC):
        known = dict(_rows(db, topic, gone))
        moves = lineage.moved_to(db, known).items()
        _PUT.run_each(db, [(topic, new, known[old]) for old, new in moves])
        _DROP.run(db, topic, listed(known))


def _rows(db: Db, topic: str, keys: Iterable[str] | None) -> list[tuple[str, str]]:
    return _ALL.rows(db, topic) if keys is None else _SOME.rows(db, topic, listed(keys))


def _put(db: Db, topic: str, by_key: Mapping[str, object]) -> None:
    encode = msgspec.json.encode
    _PUT.run_each(db, [(topic, key, encode(value).decode()) for key, value in by_key.items()])
