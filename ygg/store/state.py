"""Small facts of this machine, as JSON by topic and name. They never travel, and hold no text."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from ygg.store.sql import KEPT, Db, Prepared, listed

_VERSION = ("directory", "version")
_GET = Prepared("SELECT value FROM state WHERE topic = ? AND name = ?")
_ALL = Prepared("SELECT name, value FROM state WHERE topic = ?")
_IN_USE = Prepared(
    "SELECT t.value FROM json_each(?) t WHERE EXISTS (SELECT * FROM state WHERE topic = t.value)"
)
_DROP = Prepared("DELETE FROM state WHERE topic = ? AND name = ?")
_PUT = Prepared("INSERT OR REPLACE INTO state (topic, name, value) VALUES (?, ?, ?)")


def get(db: Db, topic: str, name: str) -> Any:
    rows = _GET.rows(db, topic, name)
    return msgspec.json.decode(rows[0][0]) if rows else None


def all_of(db: Db, topic: str) -> dict[str, Any]:
    return {name: msgspec.json.decode(value) for name, value in _ALL.rows(db, topic)}


def topics_in_use(db: Db, among: Iterable[str]) -> set[str]:
    return {topic for (topic,) in _IN_USE.rows(db, listed(among))}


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
    db.info[KEPT] = {}


def version(db: Db) -> str | None:
    found: str | None = get(db, *_VERSION)
    return found
