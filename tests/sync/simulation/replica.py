"""Two replicas that a simulation can harm: one in memory, and the real one on SQLite."""

from bisect import bisect_left, insort
from collections import defaultdict

from ygg.store.log import changes
from ygg.store.log.replica import StoreReplica
from ygg.store.recovery import damage
from ygg_sync import change, digest, merge
from ygg_sync.replica import Held


class _Inspected:
    def every_id(self):
        return {each.id for held in self.by_key.values() for each in held}

    def is_deleted(self, key):
        return any(each.deleted for each in self.by_key.get(key, ()))


class MemoryReplica(_Inspected):
    """On the real merge and digest code."""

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

    def history(self, key):
        return self.by_key.get(key, [])

    def flip_bit(self, hit, _chance):
        """What the real store ends up with: it restores a tombstone, and drops anything else."""
        if not hit.deleted:
            self._put(hit.key, [], [hit])
            self.on_added([], None)

    def check_every_row(self):
        """Nothing stays unnoticed here."""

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
        if not (added or erased):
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


class SqliteReplica(_Inspected, StoreReplica):
    def __init__(self, store, on_added):
        super().__init__(store)
        self.on_added = on_added
        self.damaged = set()
        """Ignored: this replica never sends a rotten line."""
        self._by_key = None
        store.on_logged = lambda: setattr(self, "_by_key", None)
        store.listeners.append(lambda added, origin: self.on_added(added, origin))

    @property
    def by_key(self):
        """What the disk still holds, read so that the store notices no damage by it."""
        if self._by_key is None:
            self._by_key = {}
            with self._store.read() as db:
                rows = changes.at_positions(db, range(changes.position(db) + 1))
            for held in filter(None, map(damage.original, rows)):
                self._by_key.setdefault(held.key, []).append(held)
        return self._by_key

    def restore(self, by_key):
        self.check_every_row()
        keys = list(self.by_key)
        with self._store.write() as transaction:
            transaction.drop(keys)
            transaction.add(each for held in by_key.values() for each in held)

    def history(self, key):
        with self._store.write() as transaction:
            return changes.of_key(transaction.db, key)

    def flip_bit(self, hit, chance):
        """In a row that is sound so far. The store finds out when it next reads that row."""
        column = chance.choice(["line", "line", "line", "id", "key"])
        value = bytearray(hit.key.encode() if column == "key" else getattr(hit, column))
        value[chance.randrange(len(value))] ^= 1 << chance.randrange(8)
        with self._store.write() as transaction:
            transaction.db.execute(
                f"UPDATE changes SET {column} = CAST(? AS {'TEXT' if column == 'key' else 'BLOB'}) "
                "WHERE id = ? AND key = ? AND line = ?",
                (bytes(value), hit.id, hit.key, hit.line),
            )

    def check_every_row(self):
        """Not by a rebuild, which would hide a digest that mending had left wrong."""
        with self._store.read() as db:
            self._store.suspects.update(row.position for row in changes.find_damaged(db))
        self._store.mend()
