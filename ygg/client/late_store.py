"""A replica that opens the store only when there is work to do.

Opening it is most of the time of a sync that has none: 0.46 s, against 0.18 s by asking the daemon.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ygg.client.dispatcher import Dispatcher
from ygg.errors import YggError
from ygg_sync.change import Change, Rejected
from ygg_sync.digest import Fingerprint
from ygg_sync.replica import Held
from ygg_sync.spaces import SHARED

if TYPE_CHECKING:
    from ygg.store.replica import StoreReplica

_ASK_DAEMON_S = 5.0


class LateStore:
    space = SHARED

    def __init__(self, client: Dispatcher, opened: ExitStack) -> None:
        self._client = client
        self._opened = opened

    @cached_property
    def _store(self) -> "StoreReplica":
        from ygg.store.replica import StoreReplica

        return StoreReplica(self._opened.enter_context(self._client.in_process()).store)

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        if found := self._ask_daemon("fingerprints", nodes=list(nodes)):
            return [Fingerprint(size, bytes.fromhex(total)) for size, total in found]
        return self._store.fingerprints(nodes)

    def position(self) -> tuple[int, Fingerprint]:
        if found := self._ask_daemon("store_position"):
            position, size, total = found
            return position, Fingerprint(size, bytes.fromhex(total))
        return self._store.position()

    def _ask_daemon(self, operation: str, **arguments: object) -> Any:
        """None once the store is open here, or if no daemon of this home answers."""
        if "_store" not in vars(self) and not self._client.engine_url:
            with suppress(YggError):
                return self._client.call_daemon(operation, arguments, timeout_s=_ASK_DAEMON_S)
        return None

    def ids(self, buckets: Sequence[range]) -> list[bytes]:
        return self._store.ids(buckets)

    def read(
        self, buckets: Sequence[range], ids: Collection[bytes], limit_bytes: int
    ) -> tuple[list[Held], list[bytes]]:
        return self._store.read(buckets, ids, limit_bytes)

    def add(self, changes: Sequence[Change], origin: object) -> list[Change]:
        return self._store.add(changes, origin)

    def set_aside(self, rejected: Sequence[Rejected], source: str) -> None:
        self._store.set_aside(rejected, source)
