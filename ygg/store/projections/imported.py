"""What an import asks about a whole batch at once."""

from collections.abc import Collection, Iterable, Mapping

import msgspec
from sqlalchemy import delete, select

from ygg.store.log import lineage
from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import changes, memories, state

_ORIGIN_TOPIC = "import_origin"
_HASHES = Prepared(select(memories.c.text_hash).where(memories.c.text_hash.in_(each())))
_ANY_LOCAL = Prepared(select(changes.c.slot).where(changes.c.slot < 0).limit(1))
_of_keys = (state.c.topic == _ORIGIN_TOPIC) & state.c.name.in_(each())
_ORIGINS = Prepared(select(state.c.name, state.c.value).where(_of_keys))
_DROP = Prepared(delete(state).where(_of_keys))
_PUT = inserter(state, replace=True)


def known_hashes(db: Db, text_hashes: Iterable[int]) -> set[int]:
    return set(_HASHES.column(db, listed(text_hashes)))


def has_local_changes(db: Db) -> bool:
    return bool(_ANY_LOCAL.rows(db))


def origins(db: Db, keys: Iterable[str]) -> dict[str, str]:
    """For each key, the file or folder on this machine that it was imported from."""
    rows = _ORIGINS.rows(db, listed(keys))
    return {key: msgspec.json.decode(origin) for key, origin in rows}


def set_origins(db: Db, by_key: Mapping[str, str]) -> None:
    encode = msgspec.json.encode
    _PUT.run_each(db, [(_ORIGIN_TOPIC, key, encode(path).decode()) for key, path in by_key.items()])


def drop_origins(db: Db, gone: Collection[str]) -> None:
    """A path may name the project. That of a moved memory passes to its new key."""
    known = origins(db, gone)
    set_origins(db, {new: known[old] for old, new in lineage.moved_to(db, known).items()})
    _DROP.run(db, listed(known))
