"""Two real sessions over real stores, joined in memory."""

import pytest

from ygg.store.log import changes
from ygg_sync import change
from ygg_sync.link.errors import ProtocolError
from ygg_sync.link.protocol import frames
from ygg_sync.link.protocol.session import Session
from ygg_sync.replica import Held


class Pair:
    def __init__(self, leader, follower):
        self.leader = Session(leader.replica, frames.Hello("a"), leads=True)
        self.follower = Session(follower.replica, frames.Hello("b"), leads=False)

    def settle(self):
        """Every frame that crossed until both sides fell silent."""
        crossed = []
        for _ in range(1000):
            before = len(crossed)
            for sender, receiver in ((self.leader, self.follower), (self.follower, self.leader)):
                for data in sender.frames_to_send():
                    crossed.append(data)
                    receiver.receive(data)
            if len(crossed) == before:
                return crossed
        raise AssertionError("the sessions never fall silent")


def notes(count, start=0, size=10):
    return [
        change.write(f"ygg_{number:032x}", 1, "n", {"content": f"{number} " + "x" * size}).line
        for number in range(start, start + count)
    ]


@pytest.fixture
def stores(new_local):
    return new_local("a"), new_local("b")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ((0, 0), (3000, 0)),
        ((3000, 0), (0, 0)),
        ((2000, 0), (2000, 1500)),
        ((9, 0, 250_000), (9, 9, 250_000)),
    ],
)
def test_a_session_ends_with_the_union(stores, ours, theirs):
    a, b = stores
    a.take(notes(*ours))
    b.take(notes(*theirs))
    pair = Pair(a, b)
    pair.settle()
    assert set(a.shared_lines()) == set(b.shared_lines()) == {*notes(*ours), *notes(*theirs)}
    assert (pair.leader.in_sync, pair.follower.in_sync) == (True, True)
    assert pair.leader.received == pair.follower.sent == len({*notes(*theirs)} - {*notes(*ours)})


def test_the_cost_follows_the_difference(stores):
    for store in stores:
        store.take(notes(5000))
    assert sum(map(len, Pair(*stores).settle())) < 200
    stores[1].take(notes(1, start=5000))
    assert sum(map(len, Pair(*stores).settle())) < 2000
    assert stores[0].root() == stores[1].root()


@pytest.mark.parametrize("deleter", [0, 1])
def test_deleted_text_does_not_travel_to_the_machine_that_deleted_it(stores, deleter):
    stores[1 - deleter].take(notes(1, size=40))
    stores[deleter].take([change.tombstone(f"ygg_{0:032x}").line])
    assert b"xxxx" not in b"".join(Pair(*stores).settle())
    assert stores[0].texts() == stores[1].texts() == []


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_line_is_set_aside_and_the_rounds_stop(stores, damaged, monkeypatch):
    """The holder is like release 0.1, which sends what it has stored without checking it."""
    monkeypatch.setattr(changes, "checked", lambda row: Held(row[2], row[3].decode(), row[4]))
    holder, other = stores[damaged], stores[1 - damaged]
    holder.take(notes(50))
    with holder.store.write() as transaction:
        transaction.db.execute("UPDATE changes SET line = x'7b7d' WHERE position = 7")
    pair = Pair(*stores)
    pair.settle()
    assert len(other.texts()) == 49
    assert (pair.leader.stuck, pair.follower.stuck, pair.leader.in_sync) == (True, True, False)
    assert len(other.summary()["set_aside"]) == 1


def test_a_reply_with_no_request_ends_the_session(stores):
    pair = Pair(*stores)
    pair.settle()
    with pytest.raises(ProtocolError):
        pair.leader.receive(frames.encode(frames.Frame(frames.Ack(), stores[0].root())))
