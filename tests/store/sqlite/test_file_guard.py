"""The store's file, or the whole home, replaced by a file-sync tool or a restore."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.machine import eventually
from tests.support.stores import Local
from ygg import YggError
from ygg.store.recovery import check
from ygg.store.sqlite import state
from ygg.store.sqlite.file_guard import Replaced


def copy(source, target):
    """By another process: closing a handle here would drop this one's locks."""
    subprocess.run(["cp", "-a", source, target], check=True)


pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows refuses to replace open files")


def snapshot(local, path):
    local.store.checkpoint()
    copy(local.store.path, path)
    return path


def reopened(home):
    local = Local(home)
    with closing(local.engine), local.store.read() as db:
        assert check.damaged_pages(db) == []
        return local.texts(), local.summary()["damaged_files"]


@pytest.mark.parametrize("swap", [os.replace, copy])
@pytest.mark.parametrize("is_idle", [False, True])
def test_a_swapped_file_is_noticed_and_never_gets_the_old_log(local, tmp_path, swap, is_idle):
    local.save("old")
    older = snapshot(local, tmp_path / "older")
    local.save("between")
    local.store.checkpoint()
    local.save("newer")
    if is_idle:
        local.delete(id=local.save("gone")), local.engine.upkeep(), local.store.checkpoint()
    before = older.read_bytes()
    swap(older, local.store.path)
    for act in (lambda: local.save("refused"), local.root):
        with pytest.raises(Replaced):
            act()
    local.engine.close()
    assert local.store.path.read_bytes() == before
    texts, aside = reopened(local.home.path)
    assert (texts, len(aside)) == (["old"], 1)


def test_a_swap_during_a_write_is_not_acknowledged(local, tmp_path):
    older = snapshot(local, tmp_path / "older")
    with pytest.raises(Replaced), local.store.write() as transaction:  # noqa: PT012
        state.put(transaction.db, "test", "a", 1)
        os.replace(older, local.store.path)


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_a_removed_log_is_noticed(local, suffix):
    local.save("old")
    os.unlink(f"{local.store.path}{suffix}")
    with pytest.raises(Replaced):
        local.save("refused")


def test_a_copied_home_keeps_its_own_log(local, tmp_path):
    local.save("only in the log")
    copy(local.home.path, tmp_path / "copied")
    assert reopened(tmp_path / "copied") == (["only in the log"], [])


@pytest.mark.parametrize("kind", ["diverged", "vacuumed"])
def test_a_log_left_by_a_crash_is_not_applied_to_a_relative(local, tmp_path, kind):
    local.save("common")
    (tmp_path / "twin").mkdir()
    twin = snapshot(local, tmp_path / "twin" / "ygg.sqlite")
    local.save("here")
    if kind == "diverged":
        other = Local(twin.parent)
        other.save("there")
        other.engine.close()
    else:
        with closing(sqlite3.connect(twin)) as connection:
            connection.execute("VACUUM")
    copy(local.home.path, tmp_path / "crashed")
    copy(twin, tmp_path / "crashed" / "ygg.sqlite")
    texts, aside = reopened(tmp_path / "crashed")
    assert (texts, len(aside)) == (["common", "there"] if kind == "diverged" else ["common"], 1)


def answers(machine):
    try:
        return machine.client.post("/status", start=False)
    except YggError:
        return None


def test_a_daemon_checkpoints_and_loses_nothing_to_a_swap(new_machine, tmp_path):
    machine = new_machine(
        "laptop", prelude="import ygg.daemon.runtime as r; r._CHECKPOINT_DELAY_S = 0"
    )
    alone, database = tmp_path / "alone", machine.home / "ygg.sqlite"
    doomed = machine.save("deleted after the copy")

    def copy_holds_it():
        shutil.copy(database, alone)
        with closing(sqlite3.connect(f"file:{alone}?immutable=1", uri=True)) as connection:
            try:
                return connection.execute("SELECT count(*) FROM memories").fetchone()[0]
            except sqlite3.DatabaseError:  # Copied in the middle of the checkpoint.
                return False

    eventually(copy_holds_it)
    machine.save("saved after the copy")
    machine.client.delete(doomed)
    eventually(lambda: not answers(machine)["erasure_pending"])
    os.replace(alone, database)
    machine.save("saved after the swap")
    assert eventually(lambda: answers(machine))["damaged_files"] == []
    assert machine.texts() == ["saved after the copy", "saved after the swap"]
    assert machine.process.poll() is None


def test_in_sync_is_true_of_a_home_that_was_replaced(linked, tmp_path):
    laptop, desktop = linked
    copy(laptop.home, tmp_path / "restored")
    laptop.home.rename(tmp_path / "old")
    (tmp_path / "restored").rename(laptop.home)
    desktop.save("from the peer")
    eventually(lambda: desktop.client.sync_peers()[0]["in_sync"])
    assert laptop.texts() == ["from the peer"]
