"""Spaces under seeded faults: python -m tests.sync.simulation.space_world FIRST COUNT

The stores are real SQLite, with the real operations, lanes and grants. The network is not.
"""

import itertools
import os
import random
import shutil
import sys
import tempfile
from collections import deque
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.support.spaces import lanes_of, lines_of
from tests.support.stores import Local
from ygg.errors import Refusal
from ygg.operations import moving
from ygg.store import departures
from ygg.store.replica import StoreHoldings
from ygg_sync.change import parse
from ygg_sync.link.errors import GrantChanged
from ygg_sync.spaces import LOCAL, SHARED, space_of

STEPS = 160
MAX_FRAMES_TO_SETTLE = 20_000
PROJECTS = ("billing", "blog")


class Node:
    def __init__(self, local):
        self.local, self.name = local, local.home.path.name
        self.holdings = StoreHoldings(local.store)
        self.ends = []
        self.grants = {}
        """For each other node, the spaces that this one lists for it."""
        self.allowed = {SHARED, LOCAL}
        """What it made or was granted, and has not left since."""
        self.seen = set()
        local.store.listeners.append(self._forward)

    def _forward(self, added, origin):
        self.seen.update(space_of(each.key) for each in added)
        for end in self.ends:
            end.lanes.offer([each for each in added if end.lanes.is_news(each, origin)])
            end.is_due = True


class End:
    def __init__(self, node, other, leads):
        self.node, self.other = node, None
        self.lanes = lanes_of(node.local, sorted(node.grants[other]), leads=leads)
        self.inbox = deque()
        self.is_due = True
        node.ends.append(self)


