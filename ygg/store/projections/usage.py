"""How often each memory was recalled on this machine."""

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import select

from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import memories, usage

_READ = Prepared(select(usage).where(usage.c.key.in_(each())))
_EXISTING = Prepared(select(memories.c.key).where(memories.c.key.in_(each())))
_WRITE = inserter(usage, replace=True)


class Use(NamedTuple):
    times: int = 0
    last_at: float | None = None


_NEVER = Use()


class UseCounts:
    """Counts in memory and saves later, so that a read never waits for a write."""

    def __init__(self) -> None:
        self._unsaved: dict[str, Use] = {}
        self._lock = threading.Lock()

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def count(self, keys: Iterable[str], now: float) -> None:
        with self._lock:
            for key in keys:
                self._unsaved[key] = Use(self._unsaved.get(key, _NEVER).times + 1, now)

    def of(self, db: Db, keys: list[str]) -> dict[str, Use]:
        return _added(db, keys, self._unsaved)

    def save(self, db: Db) -> None:
        with self._lock:
            unsaved, self._unsaved = self._unsaved, {}
        keys = _EXISTING.column(db, listed(unsaved))
        _WRITE.run_each(db, [(key, *use) for key, use in _added(db, keys, unsaved).items()])


def _added(db: Db, keys: list[str], unsaved: dict[str, Use]) -> dict[str, Use]:
    saved = {key: Use(times, last_at) for key, times, last_at in _READ.rows(db, listed(keys))}
    uses = {}
    for key in keys:
        old, new = saved.get(key, _NEVER), unsaved.get(key, _NEVER)
        uses[key] = Use(old.times + new.times, new.last_at) if new.times else old
    return uses


def carry_over(db: Db, new_keys: Mapping[str, str]) -> None:
    """For memories that move."""
    saved = _READ.rows(db, listed(new_keys))
    _WRITE.run_each(db, [(new_keys[key], *counts) for key, *counts in saved])
