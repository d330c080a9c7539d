"""What a move and a leave say when the disk fills up under them."""

import pytest

from tests.support.spaces import move
from ygg import Client, YggError
from ygg.store.transaction import Transaction
from ygg_sync import change

COUNT = 60


@pytest.fixture
def client(local):
    local.take(
        change.write(
            f"ygg_{n:08x}{0:024}", 1, "n", {"content": f"{n} " * 900, "project": "shop"}
        ).line
        for n in range(COUNT)
    )
    local.new_space(name="work")
    return Client(local.home.path)


def fill_disk_at(monkeypatch, method, call):
    """From that call of a transaction's method on, SQLite finds the disk full."""
    real, calls = getattr(Transaction, method), []

    def limited(self, *given):
        calls.append(None)
        if len(calls) >= call:
            self.db.execute("PRAGMA max_page_count = 1")
            self.db.execute("CREATE TABLE filler AS SELECT zeroblob(99999999)")
        return real(self, *given)

    monkeypatch.setattr(Transaction, method, limited)


@pytest.mark.parametrize("call", [1, 4, 5])
def test_a_cut_move_says_so_and_can_be_run_again(local, client, monkeypatch, call):
    monkeypatch.setattr("ygg.operations.placing.moving.MEMORIES_PER_WRITE", 10)
    texts = local.texts()
    with monkeypatch.context() as full:
        fill_disk_at(full, "add", call)
        with pytest.raises(YggError, match=r"has not finished.*Run the move again") as caught:
            client.move_project("shop", "work")
    assert "delete" not in str(caught.value)
    assert local.texts() == texts
    assert len(local.texts(space="work")) < COUNT
    client.move_project("shop", "work")
    assert local.texts() == local.texts(space="work") == texts


def test_a_leave_that_could_not_start_erases_nothing_later(local, client, monkeypatch):
    move(local, "shop", "work")
    with monkeypatch.context() as full:
        fill_disk_at(full, "add", 1)
        with pytest.raises(YggError, match=r"space|full"):
            client.leave_space("work", force=True)
    local.engine.upkeep()
    assert len(local.texts()) == COUNT
    assert client.remember("more", project="shop")["space"] == "work"


def test_a_leave_that_was_cut_says_that_the_rest_will_be_erased(local, client, monkeypatch):
    move(local, "shop", "work")
    with monkeypatch.context() as full:
        fill_disk_at(full, "drop", 1)
        with pytest.raises(YggError, match=r"has left work, but.*erases the rest"):
            client.leave_space("work", force=True)
    local.engine.upkeep()
    assert local.texts() == []
