"""Three to six replicas under seeded faults: python -m tests.sync.simulation.world FIRST COUNT

The sessions, reconciliation, digest and merge are the real ones. The network is not.
With `sqlite` as a third argument, so are the stores.
"""

import hashlib
import itertools
import random
import sys
import tempfile
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

from tests.support.stores import Local
from tests.sync.simulation.replica import MemoryReplica, SqliteReplica
from ygg.domain.memory import fold
from ygg.store.recovery import damage
from ygg_sync import change, digest, reconcile
from ygg_sync.link.errors import LinkError
from ygg_sync.link.protocol import frames, session

DAY_MS = 86_400_000
STEPS = 250
# A healthy run needs a few hundred frames.
MAX_FRAMES_TO_SETTLE = 20_000
INVALID_LINES = [
    b"",
    b"{}",
    b"\xff",
    b'{"key":"ygg_%032x","deleted": true}' % 1,
    change.tombstone(f"loc_{1:032x}").line,
]


class Node:
    def __init__(self, name, skew_ms, new_local):
        self.name, self.skew_ms = name, skew_ms
        self.replica = (
            SqliteReplica(new_local(name).store, self._forward)
            if new_local
            else MemoryReplica(self._forward)
        )
        self.ends = []
        self.backup = {}
        self.seen_deleted = set()

    def _forward(self, added, origin):
        self.seen_deleted.update(each.key for each in added if each.deleted)
        for end in self.ends:
            if end.session is not origin:
                end.session.offer(added)
                end.is_due = True


class End:
    """One side of a connection, with the frames on their way to it."""

    def __init__(self, node, leads):
        self.node = node
        self.session = session.Session(node.replica, frames.Hello(node.name), leads=leads)
        self.inbox = deque()
        self.is_due = True
        self.is_tampered = False
        self.other = None
        node.ends.append(self)


