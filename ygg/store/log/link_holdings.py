"""The store as the link sees it, where a failure would end the sync of memories too.

So a damaged file of chats counts as one that holds nothing and takes nothing. The roots then
differ, and `known_damage` says why.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress

from ygg.store.log.replica import StoreHoldings, StoreReplica
from ygg.store.sqlite.database import Damaged
from ygg_sync import digest
from ygg_sync.change import Change, Rejected
from ygg_sync.digest import Fingerprint
from ygg_sync.replica import Held
from ygg_sync.space_keys import holds_chats


class LinkHoldings(StoreHoldings):
    def of(self, space: str) -> StoreReplica:
        return _Chats(self._store, space) if holds_chats(space) else super().of(space)


class _Chats(StoreReplica):
    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        with suppress(Damaged):
            return super().fingerprints(nodes)
        return [digest.EMPTY] * len(nodes)

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        with suppress(Damaged):
            return super().ids(buckets)
        return []

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        with suppress(Damaged):
            return super().read(buckets, ids, limit_bytes)
        return [], []

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        with suppress(Damaged):
            return super().add(changes, origin)
        return []

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        with suppress(Damaged):
            super().set_aside(rejected, source)
