import asyncio
import random
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from tests.support.stores import Local, files_holding
from ygg import Client, YggError
from ygg.daemon import runtime
from ygg.store import erasure
from ygg.store.projections import search_index
from ygg.store.sqlite.database import StoreError
from ygg_sync.change import tombstone
from ygg_sync.locks import Lock

SEVERAL_PAGES = " ".join(f"word{number}" for number in range(1500))


def on_disk(local, pattern):
    """Read by another process, as the store is open in this one."""
    script = "import sys; [sys.stdout.buffer.write(open(p, 'rb').read()) for p in sys.argv[1:]]"
    files = local.home.path.glob("ygg.sqlite*")
    content = subprocess.run([sys.executable, "-c", script, *files], capture_output=True).stdout
    return set(re.findall(pattern, content))


def key_of(number):
    """In order, and each with a stem of its own, as real keys have."""
    return f"ygg_{number:08x}{0:024}"


def churn(local, numbers, seed):
    """Save and delete at random, which makes SQLite move rows between pages."""
    chance, live, dead = random.Random(seed), [], set()
    for start in range(numbers.start, numbers.stop, 20):
        with local.store.write() as transaction:
            added = range(start, start + 20)
            live += added
            doomed = [live.pop(chance.randrange(len(live))) for _ in range(9)]
            dead.update(doomed)
            transaction.add(
                local.context.change(
                    key_of(number),
                    {"content": f"canary{number:06}z " + "x " * chance.randint(10, 300)},
                )
                for number in added
            )
            transaction.add(tombstone(key_of(number)) for number in doomed)
    return {b"%06d" % number for number in live}, {b"%06d" % number for number in dead}


def integrity(local):
    with local.store.write() as transaction:
        transaction.db.execute("INSERT INTO search_index(search_index) VALUES ('integrity-check')")
        return transaction.db.execute("PRAGMA integrity_check").fetchone()[0]


def test_no_copy_survives_in_the_unused_parts_of_pages(local):
    live, _ = churn(local, range(8000), seed=1)
    local.engine.upkeep()
    assert on_disk(local, rb"canary(\d{6})z") == live
    assert integrity(local) == "ok"
    assert not local.summary()["erasure_pending"]


def test_wiping_beside_a_writer_loses_nothing(local):
    outcome = []
    writer = threading.Thread(target=lambda: outcome.extend(churn(local, range(4000), seed=2)))
    writer.start()
    while writer.is_alive():
        local.engine.upkeep()
    local.engine.upkeep()
    assert on_disk(local, rb"canary(\d{6})z") == outcome[0]
    assert (integrity(local), len(local.texts())) == ("ok", len(outcome[0]))


def test_the_index_outlasts_thousands_of_erasures(local):
    """Some SQLite versions gain a level with each full merge, and call 2,000 levels corrupt."""
    local.save(f"keeper {SEVERAL_PAGES}")  # An index of one page gains no levels.
    with local.store.write() as transaction:
        for number in range(2100):
            db = transaction.db
            db.execute(f"INSERT INTO search_index(rowid, words) VALUES (9, 'w{number}')")
            db.execute("DELETE FROM search_index WHERE rowid = 9")
            search_index.merge_step(db, first=True)
    local.engine.close()
    assert local.search(query="keeper")


def test_words_leave_an_index_whose_last_level_is_empty(local):
    def erase(*keys):
        for key in keys:
            local.delete(id=key)
        local.engine.upkeep()

    first, long = local.save("first"), local.save(SEVERAL_PAGES)
    erase(first)
    erase(long, local.save("third"))
    erase(local.save("zqxjkvcanary"))
    assert not on_disk(local, b"canar")


def test_a_crash_cannot_skip_the_erasure(local):
    local.delete(id=local.save("zqxjkvcanary"))
    local.engine.close()
    assert files_holding(local.home.path, "canar")
    reopened = Local(local.home.path)
    reopened.engine.upkeep()
    reopened.engine.close()
    assert not files_holding(local.home.path, "canar")


@contextmanager
def another_reader(local):
    with closing(sqlite3.connect(local.store.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM changes").fetchall()
        yield


def test_the_debt_stays_while_a_reader_holds_the_old_pages(local):
    key = local.save("zqxjkvcanary")
    with another_reader(local):
        local.delete(id=key)
        with pytest.raises(StoreError, match="not yet wiped"):
            local.engine.upkeep()
    assert local.summary()["erasure_pending"]
    local.engine.upkeep()
    assert not on_disk(local, b"canar")


def test_a_reader_that_stays_does_not_make_the_log_grow(local):
    key = local.save(SEVERAL_PAGES)
    log, sizes = local.home.path / "ygg.sqlite-wal", set()
    with another_reader(local):
        local.delete(id=key)
        for _ in range(4):
            with pytest.raises(StoreError, match="still reading"):
                local.engine.upkeep(patient=False)
            sizes.add(log.stat().st_size)
    assert len(sizes) == 1
    assert "still reading" in local.summary()["erasure_problems"][0]


def test_each_mirror_and_step_pays_once(local, monkeypatch):
    merges, given, is_writable = [], [], False
    monkeypatch.setattr(search_index, "merge_step", lambda *_, **__: merges.append(1))

    def stuck(keys):
        if keys and not is_writable:
            raise PermissionError(13, "Permission denied", "/notes")
        given.append(("stuck", keys))

    mirrors = {"stuck": stuck, "sound": lambda keys: given.append(("sound", keys))}
    local.delete(id=(key := local.save("zqxjkvcanary")))
    for _ in range(3):
        with pytest.raises(YggError, match="/notes"):
            erasure.pay(local.store, mirrors, patient=True)
    assert local.summary()["erasure_problems"] == ["/notes: Permission denied"]
    is_writable = True
    erasure.pay(local.store, mirrors, patient=True)
    assert [each for each in given if each[1]] == [("sound", [key]), ("stuck", [key])]
    summary = local.summary()
    assert (len(merges), summary["erasure_pending"], summary["erasure_problems"]) == (1, False, [])


async def test_the_daemon_never_gives_up_on_a_debt(monkeypatch):
    monkeypatch.setattr(runtime, "_RETRIES_S", (0, 0))
    due, paid, outcomes = asyncio.Event(), asyncio.Event(), [False] * 20

    async def job():
        return outcomes.pop() if outcomes else not paid.set()

    due.set()
    task = asyncio.create_task(runtime._whenever(due, 0, job))
    await asyncio.wait_for(paid.wait(), 60)
    task.cancel()
    assert not outcomes


def test_a_process_leaves_upkeep_to_a_daemon_unless_it_has_deleted(ygg, tmp_path):
    client, vault = Client(), tmp_path / "vault"
    ygg("vault", vault)
    doomed = ygg.remember("The zq001qz kiln is hot")
    with Lock(client.home.daemon_lock, 0, TimeoutError()):
        client.call_here("remember", {"content": "The zq002qz glaze runs"})
        assert not files_holding(vault, "zq002qz")
        client.call_here("delete", {"id": doomed})
        assert files_holding(vault, "zq002qz")
        assert not files_holding(vault, "zq001qz") + files_holding(ygg.home, "zq001qz")
