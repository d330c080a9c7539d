"""What is true of a peer now. "In sync" needs equal roots that the peer has just confirmed."""

import asyncio
from contextlib import suppress

import msgspec

from ygg_sync.digest import Fingerprint
from ygg_sync.link.contact import Contact
from ygg_sync.link.members.machines import KnownMachine
from ygg_sync.link.members.peers import Peer
from ygg_sync.link.protocol.connection import SMALL_DEADLINE_S, Connection

# Only a clock this far off can reorder edits that a person made one after the other.
CLOCK_WARNING_S = 300
_UNLINKED = "it has unlinked this machine; pair again with `ygg link`"
_TWIN = "`ygg link --new-identity` on the copy, then link it again"


class PeerStatus(msgspec.Struct):
    name: str
    fingerprint: str
    address: str
    connected: bool
    in_sync: bool
    pending: int
    """Changes here that the peer is not known to have."""
    last_contact: float | None
    error: str | None
    warnings: list[str]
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


def report(contact: Contact, root: Fingerprint, *, confirmed: bool) -> PeerStatus:
    """`confirmed`: the peer answered just now. `root`: this store's, over their common spaces."""
    peer, live = contact.peer, contact.live
    in_sync = confirmed and bool(live) and all(each.standing.peer_root == root for each in live)
    return PeerStatus(
        name=peer.name,
        fingerprint=peer.fingerprint,
        address=peer.address,
        connected=confirmed and bool(live),
        in_sync=in_sync,
        pending=0,
        last_contact=peer.last_contact,
        error=None if in_sync else _cause(contact, confirmed),
        warnings=_warnings(contact),
        has_unlinked=peer.has_unlinked and not (confirmed and live),
    )


def of_indirect(machine: KnownMachine) -> PeerStatus:
    cause = "it is not linked with this machine"
    return PeerStatus(machine.name, machine.fingerprint, "", False, False, 0, None, cause, [])


def _cause(contact: Contact, confirmed: bool) -> str | None:
    if not (confirmed and contact.live):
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


def space_warnings(peer: Peer, names: dict[str, str], *, has_answered: bool) -> list[str]:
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
