"""Small facts of this machine, as JSON by topic and name. They never travel, and hold no text."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from sqlalchemy import bindparam, delete, exists, select

from ygg.store.sqlite.sql import Db, Prepared, elements, inserter, listed
from ygg.store.sqlite.tables import state

_VERSION = ("directory", "version")
_in_topic, _is_named = state.c.topic == bindparam("topic"), state.c.name == bindparam("name")
_GET = Prepared(select(state.c.value).where(_in_topic, _is_named))
_ALL = Prepared(select(state.c.name, state.c.value).where(_in_topic))
_topic = elements().c.value
_IN_USE = Prepared(select(_topic).where(exists().where(state.c.topic == _topic)))
_DROP = Prepared(delete(state).where(_in_topic, _is_named))
_PUT = inserter(state, replace=True)


def get(db: Db, topic: str, name: str) -> Any:
    rows = _GET.rows(db, topic, name)
    return msgspec.json.decode(rows[0][0]) if rows else None


def all_of(db: Db, topic: str) -> dict[str, Any]:
    return {name: msgspec.json.decode(value) for name, value in _ALL.rows(db, topic)}


def topics_in_use(db: Db, among: Iterable[str]) -> set[str]:
    return set(_IN_USE.column(db, listed(among)))


def put(db: Db, topic: str, name: str, value: object) -> None:
    """None removes the entry."""
    if value is None:
        _DROP.run(db, topic, name)
    else:
        _PUT.run(db, topic, name, msgspec.json.encode(value).decode())


def put_all(db: Db, topic: str, values: Mapping[str, object]) -> None:
    for name, value in values.items():
        put(db, topic, name, value)


def clear(db: Db, topic: str) -> None:
    put_all(db, topic, dict.fromkeys(all_of(db, topic)))


def renew_version(db: Db) -> None:
    """Call after any change to what `directory.py` reads. Random, since a write can be undone."""
    put(db, *_VERSION, os.urandom(12).hex())
    db.kept = {}


def version(db: Db) -> str | None:
    found: str | None = get(db, *_VERSION)
    return found
