"""When the automatic places are synced. It takes events and the time, and does no I/O.

Only an event makes a place due, and each event earns it at most one attempt:

    the store changed        a place that now lacks something
    an agent used ygg        a place that is not in sync: a failure, or a stick that came back
    a conversation started   those, and every remote, since only a fetch shows what is new there

An attempt that would come too soon after the last is put off, never dropped. After a refused
login that is ten minutes, unless the person logs in anew. A stick that is away is never due.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ygg_sync.logins import REST_S

# At most six connections a minute to one host, however busy the agents are.
GAP_S = 10.0
# After each failure in a row the gap doubles, up to this.
_LONGEST_GAP_S = 300.0


class Place(NamedTuple):
    address: str
    is_remote: bool
    is_away: bool
    in_sync: bool
    has_failed: bool
    is_login_refused: bool = False


@dataclass
class _Attempts:
    root: str = ""
    """The store's at the last one."""
    ended_at: float = float("-inf")
    gap_s: float = 0.0
    must_fetch: bool = False
    may_retry: bool = False
    agents: Sequence[str] = ()
    """The ssh agents that were known at the last one."""


class Schedule:
    def __init__(self) -> None:
        self._attempts: dict[str, _Attempts] = {}
        self._was_used = self._has_conversation = False

    def on_use(self, *, starts_conversation: bool) -> None:
        self._was_used = True
        self._has_conversation |= starts_conversation

    def begin(
        self, places: Sequence[Place], root: str, now: float, agents: Sequence[str] = ()
    ) -> tuple[list[str], float | None]:
        """The addresses to sync now, and the seconds until one that was put off is due."""
        due, waits = [], []
        for place in places:
            last = self._attempts.setdefault(place.address, _Attempts())
            last.must_fetch |= self._has_conversation and place.is_remote
            last.may_retry = (last.may_retry or self._was_used) and not place.in_sync
            is_owed = not place.in_sync and (last.may_retry or last.root != root)
            if place.is_away or not (is_owed or last.must_fetch):
                continue
            # A sync by hand that succeeded ends the longer gap of a failure.
            gap_s = last.gap_s if place.has_failed else GAP_S
            if place.is_login_refused:
                gap_s = REST_S if agents == last.agents else GAP_S
            wait_s = last.ended_at + gap_s - now
            if wait_s > 0:
                waits.append(wait_s)
            else:
                due.append(place.address)
                last.gap_s = (
                    min(max(GAP_S, 2 * last.gap_s), _LONGEST_GAP_S) if place.has_failed else GAP_S
                )
                last.root, last.must_fetch, last.may_retry = root, False, False
                last.agents = agents
        self._was_used = self._has_conversation = False
        return due, min(waits, default=None)

    def end(self, addresses: Sequence[str], now: float) -> None:
        for address in addresses:
            self._attempts[address].ended_at = now
