"""Invalid lines that were set aside: their ids and the reason, never their bytes."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select

from ygg.store.sqlite.sql import Db, Prepared, each, inserter, listed
from ygg.store.sqlite.tables import rejects
from ygg_sync.change import Rejected

KEPT = 100
_PUT = inserter(rejects, replace=True)
_NEWEST = Prepared(select(rejects).order_by(rejects.c.at.desc()))
_kept = select(rejects.c.id).order_by(rejects.c.at.desc()).limit(KEPT)
_DROP_OLD = Prepared(delete(rejects).where(rejects.c.id.not_in(_kept)))
_FORGET = Prepared(delete(rejects).where(rejects.c.source.in_(each())))


def record(db: Db, rejected: Sequence[Rejected], source: str) -> None:
    _PUT.run_each(db, [(line.id, line.reason, source, time.time()) for line in rejected[-KEPT:]])
    _DROP_OLD.run(db)


def newest(db: Db) -> list[dict[str, Any]]:
    return [
        {"id": id.hex(), "reason": reason, "source": source, "at": at}
        for id, reason, source, at in _NEWEST.rows(db)
    ]


def forget(db: Db, sources: Sequence[str]) -> None:
    _FORGET.run(db, listed(sources))
