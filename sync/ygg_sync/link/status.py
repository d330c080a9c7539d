"""Asking a peer where it stands. "In sync" needs equal roots that the peer has just confirmed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec

from ygg_sync.digest import Fingerprint
from ygg_sync.link.contact import Contact
from ygg_sync.link.members.membership import Holdings, Membership
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.protocol.connection import SMALL_DEADLINE_S, Connection

# `link --list` reports a peer as silent rather than keep a person waiting.
LIST_DEADLINE_S = 2.0
LOGIN_DEADLINE_S = 10.0
# A write can land between the end of a reconciliation and its report.
_SYNC_TRIES = 20
# Each side may hang up once for its members, and once more for what the other told it.
_REDIAL_TRIES = 5
# Only a clock this far off can reorder edits that a person made one after the other.
CLOCK_WARNING_S = 300
_UNLINKED = "it has unlinked this machine; pair again with `ygg link`"
_TWIN = "`ygg link --new-identity` on the copy, then link it again"


class PeerStatus(msgspec.Struct):
    name: str
    fingerprint: str
    address: str = ""
    connected: bool = False
    in_sync: bool = False
    pending: int = 0
    """Changes here that the peer is not known to have."""
    last_contact: float | None = None
    error: str | None = None
    warnings: list[str] = []
    received: int = 0
    sent: int = 0
    spaces: list[str] = []
    """The names of those that the link carries."""
    space_ids: list[str] = []
    conflict_ids: list[str] = []
    """After a sync: the memories that its edits have left with two texts."""
    needs_terminal: bool = False
    """Its command wants to ask something, which the daemon never lets it."""
    has_unlinked: bool = False
    """It has unlinked this machine, and said so."""


@asynccontextmanager
async def at_most(seconds: float) -> AsyncIterator[None]:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            yield


async def sync(
    membership: Membership, contact: Contact, *, since_linking: bool = False
) -> PeerStatus:
    received, sent = (0, 0) if since_linking else (contact.received, contact.sent)
    signs_of_life = contact.peer.last_contact, contact.sessions_begun
    if carrier := contact.carrier:
        carrier.wake()
    for attempt in range(_SYNC_TRIES):
        status = await report(membership, contact, await catch_up(contact))
        # A peer that takes up a new space hangs up, perhaps before its hello, and dials again.
        has_answered = signs_of_life != (contact.peer.last_contact, contact.sessions_begun)
        hung_up = has_answered and not status.connected
        if status.in_sync or (status.error and not (hung_up and attempt < _REDIAL_TRIES)):
            break
    status.received, status.sent = contact.received - received, contact.sent - sent
    edited, contact.edited = contact.edited, set()
    if edited:
        status.conflict_ids = await asyncio.to_thread(membership.holdings.in_conflict, edited)
    return status


async def confirm(membership: Membership, contact: Contact) -> PeerStatus:
    confirmed = False
    if carrier := contact.carrier:
        carrier.wake()
    async with at_most(LOGIN_DEADLINE_S if carrier and not contact.live else LIST_DEADLINE_S):
        if confirmed := bool(await contact.confirm()):
            await catch_up(contact)
    return await report(membership, contact, confirmed)


async def catch_up(contact: Contact) -> bool:
    """Wait until a reconciliation ends. False if the peer cannot be reached or is lost."""
    while live := await contact.confirm():
        with suppress(TimeoutError):
            # The side that does not lead has no deadline of its own, so it asks again.
            async with asyncio.timeout(SMALL_DEADLINE_S):
                await asyncio.gather(*map(settled, live))
                if contact.live and all(map(_is_settled, contact.live)):
                    return True
                if not contact.live and any(connection.error for connection in live):
                    return False
    return False


def _is_settled(connection: Connection) -> bool:
    return connection.standing.in_sync or connection.standing.stuck


async def settled(connection: Connection) -> None:
    while not (connection.closed or _is_settled(connection)):
        await connection.next_step()


async def report(membership: Membership, contact: Contact, confirmed: bool) -> PeerStatus:
    """`confirmed`: the peer answered just now."""

    def read() -> tuple[Fingerprint, dict[str, str], str]:
        peer.spaces = list(membership.offers(peer))
        return note_delivered(holdings, contact), holdings.names(), holdings.known_damage()

    peer, holdings = contact.peer, membership.holdings
    root, names, damage = await asyncio.to_thread(read)
    live, spaces = contact.live, peer.common
    connected = confirmed and bool(live)
    has_equal_roots = connected and all(each.standing.peer_root == root for each in live)
    # A connection with other spaces is about to be made anew, and may then carry more.
    in_sync = has_equal_roots and all(each.lanes.offers.keys() == set(peer.spaces) for each in live)
    status = PeerStatus(
        name=peer.name,
        fingerprint=peer.fingerprint,
        address=peer.address,
        connected=connected,
        in_sync=in_sync and not damage,
        last_contact=peer.last_contact,
        error=damage or (None if has_equal_roots else _cause(contact, connected)),
        warnings=_warnings(contact) + _space_warnings(peer, names, has_answered=connected),
        spaces=sorted(names[space] for space in spaces if space in names),
        space_ids=spaces,
        needs_terminal=bool(contact.carrier and contact.carrier.needs_terminal and not connected),
        has_unlinked=peer.has_unlinked and not connected,
    )
    if not in_sync:
        status.pending = await asyncio.to_thread(holdings.count_after, peer.delivered, spaces)
    return status


def note_delivered(holdings: Holdings, contact: Contact) -> Fingerprint:
    """In a worker thread. Returns this store's root over the spaces in common."""
    position, root = holdings.position(contact.peer.common)
    if contact.last_peer_root == root:
        contact.peer.delivered = position
    elif contact.peer.delivered > position:  # An older copy of the store was put back.
        contact.peer.delivered = 0
    return root


def _cause(contact: Contact, connected: bool) -> str | None:
    if not connected:
        return _UNLINKED if contact.peer.has_unlinked else contact.error or "it does not answer"
    for connection in contact.live:
        if connection.standing.stuck:
            if rejected := connection.standing.last_rejected:
                return (
                    f"it holds an invalid change, {rejected.id.hex()}: {rejected.reason}. "
                    "Run `ygg reindex` there"
                )
            return "a stored change is damaged, here or there. Run `ygg reindex` on both"
    return None


def _warnings(contact: Contact) -> list[str]:
    warnings = []
    offset = contact.clock_offset_s
    if abs(offset) > CLOCK_WARNING_S:
        way = "ahead of" if offset > 0 else "behind"
        warnings.append(f"its clock is {_span(abs(offset))} {way} this one's; set the wrong clock")
    if sum(connection.twin for connection in contact.live) > 1:
        warnings.append(f"two machines share its identity. Run {_TWIN}")
    if any(connection.standing.told_of_twin for connection in contact.live):
        warnings.append(f"it sees another machine with this one's identity. Run {_TWIN}")
    return warnings


def _space_warnings(peer: Peer, names: dict[str, str], *, has_answered: bool) -> list[str]:
    """A space that only this side offers does not sync, whatever "in sync" says of the rest."""
    cause = "it holds that space, and does not know this machine as a member. Share it there too"
    warnings = [
        f"the space {names[space]} does not sync with it: "
        + (cause if has_answered else "it has not taken it up yet")
        for space in peer.spaces
        if space not in peer.common and space in names
    ]
    return warnings if warnings or peer.common else ["it has no space in common with this machine"]


def _span(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds / 60:.0f} minutes"