class World:
    def __init__(self, seed, new_local):
        self.random = chance = random.Random(seed)
        skews = [0, 0, 0, 400 * DAY_MS, -400 * DAY_MS, 5000]
        self.nodes = [
            Node(f"n{seed}-{number}", chance.choice(skews), new_local)
            for number in range(chance.randint(3, 6))
        ]
        # A tree, so that all are connected, and some links more.
        tree = [
            (chance.choice(self.nodes[:place]), node)
            for place, node in enumerate(self.nodes)
            if place
        ]
        extra = [pair for pair in itertools.combinations(self.nodes, 2) if chance.random() < 0.25]
        self.links = list(dict.fromkeys(tree + extra))
        self.now_ms = 1000 * DAY_MS
        self.texts = {}
        """Every acknowledged text, by the id of its change."""
        self.written = set()
        """Every key with each text that was ever written for it."""
        self.deleted = set()
        self.trace = hashlib.sha256()

    def run(self):
        """Returns a hash of every frame, which is the same whenever the seed is."""
        weights = {
            self.deliver: 50, self.write: 8, self.edit: 8, self.delete: 2, self.connect: 10,
            self.bulk_write: 1, self.read: 2, self.lose: 2, self.duplicate: 1, self.reorder: 1,
            self.partition: 1, self.crash: 1, self.back_up: 1, self.restore: 0.7,
            self.inject_invalid: 1, self.damage: 0.5, self.flip_bit: 2,
        }  # fmt: skip
        for action in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            self.now_ms += self.random.choice([0, 0, 1, 1000])
            action(self.random.choice(self.nodes))
            self.check_deletes_hold()
        self.heal()
        self.check_converged()
        return self.trace.hexdigest()

    # What people do

    def write(self, node, origin=None):
        self._set(node, f"ygg_{self.random.getrandbits(128):032x}", origin)

    def bulk_write(self, node):
        """By another process: no push, only a wake."""
        with patch.object(node.replica, "on_added", lambda *_: None):
            for _ in range(self.random.randint(5, 30)):
                self.write(node)
        for end in node.ends:
            end.is_due = True

    def edit(self, node):
        if key := self._some_key(node):
            self._set(node, key)

    def delete(self, node):
        if key := self._some_key(node):
            self.deleted.add(key)
            node.replica.add([change.tombstone(key)], None)

    def read(self, node):
        for end in node.ends:
            end.session.check()
            end.is_due = True

    def _some_key(self, node):
        # The oldest few, so that machines often touch the same memory.
        held = node.replica.by_key
        live = [key for key in held if held[key] and not node.replica.is_deleted(key)][:6]
        return self.random.choice(live) if live else None

    def _set(self, node, key, origin=None):
        held = node.replica.history(key)
        seen = fold(held)
        text = f"text {self.random.getrandbits(48)}"
        stamp = change.next_stamp(self.now_ms + node.skew_ms, held)
        fields = {"content": text, "pinned": self.random.random() < 0.5}
        new = change.write(
            key, stamp, node.name, fields, [seen.text.id] if seen and seen.text else []
        )
        node.replica.add([new], origin)
        self.texts[new.id] = (key, text)
        self.written.add((key, text))
        assert fold(node.replica.by_key[key]).fields["content"] == text, (
            "an edit lost to what it saw"
        )

    # The network

    def connect(self, node):
        pair = self.random.choice([pair for pair in self.links if node in pair])
        other = pair[pair[0] is node]
        # Sometimes a second session, as after a crossed dial.
        if self.random.random() < 0.1 or not any(end.other.node is other for end in node.ends):
            self._open(node, other)

    def _open(self, dialer, other):
        one, two = End(dialer, leads=True), End(other, leads=False)
        one.other, two.other = two, one

    def _close(self, end):
        for side in (end, end.other):
            side.node.ends.remove(side)

    def deliver(self, _node=None):
        """One step of one session. False when nothing is left to do anywhere."""
        ready = [end for node in self.nodes for end in node.ends if end.inbox or end.is_due]
        if not ready:
            return False
        end = self.random.choice(ready)
        try:
            if end.inbox:
                end.session.receive(end.inbox.popleft())
            end.is_due = False
            for data in end.session.frames_to_send():
                self.trace.update(data)
                end.other.inbox.append(data)
        except LinkError:
            assert end.is_tampered or end.other.is_tampered, "a clean session broke"
            self._close(end)
        return True

    def _tamper(self, node, frames_needed):
        """TLS would end such a session. Until the heal, it goes on here, to try the logic."""
        if ends := [end for end in node.ends if len(end.inbox) >= frames_needed]:
            end = self.random.choice(ends)
            end.is_tampered = True
            return end.inbox
        return None

    def lose(self, node):
        if inbox := self._tamper(node, 1):
            del inbox[self.random.randrange(len(inbox))]

    def duplicate(self, node):
        if inbox := self._tamper(node, 1):
            inbox.append(self.random.choice(inbox))

    def reorder(self, node):
        if inbox := self._tamper(node, 2):
            inbox.rotate()

    def partition(self, _node):
        side = [node for node in self.nodes if self.random.random() < 0.5]
        for end in [end for node in side for end in node.ends if end.other.node not in side]:
            self._close(end)

    def inject_invalid(self, node):
        for end in node.ends:
            line = self.random.choice(INVALID_LINES)
            end.session.offer([change.Change(change.id_of(line), "", line)])
            end.is_due = True

    # The machines

    def crash(self, node):
        for end in list(node.ends):
            self._close(end)

    def back_up(self, node):
        node.backup = dict(node.replica.by_key)

    def restore(self, node):
        self.crash(node)
        node.replica.restore(node.backup)
        node.seen_deleted = {key for key in node.backup if node.replica.is_deleted(key)}
        self._excuse_what_no_disk_holds()

    def flip_bit(self, node):
        if held := [each for history in node.replica.by_key.values() for each in history]:
            node.replica.flip_bit(self.random.choice(held), self.random)
            self._excuse_what_no_disk_holds()

    def _excuse_what_no_disk_holds(self):
        surviving = set().union(*(each.replica.every_id() for each in self.nodes))
        self.deleted = {key for key in self.deleted if change.tombstone(key).id in surviving}
        self.texts = {id: text for id, text in self.texts.items() if id in surviving}

    def damage(self, node):
        if ids := sorted(node.replica.every_id()):
            node.replica.damaged.add(self.random.choice(ids))

    # The end

    def heal(self):
        """Clean sessions carry on as they are; only those that were broken are made anew."""
        for node in self.nodes:
            for end in [end for end in node.ends if end.is_tampered]:
                self._close(end)
            node.replica.check_every_row()
        self._reconnect_and_settle()
        if damaged := [node for node in self.nodes if node.replica.damaged]:
            for node in damaged:
                node.replica.damaged.clear()
                self.crash(node)
            self._reconnect_and_settle()

    def _reconnect_and_settle(self):
        for one, other in self.links:
            if not any(end.other.node is other for end in one.ends):
                self._open(*self.random.sample([one, other], 2))
        for _ in range(MAX_FRAMES_TO_SETTLE):
            if not self.deliver():
                return
        raise AssertionError("the sessions never fall silent")

    def check_deletes_hold(self):
        for node in self.nodes:
            for key in node.seen_deleted:
                assert node.replica.by_key[key] == [change.tombstone(key)], "a delete came back"

    def check_converged(self):
        self.check_deletes_hold()
        for node in self.nodes:
            replica, held = node.replica, node.replica.every_id()
            assert held == self.nodes[0].replica.every_id(), "the replicas differ"
            assert replica.fingerprints([digest.ROOT]) == [digest.fingerprint_of(held)], (
                "a root is wrong"
            )
            assert all(end.session.in_sync for end in node.ends), (
                "a session does not know it is in sync"
            )
            assert all(map(replica.is_deleted, self.deleted)), "a delete was lost"
            for id, (key, _) in self.texts.items():
                assert id in held or replica.is_deleted(key), "a text was lost"
            for each in itertools.chain(*replica.by_key.values()):
                is_true = (each.key, each.set.get("content")) in self.written
                has_no_text = each.deleted or (
                    each.node == damage.RESCUE_NODE and "content" not in each.set
                )
                assert is_true or has_no_text, "a false text was kept"


def simulate(seed, new_local=None):
    """With limits so small that a few dozen changes overflow batches, groups and queues."""
    with (
        patch.object(session, "BATCH_BYTES", 700),
        patch.object(reconcile, "GROUP_CHANGES", 12),
        patch.object(reconcile, "_LISTABLE_CHANGES", seed % 3 * 8),
        patch.object(session, "MAX_QUEUE_BYTES", 2500),
    ):
        try:
            return World(seed, new_local).run()
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}: {failure}") from failure


def _simulate_on_sqlite(seed):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as opened:

        def new_local(name):
            local = Local(Path(scratch, name))
            opened.enter_context(closing(local.engine))
            return local

        simulate(seed, new_local)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    for seed in range(first, first + count):
        (_simulate_on_sqlite if sys.argv[3:] == ["sqlite"] else simulate)(seed)
    print(f"{count} seeds converged")
