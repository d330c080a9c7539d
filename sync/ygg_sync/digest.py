"""The digest: a 16-way tree of fingerprints over 4,096 buckets of changes.

Nodes are numbered as in a heap: the root is 0 and the children of `n` are `16n + 1` to `16n + 16`.
"""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

FANOUT = 16
BUCKETS = FANOUT**3
ROOT = 0
FIRST_LEAF = 1 + FANOUT + FANOUT**2
NODES = FIRST_LEAF + BUCKETS
_TOTAL_BYTES = 16
_MODULUS = 2 ** (8 * _TOTAL_BYTES)


class Fingerprint(NamedTuple):
    """How many changes a range holds, and the sum of their ids modulo 2^128."""

    size: int
    total: bytes

    def plus(self, size: int, total: int) -> "Fingerprint":
        summed = (int.from_bytes(self.total) + total) % _MODULUS
        return Fingerprint(self.size + size, summed.to_bytes(_TOTAL_BYTES))

    def __str__(self) -> str:
        return f"{self.size}-{self.total.hex()}"


EMPTY = Fingerprint(0, bytes(_TOTAL_BYTES))


def fingerprint_of(ids: Iterable[bytes]) -> Fingerprint:
    numbers = [int.from_bytes(change_id) for change_id in ids]
    return EMPTY.plus(len(numbers), sum(numbers))


def total(fingerprints: Iterable[Fingerprint]) -> Fingerprint:
    """Of sets that share no change."""
    summed = EMPTY
    for each in fingerprints:
        summed = summed.plus(each.size, int.from_bytes(each.total))
    return summed


def key_hash(key: str) -> int:
    """Sixty bits, of which the first twelve are the bucket."""
    return int.from_bytes(sha256(key.encode()).digest()[:8]) >> 4


HASH_BITS_BELOW_BUCKET = 48


def bucket_of(key: str) -> int:
    return key_hash(key) >> HASH_BITS_BELOW_BUCKET


def is_leaf(node: int) -> bool:
    return node >= FIRST_LEAF


def children(node: int) -> range:
    return range(FANOUT * node + 1, FANOUT * node + FANOUT + 1)


def buckets_under(node: int) -> range:
    first = last = node
    while not is_leaf(first):
        first, last = children(first)[0], children(last)[-1]
    return range(first - FIRST_LEAF, last - FIRST_LEAF + 1)


def bucket_ranges(nodes: Iterable[int]) -> list[range]:
    """The buckets under these nodes, as few ranges that do not overlap."""
    merged: list[range] = []
    for buckets in sorted(map(buckets_under, nodes), key=lambda buckets: buckets.start):
        if merged and buckets.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, buckets.stop))
        else:
            merged.append(buckets)
    return merged


def spread(by_bucket: Mapping[int, tuple[int, int]]) -> dict[int, tuple[int, int]]:
    """Turn each bucket's (size, sum) into the same for every node above it too."""
    by_node: dict[int, tuple[int, int]] = {}
    for bucket, (size, total) in by_bucket.items():
        node = FIRST_LEAF + bucket
        while node >= ROOT:
            size_so_far, total_so_far = by_node.get(node, (0, 0))
            by_node[node] = (size_so_far + size, total_so_far + total)
            node = (node - 1) // FANOUT
    return by_node
