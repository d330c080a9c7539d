"""Writes that share a commit, and changes that leave before theirs has ended."""

import sqlite3

import pytest

from ygg.store.log.replica import StoreHoldings
from ygg.store.sqlite import state
from ygg.store.sqlite.database import Unwritable
from ygg.store.sqlite.sql import Db
from ygg.store.store import Store


def put(store, name):
    with store.write() as transaction:
        state.put(transaction.db, "test", name, True)


def test_shared_writes_are_kept_after_any_failure_but_their_own(local):
    store, before = local.store, local.store.files.commits

    def two_writes_then(end):
        with store.one_commit():
            put(store, f"first {end.__name__}")
            put(store, f"second {end.__name__}")
            end()

    def outside():
        raise KeyError

    def inside():
        with store.write():
            raise KeyError

    for end in (outside, inside):
        with pytest.raises(KeyError):
            two_writes_then(end)
    assert sorted(local.context.facts("test")) == ["first outside", "second outside"]
    assert store.files.commits == before + 1


def test_only_a_plain_addition_leaves_before_its_commit(local):
    early = []
    local.store.on_committing = lambda added, _: early.append(len(added))
    key = local.save("the kiln is hot")
    local.edit(id=key, pinned=True)
    local.delete(id=key)
    local.new_space(name="work")
    assert early == [1, 1]


def test_the_root_that_travels_with_an_early_change_includes_it(local):
    other = Store(local.store.path, local.store.analyse)
    told = []

    def look(added, _):
        other.committing = added  # As another thread of the daemon sees the store.
        told.append(StoreHoldings(other).roots(["shared"])["shared"])

    local.store.on_committing = look
    local.save("the kiln is hot")
    assert told == [local.root()] == [StoreHoldings(other).roots(["shared"])["shared"]]
    other.close()


def test_a_commit_that_fails_after_sending_does_not_say_that_nothing_was_saved(local, monkeypatch):
    def full(_):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    early = []
    local.store.on_committing = lambda added, _: early.append(len(added))
    with monkeypatch.context() as patch:
        patch.setattr(Db, "commit", full)
        with pytest.raises(Unwritable, match="disk is full") as failure:
            local.save("the kiln is hot")
    assert "nothing was saved" not in str(failure.value)
    assert (early, local.store.committing, local.texts()) == ([1, 0], [], [])
