"""Paying the debt that a delete records: getting the deleted bytes off the disk."""

import subprocess
import sys
import time
from pathlib import Path

from sqlalchemy import delete, func, select

from ygg.store import search_index
from ygg.store.database import StoreError
from ygg.store.sql import Db
from ygg.store.store import Store
from ygg.store.tables import erasures

_SCRUB = Path(__file__).with_name("scrub.py")
# Locks are not fair: without a pause, a waiting writer would wait for the whole merge.
_YIELD_S = 0.005


def owed(db: Db) -> int:
    """The last debt's position, or 0 if nothing is owed."""
    return db.scalar(select(func.max(erasures.c.position))) or 0


def owed_keys(db: Db, up_to: int) -> list[str]:
    return list(
        db.scalars(select(erasures.c.key).where(erasures.c.position <= up_to, erasures.c.key != ""))
    )


def wipe(store: Store) -> None:
    """Leave nothing in the database's files of what was deleted before this call."""
    first = more = True
    while more:
        with store.write() as transaction:
            more = search_index.merge_step(transaction.db, first=first)
        first = False
        time.sleep(_YIELD_S)
    done = subprocess.run(
        [sys.executable, "-I", "-S", _SCRUB, store.path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or "it was interrupted"
        raise StoreError(f"deleted text is not yet wiped from {store.path}: {cause}")


def mark_paid(store: Store, up_to: int) -> None:
    with store.write() as transaction:
        transaction.db.execute(delete(erasures).where(erasures.c.position <= up_to))
