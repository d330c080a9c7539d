"""A replica in memory, on the real merge and digest code."""

from bisect import bisect_left, insort
from collections import defaultdict

from ygg_sync import change, digest, merge
from ygg_sync.replica import Held


class MemoryReplica:
    space = "shared"

    def __init__(self, on_added=lambda added, origin: None):
        self.on_added = on_added
        self.by_key = {}
        self.damaged = set()
        """Ids whose stored line has rotted."""
        self._keys = []
        self._nodes = defaultdict(lambda: digest.EMPTY)

    def restore(self, by_key):
        self.by_key, self.damaged, self._keys = {}, set(), []
        self._nodes.clear()
        for key, held in by_key.items():
            self._put(key, list(held), [])

    def every_id(self):
        return {each.id for held in self.by_key.values() for each in held}

    def is_deleted(self, key):
        return any(each.deleted for each in self.by_key.get(key, ()))

    def fingerprints(self, nodes):
        return [self._nodes.get(node, digest.EMPTY) for node in nodes]

    def ids(self, buckets):
        return [each.id for each in self._within(buckets)]

    def read(self, buckets, ids, limit_bytes):
        held, rest, size = [], [], 0
        for each in self._within(buckets):
            if each.id in ids and size < limit_bytes:
                held.append(
                    Held(each.id, each.key, b"{rot}" if each.id in self.damaged else each.line)
                )
                size += len(each.line)
            elif each.id in ids:
                rest.append(each.id)
        return held, rest

    def add(self, changes, origin):
        arriving = defaultdict(list)
        for each in changes:
            arriving[each.key].append(each)
        new = []
        for key, incoming in arriving.items():
            added, erased = merge.union(self.by_key.get(key, []), incoming)
            self._put(key, added, erased)
            new += added
        if new:
            self.on_added(new, origin)
        return new

    def set_aside(self, rejected, source):
        assert all(isinstance(each, change.Rejected) for each in rejected)

    def _put(self, key, added, erased):
        if not added:
            return
        if key not in self.by_key:
            insort(self._keys, (digest.bucket_of(key), key))
        self.by_key[key] = [each for each in self.by_key.get(key, []) if each not in erased] + added
        total = sum(int.from_bytes(each.id) for each in added) - sum(
            int.from_bytes(each.id) for each in erased
        )
        for node, delta in digest.spread(
            {digest.bucket_of(key): (len(added) - len(erased), total)}
        ).items():
            self._nodes[node] = self._nodes[node].plus(*delta)

    def _within(self, buckets):
        for span in buckets:
            first, last = (bisect_left(self._keys, (edge,)) for edge in (span.start, span.stop))
            for _, key in self._keys[first:last]:
                yield from self.by_key[key]
