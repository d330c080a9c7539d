"""Finding what a first sync would delete, by running one in which nothing is sent or stored."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from ygg_sync import digest
from ygg_sync.change import MOVED, Change, Rejected, parse_shared, rank
from ygg_sync.digest import Fingerprint
from ygg_sync.link import status
from ygg_sync.link.errors import LinkError
from ygg_sync.link.protocol.connection import Connection
from ygg_sync.link.protocol.frames import Notice, Offer
from ygg_sync.link.protocol.multiplexer import Replicas
from ygg_sync.replica import Held, Replica, held_in
from ygg_sync.roster import Roster
from ygg_sync.space_keys import holds_chats


@dataclass
class Findings:
    doomed: dict[tuple[str, bool], list[Change]] = field(default_factory=lambda: defaultdict(list))
    """The changes that a tombstone would erase, by key and by whether they are this machine's."""
    seen: set[str] = field(default_factory=set)
    """The keys that have text on one side, where the sides differ."""
    deleted: set[str] = field(default_factory=set)
    moved: set[str] = field(default_factory=set)
    """Those of the deleted keys whose tombstone is a move's."""


class _ReadOnly:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self.space = replica.space

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        return self._replica.fingerprints(nodes)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        return self._replica.ids(buckets)

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        return self._replica.read(buckets, ids, limit_bytes)

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        return []

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        pass


class _Surveyor(_ReadOnly):
    def __init__(self, replica: Replica, findings: Findings) -> None:
        super().__init__(replica)
        self._findings = findings

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        """Without tombstones: a peer that sees one keeps back the text that it deletes."""
        live = []
        for held in held_in(self._replica, buckets):
            if rank(held.line):
                self._findings.deleted.add(held.key)
                self._findings.moved.update([held.key] if rank(held.line) == MOVED else [])
            else:
                self._findings.seen.add(held.key)
                live.append(held.id)
        return live

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        return [], []

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        findings = self._findings
        deleted_there = {change.key for change in changes if change.deleted}
        findings.seen.update(change.key for change in changes if not change.deleted)
        for change in changes:
            if change.key in findings.deleted and not change.deleted:
                findings.doomed[change.key, False].append(change)
        if erased := deleted_there - findings.deleted:
            leaves = {digest.FIRST_LEAF + digest.bucket_of(key) for key in erased}
            held = held_in(self._replica, digest.bucket_ranges(leaves))
            ours, _ = parse_shared((each.line for each in held if each.key in erased), self.space)
            for change in ours:
                findings.doomed[change.key, True].append(change)
        findings.moved.update(change.key for change in changes if change.moved)
        findings.deleted |= deleted_there
        return []


class Untouched:
    """A machine's spaces, which no frame can change. With `findings`, none is sent either."""

    def __init__(self, replicas: Replicas, findings: Findings | None = None) -> None:
        self._replicas = replicas
        self._findings = findings

    def of(self, space: str) -> Replica:
        replica = self._replicas.of(space)
        return _ReadOnly(replica) if self._findings is None else _Surveyor(replica, self._findings)

    def one_commit(self) -> AbstractContextManager[object]:
        return nullcontext()

    def snapshot(self) -> AbstractContextManager[object]:
        return self._replicas.snapshot()

    def roots(self, spaces: Sequence[str]) -> dict[str, Fingerprint]:
        return self._replicas.roots([each for each in spaces if not holds_chats(each)])


@dataclass(frozen=True)
class Agreed:
    """The gate of a survey: the spaces of the pairing, whose rosters do not know of it yet."""

    spaces: Sequence[str]

    def look(self) -> tuple[dict[str, Offer], Mapping[str, Roster]]:
        return dict.fromkeys(self.spaces, Offer()), {}

    def consider(self, offered: Mapping[str, Offer]) -> list[Notice]:
        return []

    def hear(self, notices: list[Notice]) -> None:
        pass


async def run(connection: Connection) -> None:
    """One round in each space, over a connection whose lanes are `Untouched`."""
    running = asyncio.create_task(connection.run(lambda: None))
    try:
        await status.settled(connection)
        if connection.closed:
            raise LinkError(f"the machines could not be compared: {connection.error}")
    finally:
        connection.close()
        await running
