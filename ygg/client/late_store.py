"""The store as a sync sees it, opened only when there is work to do.

Opening it is most of the time of a sync that has none: 0.46 s, against 0.18 s by asking the daemon.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ygg.client.dispatcher import Dispatcher
from ygg.errors import YggError
from ygg_sync.change import Change, Rejected, parse
from ygg_sync.digest import Fingerprint
from ygg_sync.replica import Held
from ygg_sync.roster import Roster

if TYPE_CHECKING:
    from ygg.store.log.replica import StoreHoldings, StoreReplica

_ASK_DAEMON_S = 5.0


class LateStore:
    def __init__(self, client: Dispatcher, opened: ExitStack) -> None:
        self._client = client
        self._opened = opened

    @cached_property
    def held(self) -> "StoreHoldings":
        from ygg.store.log.replica import StoreHoldings

        return StoreHoldings(self._opened.enter_context(self._client.in_process()).store)

    def ask_daemon(self, operation: str, **arguments: object) -> Any:
        """None once the store is open here, or if no daemon of this home answers."""
        if "held" not in vars(self) and not self._client.engine_url:
            with suppress(YggError):
                return self._client.call_daemon(operation, arguments, timeout_s=_ASK_DAEMON_S)
        return None

    def of(self, space: str) -> "_LateReplica":
        return _LateReplica(self, space)

    def names(self) -> dict[str, str]:
        return self.ask_daemon("space_names") or self.held.names()

    def rosters(self) -> dict[str, Roster]:
        if not (found := self.ask_daemon("roster_lines")):
            return self.held.rosters()
        return {id: Roster(id, (parse(each.encode()) for each in found[id])) for id in found}

    def join(self, wanted: Sequence[str]) -> None:
        self.held.join(wanted)

    def waiting(self, space: str) -> list[str]:
        return self.held.waiting(space)


class _LateReplica:
    def __init__(self, late: LateStore, space: str) -> None:
        self._late = late
        self.space = space

    @property
    def _store(self) -> "StoreReplica":
        return self._late.held.of(self.space)

    def fingerprints(self, nodes: Sequence[int]) -> list[Fingerprint]:
        if found := self._late.ask_daemon("fingerprints", nodes=list(nodes), space=self.space):
            return [Fingerprint(size, bytes.fromhex(total)) for size, total in found]
        return self._store.fingerprints(nodes)

    def position(self) -> tuple[int, Fingerprint]:
        if found := self._late.ask_daemon("store_position", space=self.space):
            position, size, total = found
            return position, Fingerprint(size, bytes.fromhex(total))
        return self._store.position()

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
