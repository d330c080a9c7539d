"""Every known machine, as one list: from the peers, the rosters and the revocations. No I/O."""

import re
from collections.abc import Mapping

import msgspec

from ygg_sync.link import grants
from ygg_sync.link.errors import LinkRefusal
from ygg_sync.link.peers import SHORTEST_FINGERPRINT_PREFIX, Peer, clean_name
from ygg_sync.roster import Renaming, Roster
from ygg_sync.spaces import SHARED

OLD_VERSION = "0.1"
_SHOWN_DIGITS = 12


class KnownMachine(msgspec.Struct):
    name: str
    fingerprint: str
    revoked: bool = False
    is_this: bool = False
    direct: bool = False
    through: list[str] = []
    """The other machines that are linked with it."""
    spaces: list[str] = []
    version: str | None = None
    too_old: bool = False
    """It runs release 0.1, which passes a revocation on but cannot obey it."""
    last_contact: float | None = None
    """With this machine, or with a connected peer."""
    unheard: list[str] = []
    """The fingerprints of the revoked machines that it is not known to refuse."""

    @property
    def is_linked(self) -> bool:
        return self.is_this or self.direct or bool(self.through)


def renaming_of(fingerprint: str, rosters: Mapping[str, Roster]) -> Renaming | None:
    found = (each.renamings.get(fingerprint) for each in rosters.values())
    return max(filter(None, found), default=None)


def listed(
    this: KnownMachine,
    peers: Mapping[str, Peer],
    rosters: Mapping[str, Roster],
    revoked: Mapping[str, str],
    space_names: Mapping[str, str],
) -> list[KnownMachine]:
    """This machine first, then by name."""
    own = this.fingerprint
    # Release 0.1 writes no roster, but its hello names its peers.
    links = {id: set(peer.links) for id, peer in peers.items() if peer.offered is None}
    spaces: dict[str, set[str]] = {id: {SHARED} for each in links.values() for id in each}
    for space, roster in rosters.items():
        for id in roster.members:
            spaces.setdefault(id, set()).add(space)
        for id, listing in roster.listings.items():
            links.setdefault(id, set()).update(listing.links)
    spaces[own] = set(rosters)
    found = {}
    for id in {*spaces, *peers, *revoked}:
        machine = found[id] = this if id == own else _described(id, peers.get(id), rosters, revoked)
        held = spaces.get(id, set()).union(grants.in_common(peers[id]) if id in peers else ())
        machine.spaces = sorted(space_names[space] for space in held if space in space_names)
        machine.revoked = id in revoked
        if not (machine.revoked or machine.is_this):
            heard = set().union(*(each.heard.get(id, ()) for each in rosters.values()))
            machine.unheard = sorted(revoked.keys() - heard)
    for id, machine in found.items():
        others = {other for other, theirs in links.items() if id in theirs} - {own, id}
        machine.through = sorted(found[other].name for other in others)
    return sorted(found.values(), key=lambda m: (not m.is_this, m.name.casefold(), m.fingerprint))


def _described(
    id: str, peer: Peer | None, rosters: Mapping[str, Roster], revoked: Mapping[str, str]
) -> KnownMachine:
    listing = next((each.listings[id] for each in rosters.values() if id in each.listings), None)
    old_name = next((each.too_old[id] for each in rosters.values() if id in each.too_old), "")
    renaming = renaming_of(id, rosters)
    chosen = peer.name if peer else renaming.name if renaming else revoked.get(id)
    name = chosen or (listing.name if listing else old_name) or id[:_SHOWN_DIGITS]
    too_old = peer.offered is None if peer else bool(old_name and not listing)
    return KnownMachine(
        clean_name(name),
        id,
        direct=peer is not None,
        version=OLD_VERSION if too_old else listing.version if listing else None,
        too_old=too_old,
        last_contact=peer.last_contact if peer else None,
    )


def find(machines: list[KnownMachine], name: str) -> KnownMachine:
    """By name or the start of its fingerprint. It never guesses: a revocation is for good."""
    wanted = name.strip().casefold()
    found = [each for each in machines if each.name.casefold() == wanted]
    if not found and len(wanted) >= SHORTEST_FINGERPRINT_PREFIX:
        found = [each for each in machines if each.fingerprint.startswith(wanted)]
    if not found and re.fullmatch("[0-9a-f]{64}", wanted):
        return KnownMachine(wanted[:_SHOWN_DIGITS], wanted)
    if not found:
        known = ", ".join(each.name for each in machines)
        raise LinkRefusal(f"no known machine is called {name[:64]!r}. There are: {known}")
    if len(found) > 1:
        starts = ", ".join(each.fingerprint[:_SHOWN_DIGITS] for each in found)
        raise LinkRefusal(f"several machines are called {name!r}. Give a fingerprint: {starts}")
    return found[0]
