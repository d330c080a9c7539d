"""Asking a peer where it stands, and reporting that beside what this store holds."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from ygg_sync.digest import Fingerprint
from ygg_sync.link import status
from ygg_sync.link.contact import Contact
from ygg_sync.link.members.membership import Membership
from ygg_sync.link.status import PeerStatus
from ygg_sync.link.tunnels.command_dialer import Carrier

# `link --list` reports a peer as silent rather than keep a person waiting.
LIST_DEADLINE_S = 2.0
LOGIN_DEADLINE_S = 10.0
# A write can land between the end of a reconciliation and its report.
_SYNC_TRIES = 20
# Each side may hang up once for its members, and once more for what the other told it.
_REDIAL_TRIES = 5


@asynccontextmanager
async def at_most(seconds: float) -> AsyncIterator[None]:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            yield


class Checker:
    def __init__(self, membership: Membership, carriers: Mapping[str, Carrier]) -> None:
        self._membership = membership
        self._holdings = membership.holdings
        self._carriers = carriers

    async def sync(self, contact: Contact, *, since_linking: bool = False) -> PeerStatus:
        received, sent = (0, 0) if since_linking else (contact.received, contact.sent)
        signs_of_life = contact.peer.last_contact, contact.sessions_begun
        if carrier := self._carriers.get(contact.peer.fingerprint):
            carrier.wake()
        for attempt in range(_SYNC_TRIES):
            report = await self.report(contact, await status.catch_up(contact))
            # A peer that takes up a new space hangs up, perhaps before its hello, and dials again.
            has_answered = signs_of_life != (contact.peer.last_contact, contact.sessions_begun)
            hung_up = has_answered and not report.connected
            if report.in_sync or (report.error and not (hung_up and attempt < _REDIAL_TRIES)):
                break
        report.received, report.sent = contact.received - received, contact.sent - sent
        edited, contact.edited = contact.edited, set()
        if edited:
            report.conflict_ids = await asyncio.to_thread(self._holdings.in_conflict, edited)
        return report

    async def confirm(self, contact: Contact) -> PeerStatus:
        confirmed = False
        if carrier := self._carriers.get(contact.peer.fingerprint):
            carrier.wake()
        async with at_most(LOGIN_DEADLINE_S if carrier and not contact.live else LIST_DEADLINE_S):
            if confirmed := bool(await contact.confirm()):
                await status.catch_up(contact)
        return await self.report(contact, confirmed)

    async def report(self, contact: Contact, confirmed: bool) -> PeerStatus:
        def read() -> tuple[Fingerprint, dict[str, str], str]:
            holdings, peer.spaces = self._holdings, list(self._membership.offers(peer))
            return self.note_delivered(contact), holdings.names(), holdings.known_damage()

        peer = contact.peer
        root, names, damage = await asyncio.to_thread(read)
        spaces = peer.common
        report = status.report(contact, root, confirmed=confirmed)
        # The connection is about to be made anew, and may then carry more.
        report.in_sync &= all(each.lanes.offers.keys() == set(peer.spaces) for each in contact.live)
        if not report.in_sync:
            count_after = self._holdings.count_after
            report.pending = await asyncio.to_thread(count_after, peer.delivered, spaces)
        if damage:
            report.in_sync, report.error = False, damage
        report.spaces = sorted(names[space] for space in spaces if space in names)
        report.space_ids = spaces
        if carrier := self._carriers.get(peer.fingerprint):
            report.needs_terminal = carrier.needs_terminal and not report.connected
        report.warnings += status.space_warnings(peer, names, has_answered=report.connected)
        return report

    def note_delivered(self, contact: Contact) -> Fingerprint:
        """In a worker thread. Returns this store's root over the spaces in common."""
        position, root = self._holdings.position(contact.peer.common)
        if contact.last_peer_root == root:
            contact.peer.delivered = position
        elif contact.peer.delivered > position:  # An older copy of the store was put back.
            contact.peer.delivered = 0
        return root
