"""What a store offers to a transport: one set of changes. All else is invisible through it."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

from ygg_sync.change import Change, Rejected, parse_shared
from ygg_sync.digest import Fingerprint

_READ_BYTES = 4 * 1024 * 1024


class ReplicaError(Exception):
    """The store could not read or write. The message is fit to show, here or on a peer."""


class Held(NamedTuple):
    """A stored change, unparsed."""

    id: bytes
    key: str
    line: bytes


class Replica(Protocol):
    @property
    def space(self) -> str:
        """The set's name, as `space_keys.set_of` gives it."""

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        """Of these digest nodes, in order, at one instant."""

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        """Of every change in these buckets."""

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        """Those of `ids` still held, until the limit is passed; then the ids left unread."""

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        """Take the union, durably, in one transaction. Returns the changes that were new."""

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        """Record that invalid lines came from `source`."""


def take_in(
    replica: Replica, lines: Sequence[bytes], origin: object, source: str
) -> tuple[list[Change], list[Rejected]]:
    """The one merge path of every transport. Returns what was new, and what was invalid."""
    changes, rejected = parse_shared(lines, replica.space)
    if rejected:
        replica.set_aside(rejected, source)
    return (replica.add(changes, origin) if changes else []), rejected


def held_in(replica: Replica, buckets: Sequence[range]) -> Iterator[Held]:
    unread = replica.ids(buckets)
    while unread:
        held, unread = replica.read(buckets, set(unread), _READ_BYTES)
        yield from held
