"""Keeps the members that this machine may meet in its list of peers, and only those.

Two that have had a session stay linked when the machine that introduced them goes: the one where
it is unlinked or revoked signs for the other, which signs back. So retiring a laptop ends no link
that was in use, and neither verb ever makes a new one.
"""

import ssl
from collections.abc import Mapping
from typing import Any

from ygg_certs.code import is_host
from ygg_sync.link.members import introductions
from ygg_sync.link.members.membership import Membership
from ygg_sync.link.members.peers import Peer, name_of
from ygg_sync.link.network.presence import Presence
from ygg_sync.roster import Addresses, Roster
from ygg_sync.space_keys import SHARED


class Meetings:
    """A method that is given no roster uses the store, so call it in a thread."""

    def __init__(self, presence: Presence, membership: Membership) -> None:
        self.is_paused = False
        """While the key is being given up."""
        self._presence, self._book = presence, presence.book
        self._membership = membership
        self._stated_place: Addresses | None = None

    @property
    def peers(self) -> list[Peer]:
        return [each for each in list(self._book.peers.values()) if each.is_met]

    def note_pairing(self, machine: str) -> None:
        shared = self._shared()
        at_ms = introductions.time_after([shared], machine, self._membership.own())
        self._sign(machine, max(at_ms, self._book.unlinked.get(machine, 0) + 1))

    def keep_without(self, going: str) -> list[Peer]:
        """Sign for those that only `going` introduces, if they have had a session with this one."""
        if not self.peers:
            return []
        shared, own = self._shared(), self._membership.own()
        staying = {going, *self._introduced(shared, going)}
        kept = [e for e in self.peers if e.last_contact and e.fingerprint not in staying]
        for each in kept:
            # No later than it must be, so that an unlink which is still on its way voids it.
            self._sign(each.fingerprint, shared.unlinked_at(own, each.fingerprint) + 1)
        return kept

    def note_unlink(self, machine: str) -> list[Peer]:
        """Returns those that it keeps. A machine that ends its last link is the one that is out."""
        rosters, own = self._membership.holdings.rosters(), self._membership.own()
        if machine not in rosters[SHARED].machines:
            return []
        kept = self.keep_without(machine)
        has_others = bool(kept) or any(
            SHARED in each.spaces and not (id == machine or each.has_unlinked)
            for id, each in list(self._book.peers.items())
            if not each.is_met or each.last_contact
        )
        at_ms = introductions.time_after(rosters.values(), machine, own)
        self._book.unlinked[machine] = at_ms
        field = f"unlinked:{machine if has_others else own}"
        self._membership.write(self._shared(), {field: at_ms})
        return kept

    def read_signatures(self) -> None:
        """Check the new ones, and sign back."""
        book, shared = self._book, self._shared()
        book.verified = introductions.verify(shared, book.verified)
        if not (known := {each.fingerprint for each in self.peers if each.last_contact}):
            return
        own, pairings = self._membership.own(), introductions.standing(shared, book.verified)
        known -= {each.machine for each in pairings if each.signer == own}
        for each in pairings:
            if each.signer in known and each.machine == own:
                self._sign(each.signer, each.at_ms)

    def take_up(self, rosters: Mapping[str, Roster]) -> list[str]:
        """Add the members that are new. Returns those that may no longer be met."""
        shared, over = rosters[SHARED], []
        for id, certificate in shared.certificates.items():
            peer = self._book.peers.get(id)
            if peer and not peer.is_met:
                continue
            if not (place := self._place_of(id, shared)):
                over += [id] if peer else []
            elif not peer:
                name, pem = name_of(id, {}, rosters), ssl.DER_cert_to_PEM_cert(certificate)
                peer = Peer(name, id, pem, place.port, _hosts(place), is_met=True)
                peer.via_loopback = place.is_local
                peer.spaces = list(self._membership.offers(peer, rosters))
                self._book.add(peer)
            elif place.port and place.at_ms > (peer.last_contact or 0) * 1000:
                peer.port, peer.hosts = place.port, _hosts(place)
        return over

    def owed(self, shared: Roster, linked: list[Peer]) -> dict[str, Any]:
        """What the other members need to meet this machine, and `shared` lacks."""
        if not linked:
            return {}
        identity, place = self._presence.identity, self._presence.lasting_place()
        paired = [each.fingerprint for each in linked if not each.is_met]
        fields = introductions.owed(shared, identity, paired)
        listed = shared.addresses.get(identity.fingerprint)
        # Two copies of one home would otherwise correct each other for ever.
        is_repeated = listed and place == self._stated_place
        if not is_repeated and (addresses := introductions.next_addresses(listed, place)):
            fields[f"addresses:{identity.fingerprint}"], self._stated_place = addresses, place
        return fields

    def _place_of(self, id: str, shared: Roster) -> Addresses | None:
        """Where it listens, if it may be met and one end can dial the other."""
        if self.is_paused or not self._presence.has_identity or id in self._membership.revoked:
            return None
        own, theirs = self._membership.own(), shared.addresses.get(id)
        paired_at = self._introduced(shared).get(id, -1)
        ended_at = max(self._book.unlinked.get(id, -1), shared.unpaired.get((own, id), -1))
        may_meet = (
            paired_at > ended_at
            and shared.is_member(own)
            and theirs is not None
            and theirs.is_local == self._presence.is_local
            and (theirs.port or shared.addresses.get(own, theirs).port)
            # One that lists no link has left, or has given up its key.
            and id in shared.listings
            and shared.listings[id].links
        )
        return theirs if may_meet else None

    def _introduced(self, shared: Roster, *going: str) -> Mapping[str, int]:
        """A revocation counts before the roster has it, since the disk may be full."""
        without = frozenset([*going, *self._membership.revoked.names])
        own, verified = self._membership.own(), self._book.verified
        return introductions.introduced(shared, own, verified, without)

    def _sign(self, machine: str, at_ms: int) -> None:
        signed = introductions.sign(self._presence.identity, machine, at_ms)
        self._book.verified |= {introductions.digest_of(signed)}
        self._membership.write(self._shared(), signed.field)

    def _shared(self) -> Roster:
        return self._membership.holdings.rosters()[SHARED]


def _hosts(place: Addresses) -> list[str]:
    return list(filter(is_host, place.hosts))
