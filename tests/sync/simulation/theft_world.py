"""A revocation under seeded faults: python -m tests.sync.simulation.theft_world FIRST COUNT

One machine of `space_world` is lost. It goes on writing and dialing, and deletes the rosters. The
others run the real registry, on their real files, at any time after a change has made it due.
"""

import asyncio
import sys
from functools import partial
from hashlib import sha256
from types import SimpleNamespace
from unittest.mock import patch

from tests.support.spaces import lines_of
from tests.sync.simulation.space_world import (
    MAX_FRAMES_TO_SETTLE,
    SpaceWorld,
    scratch_stores,
    simulate,
)
from ygg_sync import change, roster
from ygg_sync.link.peers import Peer, PeerBook
from ygg_sync.link.presence import LinkOptions
from ygg_sync.link.registry import Registry
from ygg_sync.link.revocations import Revocations
from ygg_sync.spaces import LOCAL, SHARED, is_roster

STEPS = 90


def fingerprint(node):
    return sha256(node.name.encode()).hexdigest()


class Daemon:
    """What the link's hub is to a registry. It starts from the files alone."""

    def __init__(self, world, node):
        self.world, self.node, folder = world, node, node.local.home.link
        folder.mkdir(exist_ok=True)
        self.book = PeerBook(folder / "peers.json")
        self.revoked = Revocations(folder / "revoked.json")
        self.holdings = node.holdings
        self.presence = SimpleNamespace(
            identity=SimpleNamespace(fingerprint=fingerprint(node)),
            has_identity=True,
            options=lambda: LinkOptions(node.name, "", 0),
        )
        self.registry = Registry(self, self)

    def pair(self, other):
        if fingerprint(other) not in self.revoked:
            spaces = sorted(self.node.grants[other])
            self.book.add(
                Peer(other.name, fingerprint(other), "", 1, spaces=spaces, offered=spaces)
            )

    async def dismiss(self, id):
        self.book.remove(self.book.peers[id])
        for other in self.node.grants:
            if fingerprint(other) == id:
                self.world._disconnect(self.node, other)


class TheftWorld(SpaceWorld):
    def __init__(self, seed, new_local):
        super().__init__(seed, new_local)
        self.lost, *self.honest = self.random.sample(self.nodes, len(self.nodes))
        self.daemons = {node: Daemon(self, node) for node in self.honest}
        self.due, self.obeyed = set(self.honest), set()
        self.wait = None
        # The two ends of the chain hear of each other only through its middle.
        self.apart = {self.honest[0], self.honest[-1]}
        for node in self.honest:
            for other in node.grants:
                if {node, other} != self.apart:
                    self.daemons[node].pair(other)
            node.local.store.listeners.append(partial(self._on_stored, node))

    def _on_stored(self, node, added, _origin):
        if any(is_roster(each.key) for each in added):
            self.due.add(node)

    def run(self):
        """Returns how many of the lost machine's texts were kept out."""
        with asyncio.Runner() as runner, patch("ygg_sync.link.registry._now_ms", lambda: 1):
            self.wait = runner.run
            for node in self.honest:
                self.refresh(node)
            self._live(STEPS // 3)
            revoker = self.random.choice(self.honest)
            registry = self.daemons[revoker].registry
            self.wait(registry.revoke(self.wait(registry.find(self.lost.name))))
            self.obeyed.add(revoker)
            self._live(STEPS)
            self._settle()
            assert self.obeyed == set(self.honest), "a machine never heard"
            assert not any(each.registry.unaware() for each in self.daemons.values())
            stolen = len(self.texts)
            for node in self.honest:  # Now only the files beside the peers remember.
                self._erase_rosters(node)
                self.restart(node)
            self._live(STEPS // 3)
            self._settle()
        return self._check(self.texts[stolen:])

    def _live(self, steps):
        weights = {
            self.deliver: 24, self.connect: 10, self.refresh: 8, self.write: 3, self.restart: 2,
            self.steal: 4, self.erase_roster: 1, self.pair_again: 1,
        }  # fmt: skip
        for action in self.random.choices(list(weights), list(weights.values()), k=steps):
            action(self.random.choice(self.honest))
            for node in self.obeyed:
                assert all(end.other.node is not self.lost for end in node.ends), "it is let in"

    def refresh(self, node):
        if node in self.due:
            self.due.remove(node)
            self.wait(self.daemons[node].registry.refresh())
            if fingerprint(self.lost) in self.daemons[node].revoked:
                self.obeyed.add(node)

    def restart(self, node):
        self.crash(node)
        self.daemons[node] = Daemon(self, node)
        self.due.add(node)
        self.refresh(node)

    def steal(self, node):
        self.write(self.lost)
        self._dial(self.lost, node)

    def erase_roster(self, node):
        """On the lost machine, or as if an old backup of that had been imported here."""
        self._erase_rosters(self.random.choice([self.lost, node]))

    def _erase_rosters(self, node):
        for replica in map(node.holdings.of, sorted(node.allowed - {LOCAL})):
            replica.add([change.tombstone(roster.read(replica).key)], None)

    def pair_again(self, node):
        self.daemons[node].pair(self.lost)
        self.due.add(node)
        self._dial(self.lost, node)

    def connect(self, node):
        self._dial(node, self.random.choice(list(node.grants)))

    def _dial(self, one, other):
        is_admitted = all(
            host is self.lost or fingerprint(guest) in self.daemons[host].book.peers
            for host, guest in ((one, other), (other, one))
        )
        if is_admitted and not any(end.other.node is other for end in one.ends):
            self._open(one, other)

    def _settle(self):
        for one, other in self.links:
            self._dial(one, other)
        for _ in range(MAX_FRAMES_TO_SETTLE):
            for node in self.honest:
                self.refresh(node)
            if not (self.deliver() or self.due):
                return
        raise AssertionError("the rosters never fall silent")

    def _check(self, late):
        assert len({frozenset(lines_of(node.local, SHARED)) for node in self.honest}) == 1
        held = set(self.honest[0].local.texts())
        assert held >= {text for writer, _, text in self.texts if writer is not self.lost}
        thiefs = {text for writer, _, text in late if writer is self.lost}
        assert held.isdisjoint(thiefs), "it still writes"
        theirs = {text for writer, _, text in late if writer is not self.lost}
        assert theirs.isdisjoint(self.lost.local.texts()), "it still reads"
        return len(thiefs)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with scratch_stores() as new_local:
        kept_out = sum(
            simulate(seed, new_local, TheftWorld) for seed in range(first, first + count)
        )
    print(f"{count} seeds converged; {kept_out} texts of the lost machine were kept out")
