import os
import sqlite3
from contextlib import closing

from ygg.search.analysis import analyse
from ygg.store.sqlite import database, state
from ygg.store.store import Store


def test_the_log_stays_short_and_no_commit_can_overlap_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_LOG_LIMIT_BYTES", 200_000)
    store = Store(tmp_path / "new.sqlite", analyse)
    others_could_write, sizes = [], []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(store.path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    others_could_write.append(True)
                except sqlite3.OperationalError:
                    others_could_write.append(False)

    with store.read() as db:
        db.set_trace_callback(try_to_write)
    for number in range(30):
        with store.write() as transaction:
            assert transaction.db.execute("PRAGMA wal_autocheckpoint").fetchone()[0] == 0
            state.put(transaction.db, "test", str(number), "x" * 50_000)
        sizes.append(os.path.getsize(f"{store.path}-wal"))
    store.close()
    assert set(others_could_write) == {False}
    assert max(sizes) < 300_000