class SpaceWorld:
    def __init__(self, seed, new_local):
        self.random = chance = random.Random(seed)
        self.nodes = [Node(new_local(f"n{seed}-{number}")) for number in range(4)]
        self.links = list(itertools.combinations(self.nodes, 2))
        for one, other in self.links:
            one.grants[other], other.grants[one] = {SHARED}, {SHARED}
        self.spaces = []
        for name in ("work", "team"):
            maker, first = chance.sample(self.nodes, 2)
            self.spaces.append(maker.local.new_space(name=name)["id"])
            maker.allowed.add(self.spaces[-1])
            self._grant(maker, first, self.spaces[-1])
        self.texts = []
        """Every acknowledged text: its writer, its memory's first text, and the text."""
        self.deleted = []
        self.gone = set()
        """Memories that only a machine which then left their space held."""
        self.doubtful = {node: set() for node in self.nodes}
        """For each node, the spaces that it was outside of at some time."""
        self.visited = {}
        """For each memory, by its first text, every space that it was ever put in."""
        self.counter = itertools.count()
        for node in self.nodes:
            node.local.set_clock(1_700_000_000)

    def run(self):
        weights = {
            self.deliver: 30, self.connect: 6, self.write: 5, self.edit: 9, self.delete: 1,
            self.move: 3, self.grant: 0.6, self.withdraw: 0.3, self.leave: 0.2, self.crash: 4,
        }  # fmt: skip
        self._note_outsiders()
        for action in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            action(self.random.choice(self.nodes))
            self._note_outsiders()
            for node in self.nodes:
                assert node.seen <= node.allowed, "a line reached a machine without its space"
        self.heal()
        return self.check_converged()

    def _note_outsiders(self):
        for node in self.nodes:
            self.doubtful[node] |= set(self.spaces) - node.allowed

    # What people do

    def _text(self):
        return f"text-{next(self.counter)}-"

    def write(self, node):
        text = self._text()
        try:
            saved = node.local.remember(
                content=text, project=self.random.choice(PROJECTS), source=text, hint_similar=False
            )
        except Refusal:  # Two spaces claim the project.
            return
        self.visited[text] = {space_of(saved["id"])}
        self.texts.append((node, text, text))

    def edit(self, node):
        for record in self._some_memory(node):
            node.local.edit(id=record["id"], content=(text := self._text()))
            self.texts.append((node, record["source"], text))

    def delete(self, node):
        for record in self._some_memory(node):
            node.local.delete(id=record["id"])
            self.deleted.append((node, record["source"], record["id"]))

    def _some_memory(self, node):
        # The oldest few, so that machines often touch the same one.
        whole = [each for each in node.local.list_memories(limit=0) if each["source"]]
        found = sorted(whole, key=lambda each: int(each["source"].split("-")[1]))
        return self.random.sample(found[:4], min(1, len(found)))

    def move(self, node):
        """By force, and sometimes cut short."""
        project = self.random.choice(PROJECTS)
        target = self.random.choice([SHARED, *(id for id in self.spaces if id in node.allowed)])
        while node.local.move_some(project=project, space=target)["left"]:
            if self.random.random() < 0.2:
                break
        for record in node.local.list_memories(project=project, limit=0):
            self.visited.get(record["source"], set()).add(space_of(record["id"]))

    def grant(self, node):
        if held := [id for id in self.spaces if id in node.allowed]:
            other = self.random.choice(list(node.grants))
            self._grant(node, other, self.random.choice(held))

    def _grant(self, node, other, space):
        other.holdings.join([space])
        other.allowed.add(space)
        node.grants[other].add(space)
        other.grants[node].add(space)
        self._disconnect(node, other)

    def withdraw(self, node):
        """On one side only: the other goes on offering the space."""
        other = self.random.choice(list(node.grants))
        node.grants[other].discard(self.random.choice([SHARED, *self.spaces]))
        self._disconnect(node, other)

    def leave(self, node):
        """Its sessions stay open, with frames of that space on their way."""
        for space in [id for id in self.spaces if id in node.allowed][:1]:
            others = (lines_of(each.local, space) for each in self.nodes if each is not node)
            unsent = b"".join(set(lines_of(node.local, space)).difference(*others))
            node.local.leave_space(space=space)
            node.allowed.discard(space)
            node.seen.discard(space)
            for listed in node.grants.values():
                listed.discard(space)
            assert not lines_of(node.local, space), "a space that was left is still there"
            # What only this machine held went with the space, as the person was told.
            lost = [each for each in self.texts if each[2].encode() in unsent]
            self.texts = [each for each in self.texts if each not in lost]
            self.gone |= {memory for _, memory, text in lost if text == memory}

    # The network

    def connect(self, node):
        other = self.random.choice(list(node.grants))
        if not any(end.other.node is other for end in node.ends):
            self._open(node, other)

    def _open(self, dialer, other):
        one, two = End(dialer, other, leads=True), End(other, dialer, leads=False)
        one.other, two.other = two, one

    def _close(self, end):
        for side in (end, end.other):
            side.node.ends.remove(side)

    def _disconnect(self, node, other):
        for end in [end for end in node.ends if end.other.node is other]:
            self._close(end)

    def crash(self, node):
        for end in list(node.ends):
            self._close(end)

    def deliver(self, _node=None):
        """A few steps of sessions. False when nothing is left to do anywhere."""
        for _ in range(5):
            ready = [end for node in self.nodes for end in node.ends if end.inbox or end.is_due]
            if not ready:
                return False
            end = self.random.choice(ready)
            try:
                if end.inbox:
                    end.lanes.receive(end.inbox.popleft())
                end.is_due = False
                end.other.inbox.extend(end.lanes.frames_to_send())
            except GrantChanged:
                self._close(end)
        return True

    # The end

    def heal(self):
        """The members of each space all grant it to each other again."""
        for one, other in self.links:
            self._disconnect(one, other)
            common = (one.allowed & other.allowed) - {LOCAL}
            one.grants[other], other.grants[one] = set(common), set(common)
            self._open(one, other)
        for _ in range(MAX_FRAMES_TO_SETTLE):
            if not self.deliver():
                return
        raise AssertionError("the sessions never fall silent")

    def check_converged(self):
        """Returns how many texts were checked whose memory had moved."""
        lines = {node: set(lines_of(node.local)) for node in self.nodes}
        for node in self.nodes:
            assert {space_of(parse(line).key) for line in lines[node]} <= node.allowed
            assert all(end.lanes.in_sync for end in node.ends), "a session is not in sync"
        for space in (SHARED, *self.spaces):
            copies = {frozenset(lines_of(n.local, space)) for n in self.nodes if space in n.allowed}
            assert len(copies) <= 1, "the members of a space differ"
        everything = b"".join(set().union(*lines.values()))
        gone = self.gone | {memory for _, memory, _ in self.deleted}
        followed = 0
        for writer, memory, text in self.texts:
            if memory not in gone and self._was_always_member(writer, memory):
                assert f'"content":"{text}"'.encode() in everything, f"a move lost {text}"
                followed += len(self.visited[memory]) > 1
        for deleter, memory, key in self.deleted:
            if self._was_always_member(deleter, memory):
                with deleter.local.store.read() as db:
                    assert not departures.moved_to(db, [key]), "a move undid a delete"
        return followed

    def _was_always_member(self, node, memory):
        return self.doubtful[node].isdisjoint(self.visited[memory])


def simulate(seed, new_local, kind=SpaceWorld):
    """Keys come from the seed, and a move takes several batches."""
    chance = random.Random(seed)
    with (
        patch.object(moving, "MEMORIES_PER_WRITE", 2),
        patch.object(os, "urandom", chance.randbytes),
    ):
        world = kind(seed, new_local)
        try:
            return world.run()
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}: {failure}") from failure
        finally:
            for node in world.nodes:
                node.local.engine.close()


@contextmanager
def scratch_stores():
    """Yields what the tests have as the fixture `new_local`."""
    with tempfile.TemporaryDirectory() as scratch:
        template = Local(Path(scratch, "template"))
        template.engine.close()
        yield lambda name: Local(shutil.copytree(template.home.path, Path(scratch, name)))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with scratch_stores() as new_local:
        followed = sum(simulate(seed, new_local) for seed in range(first, first + count))
    print(f"{count} seeds converged; {followed} texts followed their memory through a move")
