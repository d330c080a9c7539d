"""Invalid lines that were set aside: their ids and the reason, never their bytes."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select

from ygg.store.clauses import inserter
from ygg.store.sql import Db
from ygg.store.tables import rejects
from ygg_sync.change import Rejected

KEPT = 100
_PUT = inserter(rejects, replace=True)


def record(db: Db, rejected: Sequence[Rejected], source: str) -> None:
    _PUT.run_each(db, [(line.id, line.reason, source, time.time()) for line in rejected[-KEPT:]])
    newest = select(rejects.c.id).order_by(rejects.c.at.desc()).limit(KEPT)
    db.execute(delete(rejects).where(rejects.c.id.not_in(newest)))


def newest(db: Db) -> list[dict[str, Any]]:
    rows = db.execute(select(rejects).order_by(rejects.c.at.desc())).mappings()
    return [{**row, "id": row["id"].hex()} for row in rows]


def forget(db: Db, sources: Sequence[str]) -> None:
    db.execute(delete(rejects).where(rejects.c.source.in_(sources)))
